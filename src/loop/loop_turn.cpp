// One turn of a loop.

#include <algorithm>
#include <thread>

#include "base/os.hpp"
#include "base/report.hpp"
#include "base/simulator.hpp"
#include "buffer/pool.hpp"
#include "loop/loop_core.hpp"
#include "loop/offload_core.hpp"
#include "loop/watchdog.hpp"

namespace seine::detail {
namespace {

constexpr unsigned tasks_per_clock_check = 64;
constexpr auto pool_trim_interval = std::chrono::seconds(2);
/// A pool this small is not worth waking up for.
constexpr std::size_t pool_trim_threshold = std::size_t{256} << 10;

constinit thread_local LoopCore* current_loop = nullptr;

}  // namespace

LoopCore* LoopCore::current() noexcept { return current_loop; }

void LoopCore::run(Watchdog& watchdog) {
  watchdog_ = &watchdog;
  while (take_turn()) {
  }
  watchdog_ = nullptr;
}

bool LoopCore::take_turn(TimePoint limit) {
  if (queue_closed_) return false;
  LoopCore* const outer = std::exchange(current_loop, this);
  in_turn_ = true;

  const bool ready = select(limit);
  TimePoint task_deadline = now();
  counters_.turns.add();
  counters_.meter.begin_turn(task_deadline);
  if (watchdog_) watchdog_->note_turn();
  if (const TimePoint io_start = task_deadline; ready && backend_->dispatch()) {
    spins_ = 0;
    if (!queue_.empty() || !timers_.empty()) {
      const TimePoint io_end = now();
      task_deadline = io_end + (io_end - io_start) * (100 - options_.io_ratio) / options_.io_ratio;
    }
  }
  bool ran_tasks = run_tasks(options_.io_ratio == 100 ? TimePoint::max() : task_deadline);
  ran_tasks |= run_tail_tasks();
  ran_tasks |= run_coroutines();
  if (ran_tasks) spins_ = 0;
  end_turn();

  const std::size_t pool_bytes = pool::cached_bytes();
  counters_.pool_bytes.set(pool_bytes);
  counters_.ring_bytes.set(backend_->ring_bytes());
  // A simulation must not depend on what else its thread has freed.
  if (pool_bytes > pool_trim_threshold && !pool_trimmer_.is_armed() && !Simulator::current) {
    try {
      timers_.arm(pool_trimmer_, task_deadline + pool_trim_interval);
    } catch (const std::bad_alloc&) {
      pool::trim();
    }
  }
  if (is_shutting_down() && advance_shutdown(ran_tasks)) terminate({});
  // Unless a user's code comes between, the next sleep or turn ends this one with its own reading.
  if (!watchdog_ || options_.select_strategy) counters_.meter.end_turn(now());

  date_timers();
  in_turn_ = false;
  current_loop = outer;
  return !queue_closed_;
}

void LoopCore::set_running(bool running) noexcept {
  thread_.store(running ? thread_token() : nullptr, std::memory_order_relaxed);
  current_loop = running ? this : nullptr;
}

TimePoint LoopCore::take_shared_turn() {
  sleeps_until_.store(awake);
  if (!take_turn(now())) return TimePoint::max();
  if (has_work()) return now();
  const TimePoint until = std::min(timers_.next_deadline(), shutdown_check_time());
  sleeps_until_.store(until);
  return until;
}

bool LoopCore::select(TimePoint limit) {
  Select choice = has_work() ? Select::poll : Select::block;
  if (options_.select_strategy) {
    run_logged("a select strategy", [&] {
      Select chosen = Select::restart;
      while (chosen == Select::restart) chosen = options_.select_strategy(has_work());
      choice = chosen;
    });
    date_timers();
  }
  if (choice == Select::poll) return wait({});

  const TimePoint until = std::min({limit, timers_.next_deadline(), shutdown_check_time()});
  if (choice == Select::block) return sleep(until);
  while (!wait({})) {
    if (has_work() || now() >= until) return false;
  }
  return true;
}

bool LoopCore::sleep(TimePoint until) {
  if (const unsigned most = options_.rebuild_after_spins; most > 0 && spins_ >= most) {
    spins_ = 0;
    recover_poller(explained(Errc::illegal_state, [most] {
      return "it returned " + std::to_string(most) + " times with nothing to do";
    }));
  }
  const TimePoint start = now();
  counters_.meter.end_turn(start);
  Duration timeout = Duration::max();
  if (until != TimePoint::max()) {
    if (until <= start) return wait({});
    timeout = until - start;
  }
  sleeps_until_.store(until);
  const bool sleeps = !has_work();
  // A sleep counts as a spin until it turns out to have had a reason to end.
  if (sleeps) ++spins_;
  const bool ready = wait(sleeps ? timeout : Duration());
  sleeps_until_.store(awake, std::memory_order_release);
  if (!ready && now() >= until) spins_ = 0;
  return ready;
}

bool LoopCore::wait(Duration timeout) {
  const Result<bool> ready = backend_->wait(timeout);
  if (ready) return *ready;
  spins_ = 0;
  if (ready.error() != std::errc::interrupted) {
    recover_poller(ready.error());
    // An error that lasts must not take the whole CPU.
    counters_.meter.end_turn(now());
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  return false;
}

void LoopCore::recover_poller(const Error& reason) noexcept {
  log_composed(LogLevel::warning,
               [&] { return "rebuilding an event loop's poller: " + reason.message(); });
  if (const Result<void> rebuilt = backend_->rebuild(); !rebuilt) {
    log_composed(LogLevel::error, [&] { return rebuilt.error().message(); });
  }
}

bool LoopCore::run_tasks(TimePoint deadline) {
  if (!due_timers_ && !timers_.empty()) {
    if (const TimePoint time = now(); timers_.next_deadline() <= time) {
      due_timers_ = {.at = time,
                     .arrived_before = timers_.next_arrival(),
                     .queue_position = queue_.tail_position()};
    }
  }
  unsigned count = 0;
  while (run_one_timer() || run_one_task()) {
    if (++count % tasks_per_clock_check != 0) continue;
    // Without a deadline, tasks that keep adding tasks would hold off a shutdown for ever.
    if (deadline == TimePoint::max() ? is_shutting_down() : now() >= deadline) break;
  }
  return count > 0;
}

bool LoopCore::run_one_task() noexcept {
  // It outlasts the task, whose destructor may be what blocks.
  std::optional<RunningCallback> running;
  Runnable task;
  bool counted = false;
  if (!queue_.pop(task, counted)) return false;
  running.emplace(Role::task, task);
  if (counted) counted_tasks_.fetch_sub(1, std::memory_order_relaxed);
  run_logged("a task", task);
  return true;
}

bool LoopCore::run_one_timer() noexcept {
  if (!due_timers_ || queue_.head_position() < due_timers_->queue_position) return false;
  if (timers_.next_deadline() > due_timers_->at ||
      timers_.first().arrival >= due_timers_->arrived_before) {
    due_timers_.reset();
    return false;
  }
  TimerNode& node = *timers_.first().node;
  timers_.disarm(node);
  // A timer that has fallen behind its rate goes after the others that are due, or it starves them.
  timers_.set_floor(due_timers_->at);
  counters_.timers_fired.add();
  node.expire();
  timers_.set_floor(TimePoint::min());
  return true;
}

bool LoopCore::run_tail_tasks() {
  if (tail_tasks_.empty()) return false;
  // One that adds another waits for the next turn, so that it cannot keep I/O waiting for ever.
  running_tail_tasks_.swap(tail_tasks_);
  for (Runnable& task : running_tail_tasks_) {
    if (options_.max_pending_tasks != SIZE_MAX)
      counted_tasks_.fetch_sub(1, std::memory_order_relaxed);
    counters_.queued_tail_tasks.subtract();
    counters_.tail_tasks_run.add();
    const RunningCallback running(Role::task, task);
    run_logged("a tail task", std::exchange(task, {}));
  }
  running_tail_tasks_.clear();
  return true;
}

bool LoopCore::run_coroutines() noexcept {
  if (!has_ready_coroutines()) return false;
  coroutines_->run_ready();
  return true;
}

void LoopCore::end_turn() {
  for (std::vector<LoopMember*>* members : {&early_turn_enders_, &turn_enders_}) {
    if (members->empty()) continue;
    running_turn_enders_.swap(*members);
    for (LoopMember* member : running_turn_enders_) {
      if (member) member->end_of_turn();
    }
    running_turn_enders_.clear();
  }
}

void LoopCore::tear_down_soon(LoopMember& member) {
  // It must not overtake a task, which may still use its handlers.
  if (queue_.size() > (has_teardown_task_ ? 1U : 0U)) {
    post([&member] { member.tear_down(); });
    return;
  }
  closed_members_.push_back(member);
  if (std::exchange(has_teardown_task_, true)) return;
  post([this] {
    has_teardown_task_ = false;
    tear_down_closed();
  });
}

void LoopCore::tear_down_member(LoopMember& member) noexcept {
  member.unlink();
  member.tear_down();
}

void LoopCore::PoolTrimmer::expire() noexcept try {
  constexpr std::size_t worth_releasing = std::size_t{4} << 20;
  const std::size_t before = pool::cached_bytes();
  pool::trim();
  if (before - pool::cached_bytes() < worth_releasing) return;
  // Off the loop, since it takes time by the size of the program's whole heap.
  Runnable job = [] { release_free_pages(); };
  (void)loop_.offload().try_execute(job);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the heap can still use the pages
}

}  // namespace seine::detail
