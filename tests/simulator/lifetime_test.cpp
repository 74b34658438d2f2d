// What a crash, and the end of a simulation, leave of the work that was under way.

#include "simulator/fixture.hpp"
#include "support/probe.hpp"

namespace seine::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Lifetimes : public TwoHosts {
 protected:
  static std::weak_ptr<int> keep_on(SimulatedHost& host) {
    return host.keep(std::make_shared<int>());
  }
};
SEINE_IN_BOTH_STYLES(Lifetimes);

TEST_P(Lifetimes, ACrashEndsJobsAndLookUpsBeforeItDropsWhatIsKept) {
  const std::weak_ptr<int> kept = keep_on(server);
  const EventLoop loop = server.loops()[0];
  int ended = 0;
  const auto note = [&](const auto& outcome) {
    ++ended;
    EXPECT_FALSE(outcome);
    EXPECT_FALSE(kept.expired());
  };
  loop.submit([&] {
        loop.offload([] { ADD_FAILURE() << "a dead host's job ran"; }).add_listener(note);
        resolve_with_system(loop, "client", 7).add_listener(note);
      })
      .get();
  server.crash();
  EXPECT_EQ(ended, 2);
  EXPECT_TRUE(kept.expired());
  simulation.run_for(1s);
}

TEST_P(Lifetimes, WhatIsKeptOutlastsACrashWhileItsHostsCodeWaits) {
  const std::weak_ptr<int> kept = keep_on(server);
  const EventLoop loop = server.loops()[0];
  bool was_kept = false;
  loop.execute([&] {
    (void)loop.offload([&] {
      simulation.run_for(2s);
      was_kept = !server.is_up() && !kept.expired();
    });
  });
  simulation.after(1s, [&] { server.crash(); });
  simulation.run_for(3s);
  EXPECT_TRUE(was_kept);
  EXPECT_TRUE(kept.expired());
}

TEST_P(Lifetimes, WhatIsKeptOutlastsTheTaskThatRestartsItsHost) {
  std::vector<std::weak_ptr<int>> kept;
  SimulatedHost& host = simulation.add_host("host", {.program = [&](SimulatedHost& own) {
                                              kept.push_back(keep_on(own));
                                              simulation.run_for(1s);
                                            }});
  bool was_kept = false;
  host.loops()[0].execute([&] {
    host.restart();
    was_kept = !kept.at(0).expired();
  });
  simulation.run_for(3s);
  EXPECT_TRUE(was_kept);
  EXPECT_TRUE(kept.at(0).expired());
  EXPECT_FALSE(kept.at(1).expired());
}

TEST_P(Lifetimes, WhatHadNotLeftAHostIsLostInItsCrash) {
  listen(collect());
  const Channel channel = connect().get();
  simulation.set_network({.bandwidth = 10'000, .segment_size = 1000});
  channel.write(bytes_of(std::string(100'000, 'x')));
  simulation.run_for(1s);
  client.crash();
  simulation.run_for(1min);
  EXPECT_THAT(received.size(), ::testing::AllOf(::testing::Ge(9000U), ::testing::Le(10'000U)));
}

TEST_P(Lifetimes, AHostWhoseGroupIsRefusedLeavesNoTrace) {
  const HostOptions bad{.addresses = {"10.1.0.1"}, .group = {.loop = {.io_ratio = 0}}};
  EXPECT_THAT(thrown_by([&] { simulation.add_host("db", bad); }), HasSubstr("io_ratio"));
  EXPECT_EQ(failure_of(connect({}, "db:7")), Errc::unknown_host);
  EXPECT_TRUE(simulation.add_host("db", {.addresses = {"10.1.0.1"}}).is_up());
}

TEST_P(Lifetimes, AManualLoopIsRefused) {
  EXPECT_THAT(thrown_by([] { const ManualLoop loop; }), HasSubstr("has no ManualLoop"));
}

TEST(SimulatedOffload, APoolKeepsNoJobFromAnEarlierSimulation) {
  const OffloadPool pool;
  std::vector<int> ran;
  for (const int number : {1, 2}) {
    Simulation simulation;
    const EventLoop loop = simulation.add_host("host").loops()[0];
    pool.submit(loop, [&, number] { ran.push_back(number); }).add_listener([](const auto&) {});
    if (number == 2) simulation.run_for(1s);
  }
  EXPECT_THAT(ran, ElementsAre(2));
}

TEST(SimulatedOffload, OneThreadRunsItsJobsInTurnEvenIfTheyWait) {
  Simulation simulation;
  const OffloadPool pool({.max_threads = 1});
  const EventLoop loop = simulation.add_host("host").loops()[0];
  std::vector<int> steps;
  for (const int number : {1, 2, 3}) {
    pool.submit(loop, [&, number] {
      steps.push_back(number);
      simulation.run_for(1s);
      steps.push_back(number);
    });
  }
  simulation.run_for(10s);
  EXPECT_THAT(steps, ElementsAre(1, 1, 2, 2, 3, 3));
}

TEST(Failure, LetsADestructorWaitWhileItUnwinds) {
  struct Waiter {
    ~Waiter() {
      loop.submit([] {}).wait();
    }
    EventLoop loop;
  };
  Simulation simulation;
  const auto fail = [&] {
    const Waiter waiter{simulation.add_host("host").loops()[0]};
    simulation.fail("out of order");
    simulation.run_for(1s);
  };
  EXPECT_THAT(thrown_by(fail), HasSubstr("out of order"));
}

TEST(Failure, OfANestedWaitSaysThatItHoldsAnotherUp) {
  Simulation simulation;
  simulation.after(1s, [&] { simulation.run_until([] { return false; }); });
  EXPECT_THAT(thrown_by([&] { simulation.run_for(2s); }), HasSubstr("holds up the one"));
}

}  // namespace
}  // namespace seine::test
