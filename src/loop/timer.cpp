#include "seine/loop/timer.hpp"

#include "base/report.hpp"
#include "loop/loop_core.hpp"

namespace seine {

Timer::Timer(const EventLoop& loop, Runnable on_expiry) noexcept
    : loop_(loop.core()), on_expiry_(std::move(on_expiry)) {}

Timer& Timer::operator=(Timer&& other) noexcept {
  cancel();
  other.cancel();
  if (gone_) *std::exchange(gone_, nullptr) = true;
  loop_ = std::move(other.loop_);
  on_expiry_ = std::move(other.on_expiry_);
  return *this;
}

Timer::~Timer() {
  cancel();
  if (gone_) *gone_ = true;
}

void Timer::arm(Duration delay) { arm_at(deadline_after(loop_for("Timer::arm").now(), delay)); }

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
  // The callback runs from the stack, so that it survives destroying this timer.
  Runnable running = std::move(on_expiry_);
  if (!running) return;
  bool gone = false;
  gone_ = &gone;
  detail::run_logged("a timer", running);
  if (gone) return;
  gone_ = nullptr;
  on_expiry_ = std::move(running);
}

detail::LoopCore& Timer::loop_for(const char* call) const {
  if (!loop_) Error(Errc::illegal_state, std::string(call) + ": the timer has no loop").raise();
  loop_->require_in_loop(call);
  return *loop_;
}

}  // namespace seine
