#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "seine/testing/seeds.hpp"
#include "seine/testing/simulation_options.hpp"
#include "testing/simulation/agenda.hpp"
#include "testing/simulation/kernel.hpp"
#include "testing/simulation/timeline.hpp"

namespace seine::detail::simulation {

/// The kernels and what lies between them, with the clock and the chance that they all share.
class Network {
 public:
  Network(std::uint64_t seed, Timeline::Sink sink);
  ~Network();

  /// Throws if an address is not one that a host can have, or is taken.
  Kernel& add_kernel(const std::string& name, const std::vector<std::string>& addresses);
  void remove_last_kernel();
  [[nodiscard]] std::deque<Kernel>& kernels() noexcept { return kernels_; }

  /// The kernel that `address` means to `from`, or null.
  [[nodiscard]] Kernel* find(Kernel& from, const Address& address) const;

  /// Takes up the sender's bandwidth for `size` bytes, and gives when they would arrive.
  TimePoint arrival(Kernel& from, const Kernel* to, std::size_t size);

  /// Whether a packet that is arriving now gets through.
  [[nodiscard]] bool connects(const Kernel& from, const Kernel* to) const;

  /// Says whether that is a change.
  bool set_partition(const Kernel& one, const Kernel& other, bool apart);

  /// The longest that a packet and its answer take on idle links.
  [[nodiscard]] Duration round_trip() const noexcept;

  /// Mostly zero.
  Duration lateness() noexcept;

  /// With `probability`, a smaller count from 1 up, in which small ones are as likely as large.
  std::size_t maybe_fewer(std::size_t count, double probability) noexcept;

  /// Shared with the loops, whose handles may outlive the simulation.
  const std::shared_ptr<Agenda> agenda = std::make_shared<Agenda>();
  SeededRandom random;
  Timeline timeline;
  NetworkOptions options;
  Faults faults;

 private:
  std::deque<Kernel> kernels_;
  std::map<std::string, Kernel*> by_ip_;
  std::set<std::pair<const Kernel*, const Kernel*>> partitions_;
};

}  // namespace seine::detail::simulation
