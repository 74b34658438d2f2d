#include "seine/loop/loop_stats.hpp"

#include <algorithm>

#include "loop/loop_core.hpp"

namespace seine {

LoopStats& LoopStats::operator+=(const LoopStats& other) noexcept {
  open_connections += other.open_connections;
  queued_tasks += other.queued_tasks;
  armed_timers += other.armed_timers;
  pool_bytes += other.pool_bytes;
  ring_bytes += other.ring_bytes;
  lag = std::max(lag, other.lag);
  peak_lag = std::max(peak_lag, other.peak_lag);
  total_connections += other.total_connections;
  bytes_received += other.bytes_received;
  bytes_sent += other.bytes_sent;
  tasks_run += other.tasks_run;
  timers_fired += other.timers_fired;
  turns += other.turns;
  stalls += other.stalls;
  busy_time += other.busy_time;
  return *this;
}

LoopStats detail::LoopCore::stats() const noexcept {
  LoopStats stats{.open_connections = counters_.open_connections.get(),
                  .queued_tasks = queue_.size() + counters_.queued_tail_tasks.get(),
                  .armed_timers = timers_.size(),
                  .pool_bytes = counters_.pool_bytes.get(),
                  .ring_bytes = counters_.ring_bytes.get(),
                  .total_connections = counters_.total_connections.get(),
                  .bytes_received = counters_.bytes_received.get(),
                  .bytes_sent = counters_.bytes_sent.get(),
                  .tasks_run = queue_.popped() + counters_.tail_tasks_run.get(),
                  .timers_fired = counters_.timers_fired.get(),
                  .turns = counters_.turns.get(),
                  .stalls = counters_.stalls.get()};
  counters_.meter.read(now(), stats);
  return stats;
}

}  // namespace seine
