#include "exchange.hpp"

#include "clock.hpp"
#include "failure.hpp"

namespace load {
namespace {

struct ReplyAwaiter final : Receiver {
  explicit ReplyAwaiter(Protocol& verifier) : protocol(verifier) {}

  // Nothing is due on any other connection, so the protocol refuses what comes there.
  void on_data(Connection& connection, std::string_view data) override {
    if (protocol.verify(connection, data)) is_answered = true;
  }

  Protocol& protocol;
  bool is_answered = false;
};

}  // namespace

void round_trip(Engine& engine, Protocol& protocol, Connection& connection,
                std::string_view request) {
  engine.send(connection, request);
  ReplyAwaiter awaiter(protocol);
  for (const Clock::time_point end = after(reply_timeout); !awaiter.is_answered;) {
    if (Clock::now() > end) fail("a connection never got its reply");
    engine.poll(awaiter);
  }
}

void establish(Engine& engine, Protocol& protocol, Connection& connection, std::uint16_t port) {
  connection.fd = connect_tcp(port);
  engine.add(connection);
  const std::string_view greeting = protocol.greeting(connection);
  if (!greeting.empty()) round_trip(engine, protocol, connection, greeting);
}

}  // namespace load
