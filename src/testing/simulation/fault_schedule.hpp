#pragma once

#include "testing/simulation/network.hpp"

namespace seine::detail::simulation {

class World;

/// Brings about the partitions and the crashes of `Faults`.
class FaultSchedule {
 public:
  FaultSchedule(World& world, Network& network);

  /// Follows `faults` from now on.
  void set(const Faults& faults);

 private:
  void plan(Alarm& alarm, Duration mean);
  void partition_two();
  void crash_one();

  World& world_;
  Network& network_;
  Alarm partition_;
  Alarm crash_;
};

}  // namespace seine::detail::simulation
