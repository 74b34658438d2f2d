#include <map>

#include "loop/rigs.hpp"
#include "support/dice.hpp"

namespace seine::test {
namespace {

using Times = std::vector<std::chrono::nanoseconds>;
using RealTimers = BackendTest;
SEINE_ON_EVERY_BACKEND(RealTimers);

// L3
TEST(Schedule, RunsByDeadlineThenByArrival) {
  std::string trace;
  const VirtualLoop loop;
  loop.schedule(2s, note(trace, 'c'));
  loop.schedule(3s, note(trace, 'e'));
  loop.schedule(2s, note(trace, 'd'));
  loop.schedule(0s, note(trace, 'a'));
  loop.schedule(-1s, note(trace, 'b'));
  loop.backend().time += 1h;
  loop.turn();
  EXPECT_EQ(trace, "abcde");
}

// L10
TEST_P(RealTimers, NeverRunEarly) {
  const EventLoopGroup group(group_options());
  const EventLoop& loop = group[0];
  for (const Duration delay : {1us, 300us, 999us, 1001us, 2500us, 10'000us}) {
    const TimePoint start = loop.now();
    loop.schedule(delay, [&] { EXPECT_GE(loop.now() - start, delay); }).get();
  }
}

// Pitfall: wall clock jumps
TEST_P(RealTimers, FollowTheMonotonicClock) {
  const ManualLoop loop(loop_options());
  const TimePoint before = std::chrono::steady_clock::now();
  const TimePoint reading = loop.now();
  EXPECT_LE(before, reading);
  EXPECT_LE(reading, std::chrono::steady_clock::now());
}

// Pitfall: maximum delay
TEST_P(RealTimers, WithAHugeDelayNeitherFireNorSpin) {
  for (const Duration delay : {Duration(std::chrono::hours::max()),
                               Duration(std::chrono::years(200)), Duration(1ms * (1LL << 32))}) {
    std::atomic<int> turns = 0;
    LoopGroupOptions options = group_options();
    options.loop.select_strategy = [&](bool) {
      ++turns;
      return Select::block;
    };
    const EventLoopGroup group(options);
    const Future<void> timer = group[0].schedule(delay, [] {});
    await([&] { return turns > 0; });
    EXPECT_FALSE(timer.wait_for(20ms));
    EXPECT_LT(turns, 100);
  }
}

/// The times at which a task that takes 3 s starts, when `schedule` repeats it every 10 s.
Times starts_with(decltype(&EventLoop::schedule_at_fixed_rate) schedule) {
  Times starts;
  const VirtualLoop loop;
  (loop.*schedule)(1s, 10s, [&] {
    starts.push_back(loop.backend().time);
    loop.backend().time += 3s;
  });
  loop.run_for(30s);
  return starts;
}

// L10
TEST(Schedule, CountsFixedRateFromTheDeadlineAndFixedDelayFromTheFinish) {
  EXPECT_THAT(starts_with(&EventLoop::schedule_at_fixed_rate), ElementsAre(1s, 11s, 21s));
  EXPECT_THAT(starts_with(&EventLoop::schedule_with_fixed_delay), ElementsAre(1s, 14s, 27s));
}

// L10
TEST(Schedule, FixedRateCatchesUpAfterAStall) {
  std::string trace;
  const VirtualLoop loop;
  loop.schedule_at_fixed_rate(10s, 10s, note(trace, '.'));
  loop.backend().time += 45s;
  loop.run_for(1s);
  EXPECT_EQ(trace, "....");
}

// L8; Pitfall: others get a turn
TEST(Schedule, AFixedRateThatCannotKeepUpDoesNotStarveOtherTimers) {
  const VirtualLoop loop;
  loop.schedule_at_fixed_rate({}, 1ms, [&] { loop.backend().time += 1s; });
  const Future<void> other = loop.schedule(5s, [] {});
  loop.run_for(8s);
  EXPECT_TRUE(other.is_done());
}

TEST(Schedule, NeedsAPositivePeriod) {
  const VirtualLoop loop;
  EXPECT_EQ(error_of([&] { loop.schedule_at_fixed_rate(1s, 0s, [] {}); }), Errc::invalid_argument);
  EXPECT_EQ(error_of([&] { loop.schedule_with_fixed_delay(1s, -1s, [] {}); }),
            Errc::invalid_argument);
}

// L10
TEST(Schedule, AThrowFailsTheFutureAndEndsTheRepeats) {
  int runs = 0;
  const VirtualLoop loop;
  const Future<void> once = loop.schedule(1s, throw_boom);
  const Future<void> repeated = loop.schedule_at_fixed_rate(1s, 1s, [&] {
    if (++runs == 3) throw_boom();
  });
  loop.run_for(1min);
  EXPECT_EQ(runs, 3);
  EXPECT_EQ(failure_of(once).value().message(), "boom");
  EXPECT_EQ(failure_of(repeated).value().message(), "boom");
}

// L10; Pitfall: a timer cancelled by an earlier one in its batch
TEST(Schedule, ATimerCancelledByAnotherInItsBatchDoesNotRun) {
  std::string trace;
  const VirtualLoop loop;
  std::optional<Future<void>> scheduled;
  Timer member(loop, note(trace, 'x'));
  loop.schedule(1s, [&] {
    EXPECT_TRUE(scheduled->cancel());
    member.cancel();
  });
  scheduled = loop.schedule(1s, note(trace, 'y'));
  member.arm(1s);
  loop.schedule(1s, note(trace, 'a'));
  loop.run_for(1min);
  EXPECT_EQ(trace, "a");
  EXPECT_EQ(failure_of(*scheduled), Errc::cancelled);
}

// F6
TEST(Schedule, OnlyARepeatingTaskCanCancelItself) {
  int runs = 0;
  const VirtualLoop loop;
  std::optional<Future<void>> once;
  std::optional<Future<void>> repeated;
  once = loop.schedule(1s, [&] { EXPECT_FALSE(once->cancel()); });
  repeated = loop.schedule_with_fixed_delay(1s, 1s, [&] {
    EXPECT_TRUE(repeated->cancel());
    ++runs;
  });
  loop.run_for(1min);
  EXPECT_FALSE(failure_of(*once));
  EXPECT_EQ(runs, 1);
}

TEST(Schedule, FreesItsTaskOnTheLoopThoughTheFutureIsKept) {
  const auto payload = std::make_shared<int>();
  const VirtualLoop loop;
  const Future<void> ran = loop.schedule(0s, [payload] {});
  const Future<void> cancelled = loop.schedule(1h, [payload] {});
  const Future<void> cancelled_from_afar = loop.schedule(1h, [payload] {});
  cancelled.cancel();
  on_new_thread([&] { cancelled_from_afar.cancel(); });
  EXPECT_EQ(payload.use_count(), 3);
  loop.turn();
  EXPECT_EQ(payload.use_count(), 1);
}

// L10
TEST_P(RealTimers, EitherRunOrAreCancelledWhenTheTwoRace) {
  int ran = 0;
  int not_cancelled = 0;
  {
    const EventLoopGroup group(group_options());
    for (int i = 0; i < 2000; ++i) {
      const Future<void> timer = group[0].schedule({}, [&] { ++ran; });
      if (i % 8 == 0) (void)timer.wait_for(1us);
      if (!timer.cancel()) ++not_cancelled;
    }
  }
  EXPECT_EQ(ran, not_cancelled);
}

TEST(Timer, FiresOnceForItsLastDeadline) {
  Times fired;
  const VirtualLoop loop;
  Timer timer(loop, [&] { fired.push_back(loop.backend().time); });
  EXPECT_FALSE(timer.is_armed());
  timer.arm(1s);
  timer.arm(5s);
  EXPECT_TRUE(timer.is_armed());
  loop.run_for(10s);
  EXPECT_FALSE(timer.is_armed());
  timer.arm(5s);
  timer.arm_at(TimePoint(12s));
  loop.run_for(10s);
  EXPECT_THAT(fired, ElementsAre(5s, 12s));
}

TEST(Timer, DoesNotFireAfterDestructionOrAMove) {
  std::string trace;
  const VirtualLoop loop;
  Timer(loop, note(trace, 'x')).arm(1s);
  Timer first(loop, note(trace, 'a'));
  first.arm(1s);
  Timer second = std::move(first);
  loop.run_for(2s);
  EXPECT_EQ(trace, "");
  EXPECT_EQ(error_of([&] { first.arm(1s); }), Errc::illegal_state);
  second.arm(1s);
  loop.run_for(2s);
  EXPECT_EQ(trace, "a");
}

TEST(Timer, MayBeDestroyedReplacedOrMovedByItsCallback) {
  std::string trace;
  const VirtualLoop loop;
  std::unique_ptr<Timer> timer;
  const auto fire = [&] {
    timer->arm(1s);
    loop.run_for(2s);
  };
  timer = std::make_unique<Timer>(loop, [&, letter = std::make_unique<char>('d')] {
    timer.reset();
    trace += *letter;
  });
  fire();
  timer = std::make_unique<Timer>(loop, [&] { *timer = Timer(loop, note(trace, 'r')); });
  fire();
  fire();
  timer = std::make_unique<Timer>(loop, [&] {
    timer = std::make_unique<Timer>(std::move(*timer));
    trace += 'm';
  });
  fire();
  fire();
  EXPECT_EQ(trace, "drmm");
}

// Pitfall: a task throws
TEST(Timer, OutlivesAThrowFromItsCallback) {
  const auto lines = logged_by([] {
    const VirtualLoop loop;
    Timer timer(loop, throw_boom);
    for (int i = 0; i < 2; ++i) {
      timer.arm({});
      loop.turn();
    }
  });
  EXPECT_THAT(lines, ElementsAre("a timer threw: boom", "a timer threw: boom"));
}

// L3, L10
TEST(Timer, ArmedWithinATurnFireInOrderWithShortDelaysAndLong) {
  for_each_case([](Dice& dice) {
    std::vector<std::pair<Duration, std::size_t>> fired;
    const VirtualLoop loop;
    const TimePoint start = loop.now();
    std::array<Timer, 32> timers;
    for (std::size_t i = 0; i < timers.size(); ++i) {
      timers[i] = Timer(loop, [&, i] { fired.emplace_back(loop.now() - start, i); });
    }
    std::multimap<Duration, std::size_t> model;
    loop.execute([&] {
      for (const unsigned step : dice.numbers(200)) {
        const std::size_t index = step % timers.size();
        const Duration delay = 500ms * (step / 32 % 8);
        std::erase_if(model, [&](const auto& entry) { return entry.second == index; });
        if (dice.one_in(4)) {
          timers[index].cancel();
          continue;
        }
        dice.one_in(6) ? timers[index].arm_at(start + delay) : timers[index].arm(delay);
        model.emplace(delay, index);
      }
    });
    loop.run_for(1min);
    ASSERT_EQ(fired, decltype(fired)(model.begin(), model.end()));
  });
}

// L10
TEST(Timer, ArmedLateInALongTurnIsNeverEarly) {
  const VirtualLoop loop;
  const TimePoint start = loop.now();
  Times fired;
  Timer timer(loop, [&] { fired.push_back(loop.now() - start); });
  loop.execute([&] {
    loop.backend().time += 3s;
    timer.arm(2s);
  });
  loop.run_for(1min);
  EXPECT_THAT(fired, ElementsAre(5s));
}

// L3, L10
TEST(Timer, ManyFireInOrderWhateverWasArmedAndCancelled) {
  for_each_case([](Dice& dice) {
    std::vector<std::size_t> fired;
    const VirtualLoop loop;
    std::array<Timer, 64> timers;
    for (std::size_t i = 0; i < timers.size(); ++i) {
      timers[i] = Timer(loop, [&, i] { fired.push_back(i); });
    }
    std::multimap<unsigned, std::size_t> model;
    for (const unsigned step : dice.numbers(200)) {
      const std::size_t index = step % timers.size();
      const unsigned seconds = step / 64 % 16;
      std::erase_if(model, [&](const auto& entry) { return entry.second == index; });
      if (seconds < 4) {
        timers[index].cancel();
      } else {
        timers[index].arm(1s * seconds);
        model.emplace(seconds, index);
      }
    }
    loop.run_for(1min);
    std::vector<std::size_t> expected;
    for (const auto& [seconds, index] : model) expected.push_back(index);
    ASSERT_EQ(fired, expected);
  });
}

}  // namespace
}  // namespace seine::test
