#include <semaphore>

#include "loop/rigs.hpp"
#include "support/socket_test.hpp"
#include "support/temporary_folder.hpp"

namespace seine::test {
namespace {

using Traffic = SocketTest;
SEINE_ON_EVERY_BACKEND(Traffic);

TEST_P(Traffic, CountsConnectionsAtBothEndsButNoListenerOrFailedConnect) {
  const Channel listener = listen(server());
  const PeerListener refusing(std::nullopt);
  EXPECT_EQ(failure_of(client().connect(refusing.address())), std::errc::connection_refused);
  EXPECT_EQ(loop().stats().total_connections, 0U);

  Peer peer = join(listener);
  const Channel outgoing = await(client().connect(listener.local_address()));
  until([&] { return children.size() == 2; });
  EXPECT_EQ(loop().stats().open_connections, 3U);

  peer.reset();
  await(children[0].close_future());
  EXPECT_EQ(loop().stats().open_connections, 2U);

  loop().run_until(loop().shutdown_gracefully({.timeout = {}}));
  EXPECT_EQ(loop().stats().open_connections, 0U);
  EXPECT_EQ(loop().stats().total_connections, 3U);
}

TEST_P(Traffic, CountsBytesAsTheSocketGivesAndTakesThem) {
  constexpr std::size_t reply_size = std::size_t{1} << 20;
  Peer peer = join(listen(server([](Pipeline& pipeline) {
                     pipeline.add_last<OnBytes>([](Context&, Bytes) {});
                   })),
                   4096);
  await(children[0].configure([](ChannelOptions& options) { options.socket.send_buffer = 4096; }));
  peer.send("hello");
  until([&] { return loop().stats().bytes_received > 0; });

  children[0].write(Bytes::copy_of(std::string(reply_size, 'x')), [](const Result<void>&) {});
  until([&] { return loop().stats().bytes_sent > 0; });
  EXPECT_LT(loop().stats().bytes_sent, reply_size);
  EXPECT_EQ(loop().stats().bytes_sent, children[0].bytes_sent());
  peer.receive(32768);
  settle();
  EXPECT_GE(loop().stats().bytes_sent, 32768U);
  EXPECT_EQ(loop().stats().bytes_sent, children[0].bytes_sent());
  EXPECT_EQ(loop().stats().bytes_received, 5U);
}

TEST_P(Traffic, CountsUnixAndLocalConnections) {
  const TemporaryFolder folder;
  for (const std::string& address : {"unix:" + folder.path("socket"), std::string("local:echo")}) {
    if (on_windows && address.starts_with("unix:")) continue;  // Seine has no Unix sockets there.
    SCOPED_TRACE(address);
    const LoopStats before = loop().stats();
    const auto close_at_echo = [](Pipeline& pipeline) {
      pipeline.add_last<OnBytes>([](Context& ctx, Bytes) { ctx.close(); });
    };
    const Channel listener = await(server().bind(address));
    const Channel channel = await(client(close_at_echo).connect(listener.local_address()));
    until([&] { return loop().stats().open_connections == 2; });
    channel.write(Bytes::copy_of("hello"));
    until([&] { return loop().stats().open_connections == 0; });

    const LoopStats after = loop().stats();
    EXPECT_EQ(after.total_connections - before.total_connections, 2U);
    EXPECT_EQ(after.bytes_sent - before.bytes_sent, 10U);
    EXPECT_EQ(after.bytes_received - before.bytes_received, 10U);
  }
}

TEST(Stats, CountTasksThatWaitAndThatHaveRun) {
  const VirtualLoop loop({.io_ratio = 100});
  EXPECT_EQ(loop.stats(), LoopStats{});
  // Enough to cross the queue's segments.
  for (std::uint64_t before = 0; before < 600; ++before) {
    ASSERT_EQ(loop.stats().queued_tasks, before);
    loop.execute([&loop, before] {
      EXPECT_EQ(loop.stats().tasks_run, before + 1);
      EXPECT_EQ(loop.stats().queued_tasks, 600 - before);
    });
  }
  loop.execute_tail([] {});
  EXPECT_EQ(loop.stats().queued_tasks, 601U);
  loop.turn();
  EXPECT_EQ(loop.stats(), (LoopStats{.tasks_run = 601, .turns = 1}));
}

TEST(Stats, CountTimersThatAreArmedAndThatHaveFired) {
  const VirtualLoop loop;
  Timer timer(loop, [] {});
  timer.arm(1s);
  timer.arm(2s);
  const Future<void> repeating = loop.schedule_at_fixed_rate(1s, 1s, [] {});
  EXPECT_EQ(loop.stats().armed_timers, 2U);
  loop.run_for(3500ms);
  EXPECT_EQ(loop.stats().armed_timers, 1U);
  EXPECT_EQ(loop.stats().timers_fired, 4U);
  repeating.cancel();
  EXPECT_EQ(loop.stats().armed_timers, 0U);
}

TEST(Stats, TimeTurnsAndNotSleeps) {
  const VirtualLoop loop;
  loop.backend().on_io = [&] { loop.backend().time += 30ms; };
  loop.execute([&] {
    loop.backend().time += 20ms;
    EXPECT_EQ(loop.stats().lag, 50ms);
    EXPECT_EQ(loop.stats().peak_lag, 50ms);
    EXPECT_EQ(loop.stats().busy_time, 50ms);
  });
  loop.schedule(1s, [&] { loop.backend().time += 10ms; });
  loop.run_for(5s);
  EXPECT_EQ(loop.stats().lag, 0ms);
  EXPECT_EQ(loop.stats().peak_lag, 50ms);
  EXPECT_EQ(loop.stats().busy_time, 60ms);
}

TEST(Stats, KeepAPeakOfLagForOneToTwoMinutes) {
  for (const bool takes_turns : {false, true}) {
    for (const auto start : {0s, 59s, 61s, 1000s}) {
      SCOPED_TRACE(std::to_string(start.count()) + (takes_turns ? " s, with turns" : " s"));
      const VirtualLoop loop;
      const auto pass = [&](std::chrono::seconds span) {
        for (; span > 0s; --span) {
          loop.backend().time += 1s;
          if (takes_turns) loop.turn();
        }
      };
      pass(start);
      loop.execute([&] { loop.backend().time += 5ms; });
      loop.turn();
      pass(59s);
      EXPECT_EQ(loop.stats().peak_lag, 5ms);
      pass(62s);
      EXPECT_EQ(loop.stats().peak_lag, 0ms);
    }
  }
}

TEST(Stats, ShowWhatThePoolKeepsUntilItIsTrimmed) {
  const VirtualLoop loop;
  loop.execute([] { (void)Bytes::copy_of(std::string(std::size_t{1} << 20, 'x')); });
  loop.turn();
  EXPECT_EQ(loop.stats().pool_bytes, std::size_t{1} << 20);
  loop.run_for(10s);
  EXPECT_EQ(loop.stats().pool_bytes, 0U);
}

TEST(Stats, AddUpButForTheLags) {
  const LoopStats one{1, 2, 3, 4, 5, 5ms, 60ms, 7, 8, 9, 10, 11, 12, 13, 14ms};
  const LoopStats other{1, 2, 3, 4, 5, 50ms, 6ms, 7, 8, 9, 10, 11, 12, 13, 14ms};
  EXPECT_EQ(one + other, (LoopStats{2, 4, 6, 8, 10, 50ms, 60ms, 14, 16, 18, 20, 22, 24, 26, 28ms}));
}

using GroupStats = BackendTest;
SEINE_ON_EVERY_BACKEND(GroupStats);

TEST_P(GroupStats, AreTruthfulWhileALoopIsStuck) {
  std::binary_semaphore release(0);
  EventLoopGroup group(group_options(2));
  group[1].execute([&] { EXPECT_TRUE(release.try_acquire_for(patience)); });
  await([&] { return group.stats().tasks_run == 1; });
  for (int i = 0; i < 300; ++i) group[1].execute([] {});
  const LoopStats before = group.stats();
  await([&] { return group.stats().lag >= before.lag + 10ms; });

  const LoopStats stuck = group.stats();
  EXPECT_EQ(stuck.queued_tasks, 300U);
  EXPECT_EQ(stuck.peak_lag, stuck.lag);
  EXPECT_GE(stuck.busy_time, before.busy_time + 10ms);
  EXPECT_EQ(group[0].stats(), LoopStats{});

  release.release();
  await([&] { return group.stats().tasks_run == 301 && group.stats().lag == 0ms; });
  EXPECT_EQ(group.stats().queued_tasks, 0U);
  EXPECT_GE(group.stats().peak_lag, stuck.lag);
}

TEST_P(GroupStats, ShowNoLagForALoopThatBusyWaits) {
  LoopGroupOptions options = group_options();
  options.loop.select_strategy = busy_wait;
  EventLoopGroup group(options);
  group[0].submit([] {}).get();
  EXPECT_NO_THROW(await([&] { return group.stats().lag == 0ms; }));
}

TEST_P(GroupStats, NeverFallWhileTheLoopRunsAndStayAfterItHasGone) {
  std::optional<EventLoopGroup> group(group_options());
  const EventLoop loop = (*group)[0];
  loop.schedule(1h, [] {});
  LoopStats last;
  for (int i = 0; i < 2000; ++i) {
    loop.execute([] { (void)Bytes::copy_of("pooled"); });
    const LoopStats next = loop.stats();
    ASSERT_GE(next.busy_time, last.busy_time);
    ASSERT_GE(next.tasks_run, last.tasks_run);
    ASSERT_LE(next.queued_tasks, 2001U);
    last = next;
  }
  group.reset();
  last = loop.stats();
  EXPECT_GE(last.tasks_run, 2000U);
  EXPECT_GT(last.busy_time, 0ms);
  EXPECT_EQ(last.queued_tasks + last.armed_timers + last.pool_bytes, 0U);
  EXPECT_EQ(last.lag, 0ms);
  EXPECT_EQ(loop.stats(), last);
}

}  // namespace
}  // namespace seine::test
