#include <algorithm>
#include <csignal>
#include <thread>

#include "faults/scenarios.hpp"
#include "faults/sweep.hpp"
#include "support/socket_test.hpp"

#if SEINE_HAS_IO_URING
#include "io/uring/ring.hpp"
#endif

namespace seine::test {
namespace {

using ::testing::KilledBySignal;

std::vector<Scenario> allocation_scenarios() {
  std::vector<Scenario> all = socket_scenarios();
  std::ranges::copy(loop_scenarios(), std::back_inserter(all));
  std::ranges::copy(pipeline_scenarios(), std::back_inserter(all));
  return all;
}

using Allocations = ScenarioTest;
SEINE_ON_EVERY_SCENARIO(Allocations, allocation_scenarios());

// None of these may stop the process.
TEST_P(Allocations, MayFail) {
  const auto& [scenario, transport] = GetParam();
  expect_no_complaints(sweep(scenario, transport, allocation_faults(record(scenario, transport))));
}

void run_out_of_memory() {
  static const Fault fault{.call = {allocation}, .error = ENOMEM, .span = Span::lasting};
  injector::arm(&fault, nullptr);
}

// Or the sweeps would pass over each allocation of a buffer that the pool serves.
TEST(OutOfMemory, ReachesABufferForWhichThePoolHasABlock) {
  ManualLoop loop({.transport = Transport::epoll});
  bool has_thrown = false;
  loop.run_until(loop.submit([&] {
    (void)Bytes::copy_of("leaves its block in the pool");
    run_out_of_memory();
    try {
      (void)Bytes::copy_of("would take that block");
    } catch (const std::bad_alloc&) {
      has_thrown = true;
    }
    injector::disarm();
  }));
  EXPECT_TRUE(has_thrown);
}

TEST(OutOfMemory, AWriteThatThrowsOnAnotherThreadLeavesNoTrace) {
  ManualLoop loop({.transport = Transport::epoll});
  const Channel listener =
      loop.run_until(ServerBootstrap().group(loop).child_handler(add_echo).bind(loopback()));
  std::size_t echoed = 0;
  const auto count = [&](Pipeline& pipeline) {
    pipeline.add_last<OnBytes>([&](Context&, const Bytes& data) { echoed += data.size(); });
  };
  const Channel channel =
      loop.run_until(Bootstrap().group(loop).handler(count).connect(listener.local_address()));

  constexpr std::size_t more_than_the_queue_holds = 10'000;
  std::size_t written = 0;
  std::jthread([&] {
    run_out_of_memory();
    try {
      for (; written < more_than_the_queue_holds; ++written) channel.write(Bytes::from_static("x"));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): `written` says so
    }
    injector::disarm();
  }).join();
  ASSERT_LT(written, more_than_the_queue_holds);

  drive_until(loop, [&] { return echoed == written; });
  EXPECT_EQ(channel.pending_bytes(), 0U);
  EXPECT_TRUE(channel.is_writable());
  // No call counts as being on its way, so this one runs inline.
  EXPECT_TRUE(channel.edit_pipeline([](Pipeline&) {}).is_done());
}

TEST(OutOfMemory, ForAReplyFromAnotherThreadClosesItsChannel) {
  ManualLoop loop({.transport = Transport::epoll});
  std::optional<PendingReply> pending;
  const auto reserve = [&](Pipeline& pipeline) {
    pipeline.add_last<OnBytes>(
        [&, replies = std::make_shared<ReplyQueue>()](Context& ctx, const Bytes&) {
          pending.emplace(replies->reserve(ctx));
        });
  };
  const Channel listener =
      loop.run_until(ServerBootstrap().group(loop).child_handler(reserve).bind(loopback()));
  const Channel channel =
      loop.run_until(Bootstrap().group(loop).handler(add_echo).connect(listener.local_address()));
  channel.write(Bytes::from_static("?"));
  drive_until(loop, [&] { return pending.has_value(); });

  std::jthread([&] {
    run_out_of_memory();
    EXPECT_NO_THROW(pending->set(Bytes::from_static("x")));
    injector::disarm();
  }).join();
  drive_until(loop, [&] { return !channel.is_open(); });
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
