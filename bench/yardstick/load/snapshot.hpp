#pragma once

#include "options.hpp"

namespace load {

/// Clocks and counters at one instant. Times are in seconds.
struct Snapshot {
  static Snapshot take(const Options& options);

  double wall = 0;
  double own_cpu = 0;
  double server_cpu = 0;
  /// These three are sampled by the kernel's tick, so they are coarse.
  double server_user = 0;
  double server_sys = 0;
  double server_core_idle = 0;
  double server_rss_kib = 0;
};

}  // namespace load
