#include "loop/loop_core.hpp"
#include "seine/loop/event_loop.hpp"

namespace seine {
namespace {

using detail::LoopCore;

enum class Repeat { never, fixed_rate, fixed_delay };

/// A timer and its future in one allocation. It owns itself while it is armed or running.
class ScheduledTask final : public detail::FutureState<void>, private detail::TimerNode {
 public:
  ScheduledTask(std::shared_ptr<LoopCore> loop, Runnable task, Repeat repeat, Duration period)
      : FutureState(std::move(loop)), task_(std::move(task)), period_(period), repeat_(repeat) {}

  static Future<void> start(const std::shared_ptr<LoopCore>& loop, Runnable task, Duration delay,
                            Repeat repeat = Repeat::never, Duration period = {}) {
    if (!task) Error(Errc::invalid_argument, "the task to schedule is empty").raise();
    if (repeat != Repeat::never && period <= Duration::zero()) {
      Error(Errc::invalid_argument, "the period of a timer must be more than zero").raise();
    }
    auto self = std::make_shared<ScheduledTask>(loop, std::move(task), repeat, period);
    self->deadline_ = deadline_after(loop->now(), delay);
    if (loop->in_loop() && !loop->has_stopped()) {
      self->arm(self);
    } else if (!loop->post_or_throw([self] { self->arm_or_fail(self); }, self->deadline_)) {
      self->task_ = {};
      self->try_fail({Errc::rejected, "the event loop has shut down"});
    }
    return detail::wrap<Future<void>>(std::move(self));
  }

 private:
  void arm(std::shared_ptr<FutureCore> self) {
    if (loop()->has_stopped()) cancel();
    if (is_done()) return release();
    loop()->timers().arm(*this, deadline_);
    self_ = std::move(self);
  }

  /// For when there is no caller to throw to.
  void arm_or_fail(const std::shared_ptr<FutureCore>& self) noexcept try {
    arm(self);
  } catch (const std::bad_alloc&) {
    try_fail(Error::from_current_exception());
    release();
  }

  void expire() noexcept override {
    const std::shared_ptr<FutureCore> self = std::move(self_);
    if (repeat_ == Repeat::never ? !set_uncancellable() : is_done()) return release();
    const detail::RunningCallback running(detail::Role::timer, task_);
    try {
      task_();
    } catch (...) {
      try_fail(Error::from_current_exception());
    }
    if (repeat_ == Repeat::never) try_set({});
    deadline_ = deadline_after(repeat_ == Repeat::fixed_delay ? loop()->now() : deadline_, period_);
    arm_or_fail(self);
  }

  void cancel_for_shutdown() noexcept override {
    const std::shared_ptr<FutureCore> self = std::move(self_);
    cancel();
    release();
  }

  void on_cancelled() override {
    if (!loop()->in_loop()) {
      loop()->post([this, self = shared_from_this()] { on_cancelled(); });
    } else if (is_armed()) {
      loop()->timers().disarm(*this);
      const std::shared_ptr<FutureCore> self = std::move(self_);
      release();
    }
  }

  /// The task goes on the loop, however long its future is kept.
  void release() noexcept { task_ = {}; }

  std::shared_ptr<FutureCore> self_;
  Runnable task_;
  TimePoint deadline_;
  Duration period_;
  Repeat repeat_;
};

}  // namespace

Future<void> EventLoop::schedule(Duration delay, Runnable task) const {
  return ScheduledTask::start(core_, std::move(task), delay);
}

Future<void> EventLoop::schedule_at_fixed_rate(Duration delay, Duration period,
                                               Runnable task) const {
  return ScheduledTask::start(core_, std::move(task), delay, Repeat::fixed_rate, period);
}

Future<void> EventLoop::schedule_with_fixed_delay(Duration delay, Duration period,
                                                  Runnable task) const {
  return ScheduledTask::start(core_, std::move(task), delay, Repeat::fixed_delay, period);
}

}  // namespace seine
