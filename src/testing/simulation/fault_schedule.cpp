#include "testing/simulation/fault_schedule.hpp"

#include <algorithm>

#include "testing/simulation/world.hpp"

namespace seine::detail::simulation {
namespace {

std::pair<std::string, std::string> pair_of(const Kernel& one, const Kernel& other) {
  return std::minmax(one.name, other.name);
}

}  // namespace

FaultSchedule::FaultSchedule(World& world, Network& network)
    : world_(world),
      network_(network),
      partition_(*network.agenda, [this] { partition_two(); }),
      crash_(*network.agenda, [this] { crash_one(); }) {}

void FaultSchedule::set(const Faults& faults) {
  network_.faults = faults;
  plan(partition_, faults.partition_every);
  plan(crash_, faults.crash_every);
}

void FaultSchedule::plan(Alarm& alarm, Duration mean) {
  if (mean == Duration::zero()) return alarm.cancel();
  const TimePoint halfway =
      deadline_after(network_.agenda->now(), network_.random.between(Duration(), mean));
  alarm.set(deadline_after(halfway, network_.random.between(std::chrono::nanoseconds(1), mean)));
}

void FaultSchedule::partition_two() {
  plan(partition_, network_.faults.partition_every);
  const std::deque<Kernel>& kernels = network_.kernels();
  if (kernels.size() < 2) return;
  const std::size_t first = network_.random.between(0, kernels.size() - 1);
  const std::size_t distance = network_.random.between(1, kernels.size() - 1);
  const Kernel& one = kernels[first];
  const Kernel& other = kernels[(first + distance) % kernels.size()];
  // A partition that is there already ends when whoever began it says.
  if (!network_.set_partition(one, other, true)) return;
  const std::uint64_t number = own_partitions_[pair_of(one, other)] = ++partitions_made_;
  world_.after(network_.random.between(Duration(), network_.faults.max_partition),
               [this, &one, &other, number] {
                 if (own_partitions_[pair_of(one, other)] == number) {
                   set_partition(one, other, false);
                 }
               });
}

void FaultSchedule::set_partition(const Kernel& one, const Kernel& other, bool apart) {
  own_partitions_.erase(pair_of(one, other));
  network_.set_partition(one, other, apart);
}

void FaultSchedule::crash_one() {
  plan(crash_, network_.faults.crash_every);
  std::vector<Host*> hosts;
  for (Host& host : world_.hosts) {
    if (host.may_crash_at_random()) hosts.push_back(&host);
  }
  if (hosts.empty()) return;
  Host& host = *hosts[network_.random.between(0, hosts.size() - 1)];
  world_.after(network_.random.between(Duration(), network_.faults.max_downtime),
               [&host, life = host.life()] {
                 if (host.life() == life) host.start();
               });
  host.crash();
}

}  // namespace seine::detail::simulation
