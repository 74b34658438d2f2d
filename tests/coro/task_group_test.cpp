#include "coro/tasks.hpp"

namespace seine::test {
namespace {

using Group = TaskTest;
SEINE_ON_EVERY_BACKEND(Group);

Task<int> after_turns(int count) {
  co_await take_turns(count);
  co_return count;
}

TEST_P(Group, RunsItsChildrenSideBySideAndJoinsThemAll) {
  run([&]() -> Task<> {
    const auto step = [&](std::string name) -> Task<std::string> {
      events.push_back(name + "1");
      co_await yield();
      events.push_back(name + "2");
      co_return name;
    };
    TaskGroup group;
    const Future<std::string> a = group.spawn(step, "a");
    const Future<std::string> b = group.spawn(step, "b");
    EXPECT_EQ(group.size(), 2U);
    EXPECT_TRUE(co_await group.join());
    EXPECT_EQ(a.get() + b.get(), "ab");
    EXPECT_EQ(group.size(), 0U);
    EXPECT_TRUE(co_await group.join());
  });
  EXPECT_THAT(events, ElementsAre("a1", "b1", "a2", "b2"));
}

TEST_P(Group, KeepsALambdasCapturesAlive) {
  run([&]() -> Task<> {
    TaskGroup group;
    for (const char letter : {'a', 'b'}) {
      group.spawn([this, text = std::string(64, letter), counted = Counted(alive)]() -> Task<> {
        co_await take_turns(2);
        events.push_back(text);
      });
    }
    EXPECT_EQ(alive, 2);
    co_await group.join();
    EXPECT_EQ(alive, 0);
  });
  EXPECT_THAT(events, ElementsAre(std::string(64, 'a'), std::string(64, 'b')));
}

TEST_P(Group, CancelsTheRestAtTheFirstThrowAndThrowsItWhenTheyHaveEnded) {
  const LogCapture log;
  run([&]() -> Task<> {
    TaskGroup group;
    const Future<void> sibling = group.spawn([&] { return linger("sibling"); });
    group.spawn(throw_soon, "boom");
    try {
      co_await group.join();
    } catch (const std::runtime_error& error) {
      events.emplace_back(error.what());
    }
    EXPECT_EQ(sibling.result(), failure(Errc::cancelled));
    EXPECT_FALSE(this_task::is_cancelled());
  });
  EXPECT_THAT(events, ElementsAre("sibling", "boom"));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(Group, GivesTheFirstFailedResultAndLogsALaterOne) {
  const LogCapture log;
  run([&]() -> Task<> {
    TaskGroup group;
    group.spawn([]() -> Task<> {
      co_await forever();
      throw std::runtime_error("second");
    });
    group.spawn([]() -> Task<Result<void>> { co_return failure(Errc::rejected); });
    EXPECT_EQ(co_await group.join(), failure(Errc::rejected));
  });
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("second")));
}

TEST_P(Group, IsAsNewAfterAJoin) {
  run([&]() -> Task<> {
    TaskGroup group;
    group.spawn([]() -> Task<Result<void>> { co_return failure(Errc::rejected); });
    EXPECT_FALSE(co_await group.join());
    group.spawn(sleep_for, 1ms);
    EXPECT_EQ(co_await group.join_first(), 0U);
  });
}

TEST_P(Group, GivesThePlaceOfTheFirstToFinishWhenTheOthersHaveEnded) {
  run([&]() -> Task<> {
    TaskGroup group;
    group.spawn([&] { return linger("loser"); });
    const Future<int> winner = group.spawn(after_turns, 2);
    const Future<int> slower = group.spawn(after_turns, 50);
    EXPECT_EQ(co_await group.join_first(), 1U);
    EXPECT_THAT(events, ElementsAre("loser"));
    EXPECT_EQ(winner.get(), 2);
    EXPECT_EQ(slower.result(), failure(Errc::cancelled));
  });
}

TEST_P(Group, KeepsTheFirstToFinishThoughAnotherThenFailsAndFailsIfTheFirstHas) {
  const LogCapture log;
  const auto sore_loser = []() -> Task<Result<void>> {
    co_await forever();
    co_return failure(Errc::rejected);
  };
  run([&]() -> Task<> {
    TaskGroup group;
    group.spawn(sore_loser);
    group.spawn(after_turns, 1);
    EXPECT_EQ(co_await group.join_first(), 1U);
    group.spawn(forever);
    group.spawn([]() -> Task<Result<void>> { co_return failure(Errc::abandoned); });
    EXPECT_EQ(co_await group.join_first(), failure(Errc::abandoned));
  });
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr(told(Errc::rejected))));
}

TEST_P(Group, ThatIsEmptyDoesNotHoldUpAShutdown) {
  const auto group =
      run([]() -> Task<std::unique_ptr<TaskGroup>> { co_return std::make_unique<TaskGroup>(); });
  await(loop().shutdown_gracefully({.timeout = 1h}));
  EXPECT_TRUE(loop().is_terminated());
}

TEST_P(Group, RefusesToWaitForTheFirstOfNone) {
  const Future<void> future = spawn(loop(), []() -> Task<> {
    TaskGroup group;
    co_await group.join_first();
  });
  EXPECT_THAT(told(failure_of(future)), HasSubstr("has no task"));
}

TEST_P(Group, CancelsItsChildrenOnRequestAlsoLaterOnes) {
  run([&]() -> Task<> {
    TaskGroup group;
    group.spawn([&] { return linger("before"); });
    group.cancel();
    group.spawn([&] { return linger("after"); });
    EXPECT_TRUE(co_await group.join());
    group.spawn(forever);
    group.cancel();
    EXPECT_EQ(co_await group.join_first(), failure(Errc::cancelled));
  });
  EXPECT_THAT(events, ElementsAre("before", "after"));
}

TEST_P(Group, LetsOneChildBeCancelledAlone) {
  run([&]() -> Task<> {
    TaskGroup group;
    const Future<void> one = group.spawn([&] { return linger("one"); });
    const Future<void> other = group.spawn(sleep_for, 2ms);
    one.cancel();
    EXPECT_TRUE(co_await group.join());
    EXPECT_TRUE(other.result());
    EXPECT_THAT(events, ElementsAre("one"));
  });
}

TEST_P(Group, InheritsACancelAtAnyDepthAndStillWaits) {
  const auto middle = [&]() -> Task<Result<void>> {
    TaskGroup group;
    group.spawn([&] { return linger("grandchild"); });
    co_return co_await group.join();
  };
  const Future<void> future = spawn(loop(), [&]() -> Task<> {
    TaskGroup group;
    group.spawn(middle);
    events.push_back(told(co_await group.join()));
  });
  settle();
  future.cancel();
  until([&] { return events.size() == 2; });
  EXPECT_THAT(events, ElementsAre("grandchild", told(Errc::cancelled)));
}

TEST_P(Group, WaitsForWhatItsChildrenAdd) {
  run([&]() -> Task<> {
    TaskGroup group;
    std::optional<Future<int>> added;
    group.spawn([&]() -> Task<> {
      co_await yield();
      added = group.spawn(after_turns, 5);
    });
    EXPECT_TRUE(co_await group.join());
    EXPECT_EQ(added->get(), 5);
  });
}

TEST_P(Group, DestroysItsChildrenWhenAThrowLeavesItsScope) {
  int alive_after_the_group = -1;
  EXPECT_THROW(run([&]() -> Task<> {
                 const std::shared_ptr<void> used(nullptr,
                                                  [&](void*) { alive_after_the_group = alive; });
                 TaskGroup group;
                 group.spawn([&] { return linger("resumed"); });
                 co_await throw_soon("boom");
               }),
               std::runtime_error);
  settle();
  EXPECT_EQ(alive_after_the_group, 0);
  EXPECT_THAT(events, IsEmpty());
}

TEST_P(Group, LogsAFailureThatNoJoinHasSeen) {
  const LogCapture log;
  run([]() -> Task<> {
    TaskGroup group;
    group.spawn(throw_soon, "unjoined");
    co_await take_turns(4);
  });
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("unjoined")));
}

TEST_P(Group, RefusesAJoinByItsOwnChild) {
  const Future<void> future = spawn(loop(), []() -> Task<> {
    TaskGroup group;
    group.spawn([&] { return group.join(); });
    co_await group.join();
  });
  EXPECT_EQ(failure_of(future), Errc::would_deadlock);
}

TEST_P(Group, HoldsManyChildren) {
  run([&]() -> Task<> {
    TaskGroup group;
    for (int i = 0; i < 20'000; ++i) group.spawn([&] { return linger("x"); });
    group.spawn(after_turns, 1);
    EXPECT_EQ(co_await group.join_first(), 20'000U);
  });
  EXPECT_EQ(events.size(), 20'000U);
}

}  // namespace
}  // namespace seine::test
