#pragma once

#include <atomic>

#include "seine/loop/loop_stats.hpp"

namespace seine::detail {

/// Times a loop's turns. Only the loop writes it, with plain stores.
class TurnMeter {
 public:
  /// Ends the turn before too, if no `end_turn` has.
  void begin_turn(TimePoint now) noexcept {
    end_turn(now);
    began_.store(now, std::memory_order_release);
  }

  void end_turn(TimePoint now) noexcept {
    const TimePoint began = began_.load(std::memory_order_relaxed);
    if (began == between_turns) return;
    const Span length = now - began;
    if (now >= window_end_.load(std::memory_order_relaxed)) next_window(now);
    if (length > longest_.load(std::memory_order_relaxed)) {
      longest_.store(length, std::memory_order_release);
    }
    // In this order, so that a reader cannot count the turn twice.
    began_.store(between_turns, std::memory_order_release);
    busy_.store(busy_.load(std::memory_order_relaxed) + length, std::memory_order_release);
  }

  // Any thread.

  [[nodiscard]] bool is_in_turn() const noexcept {
    return began_.load(std::memory_order_acquire) != between_turns;
  }

  /// Sets `lag`, `peak_lag` and `busy_time`.
  void read(TimePoint now, LoopStats& stats) const noexcept;

 private:
  using Span = std::chrono::nanoseconds;

  static constexpr TimePoint between_turns = TimePoint::min();

  void next_window(TimePoint now) noexcept;

  std::atomic<TimePoint> began_{between_turns};
  std::atomic<Span> busy_{};
  /// The longest turns that ended in the window up to `window_end_`, and in the one before it.
  std::atomic<TimePoint> window_end_{};
  std::atomic<Span> longest_{};
  std::atomic<Span> longest_before_{};
  /// The most that a reader was told. Readers alone write it.
  mutable std::atomic<Span> reported_busy_{};
};

}  // namespace seine::detail
