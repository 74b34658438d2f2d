#pragma once

#include <chrono>
#include <cstdint>

#include <seine/seine.hpp>

namespace examples::game {

/// The fixed time step. It is no whole number of nanoseconds, so adding it up would drift.
using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, 60>>;

/// Says when each tick is due.
class TickSchedule {
 public:
  /// So many late ticks are made up for, one straight after the other.
  static constexpr Ticks max_backlog{4};

  explicit TickSchedule(seine::TimePoint start) noexcept : start_(start) {}

  /// The time of the next tick, which may have passed. After a stall it leaves out what is beyond
  /// `max_backlog`, or a slow machine would fall ever further behind.
  seine::TimePoint next(seine::TimePoint now) noexcept {
    ++step_;
    const auto elapsed = std::chrono::floor<Ticks>(now - start_);
    if (elapsed - step_ >= max_backlog) step_ = elapsed - max_backlog + Ticks(1);
    return start_ + seine::Duration(step_);
  }

 private:
  seine::TimePoint start_;
  Ticks step_{0};
};

}  // namespace examples::game
