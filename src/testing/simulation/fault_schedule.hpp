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

  /// For good: it takes over a partition that chance has begun.
  void set_partition(const Kernel& one, const Kernel& other, bool apart);

 private:
  void plan(Alarm& alarm, Duration mean);
  void partition_two();
  void crash_one();

  World& world_;
  Network& network_;
  Alarm partition_;
  Alarm crash_;
  /// The number of each partition that is to end by itself, by its hosts' names.
  std::map<std::pair<std::string, std::string>, std::uint64_t> own_partitions_;
  std::uint64_t partitions_made_ = 0;
};

}  // namespace seine::detail::simulation
