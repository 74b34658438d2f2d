#include "seine/loop/timer.hpp"

#include "base/report.hpp"
#include "loop/loop_core.hpp"

namespace seine {

Timer::Timer(const EventLoop& loop, Runnable on_expiry) noexcept
    : loop_(detail::core_of(loop)), on_expiry_(std::move(on_expiry)) {}

Timer& Timer::operator=(Timer&& other) noexcept {
  cancel();
  other.cancel();
  if (this == &other) return *this;
  if (home_) *home_ = nullptr;
  home_ = std::exchange(other.home_, nullptr);
  if (home_) *home_ = this;
  loop_ = std::move(other.loop_);
  on_expiry_ = std::move(other.on_expiry_);
  return *this;
}

Timer::~Timer() {
  cancel();
  if (home_) *home_ = nullptr;
}

void Timer::arm(Duration delay) {
  // Beside this, the rest of a turn is next to nothing.
  constexpr Duration long_delay = std::chrono::seconds(1);
  detail::LoopCore& loop = loop_for("Timer::arm");
  if (loop.has_stopped()) return;
  if (delay >= long_delay && loop.is_in_turn()) return loop.timers().arm_undated(*this, delay);
  loop.timers().arm(*this, deadline_after(loop.now(), delay));
}

void Timer::arm_at(TimePoint deadline) {
  detail::LoopCore& loop = loop_for("Timer::arm_at");
  if (!loop.has_stopped()) loop.timers().arm(*this, deadline);
}

void Timer::cancel() noexcept {
  if (!is_armed()) return;
  loop_->require_in_loop("Timer::cancel");
  loop_->timers().disarm(*this);
}

void Timer::expire() noexcept {
  // The callback runs from the stack, so that it survives destroying or moving this timer.
  Runnable running = std::move(on_expiry_);
  if (!running) return;
  Timer* home = this;
  home_ = &home;
  const detail::RunningCallback mark(detail::Role::timer, running);
  detail::run_logged("a timer", running);
  if (!home) return;
  home->home_ = nullptr;
  home->on_expiry_ = std::move(running);
}

detail::LoopCore& Timer::loop_for(const char* call) const {
  if (!loop_) Error(Errc::illegal_state, std::string(call) + ": the timer has no loop").raise();
  loop_->require_in_loop(call);
  return *loop_;
}

}  // namespace seine
