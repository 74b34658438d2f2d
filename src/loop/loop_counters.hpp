#pragma once

#include <cstddef>

#include "loop/counter.hpp"
#include "loop/turn_meter.hpp"

namespace seine::detail {

/// What a loop and its channels count. Only the loop writes them. See `LoopStats`.
struct LoopCounters {
  /// A connection counts from when it turns active. Each of these needs one `connection_closed`.
  void connection_opened() noexcept {
    total_connections.add();
    open_connections.add();
  }
  void connection_closed() noexcept { open_connections.subtract(); }

  /// Bytes that a channel has taken from its transport, or that its transport has taken from it.
  void received(std::size_t count) noexcept { bytes_received.add(count); }
  void sent(std::size_t count) noexcept { bytes_sent.add(count); }

  Counter open_connections;
  Counter total_connections;
  Counter bytes_received;
  Counter bytes_sent;
  Counter turns;
  TurnMeter meter;
  Counter pool_bytes;
  Counter ring_bytes;
  Counter timers_fired;
  /// The task queue counts the other tasks itself.
  Counter queued_tail_tasks;
  Counter tail_tasks_run;
  /// The one that the watchdog writes in the loop's place.
  Counter stalls;
};

}  // namespace seine::detail
