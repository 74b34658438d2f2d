#include "testing/simulation/kernel.hpp"

#include <algorithm>

#include "base/ip.hpp"
#include "testing/simulation/network.hpp"

namespace seine::detail::simulation {
namespace {

/// Linux's range.
constexpr std::uint64_t first_ephemeral_port = 32768;
constexpr std::uint64_t ephemeral_ports = 28232;

bool has_same_ip(const Address& one, const Address& other) noexcept {
  return std::ranges::equal(one.ip(), other.ip());
}

}  // namespace

bool is_loopback(const Address& address) noexcept {
  constexpr std::array<std::uint8_t, 16> ipv6{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  if (address.family() == Address::Family::ipv4) return address.ip().front() == 127;
  return std::ranges::equal(address.ip(), ipv6);
}

KernelSocket::KernelSocket(Kernel& owner, io::SocketType socket_type,
                           Address::Family socket_family) noexcept
    : kernel(owner),
      network(owner.network),
      type(socket_type),
      family(socket_family),
      local(family == Address::Family::ipv4 ? Address(std::array<std::uint8_t, 4>{}, 0)
                                            : Address(std::array<std::uint8_t, 16>{}, 0)) {}

bool KernelSocket::serves(const Address& address) const noexcept {
  if (!local.is_wildcard()) return has_same_ip(local, address);
  return address.family() == local.family() ||
         (local.family() == Address::Family::ipv6 && !options.ipv6_only);
}

Result<void> KernelSocket::aim_at(const Address& peer) {
  if (peer.family() != family) return failure(std::errc::address_family_not_supported);
  const Address target = unmapped(peer);
  const Result<Address> source = kernel.source_for(target);
  if (!source) return failure(source.error());
  // As on Linux, a wildcard stands for this host.
  remote = target.is_wildcard() ? with_port(*source, target.port()) : target;
  if (Result<void> routed = kernel.check_route(local, remote); !routed) return routed;
  if (local.is_wildcard()) local = with_port(*source, local.port());
  return local.port() == 0 ? kernel.bind(*this, Address(local)) : Result<void>();
}

void KernelSocket::record(std::string_view text, std::optional<std::size_t> bytes) const {
  network.timeline.record(kernel.name, local, remote, text, bytes);
}

std::size_t KernelSocket::capacity(const std::optional<int>& option) const noexcept {
  return option ? static_cast<std::size_t>(std::max(*option, 1)) : network.options.socket_buffer;
}

KernelSocket* choose_taker(std::vector<KernelSocket*> takers, const Address& sender) {
  if (takers.empty()) return nullptr;
  const auto rank = [](const KernelSocket* one) {
    return std::pair(one->remote.is_ip(), !one->local.is_wildcard());
  };
  const auto best = rank(std::ranges::max(takers, {}, rank));
  std::erase_if(takers, [&](const KernelSocket* one) { return rank(one) != best; });
  return takers[sender.port() % takers.size()];
}

Kernel::Kernel(Network& owner, std::string host_name, std::vector<Address> own_addresses)
    : network(owner), name(std::move(host_name)), addresses(std::move(own_addresses)) {}

void Kernel::come_up() {
  is_up_ = true;
  crash_times_.push_back(TimePoint::max());
  link_free_at = {};
  next_port_ = network.random.between(0, ephemeral_ports - 1);
}

Kernel::Departure Kernel::departure(std::size_t size) const noexcept {
  return {.life = crash_times_.size() - 1, .time = size > 0 ? link_free_at : TimePoint()};
}

bool Kernel::has_sent(Departure departure) const noexcept {
  return departure.time <= crash_times_[departure.life];
}

void Kernel::go_down() noexcept {
  if (std::exchange(is_up_, false)) crash_times_.back() = network.agenda->now();
  by_port_.clear();
  for (const auto& [number, socket] : std::exchange(sockets_, {})) socket->forget();
}

void Kernel::remove(KernelSocket& socket) noexcept {
  const auto [first, last] = by_port_.equal_range(socket.local.port());
  const auto bound =
      std::find_if(first, last, [&](auto& entry) { return entry.second == &socket; });
  if (bound != last) by_port_.erase(bound);
  sockets_.erase(socket.number_);
  socket.forget();
}

Result<void> Kernel::bind(KernelSocket& socket, const Address& address) {
  const auto is_it = [&](const Address& own) { return has_same_ip(own, address); };
  if (!address.is_wildcard() && !is_loopback(address) && !is_multicast(address) &&
      std::ranges::none_of(addresses, is_it)) {
    return failure(std::errc::address_not_available);
  }
  socket.local = address;
  for (std::uint64_t tries = 0; socket.local.port() == 0; ++tries) {
    if (tries == ephemeral_ports) return failure(std::errc::address_not_available);
    const auto port =
        static_cast<std::uint16_t>(first_ephemeral_port + next_port_++ % ephemeral_ports);
    if (!by_port_.contains(port)) socket.local = with_port(address, port);
  }
  if (is_taken(socket)) return failure(std::errc::address_in_use);
  by_port_.emplace(socket.local.port(), &socket);
  return {};
}

bool Kernel::is_taken(const KernelSocket& socket) const {
  const auto shares = [](const KernelSocket& one) {
    return one.options.reuse_port ||
           (one.type == io::SocketType::datagram && one.options.reuse_address.value_or(false));
  };
  const auto [first, last] = by_port_.equal_range(socket.local.port());
  return std::any_of(first, last, [&](const auto& entry) {
    const KernelSocket& other = *entry.second;
    // A connection is in the way of no socket that reuses addresses, if it does so too or is only
    // finishing.
    const bool gives_way =
        !other.is_held || (other.remote.is_ip() && other.options.reuse_address.value_or(false));
    if (gives_way && socket.options.reuse_address.value_or(false)) return false;
    return other.type == socket.type && !(shares(socket) && shares(other)) &&
           (other.serves(socket.local) || socket.serves(other.local));
  });
}

std::vector<KernelSocket*> Kernel::bound_to(io::SocketType type, const Address& address) const {
  std::vector<KernelSocket*> found;
  for (auto [at, last] = by_port_.equal_range(address.port()); at != last; ++at) {
    if (at->second->type == type && at->second->serves(address)) found.push_back(at->second);
  }
  return found;
}

Result<void> Kernel::check_route(const Address& source, const Address& peer) {
  if (is_loopback(source) && !is_multicast(peer) && network.find(*this, peer) != this) {
    return failure(std::errc::invalid_argument);
  }
  return {};
}

Result<Address> Kernel::source_for(const Address& peer) const {
  if (is_loopback(peer) || peer.is_wildcard()) {
    return Address::parse(peer.family() == Address::Family::ipv4 ? "127.0.0.1" : "::1", 0);
  }
  const auto found = std::ranges::find(addresses, peer.family(), &Address::family);
  if (found == addresses.end()) return failure(std::errc::network_unreachable);
  return *found;
}

}  // namespace seine::detail::simulation
