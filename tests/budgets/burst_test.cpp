// What a burst leaves behind, and what a flood costs its neighbours, in bytes.

#include <malloc.h>

#include "budgets/meter.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

std::ptrdiff_t heap_in_use() {
  const auto heap = ::mallinfo2();
  return static_cast<std::ptrdiff_t>(heap.uordblks + heap.hblkhd);
}

class AfterABurst : public Metered {
 protected:
  static constexpr std::size_t connections = 64;
  static constexpr std::size_t bytes_each = 512 << 10;
  /// A loop does not wake up to trim a pool of 256 KiB. The rest is for lists that have grown.
  static constexpr std::ptrdiff_t most_kept = 320 << 10;

  /// Answers a byte with `bytes_each`, of which the socket takes little. One connection has come
  /// and gone, so the loop has its memory for receiving.
  Channel start() {
    const auto answer = [](Context& ctx, const Bytes& /*request*/) {
      for (std::size_t i = 0; i < 32; ++i)
        ctx.write(Buffer().write_zeros(bytes_each / 32).freeze());
    };
    Channel listener = listen([answer](Pipeline& p) { p.add_last<OnBytes>(answer); },
                              {.socket = {.send_buffer = 64 << 10}});
    Peer first = join(listener);
    first.send("x");
    receive(first, bytes_each);
    return listener;
  }

  void note_start() {
    pass(10s, 10);
    forget_calls();
    at_start_ = heap_in_use();
  }

  void ask(std::vector<Peer>& peers) {
    for (Peer& peer : peers) peer.send("x");
    serve([&] { return growth() > std::ptrdiff_t{connections * bytes_each / 4}; });
  }

  [[nodiscard]] std::ptrdiff_t growth() const { return heap_in_use() - at_start_; }

  void expect_memory_back() {
    pass(5s, 5);
    forget_calls();
    EXPECT_LT(growth(), most_kept);
  }

 private:
  std::ptrdiff_t at_start_ = 0;
};
SEINE_ON_EPOLL_AND_IO_URING(AfterABurst);

TEST_P(AfterABurst, ConnectionsThatStayOpenGiveTheirMemoryBack) {
  std::vector<Peer> peers = join_many(start(), connections);
  note_start();
  ask(peers);
  for (Peer& peer : peers) ASSERT_EQ(receive(peer, bytes_each).size(), bytes_each);
  expect_memory_back();
}

TEST_P(AfterABurst, ConnectionsThatAreResetGiveTheirMemoryBack) {
  const Channel listener = start();
  note_start();
  std::vector<Peer> peers = join_many(listener, connections);
  ask(peers);
  for (Peer& peer : peers) peer.reset();
  serve([&] { return loop().stats().open_connections == 0; });
  expect_memory_back();
}

TEST_P(AfterABurst, TheQueueOfTasksGivesItsMemoryBack) {
  note_start();
  for (int i = 0; i < 100'000; ++i) loop().execute([] {});
  ASSERT_GT(growth(), 4 * most_kept);
  expect_memory_back();
}

using BesideAFlood = Metered;
SEINE_ON_EPOLL_AND_IO_URING(BesideAFlood);

// A request that has just missed one wait is read in the next turn, and answered at its end.
TEST_P(BesideAFlood, ARequestWaitsForNoMoreThanTwoOfItsShares) {
  // A small limit, so that the socket holds many shares.
  constexpr std::size_t read_size = 1024;
  constexpr std::size_t share = 16 * read_size;
  Peer neighbour = join(listen(add_echo));
  std::size_t taken = 0;
  std::size_t taken_before_reply = 0;
  const auto take = [&](Context& /*ctx*/, const Bytes& data) {
    if (taken == 0) neighbour.send("ping");
    taken += data.size();
    if (!is_ready(neighbour.descriptor(), {.read = true})) taken_before_reply = taken;
  };
  Peer flooder =
      join(listen([&](Pipeline& p) { p.add_last<OnBytes>(take); }, {.max_read_size = read_size}));

  // The best of a few, since the kernel may put off a packet.
  std::size_t least = SIZE_MAX;
  for (int run = 0; run < 4; ++run) {
    taken = 0;
    const std::size_t sent = flooder.send_some(pattern(mebibyte));
    ASSERT_GE(sent, 4 * share);
    serve([&] { return taken == sent; });
    ASSERT_EQ(receive(neighbour, 4), "ping");
    least = std::min(least, taken_before_reply);
  }
  EXPECT_LE(least, 2 * share);
}

}  // namespace
}  // namespace seine::test
