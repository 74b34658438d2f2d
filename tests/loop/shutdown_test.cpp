#include <future>

#include "loop/rigs.hpp"

namespace seine::test {
namespace {

using Shutdown = BackendTest;
SEINE_ON_EVERY_BACKEND(Shutdown);

// S1
TEST(LoopShutdown, OnlyAdvancesAndIgnoresALaterRequest) {
  const VirtualLoop loop;
  EXPECT_FALSE(loop.is_shutting_down());
  const Future<void> first = loop.shutdown_gracefully({.quiet_period = 2s});
  const Future<void> second = loop.shutdown_gracefully({.quiet_period = 9s});
  EXPECT_TRUE(loop.is_shutting_down());
  EXPECT_FALSE(first.cancel());
  loop.run_for(1s);
  EXPECT_FALSE(loop.is_terminated());
  loop.run();
  EXPECT_EQ(loop.now(), TimePoint(2s));
  EXPECT_TRUE(loop.is_shutting_down() && loop.is_terminated());
  EXPECT_TRUE(first.is_done() && second.is_done() && loop.shutdown_gracefully().is_done());
}

// S1
TEST(LoopShutdown, NeedsATimeoutNoShorterThanTheQuietPeriod) {
  const VirtualLoop loop;
  EXPECT_EQ(error_of([&] { loop.shutdown_gracefully({2s, 1s}); }), Errc::invalid_option);
  EXPECT_EQ(error_of([&] { loop.shutdown_gracefully({-1s, 1s}); }), Errc::invalid_option);
  EXPECT_FALSE(loop.is_shutting_down());
}

// S3
TEST(LoopShutdown, CancelsTimersThenRunsTasksThenHooksInOrder) {
  std::string trace;
  const VirtualLoop loop;
  Timer timer(loop, note(trace, 'x'));
  timer.arm(1ms);
  loop.schedule(1ms, note(trace, 'y')).add_listener([&](const Result<void>& outcome) {
    EXPECT_EQ(outcome.error(), Errc::cancelled);
    trace += '1';
    loop.execute(note(trace, '2'));
  });
  loop.add_shutdown_hook([&] {
    trace += '3';
    loop.add_shutdown_hook(note(trace, '5'));
  });
  loop.add_shutdown_hook(throw_boom);
  loop.add_shutdown_hook(note(trace, '4'));
  const LogCapture keeps_the_throw_quiet;
  loop.shutdown_gracefully({.quiet_period = 1s});
  loop.run();
  EXPECT_EQ(trace, "12345");
  EXPECT_FALSE(timer.is_armed());
}

// S3
TEST(LoopShutdown, CancelsEveryTimerThoughListenersRearrangeThem) {
  int cancelled = 0;
  const VirtualLoop loop;
  for (int i = 0; i < 100; ++i) {
    loop.schedule(1s * (100 + i * 37 % 100), [] {}).add_listener([&](const Result<void>&) {
      ++cancelled;
      for (const auto delay : {1s, 1s, 1000s}) loop.schedule(delay, [] {});
    });
  }
  loop.shutdown_gracefully({.quiet_period = 10s});
  loop.turn();
  EXPECT_EQ(cancelled, 100);
}

// S4
TEST(LoopShutdown, HasNoQuietPeriodByDefault) {
  const VirtualLoop loop;
  loop.shutdown_gracefully();
  loop.run();
  EXPECT_EQ(loop.now(), TimePoint());
}

// S4
TEST(LoopShutdown, TakesTasksAndEachRestartsTheQuietPeriod) {
  std::string trace;
  const VirtualLoop loop;
  loop.shutdown_gracefully({.quiet_period = 2s});
  for (int i = 0; i < 3; ++i) {
    loop.run_for(1s);
    loop.execute(note(trace, '.'));
  }
  loop.run();
  EXPECT_EQ(trace, "...");
  EXPECT_EQ(loop.now(), TimePoint(5s));
}

// S4
TEST(LoopShutdown, EndsAtTheTimeoutThoughTasksNeverStop) {
  for (const int io_ratio : {50, 100}) {
    const VirtualLoop loop({.io_ratio = io_ratio});
    std::function<void()> again = [&] {
      loop.backend().time += 10ms;
      if (loop.now() > TimePoint(1min)) return;
      Runnable task = again;
      (void)loop.try_execute(task);
    };
    again();
    loop.shutdown_gracefully({.timeout = 5s});
    loop.run();
    EXPECT_GE(loop.now(), TimePoint(5s));
    EXPECT_LT(loop.now(), TimePoint(7s));
  }
}

// S5
TEST(LoopShutdown, RunsEveryQueuedTaskEvenWithNoTimeLeft) {
  std::string trace;
  const VirtualLoop loop;
  for (int i = 0; i < 1000; ++i) loop.execute(note(trace, '.'));
  loop.add_shutdown_hook(note(trace, 'h'));
  loop.shutdown_gracefully({.timeout = {}}).add_listener([&](const auto&) { trace += 't'; });
  loop.run();
  EXPECT_EQ(trace, std::string(1000, '.') + "ht");
}

// S5; Pitfall: post after shutdown
TEST_P(Shutdown, LeavesAHandleThatFailsVisiblyAndFreesWhatItIsGiven) {
  const EventLoop loop = EventLoopGroup(group_options())[0];
  const auto payload = std::make_shared<int>();
  const auto task = [payload] {};
  const Error error = error_of([&] { loop.execute(task); });
  EXPECT_EQ(error, Errc::rejected);
  EXPECT_EQ(error.message(), "the event loop has shut down");
  EXPECT_EQ(error_of([&] { loop.execute_tail(task); }), Errc::rejected);
  EXPECT_EQ(error_of([&] { loop.add_shutdown_hook(task); }), Errc::rejected);
  EXPECT_EQ(error_of([&] { (void)loop.watch_signals({}, [payload](int) {}); }),
            Errc::loop_shut_down);
  const std::array futures{loop.submit(task), loop.offload(task), loop.schedule(1s, task),
                           loop.schedule_at_fixed_rate(1s, 1s, task), loop.rebuild_poller()};
  for (const Future<void>& future : futures) EXPECT_EQ(failure_of(future), Errc::rejected);
  EXPECT_EQ(payload.use_count(), 2);
  EXPECT_EQ(loop.transport(), GetParam());
  EXPECT_GT(loop.now(), TimePoint());
}

// S5
TEST_P(Shutdown, RunsOrRejectsEachTaskAndEndsEachTimerThatRacesWithIt) {
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> accepted = 0;
    int ran = 0;
    EventLoopGroup group(group_options());
    const auto produce = [&] {
      std::vector<Future<void>> timers;
      for (int i = 0; i < 500; ++i) {
        if (Runnable task = [&] { ++ran; }; group[0].try_execute(task)) ++accepted;
        if (i % 10 == 0) timers.push_back(group[0].schedule(1h, [] {}));
        if (i == 10 * round) group.shutdown_gracefully({.timeout = {}});
      }
      group.termination_future().wait();
      for (const Future<void>& timer : timers) EXPECT_TRUE(failure_of(timer));
    };
    {
      const std::array producers{std::jthread(produce), std::jthread(produce)};
    }
    EXPECT_EQ(ran, accepted);
  }
}

// S6
TEST_P(Shutdown, OfAGroupCompletesAfterItsLastLoop) {
  std::promise<void> gate;
  EventLoopGroup group(group_options(3));
  group[1].execute([&] { gate.get_future().wait(); });
  const Future<void> all = group.shutdown_gracefully();
  group[0].termination_future().get();
  group[2].termination_future().get();
  EXPECT_FALSE(all.wait_for(5ms));
  EXPECT_FALSE(all.cancel());
  gate.set_value();
  all.get();
  EXPECT_TRUE(group[1].is_terminated());
}

TEST_P(Shutdown, IsPartOfDestroyingAManualLoop) {
  std::string trace;
  {
    const ManualLoop loop(loop_options());
    loop.execute(note(trace, 'a'));
    loop.add_shutdown_hook(note(trace, 'b'));
  }
  EXPECT_EQ(trace, "ab");
}

TEST_P(Shutdown, LetsAGroupBeDestroyedByItsOwnTaskOffloadedJobOrTerminationListener) {
  const auto destroy_from = [](const std::function<void(EventLoopGroup&, Runnable)>& arrange) {
    auto group = std::make_unique<EventLoopGroup>(group_options(2));
    const Future<void> terminated = group->termination_future();
    const auto destroyed = std::make_shared<std::atomic<bool>>(false);
    std::promise<void> arranged;
    arrange(*group, [&group, destroyed, may_start = arranged.get_future()] {
      may_start.wait();
      group.reset();
      *destroyed = true;
    });
    arranged.set_value();
    await([&] { return destroyed->load(); });
    EXPECT_TRUE(terminated.wait_for(patience));
  };
  destroy_from([](EventLoopGroup& group, Runnable task) { group[0].execute(std::move(task)); });
  destroy_from([](EventLoopGroup& group, Runnable task) { group[0].offload(std::move(task)); });
  destroy_from([](EventLoopGroup& group, Runnable task) {
    group[0].termination_future().add_listener(
        [task = std::move(task)](const auto&) mutable { task(); });
    group[0].shutdown_gracefully();
  });
}

TEST(LoopDeathTest, AStaticGroupMayStillReportErrorsWhileTheProgramExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    static const EventLoopGroup group(1);
    (void)Error(Errc::aborted);
    group[0].add_shutdown_hook([] { log(LogLevel::error, Error(Errc::end_of_stream).message()); });
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "seine error: end of stream");
}

}  // namespace
}  // namespace seine::test
