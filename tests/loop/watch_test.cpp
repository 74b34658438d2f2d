#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "loop/rigs.hpp"

namespace seine::test {
namespace {

class Watches : public BackendTest {
 protected:
  /// Watches `flag` for reading, and notes in `ends` why that ends.
  Watch watch_flag(const EventLoop& loop, Callback<void(Readiness)> on_ready) {
    return loop.watch(flag.get(), {.read = true}, std::move(on_ready),
                      [this](const Result<void>& cause) {
                        ends.push_back(cause ? "cancelled" : cause.error().message());
                      });
  }

  Flag flag;
  std::vector<std::string> ends;
};
SEINE_ON_EVERY_BACKEND(Watches);

// L15
TEST_P(Watches, ReportInEachTurnWhileReady) {
  ManualLoop loop(loop_options());
  int calls = 0;
  const Watch watch = watch_flag(loop, [&](Readiness ready) {
    EXPECT_EQ(ready, Readiness{.read = true});
    if (++calls == 3) flag.clear();
  });
  drive_for(loop, 2ms);
  EXPECT_EQ(calls, 0);
  flag.raise();
  drive_until(loop, [&] { return calls == 3; });
  drive_for(loop, 2ms);
  EXPECT_EQ(calls, 3);
}

// L15
TEST_P(Watches, TellTheDirectionsApart) {
  ManualLoop loop(loop_options());
  Readiness last;
  const Watch watch =
      loop.watch(flag.get(), {.read = true, .write = true}, [&](Readiness ready) { last = ready; });
  drive_until(loop, [&] { return last.write; });
  EXPECT_FALSE(last.read);
  flag.raise();
  drive_until(loop, [&] { return last.read; });
  EXPECT_TRUE(last.write);
}

TEST_P(Watches, OfAClosedDescriptorEndWhenThePollerIsRebuilt) {
  ManualLoop loop(loop_options());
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

TEST_P(Watches, ReportAHangUp) {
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

// L15
TEST_P(Watches, MayCancelThemselves) {
  ManualLoop loop(loop_options());
  int calls = 0;
  Watch watch;
  watch = watch_flag(loop, [&, step = std::make_unique<int>(1)](Readiness) {
    watch.cancel();
    calls += *step;
  });
  flag.raise();
  drive_until(loop, [&] { return calls > 0; });
  drive_for(loop, 2ms);
  EXPECT_EQ(calls, 1);
  EXPECT_THAT(ends, ElementsAre("cancelled"));
}

TEST_P(Watches, CancelledByAnotherInTheSameTurnAreNotCalled) {
  const std::array<Flag, 2> flags;
  ManualLoop loop(loop_options());
  int calls = 0;
  std::vector<Watch> watches;
  for (const Flag& each : flags) {
    each.raise();
    watches.push_back(loop.watch(each.get(), {.read = true}, [&](Readiness) {
      ++calls;
      watches.clear();
    }));
  }
  drive_until(loop, [&] { return calls > 0; });
  EXPECT_EQ(calls, 1);
}

TEST_P(Watches, EndOnTheirLoopWhenDroppedElsewhereAndFreeTheDescriptorForAnother) {
  ManualLoop loop(loop_options());
  Watch watch = watch_flag(loop, [](Readiness) {});
  on_new_thread([&] { watch = {}; });
  EXPECT_THAT(ends, IsEmpty());
  loop.poll();
  EXPECT_THAT(ends, ElementsAre("cancelled"));
  EXPECT_NO_THROW(watch = watch_flag(loop, [](Readiness) {}));
}

// L15
TEST_P(Watches, EndWithWhatTheyThrow) {
  ManualLoop loop(loop_options());
  Watch watch = watch_flag(loop, [](Readiness) { throw_boom(); });
  flag.raise();
  drive_until(loop, [&] { return !ends.empty(); });
  watch.cancel();
  EXPECT_THAT(ends, ElementsAre("boom"));
}

// L15
TEST_P(Watches, EndWithTheLoopEvenIfTheirCallbackOwnsThem) {
  ManualLoop loop(loop_options());
  auto watch = std::make_shared<Watch>();
  *watch = watch_flag(loop, [watch](Readiness) {});
  watch.reset();
  loop.shutdown_gracefully();
  EXPECT_EQ(error_of([&] { (void)watch_flag(loop, [](Readiness) {}); }), Errc::loop_shut_down);
  loop.run();
  EXPECT_THAT(ends, ElementsAre("the event loop has shut down"));
}

// L15
TEST_P(Watches, RefuseWhatCannotBeWatched) {
  const ManualLoop loop(loop_options());
  const auto refusal = [&](int descriptor, Readiness interest) {
    return error_of([&] { (void)loop.watch(descriptor, interest, [](Readiness) {}); });
  };
  const Descriptor file(::open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  EXPECT_EQ(refusal(flag.get(), {}), Errc::invalid_argument);
  EXPECT_EQ(refusal(file.get(), {.read = true}), std::errc::operation_not_permitted);
  EXPECT_EQ(refusal(-1, {.read = true}).message(), "watch descriptor -1: bad file descriptor");
  EXPECT_EQ(error_of([&] { (void)loop.watch(flag.get(), {.read = true}, {}); }),
            Errc::invalid_argument);
}

using Signals = BackendTest;
SEINE_ON_EVERY_BACKEND(Signals);

bool is_caught(int signal) {
  struct sigaction action{};
  ::sigaction(signal, nullptr, &action);
  return action.sa_handler != SIG_DFL;
}

TEST_P(Signals, ArriveOnTheLoopAlsoBeforeItsFirstTurn) {
  ManualLoop loop(loop_options());
  std::vector<int> seen;
  const Watch watch =
      loop.watch_signals({SIGUSR1, SIGUSR2, SIGUSR1}, [&](int signal) { seen.push_back(signal); });
  std::raise(SIGUSR1);
  on_new_thread([] { std::raise(SIGUSR2); });
  EXPECT_THAT(seen, IsEmpty());
  drive_until(loop, [&] { return seen.size() == 2; });
  drive_for(loop, 2ms);
  EXPECT_THAT(seen, ::testing::UnorderedElementsAre(SIGUSR1, SIGUSR2));
}

TEST_P(Signals, ReachEveryWatchAndGetTheirActionBackAfterTheLast) {
  std::atomic<int> calls = 0;
  const EventLoopGroup group(group_options());
  ManualLoop loop(loop_options());
  Watch first = loop.watch_signals({SIGUSR1}, [&](int) { ++calls; });
  const Watch second = group[0].watch_signals({SIGUSR1}, [&](int) { ++calls; });
  std::raise(SIGUSR1);
  drive_until(loop, [&] { return calls == 2; });
  first.cancel();
  EXPECT_TRUE(is_caught(SIGUSR1));
  group[0].shutdown_gracefully().get();
  EXPECT_FALSE(is_caught(SIGUSR1));
}

TEST_P(Signals, StopAtOnceWhenTheCallbackCancels) {
  ManualLoop loop(loop_options());
  int calls = 0;
  Watch watch;
  watch = loop.watch_signals({SIGUSR1, SIGUSR2}, [&](int) {
    ++calls;
    watch.cancel();
  });
  std::raise(SIGUSR1);
  std::raise(SIGUSR2);
  drive_until(loop, [&] { return calls > 0; });
  drive_for(loop, 2ms);
  EXPECT_EQ(calls, 1);
}

TEST_P(Signals, GetThroughAFloodOfAnotherAndAThrow) {
  const LogCapture keeps_the_throws_quiet;
  ManualLoop loop(loop_options());
  std::vector<int> seen;
  const Watch watch = loop.watch_signals({SIGUSR1, SIGUSR2}, [&](int signal) {
    seen.push_back(signal);
    std::raise(SIGUSR1);
    throw_boom();
  });
  std::raise(SIGUSR1);
  std::raise(SIGUSR2);
  drive_until(loop, [&] { return seen.size() == 3; });
  EXPECT_THAT(seen, Contains(SIGUSR2));
}

TEST_P(Signals, ThatCannotBeCaughtAreRefusedAndLeaveNoHandler) {
  const ManualLoop loop(loop_options());
  for (const int signal : {0, -1, 1000, SIGKILL}) {
    const Error error = error_of([&] { (void)loop.watch_signals({SIGUSR1, signal}, [](int) {}); });
    EXPECT_EQ(error, Errc::invalid_argument);
    EXPECT_THAT(error.message(), HasSubstr("watch signal " + std::to_string(signal)));
    EXPECT_FALSE(is_caught(SIGUSR1));
  }
}

TEST_P(Signals, PastTheLimitOfWatchesAreRefused) {
  const ManualLoop loop(loop_options());
  std::vector<Watch> watches;
  const Error error = error_of([&] {
    for (int i = 0; i < 129; ++i)
      watches.push_back(loop.watch_signals({SIGUSR1, SIGUSR2}, [](int) {}));
  });
  EXPECT_THAT(error.message(), ::testing::HasSubstr("at most 256 can be watched"));
  EXPECT_EQ(watches.size(), 128U);
}

}  // namespace
}  // namespace seine::test
