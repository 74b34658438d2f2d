#include <thread>

#include "loop/rigs.hpp"

namespace seine::test {
namespace {

using Turns = BackendTest;
SEINE_ON_EVERY_BACKEND(Turns);

// L2, L8
TEST(Turn, ServesIoThenTasksThenDueTimersThenNewcomersThenTheTail) {
  std::string trace;
  const VirtualLoop loop;
  loop.add_shutdown_hook(note(trace, '6'));
  loop.shutdown_gracefully();
  loop.execute_tail(note(trace, '5'));
  loop.schedule({}, note(trace, '3'));
  loop.execute([&] {
    trace += '2';
    loop.execute(note(trace, '4'));
  });
  loop.backend().on_io = [&] { trace += '1'; };
  loop.turn();
  EXPECT_EQ(trace, "123456");
}

/// How many of 1,000 tasks, each 1 ms long, one turn runs after `io_time` of I/O.
int tasks_in_a_turn(int io_ratio, Duration io_time) {
  int count = 0;
  const VirtualLoop loop({.io_ratio = io_ratio});
  for (int i = 0; i < 1000; ++i) {
    loop.execute([&] {
      ++count;
      loop.backend().time += 1ms;
    });
  }
  if (io_time > 0s) loop.backend().on_io = [&] { loop.backend().time += io_time; };
  loop.turn();
  return count;
}

// L9
TEST(Turn, GivesTasksTheirShareOfTimeCheckedEvery64Tasks) {
  EXPECT_EQ(tasks_in_a_turn(50, 0ms), 64);
  EXPECT_EQ(tasks_in_a_turn(50, 128ms), 128);
  EXPECT_EQ(tasks_in_a_turn(50, 129ms), 192);
  EXPECT_EQ(tasks_in_a_turn(20, 64ms), 256);
  EXPECT_EQ(tasks_in_a_turn(80, 512ms), 128);
  EXPECT_EQ(tasks_in_a_turn(100, 0ms), 1000);
}

// L8
TEST(Turn, KeepsTimersInTheirPlaceAndRunsTheTailWhenTimeIsUp) {
  std::string trace;
  const VirtualLoop loop;
  for (int i = 0; i < 65; ++i) loop.execute(note(trace, '.'));
  loop.schedule({}, note(trace, 't'));
  loop.execute_tail(note(trace, '|'));
  loop.turn();
  loop.execute(note(trace, 'n'));
  loop.turn();
  EXPECT_EQ(trace, std::string(64, '.') + "|.tn");
}

// L6
TEST(Turn, PollsWhenTasksWaitAndElseSleepsUntilTheNextTimer) {
  const VirtualLoop loop;
  loop.schedule(7s, [] {});
  loop.execute([] {});
  loop.turn(1h);
  loop.execute_tail([] {});
  loop.turn(1h);
  loop.turn(1h);
  loop.turn(1h);
  EXPECT_THAT(loop.backend().timeouts, ElementsAre(0s, 0s, 7s, 1h));
}

// L6
TEST(Turn, AsksItsStrategyAgainAfterARestart) {
  std::vector<bool> asked;
  const VirtualLoop loop({.select_strategy = [&](bool has_tasks) {
    asked.push_back(has_tasks);
    return asked.size() == 1 ? Select::restart : Select::poll;
  }});
  loop.turn(1h);
  loop.execute([] {});
  loop.turn(1h);
  EXPECT_THAT(asked, ElementsAre(false, false, true));
  EXPECT_THAT(loop.backend().timeouts, ElementsAre(0s, 0s));
}

// L7
TEST(Turn, DoesNotSleepOnATaskWhateverItsStrategySays) {
  const VirtualLoop loop({.select_strategy = [](bool) { return Select::block; }});
  loop.execute([] {});
  loop.turn(1h);
  EXPECT_THAT(loop.backend().timeouts, ElementsAre(0s));
}

TEST(Turn, SurvivesAStrategyThatThrows) {
  std::string trace;
  const auto lines = logged_by([&] {
    const VirtualLoop loop(
        {.select_strategy = [](bool) -> Select { throw std::domain_error("x"); }});
    loop.schedule(1s, note(trace, 'a'));
    loop.turn(1h);
  });
  EXPECT_EQ(trace, "a");
  EXPECT_THAT(lines, Contains("a select strategy threw: x"));
}

// X13
TEST_P(Turns, BusyWaitNeverSleepsYetSeesTasksTimersAndIo) {
  std::string trace;
  const Flag flag;
  const SpiedLoop loop({.transport = GetParam(), .select_strategy = busy_wait});
  int polls = 0;
  loop.backend().on_wait = [&](Duration timeout) {
    EXPECT_EQ(timeout, 0s);
    if (++polls == 10) on_new_thread([&] { loop.execute(note(trace, 'a')); });
    if (polls == 20) flag.raise();
    return loop.backend().real->wait(timeout);
  };
  const Watch watch = loop.watch(flag.get(), {.read = true}, [&](Readiness) {
    flag.clear();
    trace += 'b';
    loop.schedule(2ms, note(trace, 'c'));
  });
  while (trace.size() < 3) loop.turn(patience);
  loop.backend().on_wait = {};
  EXPECT_EQ(trace, "abc");
  EXPECT_EQ(loop.backend().wakes, 0);
}

/// How often `action`, on another thread, wakes a loop that sleeps until a timer in an hour.
int wakes_by(const LoopOptions& options, const std::function<void(const EventLoop&)>& action) {
  const SpiedLoop loop(options);
  loop.schedule(1h, [] {});
  loop.backend().on_wait = [&](Duration) {
    on_new_thread([&] { action(loop); });
    return false;
  };
  loop.turn(2h);
  loop.backend().on_wait = {};
  return loop.backend().wakes;
}

// L7
TEST_P(Turns, OnlyTheFirstTaskOrEarlierTimerOfASleepWakesTheLoop) {
  const auto many_tasks = [](const EventLoop& loop) {
    for (int i = 0; i < 10; ++i) loop.execute([] {});
  };
  EXPECT_EQ(wakes_by(loop_options(), many_tasks), 1);
  EXPECT_EQ(wakes_by(loop_options(), [](const EventLoop& loop) { loop.schedule(1s, [] {}); }), 1);
  EXPECT_EQ(wakes_by(loop_options(), [](const EventLoop& loop) { loop.schedule(1h, [] {}); }), 0);
}

// L7
TEST_P(Turns, ALoopThatIsAwakeIsNotWoken) {
  const SpiedLoop loop(loop_options());
  loop.schedule(1ms, [&] { on_new_thread([&] { loop.execute([] {}); }); });
  loop.run_for(2ms);
  EXPECT_EQ(loop.backend().wakes, 0);
}

// L7; Pitfall: post races with sleep
TEST_P(Turns, NoWakeUpIsLost) {
  std::atomic<int> done = 0;
  const EventLoopGroup group(group_options());
  // Spinning aims each task at the moment when the loop falls asleep after the one before.
  const TimePoint end = group[0].now() + 300ms;
  for (int sent = 1; sent <= 20'000 && group[0].now() < end; ++sent) {
    group[0].execute([&] { ++done; });
    for (int spins = 0; spins < 20'000 && done != sent;) ++spins;
    ASSERT_NO_THROW(await([&] { return done == sent; }));
  }
}

// Pitfall: repeated EINTR
TEST(Turn, WaitsOnlyTheRemainingTimeAfterAnInterruption) {
  const VirtualLoop loop({.rebuild_after_spins = 1});
  loop.backend().interrupt_after = 4s;
  const Future<void> timer = loop.schedule(10s, [] {});
  while (!timer.is_done()) loop.turn(1h);
  EXPECT_THAT(loop.backend().timeouts, ElementsAre(10s, 6s, 2s));
}

// Pitfall: a zero-delay timer re-arms, or a socket is always ready
TEST_P(Turns, NothingThatIsAlwaysReadyStarvesTheRest) {
  std::string trace;
  const Flag flag;
  ManualLoop loop({.transport = GetParam(), .io_ratio = 100});
  flag.raise();
  const Watch watch = loop.watch(flag.get(), {.read = true}, [&](Readiness) { trace += 'w'; });
  Timer timer(loop, [&] {
    trace += 't';
    timer.arm({});
    loop.execute(note(trace, 'x'));
  });
  drive_until(loop, [&] { return !trace.empty(); });
  trace.clear();
  timer.arm({});
  for (int i = 0; i < 3; ++i) loop.poll();
  EXPECT_EQ(trace, "wtxwtxwtx");
}

using Rebuild = BackendTest;
SEINE_ON_EVERY_BACKEND(Rebuild);

/// Checks that a watch, and waking, still work after `provoke` has caused one rebuild.
void expect_one_rebuild(const LoopOptions& options,
                        const std::function<void(const SpiedLoop&)>& provoke) {
  const Flag flag;
  const SpiedLoop loop(options);
  bool ready = false;
  const Watch watch = loop.watch(flag.get(), {.read = true}, [&](Readiness) { ready = true; });
  loop.turn();
  const auto descriptors = count_descriptors();
  provoke(loop);
  EXPECT_EQ(loop.backend().rebuilds, 1);
  if (options.transport == Transport::kqueue) {
    // libkqueue closes the old descriptors on a thread of its own.
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (count_descriptors() > descriptors && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
  }
  EXPECT_EQ(count_descriptors(), descriptors);
  loop.backend().wake();
  EXPECT_EQ(loop.backend().wait(patience), true);
  loop.backend().dispatch();
  flag.raise();
  loop.turn(patience);
  EXPECT_TRUE(ready);
}

// L13
TEST_P(Rebuild, OnRequestKeepsTheRegistrations) {
  expect_one_rebuild(loop_options(), [](const SpiedLoop& loop) {
    const Future<void> rebuilt = loop.rebuild_poller();
    loop.turn();
    EXPECT_FALSE(failure_of(rebuilt));
  });
}

// L13
TEST_P(Rebuild, FollowsAnErrorAndThenTheLoopPauses) {
  const auto provoke = [](const SpiedLoop& loop) {
    loop.backend().on_wait = [](Duration) { return failure(std::errc::bad_file_descriptor); };
    const TimePoint start = loop.now();
    loop.turn();
    EXPECT_GE(loop.now() - start, 1s);
  };
  EXPECT_THAT(logged_by([&] { expect_one_rebuild(loop_options(), provoke); }),
              ElementsAre("rebuilding an event loop's poller: bad file descriptor"));
}

// L13
TEST_P(Rebuild, FollowsASpin) {
  const auto provoke = [](const SpiedLoop& loop) {
    loop.backend().on_wait = [](Duration) { return false; };
    for (int i = 0; i < 512; ++i) loop.turn(1h);
    EXPECT_EQ(loop.backend().rebuilds, 0);
    loop.turn(1ms);
  };
  EXPECT_THAT(logged_by([&] { expect_one_rebuild(loop_options(), provoke); }),
              ElementsAre(HasSubstr("512 times with nothing to do")));
}

TEST_P(Rebuild, AfterASpinCanBeTurnedOff) {
  const SpiedLoop loop({.transport = GetParam(), .rebuild_after_spins = 0});
  loop.backend().on_wait = [](Duration) { return false; };
  for (int i = 0; i < 1000; ++i) loop.turn(1h);
  EXPECT_EQ(loop.backend().rebuilds, 0);
}

// L13
TEST_P(Rebuild, DoesNotFollowSleepsThatRanTheirCourseOrBroughtWork) {
  const Flag flag;
  const SpiedLoop loop({.transport = GetParam(), .rebuild_after_spins = 3});
  const Watch watch = loop.watch(flag.get(), {.read = true}, [](Readiness) {});
  for (int i = 0; i < 10; ++i) loop.turn(1ms);
  flag.raise();
  for (int i = 0; i < 10; ++i) loop.turn(patience);
  EXPECT_EQ(loop.backend().rebuilds, 0);
}

using Manual = BackendTest;
SEINE_ON_EVERY_BACKEND(Manual);

TEST_P(Manual, PollSleepsThroughItsTimeoutInFewTurns) {
  int turns = 0;
  ManualLoop loop({.transport = GetParam(), .select_strategy = [&](bool) {
                     ++turns;
                     return Select::block;
                   }});
  drive_for(loop, 30ms);
  // The kernel interrupts a few waits as it tears down the rings of earlier tests.
  EXPECT_LT(turns, 100);
}

TEST_P(Manual, RunUntilWakesForAFutureOfAnotherLoop) {
  const EventLoopGroup group(group_options());
  ManualLoop loop(loop_options());
  EXPECT_EQ(loop.run_until(group[0].schedule(5ms, [] {}).then([] { return 7; })), 7);
}

TEST_P(Manual, RunUntilATimeServesWorkAndNeverReturnsEarly) {
  int turns = 0;
  std::string trace;
  ManualLoop loop({.transport = GetParam(), .select_strategy = [&](bool has_tasks) {
                     ++turns;
                     return has_tasks ? Select::poll : Select::block;
                   }});
  loop.execute(note(trace, 'a'));
  const TimePoint deadline = loop.now() + 30500us;
  EXPECT_TRUE(loop.run_until(deadline));
  EXPECT_GE(loop.now(), deadline);
  EXPECT_EQ(trace, "a");
  EXPECT_LT(turns, 100);
}

TEST_P(Manual, RunUntilATimeThatHasPassedStillTakesOneTurn) {
  std::string trace;
  ManualLoop loop(loop_options());
  loop.execute(note(trace, 'a'));
  EXPECT_TRUE(loop.run_until(TimePoint::min()));
  EXPECT_EQ(trace, "a");
  EXPECT_EQ(loop.stats().turns, 1U);
}

TEST_P(Manual, RunUntilATimeEndsWithTheLoop) {
  ManualLoop loop(loop_options());
  const std::jthread stopper([&] { loop.shutdown_gracefully(); });
  EXPECT_FALSE(loop.run_until(TimePoint::max()));
  EXPECT_TRUE(loop.is_terminated());
  EXPECT_FALSE(loop.run_until(loop.now()));
}

TEST_P(Manual, RunEndsWithTheLoop) {
  ManualLoop loop(loop_options());
  const Promise<void> never(loop);
  const std::jthread stopper([&] { loop.shutdown_gracefully(); });
  loop.run();
  EXPECT_TRUE(loop.is_terminated());
  loop.poll(1h);
  EXPECT_FALSE(loop.run_until([] { return false; }));
  EXPECT_EQ(error_of([&] { loop.run_until(never.future()); }), Errc::loop_shut_down);
}

// X9
TEST_P(Manual, RefusesToBeDrivenFromItsOwnTurnOrToBlockAnother) {
  ManualLoop loop(loop_options());
  ManualLoop other(loop_options());
  std::string trace;
  other.execute(note(trace, 'a'));
  loop.run_until(loop.submit([&] {
    EXPECT_EQ(error_of([&] { loop.poll(); }), Errc::illegal_state);
    EXPECT_EQ(error_of([&] { other.poll(1s); }), Errc::would_deadlock);
    EXPECT_EQ(error_of([&] { other.run(); }), Errc::would_deadlock);
    EXPECT_EQ(error_of([&] { other.run_until(other.now() + 1h); }), Errc::would_deadlock);
    other.poll();
    EXPECT_TRUE(EventLoop::current() == loop);
  }));
  EXPECT_EQ(trace, "a");
}

}  // namespace
}  // namespace seine::test
