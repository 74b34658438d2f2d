#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "clock.hpp"
#include "connection.hpp"
#include "engine.hpp"
#include "histogram.hpp"
#include "options.hpp"
#include "report.hpp"

namespace load {

/// Warms up, measures, and awaits the replies that are still due. A subclass makes the traffic.
class TimedRun : public Receiver {
 public:
  Report run();

 protected:
  enum class Phase { warming_up, measuring, draining };

  static constexpr Clock::duration tick_period = std::chrono::milliseconds(10);

  TimedRun(const Options& options, std::size_t reply_size);

  /// Opens the connections, and sends the first batches.
  virtual void begin() = 0;

  /// Called after a poll, once `tick_period` has passed. Missed ticks are not made up for.
  virtual void on_tick() {}

  const Options& options_;
  std::vector<Connection> connections_;
  std::unique_ptr<Engine> engine_;
  Phase phase_ = Phase::warming_up;
  /// The connections that await a reply. Draining ends when there is none.
  std::size_t in_flight_ = 0;
  std::uint64_t ops_ = 0;
  Histogram latency_;

 private:
  /// Gives the time in which there was something to do.
  Seconds poll_for(Seconds duration);
};

}  // namespace load
