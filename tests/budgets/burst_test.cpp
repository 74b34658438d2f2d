// What a burst leaves behind, and what a flood costs its neighbours, in bytes.

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "budgets/meter.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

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

  [[nodiscard]] std::ptrdiff_t growth() { return heap_in_use() - at_start_; }

  void expect_memory_back() {
    pass(5s, 5);
    forget_calls();
    EXPECT_LT(growth(), most_kept);
  }

 private:
  /// Without io_uring's receive ring, which has a size limit and does not shrink.
  [[nodiscard]] std::ptrdiff_t heap_in_use() {
    const auto heap = ::mallinfo2();
    return static_cast<std::ptrdiff_t>(heap.uordblks + heap.hblkhd - loop().stats().ring_bytes);
  }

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

TEST_P(AfterABurst, TheReceiveRingHasGrownOnlyAsFarAsItsLimit) {
  const Channel listener = listen(add_echo);
  std::vector<Peer> peers = join_many(listener, 1);
  peers[0].send("x");
  receive(peers[0], 1);
  const std::uint64_t least = GetParam() == Transport::io_uring ? 256 << 10 : 0;
  EXPECT_EQ(loop().stats().ring_bytes, least);

  peers = join_many(listener, 400);
  for (int round = 0; round < 4; ++round) {
    for (Peer& peer : peers) peer.send("x");
    for (Peer& peer : peers) ASSERT_EQ(receive(peer, 1), "x");
  }
  EXPECT_GE(loop().stats().ring_bytes, 2 * least);
  EXPECT_LE(loop().stats().ring_bytes, 32 * least);
}

TEST_P(AfterABurst, PagesBelowOneThatIsInUseGoBackToTheSystem) {
  const auto resident_bytes = [] {
    std::ptrdiff_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * ::sysconf(_SC_PAGESIZE);
  };
  std::vector<Bytes> blocks(512);
  for (Bytes& block : blocks) block = Buffer().write_zeros(32 << 10).freeze();
  const std::ptrdiff_t peak = resident_bytes();
  const Bytes highest = std::ranges::max(blocks, {}, &Bytes::data);
  blocks.clear();
  pass(5s, 5);
  const auto deadline = std::chrono::system_clock::now() + patience;
  while (peak - resident_bytes() < 12 << 20 && std::chrono::system_clock::now() < deadline) {
    std::this_thread::yield();
  }
  EXPECT_GE(peak - resident_bytes(), 12 << 20);
}

TEST_P(AfterABurst, TheQueueOfTasksGivesItsMemoryBack) {
  note_start();
  for (int i = 0; i < 100'000; ++i) loop().execute([] {});
  ASSERT_GT(growth(), 4 * most_kept);
  expect_memory_back();
}

class BesideAFlood : public Metered {
 protected:
  /// Short, so that a socket holds many shares of 16 reads.
  static constexpr std::size_t read_size = 256;
  static constexpr std::size_t share = 16 * read_size;

  /// How many shares a flood gets until so many neighbours have their replies. They ask at the
  /// worst time, when the flood's first read begins.
  std::size_t shares_while_waiting(std::size_t neighbour_count) {
    neighbours_ = join_many(listen(add_echo), neighbour_count);
    const auto add_sink = [this](Pipeline& p) {
      p.add_last<OnBytes>([this](Context& /*ctx*/, const Bytes& data) { take(data.size()); });
    };
    Peer flooder = join(listen(add_sink, {.max_read_size = read_size}));
    // The best of a few, since the kernel may put off a packet.
    std::size_t least = SIZE_MAX;
    for (int run = 0; run < 4; ++run) {
      taken_ = 0;
      flooder.send(pattern(16 * share));
      serve([&] { return taken_ == 16 * share; });
      for (Peer& neighbour : neighbours_) EXPECT_EQ(receive(neighbour, 4), "ping");
      least = std::min(least, taken_while_waiting_);
    }
    return (least + share - 1) / share;
  }

 private:
  void take(std::size_t count) {
    if (taken_ == 0) {
      for (Peer& neighbour : neighbours_) neighbour.send("ping");
    }
    taken_ += count;
    const auto has_reply = [](Peer& peer) { return is_ready(peer.descriptor(), {.read = true}); };
    if (!std::ranges::all_of(neighbours_, has_reply)) taken_while_waiting_ = taken_;
  }

  std::vector<Peer> neighbours_;
  std::size_t taken_ = 0;
  std::size_t taken_while_waiting_ = 0;
};
SEINE_ON_EPOLL_AND_IO_URING(BesideAFlood);

// A request that has just missed one wait is read in the next turn, and answered at its end.
TEST_P(BesideAFlood, ARequestWaitsForNoMoreThanTwoShares) {
  EXPECT_LE(shares_while_waiting(1), budget::shares_of_a_flood);
}

TEST_P(BesideAFlood, AHundredRequestsAtOnceWaitForFewShares) {
  const bool is_epoll = GetParam() == Transport::epoll;
  EXPECT_LE(shares_while_waiting(100),
            is_epoll ? budget::shares_of_a_flood : budget::shares_beside_100_on_io_uring);
}

}  // namespace
}  // namespace seine::test
