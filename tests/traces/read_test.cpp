// The traces of reading, and of the end of the peer's stream.

#include <gmock/gmock.h>

#include <sstream>

#include "traces/replay.hpp"

namespace seine::test {
namespace {

// C2 C5 C6 R1 R2 R6 W1
TEST_P(Replay, ChildReadPeerClose) {
  step(1);
  accept([this](Pipeline& p) { add_recorder(p, trace, "child A", watching_close()); });
  step(2);
  peer->send("hello");
  await("child A read_request", 2);
  step(3, [&] { write_and_flush("write", *child, "world"); });
  check_peer_received(5);
  step(4);
  peer->close();
  await("child A handler_removed");
}

// R1 R2 R4
TEST_P(Replay, AutoReadOff) {
  using namespace std::chrono_literals;
  step(1);
  accept([this](Pipeline& p) { add_recorder(p, trace, "child A"); },
         {.auto_read = false, .max_read_size = 4});
  peer->send("aaaabbbbcc");
  peer->close();
  drive_for(*loop, 50ms);
  step(2, [&] { child->read(); });
  await("child A channel_read_complete");
  drive_for(*loop, 50ms);
  step(3, [&] { child->set_auto_read(true); });
  await("child A handler_removed");
}

// R6 R7
TEST_P(Replay, HalfClosureInput) {
  if (on_io_uring()) trace.differs("io_uring: a send completes in a later turn", 25, 26, {26, 25});

  accept_unlogged({.allow_half_closure = true},
                  {.except = {"channel_read_complete", "read_request"}});
  step(1);
  peer->send("hi");
  await("child A channel_read \"hi\"");
  step(2);
  peer->shutdown_output();
  await("child A user_event input_shutdown_read_complete");
  check("active", child->is_active());
  step(3, [&] {
    write_and_flush("write", *child, "bye");
    child->close();
  });
  check_peer_received_to_end();
}

/// The bytes read in a line such as `burst 4096/4096 100/65536 next 65536`.
std::size_t size_of_burst(const std::string& line) {
  std::size_t total = 0;
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    if (word.contains('/')) total += std::stoul(word);
  }
  return total;
}

// R3
TEST_P(Replay, AdaptiveReadSize) {
  constexpr std::size_t maximum = 65536;
  accept([](Pipeline&) {}, {.max_read_size = maximum});
  for (const auto& [number, line] : trace.recorded()) {
    const std::string sent = pattern(size_of_burst(line), static_cast<unsigned>(number));
    trace.differs("the sizes offered do not apply: a loop reads into its own blocks", number,
                  number, {"burst " + std::to_string(sent.size()) + " intact"});

    std::string_view unsent = sent;
    std::string received;
    drive_until(*loop, [&] {
      unsent.remove_prefix(peer->send_some(unsent));
      for (const std::string& piece : std::exchange(reads, {})) {
        EXPECT_THAT(piece.size(), ::testing::AllOf(::testing::Gt(0U), ::testing::Le(maximum)));
        received += piece;
      }
      return received.size() >= sent.size();
    });
    trace.log("burst " + std::to_string(received.size()) +
              (received == sent ? " intact" : " damaged"));
  }
}

}  // namespace
}  // namespace seine::test
