#pragma once

#include <cstdint>

#include "seine/loop/event_loop.hpp"

namespace seine {

namespace detail {

/// What a loop's timer heap holds.
class TimerNode {
 public:
  TimerNode(const TimerNode&) = delete;
  TimerNode& operator=(const TimerNode&) = delete;

  [[nodiscard]] bool is_armed() const noexcept { return index_ != unarmed; }

 protected:
  TimerNode() noexcept = default;
  virtual ~TimerNode() = default;

 private:
  friend class TimerHeap;
  friend class LoopCore;

  static constexpr std::uint32_t unarmed = UINT32_MAX;

  /// The node is disarmed before either is called.
  virtual void expire() noexcept = 0;
  virtual void cancel_for_shutdown() noexcept {}

  /// Whether shutdown itself relies on it.
  [[nodiscard]] virtual bool survives_shutdown() const noexcept { return false; }

  std::uint32_t index_ = unarmed;
};

}  // namespace detail

/// A timer to keep as a member and arm again and again. Arming allocates nothing.
///
///     Timer timer{loop, [this] { send_heartbeat(); timer.arm(5s); }};
///     void start() { timer.arm(5s); }
///
/// It never fires early, nor after `cancel` or destruction. Its callback may destroy it. Shutdown
/// disarms it. It owns the callback, a throw from which is logged. A handler should get its timers
/// from `Context::timer`. Loop-only while armed.
class Timer : private detail::TimerNode {
 public:
  /// A timer that cannot be armed until another is assigned to it: that throws
  /// `Errc::illegal_state`.
  Timer() noexcept = default;
  /// A timer that is not armed yet, and calls `on_expiry` on `loop`.
  Timer(const EventLoop& loop, Runnable on_expiry) noexcept;

  /// Moving disarms both timers.
  Timer(Timer&& other) noexcept { *this = std::move(other); }
  Timer& operator=(Timer&& other) noexcept;
  ~Timer() override;

  /// Fires once after `delay`, in place of any earlier deadline. A second or more counts from the
  /// loop's next reading of its clock, which is within the turn.
  void arm(Duration delay);
  /// The same for a time of the loop's clock.
  void arm_at(TimePoint deadline);

  /// Disarms it, if it is armed.
  void cancel() noexcept;

  /// Whether it is going to fire.
  [[nodiscard]] bool is_armed() const noexcept { return TimerNode::is_armed(); }

 private:
  void expire() noexcept final;
  [[nodiscard]] detail::LoopCore& loop_for(const char* call) const;

  std::shared_ptr<detail::LoopCore> loop_;
  Runnable on_expiry_;
  /// While the callback runs, where to note the timer that it returns to, if any is left.
  Timer** home_ = nullptr;
};

}  // namespace seine
