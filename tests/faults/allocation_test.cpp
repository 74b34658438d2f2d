#include <algorithm>
#include <csignal>

#include "faults/scenarios.hpp"
#include "faults/sweep.hpp"
#include "support/socket_test.hpp"

#if SEINE_HAS_IO_URING
#include "io/uring/ring.hpp"
#endif

namespace seine::test {
namespace {

using ::testing::KilledBySignal;

std::vector<Scenario> scenarios() {
  std::vector<Scenario> all = socket_scenarios();
  std::ranges::copy(loop_scenarios(), std::back_inserter(all));
  std::ranges::copy(pipeline_scenarios(), std::back_inserter(all));
  return all;
}

using Allocations = ScenarioTest;
SEINE_ON_EVERY_SCENARIO(Allocations, scenarios());

// None of these may stop the process.
TEST_P(Allocations, MayFail) {
  const auto& [scenario, transport] = GetParam();
  expect_no_complaints(sweep(scenario, transport, allocation_faults(record(scenario, transport))));
}

void run_out_of_memory() {
  static const Fault fault{.call = {allocation}, .error = ENOMEM, .span = Span::lasting};
  injector::arm(&fault, nullptr);
}

TEST(OutOfMemoryDeathTest, ForSeinesOwnTasksStopsTheProgramAndSaysSo) {
  const auto end_many_pauses = [] {
    ManualLoop loop({.transport = Transport::epoll});
    const Channel listener =
        loop.run_until(ServerBootstrap().group(loop).child_handler(add_echo).bind(loopback()));
    run_out_of_memory();
    for (int i = 0; i < 1000; ++i) listener.pause_reading().reset();
  };
  EXPECT_EXIT(end_many_pauses(), KilledBySignal(SIGABRT),
              "^seine: out of memory for an event loop's queue of tasks\n$");
}

#if SEINE_HAS_IO_URING
TEST(OutOfMemoryDeathTest, ForRequestsThatTheKernelRefusesStopsTheProgramAndSaysSo) {
  if (!can_start(Transport::io_uring)) GTEST_SKIP() << "io_uring is denied";
  const auto overfill = [] {
    // It refuses everything until it is enabled.
    const std::unique_ptr<io::Ring> ring = io::Ring::create().value();
    run_out_of_memory();
    for (int i = 0; i < 1000; ++i) io_uring_prep_nop(&ring->next_submission());
  };
  EXPECT_EXIT(overfill(), KilledBySignal(SIGABRT),
              "^seine: out of memory for the requests that io_uring has refused\n$");
}
#endif

}  // namespace
}  // namespace seine::test
