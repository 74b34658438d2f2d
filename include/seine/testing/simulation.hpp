#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "seine/base/address.hpp"
#include "seine/testing/seeds.hpp"
#include "seine/testing/simulation_options.hpp"

namespace seine {

namespace detail::simulation {
class Host;
class World;
}  // namespace detail::simulation

/// A machine in a `Simulation`, which owns it. It fails only as a machine does, by `crash`. Only
/// the simulation's thread.
class SimulatedHost {
 public:
  SimulatedHost(const SimulatedHost&) = delete;
  SimulatedHost& operator=(const SimulatedHost&) = delete;

  /// What `Simulation::add_host` got.
  [[nodiscard]] const std::string& name() const noexcept;

  /// The first of its addresses.
  [[nodiscard]] Address address(std::uint16_t port = 0) const;

  /// The loops that it has had since it last started. Those from before have terminated. A group
  /// that its program or one of its loops makes is on this host too.
  [[nodiscard]] EventLoopGroup& loops() const;

  /// Keeps `value`, such as a pool or a `Reconnector`, until the host crashes.
  template <class T>
  T& keep(T value) {
    const auto kept = std::make_shared<T>(std::move(value));
    keep_shared(kept);
    return *kept;
  }

  /// It falls silent: no peer is told. Its loops end as in a shutdown without time, but nothing
  /// that they write gets out.
  void crash();

  /// Crashes it if it is up, and starts it with new loops. It answers what is left of its old
  /// connections with resets.
  void restart();

  /// False from a crash to the restart.
  [[nodiscard]] bool is_up() const noexcept;

  /// How many sockets its programs have yet to close.
  [[nodiscard]] std::size_t open_sockets() const noexcept;

 private:
  friend class Simulation;
  friend class detail::simulation::Host;

  explicit SimulatedHost(detail::simulation::Host& host) noexcept : host_(host) {}

  void keep_shared(std::shared_ptr<void> value);

  detail::simulation::Host& host_;
};

/// Hosts and a network on one thread, in virtual time. One seed gives one run, event for event.
///
///     Simulation simulation({.seed = seed, .faults = {.resets = 0.01}});
///     SimulatedHost& server = simulation.add_host("server");
///     SimulatedHost& client = simulation.add_host("client");
///     ServerBootstrap{}.group(server.loops()).child_handler(add_echo).bind("0.0.0.0", 7).get();
///     Bootstrap{}.group(client.loops()).handler(add_client).connect("server", 7).get();
///     simulation.run_for(1h);
///
/// While it lives, it has its thread: waiting for a future there runs the simulation, names are
/// those of its hosts, offloaded jobs are its events, and the default log has its time.
/// A wait throws if the simulation has failed, or if it cannot end. The destructor crashes the
/// hosts, so declare first what their handlers refer to. Only that thread, and one at a time on it.
class Simulation {
 public:
  /// Throws `Errc::invalid_option`, as do the calls that take options.
  explicit Simulation(SimulationOptions options = {});
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation();

  /// `name` resolves to its addresses.
  SimulatedHost& add_host(std::string_view name, HostOptions options = {});

  /// Has `name` resolve to `addresses` from now on, or be unknown if there are none.
  void set_name(std::string_view name, std::vector<Address> addresses);

  /// Lets `span` of virtual time pass. It waits, and so is not for a loop.
  void run_for(Duration span);
  /// Runs until `condition` holds. It waits, and so is not for a loop.
  void run_until(const std::function<bool()>& condition);

  /// Runs `action` after `delay`, on no loop. A throw from it fails the simulation.
  void after(Duration delay, Runnable action);

  /// Drops all packets between two hosts, until `heal`. Connections send theirs again, as TCP does.
  void partition(const SimulatedHost& one, const SimulatedHost& other);
  /// Ends a `partition`.
  void heal(const SimulatedHost& one, const SimulatedHost& other);

  /// Resets the connections between two hosts, at both ends.
  void reset_connections(const SimulatedHost& one, const SimulatedHost& other);

  /// Changes how the network behaves from now on.
  void set_network(const NetworkOptions& network);

  /// Changes the faults from now on. The partitions and the crashes that have begun still end when
  /// they were going to.
  void set_faults(const Faults& faults);

  /// Makes the current and every later wait throw. For a handler, whose own throw would only close
  /// its channel.
  void fail(std::string_view reason);

  /// Adds a line to the timeline.
  void note(std::string_view text);

  /// For a test's own choices.
  [[nodiscard]] SeededRandom& random() noexcept { return random_; }

  /// The virtual time since it was made.
  [[nodiscard]] Duration elapsed() const noexcept;

  /// A digest of all events so far. If two runs of a seed differ in it, something in them does not
  /// follow from the seed.
  [[nodiscard]] std::uint64_t fingerprint() const noexcept;

 private:
  SeededRandom random_;
  std::unique_ptr<detail::simulation::World> world_;
};

}  // namespace seine
