#include "seine/testing/simulation.hpp"

#include <algorithm>
#include <initializer_list>

#include "base/ip.hpp"
#include "seine/base/text.hpp"
#include "testing/simulation/tcp_socket.hpp"
#include "testing/simulation/world.hpp"

namespace seine {
namespace {

using namespace detail::simulation;

template <class T>
using Named = std::initializer_list<std::pair<const char*, T>>;

void require(bool holds, const char* option, const char* rule) {
  if (!holds)
    Error(Errc::invalid_option, std::string("option ") + option + " must " + rule).raise();
}

void require_chances(Named<double> chances) {
  for (const auto& [name, chance] : chances) {
    require(chance >= 0 && chance <= 1, name, "be from 0 to 1");
  }
}

/// Sums of them must not overflow.
void require_spans(Named<Duration> spans) {
  for (const auto& [name, span] : spans) {
    require(span >= Duration::zero() && span <= std::chrono::years(1), name, "be from 0 to a year");
  }
}

void validate(const NetworkOptions& network) {
  require_spans({{"latency", network.latency},
                 {"jitter", network.jitter},
                 {"max_lateness", network.max_lateness}});
  require_chances({{"short_reads", network.short_reads},
                   {"short_writes", network.short_writes},
                   {"late_completions", network.late_completions}});
  require(network.segment_size > 0, "segment_size", "be at least 1");
  require(network.socket_buffer > 0 && network.socket_buffer <= (std::size_t{1} << 30),
          "socket_buffer", "be from 1 byte to 1 GiB");
}

void validate(const Faults& faults) {
  require_chances({{"resets", faults.resets},
                   {"refusals", faults.refusals},
                   {"failed_lookups", faults.failed_lookups},
                   {"datagram_loss", faults.datagram_loss},
                   {"datagram_duplication", faults.datagram_duplication},
                   {"datagram_reordering", faults.datagram_reordering}});
  require_spans({{"partition_every", faults.partition_every},
                 {"max_partition", faults.max_partition},
                 {"crash_every", faults.crash_every},
                 {"max_downtime", faults.max_downtime}});
}

void reset_from(Kernel& from, const Kernel& to) {
  for (const auto& [number, socket] : std::map(from.sockets())) {
    if (socket->type == io::SocketType::stream && socket->remote.is_ip() &&
        from.network.find(from, socket->remote) == &to) {
      static_cast<TcpSocket&>(*socket).take_reset();
    }
  }
}

}  // namespace

const std::string& SimulatedHost::name() const noexcept { return host_.kernel.name; }

Address SimulatedHost::address(std::uint16_t port) const {
  return detail::with_port(host_.kernel.addresses.front(), port);
}

EventLoopGroup& SimulatedHost::loops() const { return host_.loops(); }

void SimulatedHost::keep_shared(std::shared_ptr<void> value) {
  host_.state()->keep(std::move(value));
}

void SimulatedHost::crash() { host_.crash(); }

void SimulatedHost::restart() {
  host_.crash();
  host_.start();
}

bool SimulatedHost::is_up() const noexcept { return host_.kernel.is_up(); }

std::size_t SimulatedHost::open_sockets() const noexcept {
  return static_cast<std::size_t>(std::ranges::count_if(
      host_.kernel.sockets(), [](const auto& entry) { return entry.second->is_held; }));
}

// The complement, so that a test's choices are not those of the network.
Simulation::Simulation(SimulationOptions options) : random_(~options.seed) {
  if (detail::Simulator::current) {
    Error(Errc::illegal_state, "this thread has a Simulation already").raise();
  }
  const NetworkOptions network = options.network;
  const Faults faults = options.faults;
  world_ = std::make_unique<World>(std::move(options));
  set_network(network);
  set_faults(faults);
}

// Before the members go, since what ends with the hosts may still call this.
Simulation::~Simulation() { world_->end(); }

SimulatedHost& Simulation::add_host(std::string_view name, HostOptions options) {
  const std::string own_name = Names::canonical(name);
  if (std::ranges::any_of(world_->hosts,
                          [&](Host& host) { return host.kernel.name == own_name; })) {
    Error(Errc::invalid_argument, "there is a host " + quote(own_name) + " already").raise();
  }
  Kernel& kernel = world_->network.add_kernel(own_name, options.addresses);
  set_name(own_name, kernel.addresses);
  Host& host = world_->hosts.emplace_back(*world_, kernel, std::move(options));
  try {
    host.start();
  } catch (...) {
    // Its group was refused, so nothing has run that could refer to it.
    if (host.life() == 0) {
      host.crash();
      world_->hosts.pop_back();
      world_->network.remove_last_kernel();
      set_name(own_name, {});
    }
    throw;
  }
  return host.facade;
}

void Simulation::set_name(std::string_view name, std::vector<Address> addresses) {
  world_->names.set(name, std::move(addresses));
}

void Simulation::run_for(Duration span) {
  world_->wait([] { return false; }, span);
}

void Simulation::run_until(const std::function<bool()>& condition) {
  world_->wait(condition, Duration::max());
}

void Simulation::after(Duration delay, Runnable action) {
  if (!action) Error(Errc::invalid_argument, "the action is empty").raise();
  world_->after(delay, std::move(action));
}

void Simulation::partition(const SimulatedHost& one, const SimulatedHost& other) {
  if (&one == &other) Error(Errc::invalid_argument, "a host always reaches itself").raise();
  world_->fault_schedule.set_partition(one.host_.kernel, other.host_.kernel, true);
}

void Simulation::heal(const SimulatedHost& one, const SimulatedHost& other) {
  world_->fault_schedule.set_partition(one.host_.kernel, other.host_.kernel, false);
}

void Simulation::reset_connections(const SimulatedHost& one, const SimulatedHost& other) {
  reset_from(one.host_.kernel, other.host_.kernel);
  reset_from(other.host_.kernel, one.host_.kernel);
}

void Simulation::set_network(const NetworkOptions& network) {
  validate(network);
  world_->network.options = network;
}

void Simulation::set_faults(const Faults& faults) {
  validate(faults);
  world_->fault_schedule.set(faults);
}

void Simulation::fail(std::string_view reason) {
  world_->fail({Errc::illegal_state, std::string(reason)});
}

void Simulation::note(std::string_view text) {
  world_->network.timeline.record(world_->place_name(), text);
}

Duration Simulation::elapsed() const noexcept { return world_->elapsed(); }

std::uint64_t Simulation::fingerprint() const noexcept {
  return world_->network.timeline.fingerprint();
}

}  // namespace seine
