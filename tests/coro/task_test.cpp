#include <cstdint>
#include <future>
#include <memory>
#include <thread>

#include <seine/testing/embedded_channel.hpp>

#include "coro/tasks.hpp"

namespace seine::test {
namespace {

using Tasks = TaskTest;
SEINE_ON_EVERY_BACKEND(Tasks);

Task<int> at_once(int value) { co_return value; }

Task<int> hold(Counted /*argument*/, bool& has_run) {
  has_run = true;
  co_return 1;
}

TEST_P(Tasks, DoNothingUntilTheyAreAwaited) {
  bool has_run = false;
  {
    const Task<int> task = hold(Counted(alive), has_run);
    settle();
    EXPECT_EQ(alive, 1);
  }
  EXPECT_FALSE(has_run);
  EXPECT_EQ(alive, 0);
}

TEST_P(Tasks, GiveTheirValueToTheAwaiterAndToTheFuture) {
  const auto boxed = []() -> Task<std::unique_ptr<int>> {
    co_await yield();
    co_return std::make_unique<int>(co_await at_once(20) + 1);
  };
  const auto doubled = run([&]() -> Task<std::unique_ptr<int>> {
    std::unique_ptr<int> box = co_await boxed();
    *box *= 2;
    co_return box;
  });
  EXPECT_EQ(*doubled, 42);
}

TEST_P(Tasks, PassAThrowToTheAwaiterAndToTheFuture) {
  const Future<void> future = spawn(loop(), [&]() -> Task<> {
    try {
      co_await throw_soon("inner");
    } catch (const std::runtime_error& error) {
      events.emplace_back(error.what());
    }
    co_await throw_soon("outer");
  });
  EXPECT_THROW(await(future), std::runtime_error);
  EXPECT_THAT(told(failure_of(future)), HasSubstr("outer"));
  EXPECT_THAT(events, ElementsAre("inner"));
}

TEST_P(Tasks, FailTheirFutureWithAFailedResult) {
  const Future<int> future =
      spawn(loop(), []() -> Task<Result<int>> { co_return failure(Errc::rejected); });
  EXPECT_EQ(failure_of(future), Errc::rejected);
}

TEST_P(Tasks, LogAFailureThatNobodyLooksAt) {
  const LogCapture log;
  spawn(loop(), throw_soon, std::string("unseen"));
  until([&] { return !log.lines().empty(); });
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("unseen")));
}

TEST_P(Tasks, RefuseToBeAwaitedTwice) {
  const Future<void> future = spawn(loop(), []() -> Task<> {
    Task<int> task = at_once(1);
    co_await std::move(task);
    co_await std::move(task);
  });
  EXPECT_THAT(told(failure_of(future)), HasSubstr("moved from or awaited before"));
}

TEST_P(Tasks, NeverStartInline) {
  const Future<void> future = spawn(loop(), [&]() -> Task<> {
    events.emplace_back("task");
    co_return;
  });
  events.emplace_back("caller");
  await(future);
  EXPECT_THAT(events, ElementsAre("caller", "task"));
}

TEST_P(Tasks, KeepTheirCallableAndArgumentsUntilTheEndAndNoLonger) {
  const auto length = [this](const std::string& text) {
    return [this, text, counted = Counted(alive)](const std::string& more) -> Task<std::size_t> {
      co_await take_turns(2);
      EXPECT_GE(alive, 1);
      co_return (text + more).size();
    };
  };
  const Future<std::size_t> future =
      spawn(loop(), length(std::string(100, 'a')), std::string(50, 'b'));
  int alive_at_the_end = -1;
  future.add_listener([&](const auto&) { alive_at_the_end = alive; });
  EXPECT_EQ(await(future), 150U);
  settle();
  EXPECT_EQ(alive_at_the_end, 0);
}

struct Measurer {
  Task<std::size_t> length(const std::string& text) const {
    co_await yield();
    co_return base + std::string(text).size();
  }

  Task<> reset() {
    base = 0;
    co_return;
  }

  std::size_t base = 100;
};

TEST_P(Tasks, KeepWhatAnArgumentIsConvertedToAlsoForAMemberFunction) {
  const char* const text = "too long for a string to hold within itself";
  const auto copy = [](const std::string& given) -> Task<std::string> {
    co_await yield();
    co_return given;
  };
  EXPECT_EQ(run(copy, text), text);
  EXPECT_EQ(run(std::ref(copy), text), text);
  Measurer measurer;
  EXPECT_EQ(run(&Measurer::length, measurer, text), 143U);
  EXPECT_EQ(run(&Measurer::length, std::make_unique<Measurer>(), text), 143U);
  run(&Measurer::reset, std::ref(measurer));
  EXPECT_EQ(run(&Measurer::length, &measurer, text), 43U);
}

// GCC 12 lays these frames out wrongly, since they have no variable.
Task<> count_if_awake(int& count, Counted /*argument*/) {
  if (co_await yield()) ++count;
}

Task<> count_while_awake(int& count, Counted /*argument*/) {
  while (co_await yield()) ++count;
}

Task<> count_by_case(int& count, Counted /*argument*/) {
  switch (co_await at_once(1)) {
    case 1:
      ++count;
      break;
    default:
      ADD_FAILURE();
  }
}

TEST_P(Tasks, RunAndAreDestroyedWithAnAwaitInAConditionAndNoVariable) {
  for (const auto function : {count_if_awake, count_while_awake, count_by_case}) {
    int count = 0;
    (void)function(count, Counted(alive));
    run([&]() -> Task<> {
      TaskGroup group;
      group.spawn(function, std::ref(count), Counted(alive));
      while (count == 0) co_await yield();
    });
    EXPECT_EQ(alive, 0);
  }
}

Task<long double> wide_if_awake() {
  if (co_await yield()) co_return 1.5L;
  co_return 0.0L;
}

TEST_P(Tasks, GiveAValueThatIsAlignedBeyondAPointerFromSuchAFrame) {
  EXPECT_EQ(run(wide_if_awake), 1.5L);
}

// Clang warns of this, and GCC 12 does not.
#ifndef __clang__
TEST_P(Tasks, FailIfTheyEndWithoutTheirValue) {
  const Future<void> future = spawn(loop(), []() -> Task<Result<void>> { co_await yield(); });
  EXPECT_THAT(told(failure_of(future)), HasSubstr("without co_return"));
}
#endif

TEST_P(Tasks, StartFromAThreadThatIsNoLoop) {
  EventLoopGroup group(group_options());
  const auto is_home = [&]() -> Task<bool> {
    co_await sleep_for(1ms);
    co_return this_task::loop() == group[0] && group[0].in_event_loop();
  };
  EXPECT_TRUE(std::async([&] { return spawn(group[0], is_home).get(); }).get());
}

TEST_P(Tasks, AreNeededToAskAboutThisTask) {
  EXPECT_THAT(told(error_of([] { (void)this_task::loop(); })), HasSubstr("needs a task"));
  EXPECT_EQ(error_of([] { (void)this_task::is_cancelled(); }), Errc::illegal_state);
  EXPECT_EQ(error_of([] { const TaskGroup group; }), Errc::illegal_state);
}

TEST_P(Tasks, AwaitAFutureOfAnyLoopAndComeBackToTheirOwn) {
  EventLoopGroup other(group_options());
  Promise<int> promise(other[0]);
  const Future<int> future = spawn(loop(), [&]() -> Task<Result<int>> {
    const Result<int> value = co_await promise.future();
    EXPECT_TRUE(loop().in_event_loop());
    co_return value;
  });
  settle();
  EXPECT_FALSE(future.is_done());
  std::thread([&] { promise.set(7); }).join();
  EXPECT_EQ(await(future), 7);
}

TEST_P(Tasks, GetAFuturesFailureAsAResultAndThatCountsAsLookingAtIt) {
  const LogCapture log;
  run([&]() -> Task<> {
    const Result<int> value = co_await loop().submit([]() -> int { throw std::range_error("no"); });
    EXPECT_THAT(told(value), HasSubstr("no"));
    const Future<int> abandoned = Promise<int>(loop()).future();
    EXPECT_EQ(co_await abandoned, failure(Errc::abandoned));
  });
  settle();
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(Tasks, AllWakeFromOneFuture) {
  Promise<int> promise(loop());
  const Future<int> shared = promise.future();
  const auto wait = [&]() -> Task<Result<int>> { co_return co_await shared; };
  const Future<int> first = spawn(loop(), wait);
  const Future<int> second = spawn(loop(), wait);
  settle();
  promise.set(3);
  EXPECT_EQ(await(first) + await(second), 6);
}

TEST_P(Tasks, SleepByTheLoopsClock) {
  EmbeddedChannel clock;
  const Future<void> future = spawn(clock.loop(), [&]() -> Task<> {
    co_await sleep_for(1h);
    events.emplace_back("for");
    co_await sleep_until(clock.loop().now() + 1h);
    events.emplace_back("until");
  });
  clock.advance(1h - 1ns);
  EXPECT_THAT(events, IsEmpty());
  clock.advance(1h);
  EXPECT_THAT(events, ElementsAre("for"));
  clock.advance(1ns);
  EXPECT_TRUE(future.is_done());
}

TEST_P(Tasks, LetTheirLoopSleepWhileTheyWait) {
  const Future<void> future = spawn(loop(), forever);
  EXPECT_TRUE(sleeps());
}

/// How far the stack has moved between calls.
class StackSpan {
 public:
  [[gnu::noinline]] void note() {
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    lowest_ = std::min(lowest_, here);
    highest_ = std::max(highest_, here);
  }

  [[nodiscard]] std::uintptr_t bytes() const { return highest_ - lowest_; }

 private:
  std::uintptr_t lowest_ = UINTPTR_MAX;
  std::uintptr_t highest_ = 0;
};

constexpr std::uintptr_t small_stack = 8192;

TEST_P(Tasks, UseBoundedStackForAMillionAwaitsThatFinishAtOnce) {
  StackSpan stack;
  const int sum = run([&]() -> Task<int> {
    int total = 0;
    for (int i = 0; i < 1'000'000; ++i) {
      total += co_await at_once(1);
      stack.note();
    }
    co_return total;
  });
  EXPECT_EQ(sum, 1'000'000);
  EXPECT_LT(stack.bytes(), small_stack);
}

Task<int> descend(int depth, StackSpan& stack, Counted counted, bool waits) {
  stack.note();
  if (depth == 0) {
    if (waits) co_await shielded(forever());
    co_return 0;
  }
  const int below = co_await descend(depth - 1, stack, counted, waits);
  stack.note();
  co_return below + 1;
}

TEST_P(Tasks, UseBoundedStackToEnterAndLeaveADeepChain) {
  StackSpan stack;
  EXPECT_EQ(run(descend, 100'000, std::ref(stack), Counted(alive), false), 100'000);
  EXPECT_LT(stack.bytes(), small_stack);
}

TEST_P(Tasks, UseBoundedStackToDestroyADeepChain) {
  StackSpan stack;
  constexpr int depth = 200'000;
  const Future<int> future = spawn(loop(), descend, depth, std::ref(stack), Counted(alive), true);
  until([&] { return alive > depth; });
  loop().shutdown_gracefully({.timeout = {}});
  loop().run();
  EXPECT_EQ(alive, 0);
  EXPECT_EQ(future.result(), failure(Errc::loop_shut_down));
}

/// Each runs until it is cancelled, and never has to wait for anything outside itself.
std::vector<std::function<Task<>()>> busy_tasks() {
  return {
      []() -> Task<> {
        while (!this_task::is_cancelled()) co_await at_once(1);
      },
      []() -> Task<> {
        const Future<int> done = this_task::loop().submit([] { return 1; });
        while (!this_task::is_cancelled()) co_await done;
      },
      []() -> Task<> {
        while (co_await yield()) continue;
      },
      []() -> Task<> {
        while (co_await sleep_for(0s) && !this_task::is_cancelled()) continue;
      },
      []() -> Task<> {
        while (co_await with_deadline(1h, at_once(1)) && !this_task::is_cancelled()) continue;
      },
      []() -> Task<> {
        TaskGroup group;
        do group.spawn(at_once, 1);
        while (co_await group.join());
      },
      []() -> Task<> {
        const Queue<int> ball(1);
        TaskGroup group;
        group.spawn([&]() -> Task<> {
          while (co_await ball.pop()) continue;
        });
        while (co_await ball.push(1)) continue;
      },
  };
}

TEST_P(Tasks, CannotStarveTheirLoop) {
  const Channel listener = listen(server());
  for (const auto& busy : busy_tasks()) {
    const Future<void> future = spawn(loop(), [&, counted = Counted(alive)] { return busy(); });
    Peer peer = join(listener);
    EXPECT_TRUE(echoes(peer));
    await(loop().schedule(1ms, [] {}));
    EXPECT_EQ(run(at_once, 5), 5);
    EXPECT_TRUE(future.cancel());
    until([&] { return alive == 0; });
  }
}

}  // namespace
}  // namespace seine::test
