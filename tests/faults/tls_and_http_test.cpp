#include <seine/http/aggregator.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/http2/server.hpp>
#include <seine/tls/handler.hpp>
#include <seine/websocket/connect.hpp>
#include <seine/websocket/server.hpp>

#include "faults/sweep.hpp"
#include "support/certificates.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

constexpr std::size_t body_size = 2048;

struct Contexts {
  Certificates files;
  tls::ServerContext server{{.certificate_file = files.certificate, .key_file = files.key}};
  /// A session in its cache would count as a leak.
  tls::ClientContext client{{.insecure_skip_verify = true, .session_cache_size = 0}};
};

const Contexts& contexts() {
  const Spared set_up;
  static const Contexts made;
  return made;
}

/// Starts a loop and a server, which meet no faults until a client comes.
Address start_server(Trial& trial, const Initializer& initializer) {
  const Spared set_up;
  trial.start_loop();
  const Channel listener = trial.await(trial.server(initializer).bind(trial.host()));
  trial.track(listener);
  return listener.local_address();
}

void secure_echo(Trial& trial) {
  const Address server = start_server(trial, [](Pipeline& pipeline) {
    pipeline.add_last<tls::ServerHandler>(contexts().server);
    add_echo(pipeline);
  });
  Client& client = trial.connect(server);
  client.channel->pipeline().add_first<tls::ClientHandler>(contexts().client, "localhost");
  client.channel->write(Bytes::from_static(payload(body_size)), trial.completion());
  trial.until_or_error([&] { return client.received.size() >= body_size; });
  trial.finish(client, payload(body_size));
}

struct EchoBody : InboundHandler<http::Request> {
  void channel_read(Context& ctx, http::Request request) override {
    ctx.write(http::Response{.head = {}, .body = std::move(request.body)});
  }
};

/// Sends `head` and a body, and expects that body in what comes back.
void request(Trial& trial, std::string_view head) {
  const Address server = start_server(trial, [](Pipeline& connection) {
    connection.add_last<http2::Negotiator>([](Pipeline& pipeline) {
      pipeline.add_last<http::RequestAggregator>();
      pipeline.add_last<EchoBody>();
    });
  });
  Client& client = trial.connect(server);
  for (const std::string_view part : {head, payload(body_size)}) {
    client.channel->write(Bytes::from_static(part), trial.completion());
    trial.settle();
  }
  trial.until_or_error([&] { return client.received.contains(payload(body_size)); });
  trial.await(client.channel->close());
}

void http1_request(Trial& trial) {
  request(trial, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2048\r\n\r\n");
}

void http2_request(Trial& trial) {
  using namespace std::string_view_literals;
  request(trial,
          "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
          "\0\0\0\4\0\0\0\0\0"                   // SETTINGS
          "\0\0\6\1\4\0\0\0\1\x83\x86\x84\1\1a"  // HEADERS: POST http://a/
          "\0\x08\0\0\1\0\0\0\1"sv);             // The last DATA
}

/// Echoes, or adds to a client's bytes.
struct OnBinary : InboundHandler<websocket::Binary> {
  explicit OnBinary(Client* replies) : client(replies) {}

  void channel_read(Context& ctx, websocket::Binary message) override {
    if (!client) return ctx.write(std::move(message));
    const Spared bookkeeping;
    client->received += message.data.view();
  }

  Client* client;
};

void messages(Trial& trial) {
  const Address server = start_server(trial, [](Pipeline& pipeline) {
    pipeline.add_last<http::ServerCodec>();
    pipeline.add_last<websocket::ServerHandler>();
    pipeline.add_last<OnBinary>(nullptr);
  });
  Client& client = trial.new_client();
  client.channel = trial.await(
      websocket::connect(trial.loop(), "ws://" + server.to_string() + '/',
                         [&client](Pipeline& pipeline) { pipeline.add_last<OnBinary>(&client); }));
  client.channel->write(websocket::Binary{Bytes::from_static(payload(body_size))},
                        trial.completion());
  trial.until_or_error([&] { return !client.received.empty(); });
  trial.require(client.received == payload(body_size), "the message is damaged");
  trial.await(client.channel->close());
}

std::vector<Scenario> scenarios() {
  return {{"Tls", secure_echo},
          {"Http1", http1_request},
          {"Http2", http2_request},
          {"WebSocket", messages}};
}

using ProtocolAllocations = ScenarioTest;
SEINE_ON_EVERY_SCENARIO(ProtocolAllocations, scenarios());

TEST_P(ProtocolAllocations, MayFail) {
  const auto& [scenario, transport] = GetParam();
  expect_no_complaints(sweep(scenario, transport, allocation_faults(record(scenario, transport))));
}

}  // namespace
}  // namespace seine::test
