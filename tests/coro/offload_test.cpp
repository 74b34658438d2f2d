#include <future>
#include <memory>
#include <thread>

#include "coro/tasks.hpp"

namespace seine::test {
namespace {

using Elsewhere = TaskTest;
SEINE_ON_EVERY_BACKEND(Elsewhere);

TEST_P(Elsewhere, OffloadedWorkRunsOffTheLoopAndGivesItsOutcome) {
  run([&]() -> Task<> {
    EXPECT_EQ(co_await offload([&] { return loop().in_event_loop(); }), false);
    EXPECT_TRUE(loop().in_event_loop());
    EXPECT_TRUE(co_await offload([] {}));
    EXPECT_EQ(co_await offload([]() -> Result<int> { return failure(Errc::rejected); }),
              failure(Errc::rejected));
    auto owner = [box = std::make_unique<int>(3)]() mutable { return std::move(box); };
    EXPECT_EQ(**co_await offload(moved(owner)), 3);
  });
  EXPECT_THROW(run([] { return offload([] { throw std::range_error("no"); }); }), std::range_error);
}

TEST_P(Elsewhere, ACancelStopsWorkThatHasNotBegunAndAFullPoolRefuses) {
  const OffloadPool pool({.max_threads = 1, .max_waiting = 1});
  std::atomic<bool> has_begun = false;
  std::promise<void> gate;
  const Future<void> blocker = pool.submit(loop(), [&] {
    has_begun = true;
    gate.get_future().wait();
  });
  until([&] { return has_begun.load(); });

  bool has_run = false;
  const auto mark = [&] { has_run = true; };
  const Future<void> waiting = spawn(loop(), [&] { return offload(pool, mark); });
  EXPECT_EQ(failure_of(spawn(loop(), [&] { return offload(pool, mark); })), Errc::rejected);
  waiting.cancel();
  settle();
  gate.set_value();
  await(blocker);
  until([&] { return pool.submit(loop(), [] {}).cancel(); });
  EXPECT_FALSE(has_run);
}

/// Work that says when it has begun, and then blocks until it is let go.
struct Gate {
  int pass() {
    has_begun = true;
    opened.wait(false);
    has_ended = true;
    return 6;
  }

  void open() {
    opened = true;
    opened.notify_all();
  }

  std::atomic<bool> has_begun = false;
  std::atomic<bool> opened = false;
  std::atomic<bool> has_ended = false;
};

TEST_P(Elsewhere, ACancelWaitsForWorkThatHasBegunAndKeepsItsValue) {
  Gate gate;
  const Future<void> future = spawn(loop(), [&]() -> Task<> {
    events.push_back(told(co_await offload([&] { return gate.pass(); })));
  });
  until([&] { return gate.has_begun.load(); });
  future.cancel();
  EXPECT_TRUE(sleeps());
  EXPECT_THAT(events, IsEmpty());
  gate.open();
  until([&] { return !events.empty(); });
  EXPECT_THAT(events, ElementsAre("6"));
}

TEST_P(Elsewhere, AFrameIsNotDestroyedUnderWorkThatHasBegun) {
  Gate gate;
  std::jthread opener;
  run([&]() -> Task<> {
    {
      TaskGroup group;
      group.spawn([&] { return offload([&] { return gate.pass(); }); });
      while (!gate.has_begun) co_await yield();
      opener = std::jthread([&] {
        // Long enough for a destructor that did not wait to have returned.
        std::this_thread::sleep_for(20ms);
        gate.open();
      });
    }
    EXPECT_TRUE(gate.has_ended);
  });
}

TEST_P(Elsewhere, ATaskVisitsAnotherLoopAndComesBack) {
  EventLoopGroup other(group_options());
  run([&]() -> Task<> {
    const auto add = [&](std::unique_ptr<int> box, int more) -> Task<int> {
      co_await sleep_for(1ms);
      EXPECT_EQ(this_task::loop(), other[0]);
      co_return *box + more;
    };
    EXPECT_EQ(co_await run_on(other[0], add, std::make_unique<int>(2), 3), 5);
    EXPECT_TRUE(loop().in_event_loop());
    EXPECT_TRUE(co_await run_on(loop(), take_turns, 2));
  });
  EXPECT_THROW(run([&] { return run_on(other[0], throw_soon, std::string("boom")); }),
               std::runtime_error);
}

TEST_P(Elsewhere, ACancelFollowsTheVisitAndWaitsForIt) {
  EventLoopGroup other(group_options());
  run([&]() -> Task<> {
    const auto visit = [&] { return linger("visit"); };
    EXPECT_EQ(co_await with_deadline(1ms, run_on(other[0], visit)), failure(Errc::deadline_passed));
    EXPECT_THAT(events, ElementsAre("visit"));
  });
}

TEST_P(Elsewhere, AVisitFailsWhenTheOtherLoopShutsDownOrHas) {
  EventLoopGroup other(group_options());
  const auto visit = [&] { return run_on(other[0], [&] { return linger("visit"); }); };
  const Future<void> under_way = spawn(loop(), visit);
  until([&] { return alive == 1; });
  await(other.shutdown_gracefully());
  EXPECT_EQ(told(failure_of(under_way)), "run_on: the other event loop has shut down");
  EXPECT_EQ(failure_of(spawn(loop(), visit)), Errc::loop_shut_down);
  EXPECT_THAT(events, ElementsAre("visit"));
}

TEST_P(Elsewhere, TwoLoopsThatVisitEachOtherEndWithoutTime) {
  for (int round = 0; round < 20; ++round) {
    EventLoopGroup loops(group_options(2));
    const auto stay = [&]() -> Task<> {
      const Counted counted(alive);
      co_await shielded(forever());
    };
    spawn(loops[0], [&] { return run_on(loops[1], stay); });
    spawn(loops[1], [&] { return run_on(loops[0], stay); });
    until([&] { return alive == 2; });
    await(loops.shutdown_gracefully({.timeout = {}}));
    ASSERT_EQ(alive, 0);
  }
}

}  // namespace
}  // namespace seine::test
