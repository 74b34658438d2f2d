// Loops and plain threads use the same connections at once, in every way that is open to them.
//
// A trial has two rounds. After the first, everything must come to rest by itself, which shows a
// lost flush, resume or wake-up that a shutdown would cover up. During the second, one actor shuts
// the loops down. A seed fixes each actor's choices, but not how the threads interleave.

#include <gmock/gmock.h>

#include <algorithm>
#include <thread>

#include "stress/actor.hpp"
#include "support/log_capture.hpp"
#include "support/socket_test.hpp"

namespace seine::test::stress {
namespace {

using namespace std::chrono_literals;
using ::testing::IsEmpty;

constexpr std::size_t steps_in_a_round = 250;

class Trial {
 public:
  Trial(std::uint64_t seed, LoopGroupOptions options, Ledger& ledger, ManualLoop& waiter)
      : arena_(seed, std::move(options), ledger), ledger_(ledger), waiter_(waiter) {
    for (std::size_t i = 0; i < actor_count; ++i) actors_.emplace_back(arena_, i);
  }

  [[nodiscard]] const std::vector<EventLoop>& loops() const { return arena_.loops; }

  void run() {
    for (std::size_t i = 0; i < arena_.connections.size() / 2; ++i) arena_.connect(false).get();
    play_round();
    await("the work to end", [&] { return ledger_.leftovers(Kind::coroutine).empty(); });
    await("the records to arrive", [&] { return std::ranges::all_of(arena_.sides(), is_settled); });
    await("the channels to turn writable", [&] { return are_all_writable(); });
    await("the leases to come back", [&] {
      const PoolStats counts = arena_.pool.get()->stats();
      return counts.leased == 0 && counts.waiters == 0 && counts.connecting == 0;
    });

    plan_shutdown();
    play_round();
    await("the loops to terminate",
          [&] { return std::ranges::all_of(arena_.loops, &EventLoop::is_terminated); });
    arena_.owner.reset();
    await("the last chores", [] { return true; });
    EXPECT_EQ(arena_.group.get()->size(), 0U) << "closed channels have stayed in their group";
    check_books();
  }

 private:
  struct Shutdown {
    std::size_t actor;
    std::size_t step;
    Runnable begin;
  };

  void plan_shutdown() {
    Dice dice(arena_.seed, shutdown_stream);
    const std::size_t actor = dice.below(actor_count);
    // The longest outlasts the test's patience, so that shutdown has to end by itself.
    static constexpr std::array<Duration, 4> timeouts{0ms, 1ms, 10ms, 2 * patience};
    const ShutdownOptions options{.timeout = dice.among(timeouts)};
    const bool destroys = actor >= loop_count && dice.one_in(2);
    shutdown_ = {.actor = actor,
                 .step = dice.below(steps_in_a_round * 2 / 3),
                 .begin = [this, options, destroys] {
                   arena_.owner->shutdown_gracefully(options);
                   if (destroys) arena_.owner.reset();
                 }};
  }

  void take_step(std::size_t actor, std::size_t step) {
    if (shutdown_ && shutdown_->actor == actor && shutdown_->step == step) shutdown_->begin();
    actors_[actor].step();
  }

  /// A few steps in each turn, so that the loop serves its channels in between.
  void play_on_loop(std::size_t actor, std::size_t step, std::shared_ptr<Ticket> playing) try {
    if (step >= steps_in_a_round) return;
    arena_.loops[actor].execute_tail([this, actor, step, playing = std::move(playing)] {
      for (std::size_t i = 0; i < 2; ++i) take_step(actor, step + i);
      play_on_loop(actor, step + 2, playing);
    });
  } catch (const Exception& refusal) {
    ledger_.require(refusal.error() == Errc::rejected, refusal.what());
  }

  void play_round() {
    std::vector<std::jthread> threads;
    for (std::size_t actor = 0; actor < actor_count; ++actor) {
      auto playing = std::make_shared<Ticket>(ledger_, Kind::actor);
      if (actor < loop_count) {
        play_on_loop(actor, 0, std::move(playing));
      } else {
        threads.emplace_back([this, actor, playing = std::move(playing)]() mutable {
          for (std::size_t step = 0; step < steps_in_a_round; ++step) take_step(actor, step);
          playing.reset();
        });
      }
    }
    await("the actors", [&] { return ledger_.live(Kind::actor) == 0; });
    // The ledger orders nothing, and the plan for the next round must come after this one.
    for (const EventLoop& loop : arena_.loops) (void)loop.submit([] {}).result();
  }

  /// Does the chores meanwhile. A trial that hangs cannot be taken apart, so that ends the program.
  void await(const char* what, const std::function<bool()>& condition) try {
    drive_until(waiter_, [&] {
      for (int i = 0; i < 4; ++i) arena_.chores.run_one();
      return condition() && arena_.chores.empty();
    });
  } catch (const std::runtime_error&) {
    ADD_FAILURE() << "waited in vain for " << what << "; left: " << ledger_.leftovers()
                  << "faults: " << ::testing::PrintToString(ledger_.faults());
    std::abort();
  }

  static bool is_settled(const Side* side) {
    const Side* const peer = side->peer;
    if (side->is_gone) return true;
    // A side whose peer has gone has to notice that, and go too.
    if (peer && peer->is_gone) return false;
    for (std::size_t i = 0; i < actor_count; ++i) {
      if (side->lanes[i].written != (peer ? peer->lanes[i].received + 0 : 0)) return false;
    }
    return true;
  }

  [[nodiscard]] bool are_all_writable() const {
    return arena_.group.get()->is_writable() &&
           std::ranges::all_of(arena_.connections, [](const Shared<Connection>& place) {
             const std::optional<Connection> held = place.get();
             return !held || !held->channel.is_open() || held->channel.is_writable();
           });
  }

  void check_books() {
    std::size_t arrived = 0;
    for (const Side* side : arena_.sides()) {
      const Side* const peer = side->peer;
      for (std::size_t i = 0; i < actor_count; ++i) {
        const Side::Lane& lane = side->lanes[i];
        arrived += lane.received;
        ledger_.require(lane.confirmed <= side->first_failed[i].value_or(UINT32_MAX),
                        "a write succeeded after an earlier one had failed");
        ledger_.require(!peer || !side->has_read_all || lane.received >= peer->lanes[i].confirmed,
                        "a write succeeded, and a peer that read to the end did not get it");
      }
    }
    EXPECT_GT(arrived, 0U);
  }

  Arena arena_;
  Ledger& ledger_;
  ManualLoop& waiter_;
  std::deque<Actor> actors_;
  std::optional<Shutdown> shutdown_;
};

using Storm = BackendTest;
SEINE_ON_EVERY_BACKEND(Storm);

TEST_P(Storm, KeepsEveryPromiseAndLeavesNothing) {
  ManualLoop waiter(loop_options());
  for_each_seed({.count = 4, .has_failed = HasFailure}, [&](std::uint64_t seed) {
    const LogCapture log(LogLevel::error);
    const std::size_t descriptors = count_descriptors();
    Ledger ledger;
    std::vector<std::weak_ptr<void>> loops;
    {
      LoopGroupOptions options = group_options(loop_count);
      options.offload.max_threads = 2;
      Trial trial(seed, options, ledger, waiter);
      for (const EventLoop& loop : trial.loops()) loops.push_back(detail::core_of(loop));
      trial.run();
    }
    // What this thread asked for has its listeners here.
    waiter.poll();
    for (const std::string& fault : ledger.faults()) ADD_FAILURE() << fault;
    EXPECT_THAT(log.lines(), IsEmpty());
    EXPECT_EQ(ledger.leftovers(), "");
    EXPECT_TRUE(std::ranges::all_of(loops, &std::weak_ptr<void>::expired))
        << "a channel, a future or a timer is left, and holds its loop";
    EXPECT_EQ(count_descriptors(), descriptors);
  });
}

}  // namespace
}  // namespace seine::test::stress
