#include <seine/testing/embedded_channel.hpp>

#include "coro/tasks.hpp"

namespace seine::test {
namespace {

using Deadline = TaskTest;
SEINE_ON_EVERY_BACKEND(Deadline);

TEST_P(Deadline, GivesTheValueOfWorkThatIsInTime) {
  run([&]() -> Task<> {
    EXPECT_EQ(co_await with_deadline(1h, loop().submit([] { return 4; })), 4);
    EXPECT_TRUE(co_await with_deadline(1h, take_turns(2)));
  });
}

TEST_P(Deadline, CancelsAtItsTimeAndNamesIt) {
  EmbeddedChannel clock;
  const Future<void> future = spawn(clock.loop(), [] { return with_deadline(2s, forever()); });
  clock.advance(2s - 1ns);
  EXPECT_FALSE(future.is_done());
  clock.advance(1ns);
  EXPECT_EQ(future.result(), failure(Errc::deadline_passed));
  EXPECT_EQ(told(future.result()), "the deadline of 2 s has passed");
}

TEST_P(Deadline, WaitsForTheWorkToEndAndLeavesTheCallerUncancelled) {
  run([&]() -> Task<> {
    const Result<void> result = co_await with_deadline(loop().now() + 1ms, linger("work"));
    EXPECT_EQ(result, failure(Errc::deadline_passed));
    EXPECT_THAT(events, ElementsAre("work"));
    EXPECT_TRUE(co_await sleep_for(1ms));
  });
}

TEST_P(Deadline, KeepsTheOutcomeOfWorkThatFinishesInSpiteOfIt) {
  const auto stubborn = []() -> Task<Result<int>> {
    co_await forever();
    co_return 9;
  };
  EXPECT_EQ(run([&] { return with_deadline(1ms, stubborn()); }), 9);
}

TEST_P(Deadline, DoesNotPassOffWorkThatWasCutShortAsFinished) {
  const auto careless = []() -> Task<int> {
    co_await forever();
    co_return 9;
  };
  EXPECT_EQ(failure_of(spawn(loop(), [&] { return with_deadline(1ms, careless()); })),
            Errc::deadline_passed);
}

TEST_P(Deadline, PassesOnAThrowAndAFailure) {
  EXPECT_THROW(run([] { return with_deadline(1h, throw_soon("boom")); }), std::runtime_error);
  run([&]() -> Task<> {
    const Future<void> abandoned = Promise<>(loop()).future();
    EXPECT_EQ(co_await with_deadline(1h, abandoned), failure(Errc::abandoned));
  });
}

TEST_P(Deadline, LetsWorkThatNeedNotWaitFinishWhenItIsZero) {
  const Queue<int> queue(1);
  ASSERT_TRUE(queue.try_push(5));
  run([&]() -> Task<> {
    EXPECT_EQ(co_await with_deadline(0s, queue.pop()), 5);
    EXPECT_EQ(co_await with_deadline(0s, queue.pop()), failure(Errc::deadline_passed));
  });
}

TEST_P(Deadline, ThatHasPassedStopsWorkThatIsReadyAndTakesNothing) {
  const Queue<int> queue(1);
  ASSERT_TRUE(queue.try_push(5));
  run([&]() -> Task<> {
    EXPECT_EQ(co_await with_deadline(-1ns, queue.pop()), failure(Errc::deadline_passed));
    const TimePoint past = loop().now() - 1ns;
    EXPECT_EQ(co_await with_deadline(past, queue.pop()), failure(Errc::deadline_passed));
  });
  EXPECT_EQ(queue.size(), 1U);
}

TEST_P(Deadline, ThatIsOuterLooksLikeACancelFromInside) {
  const auto inner = [&]() -> Task<Result<void>> {
    const Result<void> result = co_await with_deadline(1h, forever());
    EXPECT_EQ(result, failure(Errc::cancelled));
    co_return result;
  };
  EXPECT_EQ(failure_of(spawn(loop(), [&] { return with_deadline(1ms, inner()); })),
            Errc::deadline_passed);
}

TEST_P(Deadline, CancelsAFutureThatIsATemporaryAndLeavesOneWithAName) {
  const Promise<> given(loop());
  const Promise<> lent(loop());
  run([&]() -> Task<> {
    EXPECT_FALSE(co_await with_deadline(1ms, given.future()));
    const Future<void> named = lent.future();
    EXPECT_FALSE(co_await with_deadline(1ms, named));
  });
  EXPECT_TRUE(given.is_done());
  EXPECT_FALSE(lent.is_done());
}

TEST_P(Deadline, DoesNotWaitForAFutureThatCannotBeCancelled) {
  Promise<> promise(loop());
  ASSERT_TRUE(promise.set_uncancellable());
  EXPECT_EQ(failure_of(spawn(loop(), [&] { return with_deadline(1ms, promise.future()); })),
            Errc::deadline_passed);
  EXPECT_TRUE(promise.try_set());
}

TEST_P(Deadline, BoundsShieldedWorkAfterACancel) {
  spawn(loop(), [&]() -> Task<> {
    events.push_back(told(co_await forever()));
    events.push_back(told(co_await shielded(sleep_for(1ms))));
    events.push_back(told(co_await shielded(with_deadline(1ms, forever()))));
    events.push_back(told(co_await sleep_for(1ms)));
  }).cancel();
  until([&] { return events.size() == 4; });
  EXPECT_THAT(events, ElementsAre(told(Errc::cancelled), "ok", HasSubstr("deadline of 1 ms"),
                                  told(Errc::cancelled)));
}

}  // namespace
}  // namespace seine::test
