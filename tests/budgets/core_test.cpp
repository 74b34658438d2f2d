// The budgets of connections, datagrams, tasks and timers.

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <mutex>
#include <thread>

#include "budgets/meter.hpp"
#include "support/program.hpp"
#include "support/udp_peer.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

using Budgets = Metered;
SEINE_ON_EPOLL_AND_IO_URING(Budgets);

// The control: most budgets are zero, which a blind meter would meet.
TEST_P(Budgets, SeeEachKindOfCost) {
  static int shared_count = 0;
  std::mutex mutex;
  std::unique_ptr<int> kept;
  const auto wasteful_echo = [&](Context& ctx, Bytes data) {
    const std::scoped_lock lock(mutex);
    kept = std::make_unique<int>(++shared_count);
    ::close(-1);
    ctx.write(std::move(data));
  };
  Peer plain = join(listen(add_echo));
  Peer wasteful = join(listen([&](Pipeline& p) { p.add_last<OnBytes>(wasteful_echo); }));
  const Reading base = measure([&] { exchange(plain, "ping", "ping"); });
  const Reading more = measure([&] { exchange(wasteful, "ping", "ping"); });
  EXPECT_EQ(more.cost.system_calls, base.cost.system_calls + 1);
  EXPECT_EQ(more.cost.submissions > 0, GetParam() == Transport::io_uring);
  EXPECT_EQ(more.cost.allocations, base.cost.allocations + 1);
  EXPECT_EQ(more.cost.locks, base.cost.locks + 1);
  EXPECT_GE(more.changed_globals, 1U);
}

TEST_P(Budgets, HoldForAnEcho) {
  Peer peer = join(listen(add_echo));
  expect_within(budget::echo, [&] { exchange(peer, "ping", "ping"); });
}

// No more than that, since newer kernels hand over only a few completions of receives a turn.
TEST_P(Budgets, HoldForATurnWithManyReadyConnections) {
  std::vector<Peer> peers = join_many(listen(add_echo), 16);
  expect_within(budget::echo_on_16_connections, [&] {
    for (Peer& peer : peers) peer.send("ping");
    for (Peer& peer : peers) ASSERT_EQ(receive(peer, 4), "ping");
  });
}

TEST_P(Budgets, HoldForPipelinedFrames) {
  Peer peer = join(listen([](Pipeline& p) {
    p.add_last<LengthFieldDecoder>();
    p.add_last<LengthFieldEncoder>();
    add_echo(p);
  }));
  std::string batch;
  for (unsigned i = 0; i < 64; ++i) batch += frame(pattern(32, i));
  expect_within(budget::pipeline_of_64_frames, [&] { exchange(peer, batch, batch); });
}

TEST_P(Budgets, HoldForAnAcceptAnEchoAndAClose) {
  const Channel listener = listen(add_echo);
  expect_within(budget::accept_echo_close, [&] {
    Peer peer = join(listener);
    exchange(peer, "ping", "ping");
    peer.close();
    serve([&] { return loop().stats().open_connections == 0; });
  });
}

TEST_P(Budgets, HoldForABroadcast) {
  const ChannelGroup room;
  const auto pass_on = [room](Context& ctx, Bytes data) {
    room.broadcast(std::move(data), {.sender = ctx.channel()});
  };
  const Channel listener = listen([room, pass_on](Pipeline& p) {
    room.add(p.channel());
    p.add_last<OnBytes>(pass_on);
  });
  Peer sender = join(listener);
  std::vector<Peer> members = join_many(listener, 16);
  expect_within(budget::broadcast_to_16, [&] {
    sender.send("news");
    for (Peer& member : members) ASSERT_EQ(receive(member, 4), "news");
  });
}

TEST_P(Budgets, HoldForABatchOfDatagrams) {
  struct EchoDatagram : InboundHandler<Datagram> {
    void channel_read(Context& ctx, Datagram datagram) override { ctx.write(std::move(datagram)); }
  };
  const auto initializer = [](Pipeline& p) { p.add_last<EchoDatagram>(); };
  const Address server =
      await(DatagramBootstrap{}.group(loop()).handler(initializer).bind(loopback()))
          .local_address();
  UdpPeer peer;
  expect_within(budget::echo_of_16_datagrams, [&] {
    for (int i = 0; i < 16; ++i) peer.send(server, "ping");
    for (int i = 0; i < 16; ++i) {
      serve([&] { return peer.has_input(); });
      ASSERT_EQ(peer.receive(), "ping");
    }
  });
}

bool is_asleep(std::uint64_t thread) {
  std::string status;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), status);
  return status.contains(") S ");
}

// It counts both sides: the thread that wakes the loop, and the loop.
TEST_P(Budgets, HoldForABatchOfTasksFromAnotherThread) {
  constexpr int tasks = 200;
  expect_within(budget::batch_of_200_tasks, [&] {
    int ran = 0;
    std::atomic<bool> is_served = false;
    std::atomic<bool> are_all_queued = false;
    const std::jthread producer([&, consumer = thread_id()] {
      for (const Spared waiting; !is_served || !is_asleep(consumer);) std::this_thread::yield();
      for (int i = 0; i < tasks; ++i) {
        // Or the loop could catch up, fall asleep, and rightly be woken again.
        loop().execute([&] {
          for (const Spared waiting; !are_all_queued;) std::this_thread::yield();
          ++ran;
        });
      }
      are_all_queued = true;
    });
    is_served = true;
    serve([&] { return ran == tasks; }, /*may_sleep=*/true);
  });
}

TEST_P(Budgets, HoldForArmingAndCancellingATimer) {
  Timer timer(loop(), [] { ADD_FAILURE() << "it was cancelled"; });
  expect_within(budget::timer_arm_cancel, [&] {
    count([&] { timer.arm(1s); });
    serve([&] { return loop().stats().armed_timers > 0; });
    count([&] { timer.cancel(); });
    serve();
  });
}

TEST_P(Budgets, HoldForSchedulingAndCancellingATask) {
  expect_within(budget::schedule_cancel, [&] {
    bool is_cancelled = false;
    count([&] { is_cancelled = loop().schedule(1s, [] {}).cancel(); });
    ASSERT_TRUE(is_cancelled);
    serve();
  });
}

// A turn in which a timer fires counts, so this finds any that ticks.
TEST_P(Budgets, HoldForALoopWhoseConnectionsAreIdle) {
  std::vector<Peer> peers = join_many(listen(add_echo), 16);
  for (Peer& peer : peers) exchange(peer, "ping", "ping");
  pass(10s, 10);
  expect_within(budget::idle_hour, measure_once([&] { pass(1h, 60); }));
}

}  // namespace
}  // namespace seine::test
