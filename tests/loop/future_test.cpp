#include "loop/rigs.hpp"

namespace seine::test {
namespace {

using Futures = BackendTest;
SEINE_ON_EVERY_BACKEND(Futures);

auto listener(std::string& trace, char letter) {
  return [&trace, letter](const auto&) { trace += letter; };
}

// F1
TEST(Promise, EndsOnce) {
  const VirtualLoop loop;
  Promise<int> promise(loop);
  const Future<int> future = promise.future();
  EXPECT_FALSE(future.is_done());
  promise.set(1);
  EXPECT_FALSE(promise.try_set(2));
  EXPECT_FALSE(promise.try_set(failure(Errc::aborted)));
  EXPECT_FALSE(future.cancel());
  EXPECT_EQ(error_of([&] { promise.set(3); }), Errc::illegal_state);
  EXPECT_EQ(future.get(), 1);
}

// F1
TEST_P(Futures, HaveOneWinnerAndTellEachListenerOnceUnderARace) {
  constexpr int count = 1000;
  std::atomic<int> wins = 0;
  int calls = 0;
  {
    const EventLoopGroup group(group_options());
    std::vector<Promise<int>> promises;
    while (promises.size() < count) promises.emplace_back(group[0]);
    const auto race = [&](bool cancel) {
      for (Promise<int>& promise : promises) {
        promise.future().add_listener([&](const Result<int>&) { ++calls; });
        if (cancel ? promise.future().cancel() : promise.try_set(1)) ++wins;
      }
    };
    const std::array racers{std::jthread(race, true), std::jthread(race, false),
                            std::jthread(race, false)};
  }
  EXPECT_EQ(wins, count);
  EXPECT_EQ(calls, 3 * count);
}

// F6
TEST(Promise, CanBeCancelledOnlyWhilePendingAndCancellable) {
  const VirtualLoop loop;
  Promise<void> cancelled(loop);
  EXPECT_TRUE(cancelled.future().cancel());
  EXPECT_TRUE(cancelled.is_done());
  EXPECT_FALSE(cancelled.set_uncancellable());
  EXPECT_FALSE(cancelled.try_set());
  EXPECT_EQ(failure_of(cancelled.future()), Errc::cancelled);

  Promise<void> started(loop);
  EXPECT_TRUE(started.set_uncancellable());
  EXPECT_FALSE(started.future().cancel());
  EXPECT_TRUE(started.try_set());
}

TEST(Promise, DroppedOrReplacedFailsItsFuture) {
  const VirtualLoop loop;
  const Future<int> dropped = Promise<int>(loop).future();
  EXPECT_EQ(failure_of(dropped), Errc::abandoned);

  Promise<int> promise(loop);
  const Future<int> replaced = promise.future();
  promise = Promise<int>(loop);
  EXPECT_EQ(failure_of(replaced), Errc::abandoned);
  EXPECT_FALSE(promise.is_done());
}

TEST_P(Futures, MayBeDestroyedByTheWaiterWhileSetIsStillReturning) {
  const EventLoopGroup group(group_options());
  const TimePoint end = group[0].now() + 200ms;
  for (int i = 0; i < 2000 && group[0].now() < end; ++i) {
    const auto promise = std::make_unique<Promise<int>>(group[0]);
    group[0].execute([raw = promise.get(), i] { raw->set(i); });
    for (int spins = 0; spins < 20'000 && !promise->is_done();) ++spins;
    ASSERT_EQ(promise->future().get(), i);
  }
}

// F2
TEST(Listeners, RunInlineAndInOrderWhenCompletedOnTheLoop) {
  std::string trace;
  const VirtualLoop loop;
  Promise<int> promise(loop);
  promise.future().add_listener(listener(trace, 'a'));
  promise.future().add_listener([&](const Result<int>& value) { trace += std::to_string(*value); });
  promise.set(7);
  EXPECT_EQ(trace, "a7");
}

// F2, F3
TEST(Listeners, RunAsATaskWhenCompletedOrAddedOffTheLoop) {
  std::string trace;
  const VirtualLoop loop;
  Promise<void> promise(loop);
  promise.future().add_listener(listener(trace, 'a'));
  on_new_thread([&] { promise.set(); });
  promise.future().add_listener(listener(trace, 'b'));
  EXPECT_EQ(trace, "");
  loop.turn();
  on_new_thread([&] { promise.future().add_listener(listener(trace, 'c')); });
  EXPECT_EQ(trace, "ab");
  loop.turn();
  promise.future().add_listener(listener(trace, 'd'));
  EXPECT_EQ(trace, "abcd");
}

// F3
TEST(Listeners, AddedDuringNotificationGoLastAndAThrowStopsNone) {
  std::string trace;
  const auto lines = logged_by([&] {
    const VirtualLoop loop;
    Promise<void> promise(loop);
    const Future<void> future = promise.future();
    future.add_listener([&](const auto&) { future.add_listener(listener(trace, 'b')); });
    future.add_listener([](const auto&) { throw_boom(); });
    future.add_listener(listener(trace, 'a'));
    promise.set();
  });
  EXPECT_EQ(trace, "ab");
  EXPECT_THAT(lines, ElementsAre("a future's listener threw: boom"));
}

// F4
TEST(Listeners, NestEightDeepAndTheNinthBecomesATask) {
  int depth = 0;
  const VirtualLoop loop;
  std::function<void()> nest = [&] {
    Promise<void> promise(loop);
    promise.future().add_listener([&](const auto&) {
      if (++depth < 9) nest();
    });
    promise.set();
  };
  nest();
  EXPECT_EQ(depth, 8);
  loop.turn();
  EXPECT_EQ(depth, 9);
}

TEST(Listeners, RunOnTheCallersThreadOnceTheLoopHasTerminated) {
  std::string trace;
  Promise<void> promise{VirtualLoop()};
  promise.future().add_listener(listener(trace, 'a'));
  promise.set();
  promise.future().add_listener(listener(trace, 'b'));
  EXPECT_EQ(trace, "ab");
}

// F2
TEST(Listeners, DoNotOverlapTheLastWorkOfATerminatingLoop) {
  std::string trace;
  const VirtualLoop loop;
  Promise<void> promise(loop);
  promise.future().add_listener(listener(trace, 'b'));
  // With no time left, hooks run after the loop has stopped taking tasks.
  loop.add_shutdown_hook([&] {
    on_new_thread([&] { promise.set(); });
    trace += 'a';
  });
  loop.shutdown_gracefully({.timeout = {}});
  loop.run();
  EXPECT_EQ(trace, "ab");
}

// F5, X9; Pitfall: blocking wait on a loop thread
TEST_P(Futures, RefuseAWaitInsideAnyLoop) {
  const EventLoopGroup group(group_options(2));
  Promise<int> promise(group[0]);
  const Future<int> future = promise.future();
  const auto try_to_wait = [&] {
    EXPECT_EQ(error_of([&] { future.wait(); }), Errc::would_deadlock);
    EXPECT_EQ(error_of([&] { (void)future.wait_for(1h); }), Errc::would_deadlock);
    EXPECT_EQ(error_of([&] { (void)future.result(); }), Errc::would_deadlock);
    EXPECT_EQ(error_of([&] { future.get(); }), Errc::would_deadlock);
  };
  for (const EventLoop& loop : group) loop.submit(try_to_wait).get();
  promise.set(1);
  EXPECT_EQ(group[0].submit([&] { return future.get(); }).get(), 1);
}

// F5
TEST_P(Futures, RefuseAWaitByTheThreadThatDrivesTheirLoop) {
  ManualLoop loop(loop_options());
  const Error error = error_of([&] { loop.submit([] {}).wait(); });
  EXPECT_EQ(error, Errc::would_deadlock);
  EXPECT_THAT(error.message(), HasSubstr("run_until"));
}

// F5
TEST_P(Futures, ReleaseEveryWaiterAndOnlyGetThrowsTheFailure) {
  const EventLoopGroup group(group_options());
  Promise<int> promise(group[0]);
  const Future<int> future = promise.future();
  const std::jthread waits([&] { EXPECT_NO_THROW(future.wait()); });
  const std::jthread looks([&] { EXPECT_EQ(future.result().error(), Errc::aborted); });
  const std::jthread gets([&] { EXPECT_EQ(error_of([&] { future.get(); }), Errc::aborted); });
  EXPECT_FALSE(future.wait_for(5ms));
  promise.set(failure(Errc::aborted));
  EXPECT_TRUE(future.wait_for({}));
}

TEST(Future, LogsAFailureOnlyIfNobodyLooked) {
  const auto lines = logged_by([] {
    const VirtualLoop loop;
    const auto failed = [&](const char* text) {
      Promise<void> promise(loop);
      promise.set(failure({Errc::aborted, text}));
      return promise.future();
    };
    failed("unseen");
    failed("passed on").then([] {});
    (void)failed("read").result();
    failed("heard").add_listener([](const auto&) {});
    const Promise<void> abandoned(loop);
  });
  EXPECT_THAT(lines, ElementsAre("a future failed and nobody looked: unseen",
                                 "a future failed and nobody looked: passed on"));
}

TEST(Then, UnwrapsValuesResultsAndFutures) {
  const VirtualLoop loop;
  Promise<int> first(loop);
  Promise<std::string> inner(loop);
  const Future<std::string> last = first.future()
                                       .then([](int n) { return std::make_unique<int>(n + 1); })
                                       .then([](std::unique_ptr<int> n) { return Result<int>(*n); })
                                       .then([](int n) { EXPECT_EQ(n, 2); })
                                       .then([&] { return inner.future(); });
  first.set(1);
  EXPECT_FALSE(last.is_done());
  inner.set("done");
  EXPECT_EQ(last.get(), "done");
  EXPECT_EQ(inner.future().get(), "done");
}

TEST(Future, MovesOutAContainerOfWhatCannotBeCopied) {
  const VirtualLoop loop;
  Promise<std::vector<std::unique_ptr<int>>> promise(loop);
  std::vector<std::unique_ptr<int>> values;
  values.push_back(std::make_unique<int>(7));
  promise.set(std::move(values));
  EXPECT_EQ(*promise.future().get().at(0), 7);
}

TEST(Then, PassesOnAFailureOrAThrowAndSkipsTheRest) {
  std::string trace;
  const VirtualLoop loop;
  Promise<void> failing(loop);
  Promise<void> succeeding(loop);
  const Future<void> failed = failing.future().then(note(trace, 'x'));
  const Future<void> threw = succeeding.future().then(throw_boom).then(note(trace, 'y'));
  const Future<void> shared = succeeding.future();
  EXPECT_TRUE(shared.then(note(trace, 'z')).cancel());
  failing.set(failure(Errc::aborted));
  succeeding.set();
  EXPECT_EQ(trace, "");
  EXPECT_EQ(failure_of(failed), Errc::aborted);
  EXPECT_EQ(failure_of(threw).value().message(), "boom");
}

TEST(Then, CancelsATemporaryAndLeavesAFutureWithAName) {
  const VirtualLoop loop;
  const Promise<void> for_temporary(loop);
  const Promise<void> for_named(loop);
  const Future<void> named = for_named.future();
  EXPECT_TRUE(for_temporary.future().then([] {}).then([] {}).cancel());
  EXPECT_TRUE(named.then([] {}).then([] {}).cancel());
  EXPECT_EQ(failure_of(for_temporary.future()), Errc::cancelled);
  EXPECT_FALSE(named.is_done());
}

TEST(Then, LeavesWorkThatCanNoLongerBeStopped) {
  std::string trace;
  const VirtualLoop loop;
  Promise<void> started(loop);
  started.set_uncancellable();
  EXPECT_TRUE(started.future().then(note(trace, 'x')).cancel());
  EXPECT_TRUE(started.try_set());
  EXPECT_EQ(trace, "");
}

TEST(Then, CancelsTheFutureThatItsStepGave) {
  const VirtualLoop loop;
  Promise<void> first(loop);
  const Promise<void> second(loop);
  const Future<void> both = first.future().then([&] { return second.future(); });
  first.set();
  EXPECT_TRUE(both.cancel());
  EXPECT_EQ(failure_of(second.future()), Errc::cancelled);
}

TEST(Then, CancelsWhatAStepGaveThatRanAtOnce) {
  const VirtualLoop loop;
  Promise<void> first(loop);
  const Promise<void> second(loop);
  first.set();
  EXPECT_TRUE(first.future().then([&] { return second.future(); }).cancel());
  EXPECT_EQ(failure_of(second.future()), Errc::cancelled);
}

TEST(Then, ACancelDuringAStepReachesWhatThatGives) {
  const VirtualLoop loop;
  Promise<void> first(loop);
  const Promise<void> second(loop);
  std::optional<Future<void>> both;
  both = first.future().then([&] {
    both->cancel();
    return second.future();
  });
  first.set();
  EXPECT_EQ(failure_of(second.future()), Errc::cancelled);
}

TEST(FutureDeathTest, UseAfterAMoveStopsTheProgramAndSaysSo) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const VirtualLoop loop;
  Promise<int> promise(loop);
  Future<int> future = promise.future();
  const std::pair taken(std::move(promise), std::move(future));
  // NOLINTBEGIN(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  EXPECT_DEATH((void)promise.future(), "a Promise was used after it was moved from");
  EXPECT_DEATH(promise.set(1), "a Promise was used after it was moved from");
  EXPECT_DEATH(future.wait(), "a Future was used after it was moved from");
  // NOLINTEND(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
}

constexpr int long_chain = 20'000;

Future<int> count_up(Future<int> future) {
  for (int i = 0; i < long_chain; ++i) future = future.then([](int n) { return n + 1; });
  return future;
}

// Pitfall: very long future chain
TEST(Then, ALongChainSucceedsOrIsAbandonedOnABoundedStack) {
  ManualLoop loop;
  Promise<int> promise(loop);
  const Future<int> last = count_up(promise.future());
  promise.set(0);
  EXPECT_EQ(loop.run_until(last), long_chain);

  const Future<int> abandoned = count_up(Promise<int>(loop).future());
  EXPECT_EQ(error_of([&] { loop.run_until(abandoned); }), Errc::abandoned);
}

// Pitfall: very long future chain
TEST(Then, ALongChainIsCancelledOnABoundedStack) {
  const ManualLoop loop;
  const Promise<void> promise(loop);
  Future<void> last = promise.future();
  for (int i = 0; i < 10 * long_chain; ++i) last = std::move(last).then([] {});
  EXPECT_TRUE(last.cancel());
  EXPECT_TRUE(promise.is_done());
}

// Pitfall: very long future chain
TEST(Then, ALongChainNeedsNoLoopToStayShallow) {
  Promise<int> promise{VirtualLoop()};
  const Future<int> last = count_up(promise.future());
  promise.set(0);
  EXPECT_EQ(last.get(), long_chain);
}

// Pitfall: very long future chain
TEST(Then, RecursionThroughFuturesStaysShallow) {
  ManualLoop loop;
  std::function<Future<int>(int)> count = [&](int n) {
    Promise<int> ready(loop);
    ready.set(n);
    if (n == long_chain) return ready.future();
    return ready.future().then([&](int value) { return count(value + 1); });
  };
  EXPECT_EQ(loop.run_until(count(0)), long_chain);
}

}  // namespace
}  // namespace seine::test
