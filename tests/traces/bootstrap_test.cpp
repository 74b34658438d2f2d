// The traces of binding, accepting and connecting.

#include "traces/replay.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

ServerBootstrap server_on(const EventLoop& loop, Trace& trace,
                          const Recorder::Script& script = {}) {
  return ServerBootstrap{}
      .group(loop)
      .handler([&trace, script](Pipeline& p) { add_recorder(p, trace, "server P", script); })
      .child_handler([&trace](Pipeline& p) { add_recorder(p, trace, "child A"); });
}

Bootstrap client_on(const EventLoop& loop, Trace& trace, const Recorder::Script& script) {
  return Bootstrap{}.group(loop).handler(
      [&trace, script](Pipeline& p) { add_recorder(p, trace, "client A", script); });
}

// B2 B3 B4 C2 C3 C5 P4 R1
TEST_P(Replay, ServerStartup) {
  step(1);
  const Future<Channel> bound =
      off_loop([&] { return server_on(*loop, trace, watching_close()).bind(loopback()); });
  watch("bind", bound);
  const Channel server = loop->run_until(bound);
  step(2, [&] { watch("close", server.close()); });
}

// B4 C5
TEST_P(Replay, BindInUse) {
  const PeerListener holder;
  step(1);
  watch("bind",
        off_loop([&] { return server_on(*loop, trace, watching_close()).bind(holder.address()); }));
  await("server P handler_removed");
}

// B5 C2 R5
TEST_P(Replay, ServerAccept) {
  const auto initializer = [this](Pipeline& p) {
    trace.log("child initializer init_channel");
    add_recorder(p, trace, "child A");
    add_recorder(p, trace, "child B");
  };
  const Channel server = bind_unlogged(server_on(*loop, trace).child_handler(initializer));
  step(1);
  peer = Peer::connect(server.local_address());
  await("server P read_request");
}

// B6
TEST_P(Replay, AcceptBackoff) {
  const auto initializer = [this](Pipeline& p) {
    add_recorder(p, trace, "child A", {.only = {"channel_active"}});
  };
  const Channel server = bind_unlogged(server_on(*loop, trace).child_handler(initializer));
  const TimePoint start = loop->now();
  step(1, [&] {
    server.pipeline().fire_exception_caught(boom());
    check("auto_read", server.auto_read());
  });
  peer = Peer::connect(server.local_address());
  await("server P read_request", 2);
  check("one_second_passed", loop->now() - start >= 1s);
}

// P11 C5
TEST_P(Replay, InitializerThrows) {
  step(1);
  accept([this](Pipeline& p) {
    trace.log("child initializer init_channel");
    watch("close_future", p.channel().close_future());
    add_recorder(p, trace, "child A");
    boom().raise();
  });
  await("child A handler_removed");
  check_peer_received_to_end();
}

// B7 C4 C5 C7
TEST_P(Replay, ClientConnect) {
  const PeerListener listener;
  step(1);
  const Future<Channel> connected = off_loop(
      [&] { return client_on(*loop, trace, watching_close()).connect(listener.address()); });
  watch("connect", connected);
  const Channel client = loop->run_until(connected);
  step(2, [&] { watch("close", client.close()); });
  step(3, [&] { watch("close_again", client.close()); });
}

// B7 C5
TEST_P(Replay, ConnectRefused) {
  const PeerListener not_listening(std::nullopt);
  step(1);
  watch("connect", off_loop([&] {
          return client_on(*loop, trace, watching_close()).connect(not_listening.address());
        }));
  await("client A handler_removed");
}

// B7 T1
TEST_P(Replay, ConnectTimeout) {
  // Linux queues one connection more than the backlog, and leaves later handshakes unanswered.
  const PeerListener full(1);
  const Peer first = Peer::connect(full.address());
  const Peer second = Peer::connect(full.address());
  step(1);
  watch("connect", off_loop([&] {
          return client_on(*loop, trace, watching_close())
              .options({.connect_timeout = 100ms})
              .connect(full.address());
        }));
  await("client A handler_removed");
}

}  // namespace
}  // namespace seine::test
