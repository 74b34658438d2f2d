#include <future>

#include "io/system.hpp"
#include "loop/rigs.hpp"

namespace seine::test {
namespace {

using Group = BackendTest;
SEINE_ON_EVERY_BACKEND(Group);

std::string picks(const EventLoopGroup& group, int count) {
  std::string indices;
  for (int i = 0; i < count; ++i) {
    indices += std::to_string(std::ranges::find(group, group.next()) - group.begin());
  }
  return indices;
}

// G1, G4
TEST_P(Group, OpensAPollerForEachLoopAtOnceAndClosesItAtTermination) {
  if (GetParam() == Transport::kqueue) GTEST_SKIP() << "libkqueue closes its descriptors later";
  const auto before = count_descriptors();
  EventLoopGroup one(group_options(1));
  const auto each = count_descriptors() - before;
  EventLoopGroup three(group_options(3));
  EXPECT_GT(each, 0U);
  EXPECT_EQ(count_descriptors() - before, 4 * each);
  one.shutdown_gracefully().get();
  three.shutdown_gracefully().get();
  EXPECT_EQ(count_descriptors(), before);
}

// G1
TEST_P(Group, LeavesNothingOpenIfOneLoopCannotBeMade) {
  if (GetParam() == Transport::kqueue) GTEST_SKIP() << "libkqueue closes its descriptors later";
  if (on_windows) GTEST_SKIP() << "Windows has no limit on descriptors";
  const auto before = count_descriptors();
  // Each limit fails at another step of making a loop.
  for (std::size_t room = 8; room < 11; ++room) {
    std::exception_ptr thrown;
    try {
      const DescriptorLimit limit(before + room);
      const EventLoopGroup group(group_options(64));
    } catch (...) {
      thrown = std::current_exception();
    }
    ASSERT_TRUE(thrown);
    EXPECT_THAT(error_of([&] { std::rethrow_exception(thrown); }).message(),
                HasSubstr("too many open files"));
    EXPECT_EQ(count_descriptors(), before);
  }
}

TEST(LoopGroupOptions, ThatAreInvalidAreNamed) {
  const auto expect_invalid = [](const LoopGroupOptions& options, const std::string& name) {
    const Error error = error_of([&] { const EventLoopGroup group(options); });
    EXPECT_EQ(error, Errc::invalid_option);
    EXPECT_THAT(error.message(), HasSubstr(name));
  };
  expect_invalid({.cpus = {100'000}}, "cpus");
  expect_invalid({.loop = {.io_ratio = 0}}, "io_ratio");
  expect_invalid({.loop = {.io_ratio = 101}}, "io_ratio");
  expect_invalid({.loop = {.max_pending_tasks = 0}}, "max_pending_tasks");
  expect_invalid({.offload = {.max_threads = 0}}, "max_threads");
}

// G2
TEST_P(Group, ChoosesRoundRobinFromZero) {
  EXPECT_EQ(picks(EventLoopGroup(group_options(1)), 3), "000");
  EXPECT_EQ(picks(EventLoopGroup(group_options(3)), 7), "0120120");
  EXPECT_EQ(picks(EventLoopGroup(group_options(4)), 9), "012301230");
}

// G2
TEST(Chooser, CanBeReplacedAndIsChecked) {
  std::size_t past_last = 0;
  const EventLoopGroup group({.size = 3, .chooser = [&](std::span<const EventLoop> loops) {
                                return loops.size() - 1 + past_last;
                              }});
  EXPECT_EQ(picks(group, 2), "22");
  past_last = 1;
  EXPECT_EQ(error_of([&] { (void)group.next(); }), Errc::out_of_bounds);
  EXPECT_EQ(error_of([&] { (void)group[3]; }), Errc::out_of_bounds);
}

// G3, L1
TEST_P(Group, StartsAThreadWithItsLoopsFirstTaskTimerOrShutdown) {
  std::string started;
  LoopGroupOptions options = group_options(3);
  options.thread_factory = [&](std::size_t index, Runnable body) {
    started += std::to_string(index);
    return std::thread(std::move(body));
  };
  const EventLoopGroup group(options);
  EXPECT_EQ(started, "");
  const auto thread_of = [](const EventLoop& loop) {
    return loop.submit([] { return std::this_thread::get_id(); }).get();
  };
  const std::thread::id first = thread_of(group[2]);
  group[0].schedule(1h, [] {});
  EXPECT_EQ(started, "20");
  group[1].shutdown_gracefully().get();
  EXPECT_EQ(thread_of(group[2]), first);
  EXPECT_NE(thread_of(group[0]), first);
  EXPECT_EQ(started, "201");
}

// L1
TEST_P(Group, StartsOneThreadWhenFirstTasksRace) {
  std::atomic<int> threads = 0;
  std::atomic<int> tasks = 0;
  LoopGroupOptions options = group_options(4);
  options.thread_factory = [&](std::size_t, Runnable body) {
    ++threads;
    std::this_thread::yield();
    return std::thread(std::move(body));
  };
  {
    const EventLoopGroup group(options);
    const auto produce = [&] {
      for (const EventLoop& loop : group) loop.execute([&] { ++tasks; });
    };
    const std::array producers{std::jthread(produce), std::jthread(produce), std::jthread(produce)};
  }
  EXPECT_EQ(threads, 4);
  EXPECT_EQ(tasks, 12);
}

// G3
TEST_P(Group, AThreadFactoryMayGiveItsLoopsTasks) {
  std::atomic<int> tasks = 0;
  std::optional<EventLoopGroup> group;
  LoopGroupOptions options = group_options(2);
  options.thread_factory = [&](std::size_t, Runnable body) {
    for (const EventLoop& loop : *group) loop.execute([&] { ++tasks; });
    return std::thread(std::move(body));
  };
  group.emplace(options).next().execute([] {});
  group.reset();
  EXPECT_EQ(tasks, 4);
}

// G3
TEST_P(Group, WaitsForALoopWhoseThreadTheFactoryKept) {
  std::jthread kept;
  LoopGroupOptions options = group_options();
  options.thread_factory = [&](std::size_t, Runnable body) {
    kept = std::jthread(std::move(body));
    return std::thread();
  };
  std::optional<EventLoopGroup> group(std::in_place, options);
  const EventLoop loop = group->next();
  group->shutdown_gracefully({.quiet_period = 20ms});
  group.reset();
  EXPECT_TRUE(loop.is_terminated());
}

// G3
TEST_P(Group, LosesOnlyTheLoopWhoseThreadCannotStart) {
  const LogCapture log;
  LoopGroupOptions options = group_options(2);
  options.thread_factory = [](std::size_t index, Runnable body) {
    if (index == 0) throw_boom();
    return std::thread(std::move(body));
  };
  EventLoopGroup group(options);
  EXPECT_EQ(error_of([&] { group[0].execute([] {}); }), Errc::rejected);
  EXPECT_EQ(error_of([&] { group[0].execute([] {}); }), Errc::rejected);
  EXPECT_FALSE(group[0].in_event_loop());
  EXPECT_EQ(failure_of(group[0].termination_future()).value().message(),
            "start an event loop's thread: boom");
  EXPECT_THAT(log.lines(), ElementsAre("start an event loop's thread: boom"));
  EXPECT_EQ(group[1].submit([] { return 1; }).get(), 1);
  EXPECT_TRUE(group.shutdown_gracefully().wait_for(patience));
}

TEST(GroupThreads, AreNamedAndKeepTheirIndexInALongName) {
  EXPECT_EQ(EventLoopGroup(2)[1].submit(thread_name).get(), "seine-1");
  const EventLoopGroup group({.size = 1, .name = "a-name-that-is-too-long"});
  EXPECT_EQ(group[0].submit(thread_name).get(),
            on_windows ? "a-name-that-is-too-long-0" : "t-is-too-long-0");
}

TEST(GroupThreads, ArePinnedInTurn) {
  const std::vector<unsigned> cpus = io::allowed_cpus();
  const EventLoopGroup group({.size = 3, .cpus = {cpus.back(), cpus.front()}});
  EXPECT_THAT(group[0].submit(io::allowed_cpus).get(), ElementsAre(cpus.back()));
  EXPECT_THAT(group[1].submit(io::allowed_cpus).get(), ElementsAre(cpus.front()));
  EXPECT_THAT(group[2].submit(io::allowed_cpus).get(), ElementsAre(cpus.back()));
}

TEST(GroupThreads, DoNotInheritThePinningOfTheLoopThatStartsThem) {
  const std::vector<unsigned> cpus = io::allowed_cpus();
  const EventLoopGroup workers(1);
  const EventLoopGroup boss({.size = 1, .cpus = {cpus.front()}});
  EXPECT_EQ(boss[0].submit([&] { return workers[0].submit(io::allowed_cpus); }).get(), cpus);
  EXPECT_EQ(boss[0].submit([&] { return boss[0].offload(io::allowed_cpus); }).get(), cpus);
}

// X13
TEST(GroupSize, DefaultsToTheCpusThatMayBeUsed) {
  const std::vector<unsigned> cpus = io::allowed_cpus();
  EXPECT_EQ(EventLoopGroup().size(), std::min(cpus.size(), io::cpu_quota().value_or(SIZE_MAX)));
  on_new_thread([&] {
    ASSERT_TRUE(io::pin_this_thread(std::span(cpus).first(1)));
    EXPECT_EQ(EventLoopGroup().size(), 1U);
  });
}

}  // namespace
}  // namespace seine::test
