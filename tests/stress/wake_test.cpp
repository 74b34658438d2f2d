// Work arrives just as a loop falls asleep, and nothing else would wake it: one lost wake-up hangs.

#include <atomic>
#include <thread>

#include "io/system.hpp"
#include "support/backend_test.hpp"
#include "support/dice.hpp"

namespace seine::test::stress {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A wake-up can be lost only within a few nanoseconds, which chance would seldom hit. So the two
/// threads meet just before, and each then idles for a random moment.
class Meeting {
 public:
  /// Says whether the other came in time. It may not be running at all.
  bool attend(Dice& dice) {
    const std::size_t idle = dice.below(std::size_t{2} << dice.below(8));
    bool met = true;
    if (const unsigned before = arrivals_.fetch_add(1); before % 2 == 0) {
      const Clock::time_point limit = Clock::now() + 200us;
      for (unsigned spins = 1; arrivals_ == before + 1; ++spins) {
        if (spins % 256 != 0 || Clock::now() < limit) continue;
        unsigned alone = before + 1;
        met = !arrivals_.compare_exchange_strong(alone, before + 2);
      }
    }
    for (std::size_t i = 0; i < idle; ++i) std::atomic_signal_fence(std::memory_order_seq_cst);
    return met;
  }

 private:
  std::atomic<unsigned> arrivals_{0};
};

/// Gives `loop` work in one of the ways that have to wake it.
Future<void> ping(const EventLoop& loop, Dice& dice, Meeting& meeting, std::size_t& meetings) {
  Promise<void> pong(loop);
  const Future<void> answered = pong.future();
  Runnable answer = [pong = std::move(pong)]() mutable { pong.set(); };
  const std::size_t way = dice.below(8);
  Promise<void> trigger(loop);
  if (way == 0) {
    trigger.future().add_listener(
        [answer = std::move(answer)](const Result<void>&) mutable { answer(); });
  }
  if (meeting.attend(dice)) ++meetings;
  switch (way) {
    case 0:
      trigger.set();
      break;
    case 1:
      loop.schedule({}, std::move(answer));
      break;
    case 2:
      loop.execute_tail(std::move(answer));
      break;
    default:
      loop.execute(std::move(answer));
  }
  return answered;
}

using WakeUp = BackendTest;
SEINE_ON_EVERY_BACKEND(WakeUp);

TEST_P(WakeUp, ReachesALoopThatIsFallingAsleep) {
  const std::vector<unsigned> cpus = io::allowed_cpus();
  for_each_seed({.count = 2, .has_failed = HasFailure}, [&](std::uint64_t seed) {
    Meeting meeting;
    Dice loops_dice(seed, 0);
    LoopGroupOptions options = group_options();
    // On one CPU they would only take turns.
    options.cpus = {cpus.front()};
    options.loop.select_strategy = [&](bool has_tasks) {
      if (has_tasks) return Select::poll;
      meeting.attend(loops_dice);
      return Select::block;
    };
    const EventLoopGroup group(options);
    // A sleep with an end and one without take different paths.
    if (seed % 2 == 0) group[0].schedule(1h, [] {});

    bool is_lost = false;
    std::jthread([&] {
      (void)io::pin_this_thread(std::vector{cpus.back()});
      Dice dice(seed, 1);
      // The limit only bounds the effort on a machine where the two seldom run at once.
      const Clock::time_point limit = Clock::now() + 2s;
      for (std::size_t meetings = 0; meetings < 4000 && !is_lost && Clock::now() < limit;) {
        is_lost = !ping(group[0], dice, meeting, meetings).wait_for(patience);
      }
    }).join();
    EXPECT_FALSE(is_lost) << "the loop slept with a task in its queue";
  });
}

TEST_P(WakeUp, PassesFromLoopToLoop) {
  for_each_seed({.count = 1, .has_failed = HasFailure}, [&](std::uint64_t seed) {
    Dice dice(seed, 0);
    std::function<void(std::size_t)> pass;
    std::optional<Promise<void>> finish;
    const EventLoopGroup group(group_options(3));
    const Future<void> finished = finish.emplace(group[0]).future();
    pass = [&](std::size_t left) {
      if (left == 0) return finish->set();
      group[dice.below(group.size())].execute([&, left] { pass(left - 1); });
    };
    pass(2000);
    EXPECT_TRUE(finished.wait_for(patience)) << "a loop slept with a task in its queue";
  });
}

}  // namespace
}  // namespace seine::test::stress
