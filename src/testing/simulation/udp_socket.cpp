#include "testing/simulation/udp_socket.hpp"

#include <algorithm>

#include "base/ip.hpp"
#include "testing/simulation/network.hpp"

namespace seine::detail::simulation {
namespace {

constexpr std::size_t largest_ipv4_payload = 65507;
constexpr std::size_t largest_ipv6_payload = 65527;

bool is_broadcast(const Address& address) noexcept {
  return address.family() == Address::Family::ipv4 &&
         std::ranges::all_of(address.ip(), [](std::uint8_t byte) { return byte == 0xff; });
}

bool is_for_many(const Address& address) noexcept {
  return is_multicast(address) || is_broadcast(address);
}

}  // namespace

std::error_code UdpSocket::send(const io::Packet& packet) {
  if (is_gone_) return make_error_code(std::errc::network_down);
  Address target = packet.peer.is_ip() ? unmapped(packet.peer) : remote;
  if (target.is_wildcard()) target = with_port(kernel.source_for(target).value(), target.port());
  const bool is_ipv4 = target.family() == Address::Family::ipv4;
  if (packet.data.size() > (is_ipv4 ? largest_ipv4_payload : largest_ipv6_payload)) {
    return make_error_code(std::errc::message_size);
  }
  if (is_broadcast(target) && !datagram_options.broadcast) {
    return make_error_code(std::errc::permission_denied);
  }
  const Address& chosen = packet.local.is_ip() ? packet.local : local;
  const Result<Address> source = chosen.is_wildcard() ? kernel.source_for(target) : chosen;
  if (!source) return source.error().code();
  if (const Result<void> routed = kernel.check_route(*source, target); !routed) {
    return routed.error().code();
  }

  network.timeline.record(kernel.name, local, target, "sends a datagram of", packet.data.size());
  const io::Packet sent{.data = Bytes::copy_of(packet.data.span()),
                        .peer = with_port(*source, local.port()),
                        .local = target};
  if (!is_for_many(target)) {
    send_to(network.find(kernel, target), sent);
    return {};
  }
  for (Kernel& there : network.kernels()) {
    const bool is_reached = &there == &kernel ? datagram_options.multicast_loopback
                                              : datagram_options.multicast_hops > 0;
    if (is_reached || is_broadcast(target)) send_to(&there, sent);
  }
  return {};
}

void UdpSocket::send_to(Kernel* there, const io::Packet& packet) {
  const auto happens = [&](double chance, std::string_view text) {
    if (!network.random.chance(chance)) return false;
    network.timeline.record(kernel.name, local, packet.local, text);
    return true;
  };
  if (happens(network.faults.datagram_loss, "loses it")) return;
  const int copies = happens(network.faults.datagram_duplication, "doubles it") ? 2 : 1;
  for (int copy = 0; copy < copies; ++copy) {
    TimePoint arrival = std::max(network.arrival(kernel, there, packet.data.size()), last_arrival_);
    if (happens(network.faults.datagram_reordering, "lets others overtake it")) {
      arrival += network.random.between(Duration(),
                                        2 * network.round_trip() + network.options.max_lateness);
    } else {
      last_arrival_ = arrival;
    }
    const auto sender = std::static_pointer_cast<UdpSocket>(shared_from_this());
    network.agenda->at(arrival,
                       [sender, there, packet, left = kernel.departure(packet.data.size())] {
                         if (!sender->kernel.has_sent(left)) return;
                         if (sender->network.connects(sender->kernel, there))
                           sender->arrive(*there, packet);
                       });
  }
}

/// This is the sender.
void UdpSocket::arrive(Kernel& there, const io::Packet& packet) {
  std::vector<KernelSocket*> takers = there.bound_to(io::SocketType::datagram, packet.local);
  std::erase_if(takers, [&](auto* one) { return !static_cast<UdpSocket*>(one)->wants(packet); });
  if (is_for_many(packet.local)) {
    for (KernelSocket* taker : takers) static_cast<UdpSocket*>(taker)->receive(packet);
  } else if (KernelSocket* const taker = choose_taker(takers, packet.peer)) {
    static_cast<UdpSocket*>(taker)->receive(packet);
  } else if (remote.is_ip()) {
    // Only a connected socket hears that the port is closed.
    const auto sender = std::static_pointer_cast<UdpSocket>(shared_from_this());
    network.agenda->at(network.arrival(there, &kernel, 0), [sender] {
      sender->error_ = make_error_code(std::errc::connection_refused);
      sender->notify();
    });
  }
}

bool UdpSocket::wants(const io::Packet& packet) const {
  if (remote.is_ip() && remote != packet.peer) return false;
  return !is_multicast(packet.local) ||
         std::ranges::any_of(memberships_, [&](const std::pair<Address, Address>& membership) {
           const auto& [group, source] = membership;
           return group == with_port(packet.local, 0) &&
                  (!source.is_ip() || source == with_port(packet.peer, 0));
         });
}

void UdpSocket::receive(const io::Packet& packet) {
  if (unread_bytes_ >= capacity(options.receive_buffer)) {
    return record("has no room for a datagram of", packet.data.size());
  }
  // An empty one must count too.
  unread_bytes_ += packet.data.size() + 1;
  unread_.push_back(packet);
  notify();
}

io::Packet UdpSocket::read() {
  io::Packet packet = std::move(unread_.front());
  unread_.pop_front();
  unread_bytes_ -= packet.data.size() + 1;
  network.timeline.record(kernel.name, local, packet.peer, "reads a datagram of",
                          packet.data.size());
  // A reply cannot come from a broadcast address.
  if (is_broadcast(packet.local)) packet.local = kernel.source_for(packet.peer).value_or(Address());
  return packet;
}

Result<void> UdpSocket::change_membership(io::MembershipChange change, const Address& group,
                                          const Address& source) {
  const std::pair membership(with_port(group, 0), source.is_ip() ? with_port(source, 0) : source);
  if (change == io::MembershipChange::leave) {
    if (std::erase(memberships_, membership) == 0) return failure(std::errc::address_not_available);
  } else if (std::ranges::find(memberships_, membership) != memberships_.end()) {
    return failure(std::errc::address_in_use);
  } else {
    memberships_.push_back(membership);
  }
  return {};
}

void UdpSocket::close() {
  on_change = {};
  if (!is_gone_) record("closes");
  kernel.remove(*this);
}

}  // namespace seine::detail::simulation
