#include <atomic>
#include <thread>

#include "support/program.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using Successor = BackendTest;
SEINE_ON_EVERY_BACKEND(Successor);

TEST_P(Successor, TakesOverAListenerUnderLoadWithoutAFailedConnection) {
  const EventLoopGroup loops(group_options(2));
  const Channel old = ServerBootstrap{}.group(loops).child_handler(add_echo).bind(loopback()).get();
  std::atomic<int> served = 0;
  std::atomic<int> failed = 0;
  const std::jthread load([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      try {
        // Several at once, so that some wait in the backlog.
        std::vector<Peer> peers;
        for (int i = 0; i < 8; ++i) peers.push_back(Peer::connect(old.local_address()));
        for (Peer& peer : peers) ++(round_trip(peer, "ping") ? served : failed);
        // No port is left waiting.
        for (Peer& peer : peers) peer.reset();
      } catch (const std::exception&) {
        ++failed;
      }
    }
  });
  const auto serve_more = [&] {
    for (const int goal = served + 100; served < goal && failed == 0;) std::this_thread::yield();
  };

  serve_more();
  // The shell stands in for a service manager.
  Program next("sh",
               {"-c", R"(export LISTEN_PID=$$ LISTEN_FDS=1; exec "$0" "$@" 3<&0 </dev/null)",
                example_path("echo_server"), "--transport", std::string(to_string(GetParam()))},
               {.input = old.duplicate_socket().get().get(), .is_example = false});
  next.await_output(")\n");
  EXPECT_THAT(next.output(), ::testing::HasSubstr(old.local_address().to_string()));
  serve_more();
  old.close().get();
  serve_more();
  EXPECT_EQ(failed, 0);
}

}  // namespace
}  // namespace seine::test
