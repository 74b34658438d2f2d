// What needs pipes, descriptors of a chosen number, or signals that interrupt a thread.

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "loop/rigs.hpp"

namespace seine::test {
namespace {

using PosixLoop = BackendTest;
SEINE_ON_EVERY_BACKEND(PosixLoop);

// Pitfall: repeated EINTR
TEST_P(PosixLoop, RealInterruptionsNeitherHastenATimerNorHoldItOff) {
  struct sigaction action{};
  struct sigaction earlier{};
  action.sa_handler = [](int) {};
  ASSERT_EQ(::sigaction(SIGUSR1, &action, &earlier), 0);
  const LogCapture log;
  {
    const EventLoopGroup group(group_options());
    const EventLoop& loop = group[0];
    const pthread_t thread = loop.submit([] { return ::pthread_self(); }).get();
    const TimePoint start = loop.now();
    const Future<void> timer = loop.schedule(50ms, [&] { EXPECT_GE(loop.now() - start, 50ms); });
    await([&] { return ::pthread_kill(thread, SIGUSR1) == 0 && timer.is_done(); });
  }
  ::sigaction(SIGUSR1, &earlier, nullptr);
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(PosixLoop, AWatchOfAClosedDescriptorEndsWhenThePollerIsRebuilt) {
  ManualLoop loop(loop_options());
  const Flag flag;
  // High, so that the new poller does not take its number.
  Descriptor doomed(::fcntl(flag.get(), F_DUPFD_CLOEXEC, 500));
  std::optional<Result<void>> end;
  const Watch watch = loop.watch(
      doomed.get(), {.read = true}, [](Readiness) {},
      [&](const Result<void>& cause) { end = cause; });
  loop.poll();
  doomed = {};
  loop.run_until(loop.rebuild_poller());
  drive_until(loop, [&] { return end.has_value(); });
  ASSERT_FALSE(*end);
  EXPECT_EQ(end->error(), std::errc::bad_file_descriptor);
}

TEST_P(PosixLoop, ALongTurnServesFirstWhatWasServedLongestAgo) {
  ManualLoop loop(loop_options());
  const std::array<Flag, 20> flags;
  std::vector<Watch> watches;
  std::vector<std::size_t> order;
  watches.reserve(flags.size());
  for (std::size_t i = 0; i < flags.size(); ++i) {
    watches.push_back(
        loop.watch(flags[i].get(), {.read = true}, [&, i](Readiness) { order.push_back(i); }));
  }
  // Nothing lowers them, so they stay in the kernel's queue, ahead of the last.
  for (const Flag& flag : std::span(flags).first(19)) flag.raise();
  drive_until(loop, [&] { return !order.empty(); });
  std::vector<std::size_t> expected = std::exchange(order, {});
  ASSERT_EQ(expected.size(), 19U);
  flags.back().raise();
  drive_until(loop, [&] { return !order.empty(); });
  expected.insert(expected.begin(), 19);
  EXPECT_EQ(order, expected);
}

TEST_P(PosixLoop, AWatchOfAPipeReportsAHangUp) {
  std::array<int, 2> pipe{};
  ASSERT_EQ(::pipe2(pipe.data(), O_CLOEXEC), 0);
  const Descriptor reader(pipe[0]);
  ManualLoop loop(loop_options());
  Readiness last;
  const Watch watch = loop.watch(pipe[0], {.read = true}, [&](Readiness ready) { last = ready; });
  ::close(pipe[1]);
  drive_until(loop, [&] { return last.read; });
  EXPECT_FALSE(last.write);
}

TEST_P(PosixLoop, ASecondWatchOfOneDescriptorIsRefusedAndLeavesTheFirst) {
  const Flag flag;
  ManualLoop loop(loop_options());
  bool ready = false;
  const Watch first = loop.watch(flag.get(), {.read = true}, [&](Readiness) { ready = true; });
  EXPECT_EQ(error_of([&] { (void)loop.watch(flag.get(), {.read = true}, [](Readiness) {}); }),
            std::errc::file_exists);
  flag.raise();
  drive_until(loop, [&] { return ready; });
}

}  // namespace
}  // namespace seine::test
