#include <seine/http/client_codec.hpp>
#include <seine/http2/client.hpp>
#include <seine/http_client/client.hpp>

#include "simulation/web.hpp"

namespace seine::test {
namespace {

/// Reads the responses to `expected`, in their order, and closes after the last.
class Reader final : public InboundHandler<http::ResponseHead, Bytes, http::End> {
 public:
  Reader(Web& web, std::deque<Exchange*> expected) : web_(web), expected_(std::move(expected)) {}

  ~Reader() override {
    if (!expected_.empty()) web_.trial.allow_unless_calm({Errc::aborted, "a response is missing"});
  }

  void channel_read(Context& /*ctx*/, http::ResponseHead head) override {
    web_.trial.require(status_ == 0 && !expected_.empty(), "each request gets one response");
    status_ = head.status;
  }

  void channel_read(Context& /*ctx*/, Bytes piece) override { body_.append(std::move(piece)); }

  void channel_read(Context& ctx, http::End /*end*/) override {
    web_.check(*expected_.at(0), std::exchange(status_, 0), std::exchange(body_, {}));
    expected_.pop_front();
    if (expected_.empty()) ctx.close();
  }

  void exception_caught(Context& ctx, const Error& error) override {
    has_failed_ = true;
    web_.trial.allow_unless_calm(error);
    ctx.fire_exception_caught(error);
  }

  void channel_inactive(Context& ctx) override {
    const bool is_missing = !expected_.empty() && expected_.front()->is_sent;
    web_.trial.require(
        !is_missing || has_failed_ || ctx.channel().close_reason() != Errc::end_of_stream,
        "a request that was sent gets its response or an error");
    ctx.fire_channel_inactive();
  }

 private:
  Web& web_;
  std::deque<Exchange*> expected_;
  bool has_failed_ = false;
  int status_ = 0;
  Bytes body_;
};

/// Whole, or in pieces.
void write_request(Trial& trial, const Channel& channel, Exchange& exchange) {
  Bytes body = exchange.body();
  Completion done = trial.completion(
      "a request", [&exchange](const Result<void>& sent) { exchange.is_sent = sent.has_value(); });
  if (trial.chance(0.5)) {
    return channel.write(http::Request{.head = exchange.head(), .body = std::move(body)},
                         std::move(done));
  }
  channel.write(exchange.head());
  for (int cuts = 2; cuts > 0; --cuts) channel.write(body.take(trial.up_to(body.size())));
  channel.write(std::move(body));
  channel.write(http::End{}, std::move(done));
}

void open_stream(Web& web, const Channel& connection, Exchange& exchange) {
  const auto open = [&web, &exchange](Pipeline& pipeline) {
    const Result<Channel> stream =
        pipeline.find<http2::ClientHandler>()->open_stream([&](Pipeline& own) {
          web.trial.watch(own);
          own.add_last<Reader>(web, std::deque{&exchange});
        });
    if (!stream) return web.trial.allow_unless_calm(stream.error());
    write_request(web.trial, *stream, exchange);
  };
  web.trial.track("opening a stream", connection.edit_pipeline(open));
}

void send_with_client(Web& web, const http::Client& client) {
  Trial& trial = web.trial;
  Exchange& exchange = web.add_exchange();
  const std::string site = web.tls ? "https://server:80/" : "http://server/";
  http::ClientRequest request{.url = site + std::to_string(exchange.number),
                              .method = exchange.head().method,
                              .body = exchange.body()};
  if (trial.chance(0.2)) request.headers.add("Expect", "100-continue");
  if (!trial.is_calm && trial.chance(0.1)) request.timeout = 1ms + trial.up_to(100ms);
  const auto streamed = std::make_shared<Bytes>();
  if (trial.chance(0.3)) {
    request.on_body = [&trial, streamed](Bytes piece, const Channel& channel) {
      streamed->append(std::move(piece));
      if (!trial.chance(0.1)) return;
      trial.simulation().after(trial.up_to(10ms), [pause = channel.pause_reading()] {});
    };
  }
  const Future<http::Response> response = client.send(std::move(request));
  response.add_listener([&, streamed, ticket = Ticket(trial, "a call")](const auto& outcome) {
    ticket.end();
    if (outcome) {
      web.check(exchange, outcome->head.status, streamed->empty() ? outcome->body : *streamed);
    } else if (web.allows_few_streams &&
               outcome.error().code() == http2::ErrorCode::refused_stream) {
      // Streams that ended during a pause have kept their places for all its attempts.
      trial.require(!exchange.is_post || exchange.times_served == 0, "a refusal serves nothing");
    } else if (outcome.error() != Errc::cancelled) {
      trial.allow_unless_calm(outcome.error());
    }
  });
  if (!trial.is_calm && trial.chance(0.15)) {
    trial.simulation().after(trial.up_to(50ms), [response] { response.cancel(); });
  }
}

}  // namespace

void use_client(Web& web, bool uses_http2) {
  Trial& trial = web.trial;
  SimulatedHost& host = trial.add_host("client");
  http::ClientOptions options{
      .pool = {.max_connections = trial.random().between(1, 3), .idle_timeout = 5s},
      .channel = trial.draw_options(),
      .use_http2 = uses_http2 ? http::UseHttp2::always : http::UseHttp2::never,
      .stream_window = trial.socket_buffer << trial.random().between(0, 3)};
  if (web.tls) options.tls = web.tls->client;
  const auto& client = trial.make<http::Client>(host.loops(), options);
  for (std::size_t left = 1 + trial.up_to(10); left > 0; --left) {
    trial.some_time([&] {
      Runnable task = [&] { send_with_client(web, client); };
      if (trial.chance(0.5) || !host.loops().next().try_execute(task)) task();
    });
  }
}

void use_connection(Web& web, bool uses_http2) {
  Trial& trial = web.trial;
  std::deque<Exchange*> exchanges;
  for (std::size_t left = 1 + trial.up_to(8); left > 0; --left) {
    exchanges.push_back(&web.add_exchange());
  }
  const auto initializer = [&, uses_http2, exchanges](Pipeline& pipeline) {
    if (web.tls) {
      pipeline.add_last<tls::ClientHandler>(
          web.tls->client, "server",
          tls::ClientHandlerOptions{.alpn = {uses_http2 ? "h2" : "http/1.1"}});
    }
    if (!uses_http2) pipeline.add_last<http::ClientCodec>();
    trial.watch(pipeline);
    if (uses_http2) {
      pipeline.add_last<http2::ClientHandler>(http2::ClientOptions{
          .stream_window = trial.socket_buffer << trial.random().between(0, 3)});
    } else {
      pipeline.add_last<Reader>(web, exchanges);
    }
  };
  const auto send = [&, uses_http2, exchanges](const Result<Channel>& connected) {
    if (!connected) return trial.allow_unless_calm(connected.error());
    const Channel channel = *connected;
    Duration delay;
    for (Exchange* exchange : exchanges) {
      if (trial.chance(0.5)) delay += trial.up_to(10ms);
      trial.simulation().after(delay, [&, uses_http2, channel, exchange] {
        uses_http2 ? open_stream(web, channel, *exchange)
                   : write_request(trial, channel, *exchange);
      });
    }
    if (!uses_http2) return;
    trial.simulation().after(delay, [&, channel] { trial.track("a drain", channel.drain(100s)); });
  };
  Bootstrap{}
      .group(trial.add_host("client").loops())
      .options(trial.draw_options())
      .handler(initializer)
      .connect("server", 80)
      .add_listener(send);
}

}  // namespace seine::test
