#include "support/metrics.hpp"

#include <chrono>
#include <cstdint>
#include <vector>

namespace examples {
namespace {

std::string text_of(std::uint64_t count) { return std::to_string(count); }

std::string text_of(seine::Duration span) {
  return std::to_string(std::chrono::duration<double>(span).count());
}

}  // namespace

std::string metrics_of(const seine::EventLoopGroup& loops) {
  using seine::LoopStats;
  std::vector<LoopStats> readings;
  for (const seine::EventLoop& loop : loops) readings.push_back(loop.stats());

  std::string page;
  const auto add = [&](const std::string& name, auto field, const std::string& help) {
    const std::string metric = "seine_" + name;
    page += "# HELP " + metric + ' ' + help + '\n';
    page += "# TYPE " + metric + (name.ends_with("_total") ? " counter\n" : " gauge\n");
    for (std::size_t i = 0; i < readings.size(); ++i) {
      page += metric + "{loop=\"" + std::to_string(i) + "\"} " + text_of(readings[i].*field) + '\n';
    }
  };
  add("open_connections", &LoopStats::open_connections, "Connections that are open.");
  add("queued_tasks", &LoopStats::queued_tasks, "Tasks that have not started.");
  add("armed_timers", &LoopStats::armed_timers, "Timers that are waiting.");
  add("pool_bytes", &LoopStats::pool_bytes, "Free memory that the buffer pool keeps.");
  add("ring_bytes", &LoopStats::ring_bytes, "Memory that io_uring holds to receive into.");
  add("lag_seconds", &LoopStats::lag, "How long the current turn has kept new I/O waiting.");
  add("peak_lag_seconds", &LoopStats::peak_lag, "The highest lag of the last one to two minutes.");
  add("connections_total", &LoopStats::total_connections, "Connections that have been opened.");
  add("received_bytes_total", &LoopStats::bytes_received, "Bytes taken from the transports.");
  add("sent_bytes_total", &LoopStats::bytes_sent, "Bytes handed to the transports.");
  add("tasks_total", &LoopStats::tasks_run, "Tasks that have started.");
  add("timers_fired_total", &LoopStats::timers_fired, "Timers that have fired.");
  add("turns_total", &LoopStats::turns, "Turns of the loop.");
  add("stalls_total", &LoopStats::stalls, "Stalls that the watchdog has reported.");
  add("busy_seconds_total", &LoopStats::busy_time, "Time spent in turns.");
  return page;
}

}  // namespace examples
