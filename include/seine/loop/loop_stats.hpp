#pragma once

#include <cstdint>

#include "seine/base/time.hpp"

namespace seine {

/// A reading of a loop's counters, or the sum of several.
///
///     const LoopStats stats = workers.stats();
///     if (stats.lag > 100ms) shed_load();
///
/// The fields are read one by one while the loop runs, so they need not be of one instant. Times
/// follow the loop's clock. A plain value. Any thread.
struct LoopStats {
  // What holds now.

  /// Accepted or connected, and not yet closed.
  std::uint64_t open_connections = 0;
  /// Tasks that have not started, Seine's own included.
  std::uint64_t queued_tasks = 0;
  /// Timers that are waiting to fire.
  std::uint64_t armed_timers = 0;
  /// Free memory that the buffer pool of the loop's thread kept at the end of the last turn.
  std::uint64_t pool_bytes = 0;
  /// What io_uring held then to receive into. It grows with the largest turn, up to 8 MiB.
  std::uint64_t ring_bytes = 0;
  /// How long the current turn has kept new I/O waiting. Zero between turns.
  Duration lag = {};
  /// The highest `lag` of the last one to two minutes.
  Duration peak_lag = {};

  // Totals, which never fall.

  /// Connections that were accepted or connected.
  std::uint64_t total_connections = 0;
  /// Bytes that channels have taken from their transports.
  std::uint64_t bytes_received = 0;
  /// Bytes that they have handed to them.
  std::uint64_t bytes_sent = 0;
  /// Tasks that have started, Seine's own included.
  std::uint64_t tasks_run = 0;
  /// Timers that have fired.
  std::uint64_t timers_fired = 0;
  /// Turns that have begun.
  std::uint64_t turns = 0;
  /// The stalls that the watchdog has reported.
  std::uint64_t stalls = 0;
  /// The time spent in turns, and so not in waiting.
  Duration busy_time = {};

  /// Adds each field, but takes the higher `lag` and `peak_lag`.
  LoopStats& operator+=(const LoopStats& other) noexcept;
  /// The sum, as `operator+=` makes it.
  friend LoopStats operator+(LoopStats left, const LoopStats& right) noexcept {
    return left += right;
  }

  /// Whether all fields are equal.
  bool operator==(const LoopStats&) const noexcept = default;
};

}  // namespace seine
