#pragma once

#include <chrono>

namespace seine {

/// A span of time. It converts from any `std::chrono` duration, and saturates where that would
/// overflow, so `std::chrono::hours::max()` means "for ever", and no conversion fails. A plain
/// value. Any thread.
class Duration : public std::chrono::nanoseconds {
 public:
  /// Zero.
  constexpr Duration() noexcept : std::chrono::nanoseconds(0) {}

  /// Rounds up to whole nanoseconds. The longest is about 292 years.
  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> span) noexcept
      : std::chrono::nanoseconds(saturate(span)) {}

 private:
  template <class Rep, class Period>
  static constexpr std::chrono::nanoseconds saturate(std::chrono::duration<Rep, Period> span) {
    constexpr double limit = 9.2e18;
    const double count = std::chrono::duration<double, std::nano>(span).count();
    if (!(count < limit)) return max();
    if (count < -limit) return min();
    return std::chrono::ceil<std::chrono::nanoseconds>(span);
  }
};

/// A reading of a loop's monotonic clock. Get one from `EventLoop::now`, which may be virtual.
using TimePoint = std::chrono::time_point<std::chrono::steady_clock, std::chrono::nanoseconds>;

/// `start + delay`, saturating. A negative delay counts as zero.
constexpr TimePoint deadline_after(TimePoint start, Duration delay) noexcept {
  if (delay <= Duration::zero()) return start;
  return start > TimePoint::max() - delay ? TimePoint::max() : start + delay;
}

/// The date and time by the system's clock. On a `Simulation`'s thread it is virtual, and starts
/// with the year 2100. Any thread.
std::chrono::sys_seconds calendar_time() noexcept;

}  // namespace seine
