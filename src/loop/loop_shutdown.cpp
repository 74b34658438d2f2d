// How a loop ends.

#include <algorithm>
#include <thread>

#include "base/report.hpp"
#include "buffer/pool.hpp"
#include "loop/loop_core.hpp"

namespace seine::detail {

void LoopCore::request_shutdown(ShutdownOptions options) {
  if (options.quiet_period < Duration::zero() || options.timeout < options.quiet_period) {
    Error(Errc::invalid_option, "option quiet_period must be from zero to the timeout").raise();
  }
  {
    const std::scoped_lock lock(shutdown_mutex_);
    if (!shutdown_requested_) requested_shutdown_ = options;
    shutdown_requested_ = true;
  }
  post([] {});
}

void LoopCore::end_shutdown_now() {
  requested_shutdown_ = {.timeout = {}};
  shutdown_requested_ = true;
  if (shutdown_) shutdown_->deadline = shutdown_->close_by = now();
}

bool LoopCore::advance_shutdown(bool ran_tasks) {
  if (!shutdown_) {
    shutdown_ = {.options = requested_shutdown_,
                 .deadline = deadline_after(now(), requested_shutdown_.timeout),
                 .close_by = deadline_after(now(), requested_shutdown_.timeout / 2),
                 .last_task = now(),
                 .close_at_position = queue_.tail_position()};
  }
  Shutdown& shutdown = *shutdown_;
  if (shutdown.close_at_position) {
    if (queue_.head_position() < *shutdown.close_at_position && now() < shutdown.deadline) {
      return false;
    }
    cancel_coroutines();
    if (has_coroutines() && now() < shutdown.close_by) return false;
    shutdown.close_at_position.reset();
    for (IntrusiveList<LoopMember>* members : {&channels_, &background_}) {
      members->for_each([](LoopMember& member) { member.loop_closing(); });
    }
  }
  if (now() >= shutdown.deadline) return true;
  if (!channels_.empty()) return false;

  cancel_timers();
  ran_tasks |= run_tasks(shutdown.deadline);
  ran_tasks |= run_shutdown_hooks();
  if (ran_tasks) shutdown.last_task = now();
  return background_.empty() && !has_coroutines() && !has_work() && now() >= shutdown_check_time();
}

TimePoint LoopCore::shutdown_check_time() const noexcept {
  if (!shutdown_) return TimePoint::max();
  if (shutdown_->close_at_position) return shutdown_->close_by;
  if (!channels_.empty() || !background_.empty() || has_coroutines()) return shutdown_->deadline;
  return std::min(shutdown_->deadline,
                  deadline_after(shutdown_->last_task, shutdown_->options.quiet_period));
}

void LoopCore::cancel_coroutines() noexcept {
  if (std::exchange(cancels_coroutines_, true) || !coroutines_) return;
  coroutines_->cancel_all();
  channels_.for_each([](LoopMember& member) { member.loop_winding_down(); });
  // Now, so that even a shutdown without time lets them see it.
  run_coroutines();
}

void LoopCore::cancel_timers() {
  // A cancelled timer's listener may disarm or destroy others, so they are taken one at a time.
  // One that it arms anew is left for the next call.
  const std::uint64_t arrived_before = timers_.next_arrival();
  // That can also move a timer to where the sweep has been, so it sweeps until it finds none.
  for (bool found = true; std::exchange(found, false);) {
    std::size_t index = timers_.entries().size();
    while ((index = std::min(index, timers_.entries().size())) > 0) {
      const TimerHeap::Entry entry = timers_.entries()[index - 1];
      if (entry.arrival >= arrived_before || (entry.node->survives_shutdown() && !queue_closed_)) {
        --index;
      } else {
        found = true;
        timers_.disarm(*entry.node);
        entry.node->cancel_for_shutdown();
      }
    }
  }
}

bool LoopCore::run_shutdown_hooks() {
  const bool any = !shutdown_hooks_.empty();
  while (!shutdown_hooks_.empty()) {
    for (Runnable& hook : std::exchange(shutdown_hooks_, {})) {
      const RunningCallback running(Role::shutdown_hook, hook);
      run_logged("a shutdown hook", hook);
    }
  }
  return any;
}

void LoopCore::terminate(Result<void> outcome) {
  const std::shared_ptr<LoopCore> self = shared_from_this();
  shutdown_requested_ = true;
  for (IntrusiveList<LoopMember>* members : {&channels_, &background_}) {
    while (!members->empty()) members->for_each([](LoopMember& member) { member.loop_aborting(); });
  }

  queue_.close();
  queue_closed_ = true;
  do {
    cancel_timers();
    // A task that is claimed but not ready is about to be.
    while (!queue_.empty()) {
      if (!run_one_task()) std::this_thread::yield();
    }
    run_tail_tasks();
    run_coroutines();
    if (coroutines_) coroutines_->destroy_all();
    end_turn();
    run_shutdown_hooks();
    while (!locals_.empty()) {
      const std::shared_ptr<void> last = std::move(locals_.back().second);
      locals_.pop_back();
    }
  } while (has_work() || !timers_.empty() || !shutdown_hooks_.empty() || !locals_.empty() ||
           has_coroutines());

  sleeps_until_.store(awake);
  while (wakers_.load() > 0) std::this_thread::yield();
  backend_->stop();
  pool::close();
  counters_.pool_bytes.set(0);
  counters_.ring_bytes.set(0);
  counters_.meter.end_turn(now());
  thread_.store(nullptr, std::memory_order_relaxed);
  termination_->try_set(std::move(outcome));
}

}  // namespace seine::detail
