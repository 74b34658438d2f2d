#include "timed_run.hpp"

#include <algorithm>
#include <utility>

#include "failure.hpp"
#include "report.hpp"
#include "snapshot.hpp"

namespace load {
namespace {

/// The larger share of either core that went to neither program.
double disturbance(const Options& options, const Snapshot& first, const Snapshot& last) {
  double accounted = last.own_cpu - first.own_cpu;
  if (options.server_core) {
    const double idle = last.server_core_idle - first.server_core_idle;
    accounted = std::min(accounted, last.server_cpu - first.server_cpu + idle);
  }
  return std::max(0.0, 1 - accounted / (last.wall - first.wall));
}

}  // namespace

TimedRun::TimedRun(const Options& options, std::size_t reply_size)
    : options_(options),
      connections_(make_connections(options.connections)),
      engine_(make_engine(options, reply_size)) {}

Report TimedRun::run() {
  begin();
  poll_for(options_.warmup);

  const Snapshot first = Snapshot::take(options_);
  phase_ = Phase::measuring;
  latency_ = {};
  ops_ = 0;
  const Seconds busy = poll_for(options_.measured);
  const Snapshot last = Snapshot::take(options_);
  const auto ops = static_cast<double>(ops_);
  const double p50 = latency_.percentile_us(0.5);
  const double p99 = latency_.percentile_us(0.99);

  phase_ = Phase::draining;
  poll_for(reply_timeout);
  if (in_flight_ != 0) fail(std::to_string(in_flight_) + " connections never got their reply");
  if (ops == 0) fail("no reply arrived in the measured time");

  const double wall = last.wall - first.wall;
  const double cpu = last.server_cpu - first.server_cpu;
  Report report(options_.workload);
  report.add("io", engine_->name());
  report.add("ops", ops);
  report.add("ops_per_s", ops / wall);
  report.add("p50_us", p50, 2);
  report.add("p99_us", p99, 2);
  report.add("user_us", (last.server_user - first.server_user) * 1e6 / ops, 5);
  report.add("sys_us", (last.server_sys - first.server_sys) * 1e6 / ops, 5);
  report.add("cpu_us", cpu * 1e6 / ops, 5);
  report.add("server_busy", cpu / wall, 3);
  report.add("load_busy", busy.count() / wall, 3);
  report.add("disturbance", disturbance(options_, first, last), 3);
  report.add("rss_kib", last.server_rss_kib);
  return report;
}

Seconds TimedRun::poll_for(Seconds duration) {
  const Clock::time_point end = after(duration);
  Clock::time_point next_tick = after(tick_period);
  Clock::duration busy{};
  for (Clock::time_point time = Clock::now(); time < end && in_flight_ != 0;) {
    const bool has_worked = engine_->poll(*this);
    const Clock::time_point before = std::exchange(time, Clock::now());
    if (has_worked) busy += time - before;
    if (time < next_tick) continue;
    next_tick = time + tick_period;
    on_tick();
  }
  return busy;
}

}  // namespace load
