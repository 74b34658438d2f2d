// WebSocket servers and clients, as handlers and as streams.

#include <chrono>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <seine/websocket.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;
namespace ws = seine::websocket;

static_assert(std::is_same_v<ws::ServerHandler::Options, ws::ServerOptions>);
static_assert(std::is_same_v<ws::ClientHandler::Options, ws::ClientOptions>);

static_assert(ws::close_code::normal == 1000 && ws::close_code::going_away == 1001);
static_assert(ws::close_code::protocol_error == 1002 && ws::close_code::unsupported_data == 1003);
static_assert(ws::close_code::none == 1005 && ws::close_code::abnormal == 1006);
static_assert(ws::close_code::invalid_data == 1007 && ws::close_code::policy_violation == 1008);
static_assert(ws::close_code::too_big == 1009 && ws::close_code::missing_extension == 1010);
static_assert(ws::close_code::internal_error == 1011);

constexpr ws::ConnectionOptions connection_options{
    .max_message_size = 4096,
    .close_timeout = 1min,
    .ping_interval = 1min,
    .ping_timeout = 1min,
    .deflate = ws::DeflateOptions{.level = 1,
                                  .min_size = 0,
                                  .server_max_window_bits = 10,
                                  .client_max_window_bits = 10,
                                  .server_no_context_takeover = true,
                                  .client_no_context_takeover = true}};

Task<> echo(ws::Stream peer) {
  while (const Result<ws::Received> message = co_await peer.read()) co_await peer.write(*message);
}

void add_server(Pipeline& p) {
  const auto ask_for_key = [](const http::RequestHead& request, http::Response& response) {
    if (request.query() != "key") response = http::status_response(401);
  };
  p.add_last<http::ServerCodec>();
  p.add_last<ws::ServerHandler>(ws::ServerOptions{.path = "/ws",
                                                  .subprotocols = {"echo"},
                                                  .allowed_origins = {"https://app.example"},
                                                  .on_handshake = ask_for_key,
                                                  .connection = connection_options},
                                [](Pipeline& upgraded) { serve(upgraded, echo); });
}

/// All that a client has read and been told, in order.
struct Recorder : InboundHandler<Message> {
  explicit Recorder(std::vector<Message>& into) : seen(into) {}

  void channel_read(Context& /*ctx*/, Message message) override {
    seen.push_back(std::move(message));
  }
  void user_event_triggered(Context& ctx, Message event) override {
    if (event.is<Draining>()) return ctx.fire_user_event_triggered(std::move(event));
    seen.push_back(std::move(event));
  }
  void exception_caught(Context& /*ctx*/, const Error& error) override { seen.emplace_back(error); }

  std::vector<Message>& seen;
};

template <class T>
T await_first(ManualLoop& loop, const std::vector<Message>& seen) {
  for (;; loop.poll(1min)) {
    for (const Message& message : seen) {
      if (message.is<T>()) return *message.get_if<T>();
    }
  }
}

void check_messages(ManualLoop& loop, const std::string& url) {
  std::vector<Message> seen;
  const ws::ClientOptions client{.subprotocols = {"other", "echo"},
                                 .headers = {{"Origin", "https://app.example"}},
                                 .handshake_timeout = 1min,
                                 .connection = connection_options};
  const Channel channel = loop.run_until(ws::connect(
      loop, url + "?key", [&](Pipeline& p) { p.add_last<Recorder>(seen); },
      ws::ConnectOptions{.websocket = client, .tls = {}, .channel = {}, .resolver = {}}));
  const auto opened = await_first<ws::Opened>(loop, seen);
  const ws::Opened agreed{.request = opened.request,
                          .response = opened.response,
                          .subprotocol = "echo",
                          .is_compressed = true};
  check(opened.subprotocol == agreed.subprotocol && opened.is_compressed);
  check(!(opened == ws::Opened()));
  check(opened.request.path() == "/ws" && opened.response.status == 101);

  const Bytes hi = Bytes::from_static("hi");
  const ws::Fragment start{.data = hi, .is_text = true, .is_last = false};
  const ws::Fragment end{.data = hi, .is_text = true, .is_last = true};
  const ws::Binary binary{.data = hi};
  const ws::Ping ping{.data = hi};
  check(!(start == end) && !(ping == ws::Ping()));
  check(start.size() == 2 && binary.size() == 2 && ping.size() == 2);
  channel.write(start);
  channel.write(end);
  channel.write(binary);
  channel.write(ping);
  const auto text = await_first<ws::Text>(loop, seen);
  const auto pong = await_first<ws::Pong>(loop, seen);
  check(text == ws::Text{.data = Bytes::from_static("hihi")} && text.size() == 4);
  check(pong == ws::Pong{.data = hi} && pong.size() == 2);
  check(await_first<ws::Binary>(loop, seen) == binary);

  const ws::Close goodbye{.code = ws::close_code::normal, .reason = "bye"};
  check(!(goodbye == ws::Close()));
  channel.write(goodbye);
  const auto closed = await_first<ws::Closed>(loop, seen);
  const ws::Closed lost{.code = ws::close_code::abnormal, .reason = "", .is_clean = false};
  check(closed.code == goodbye.code && closed.is_clean && !(closed == lost));
  loop.run_until(channel.close_future());
}

void check_refusal(ManualLoop& loop, const Address& address, const std::string& url) {
  std::vector<Message> seen;
  const auto add_client = [&](Pipeline& p) {
    p.add_last<http::ClientCodec>();
    p.add_last<ws::ClientHandler>(http::Url::parse(url).value());
    p.add_last<Recorder>(seen);
  };
  const Channel channel =
      loop.run_until(Bootstrap{}.group(loop).handler(add_client).connect(address));
  const auto refused = await_first<ws::Refused>(loop, seen);
  check(refused.response.status == 401 && !(refused == ws::Refused()));
  check(await_first<Error>(loop, seen) == Errc::handshake_failed);
  loop.run_until(channel.close_future());
}

Task<> talk(Result<ws::Stream> connected) {
  ws::Stream server = std::move(connected).value();
  const ws::Text hello{Bytes::from_static("hello")};
  const ws::Sent message = hello;
  co_await server.write(message);
  const Result<ws::Received> reply = co_await server.read();
  check(std::get<ws::Text>(reply.value()) == hello);
}

Task<> check_streams(std::string url) {
  co_await talk(co_await ws::connect_stream(url));
  const ws::ConnectOptions options;
  co_await talk(co_await ws::connect_stream(url, options, StreamOptions()));
}

void check_all() {
  ManualLoop loop;
  const Address address =
      loop.run_until(ServerBootstrap{}.group(loop).child_handler(add_server).bind("127.0.0.1", 0))
          .local_address();
  const std::string url = "ws://" + address.to_string() + "/ws";
  check_messages(loop, url);
  check_refusal(loop, address, url);
  loop.run_until(spawn(loop, check_streams, url + "?key"));
}

}  // namespace

int main() { check_all(); }
