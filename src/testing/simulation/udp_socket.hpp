#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "io/packet.hpp"
#include "seine/base/datagram_options.hpp"
#include "testing/simulation/kernel.hpp"

namespace seine::detail::simulation {

/// UDP, with multicast and IPv4 broadcast among all hosts.
class UdpSocket final : public KernelSocket {
 public:
  UdpSocket(Kernel& owner, Address::Family socket_family) noexcept
      : KernelSocket(owner, io::SocketType::datagram, socket_family) {}

  /// The error is the packet's own.
  std::error_code send(const io::Packet& packet);

  [[nodiscard]] bool has_error() const noexcept { return static_cast<bool>(error_); }
  [[nodiscard]] bool has_unread() const noexcept { return !unread_.empty(); }
  io::Packet read();

  Result<void> change_membership(io::MembershipChange change, const Address& group,
                                 const Address& source);

  void close() override;
  void forget() noexcept override { is_gone_ = true; }

  DatagramOptions datagram_options;

 private:
  /// `packet.peer` is where it is from, and `packet.local` where it is going.
  void send_to(Kernel* there, const io::Packet& packet);
  void arrive(Kernel& there, const io::Packet& packet);
  [[nodiscard]] bool wants(const io::Packet& packet) const;
  void receive(const io::Packet& packet);

  std::deque<io::Packet> unread_;
  std::size_t unread_bytes_ = 0;
  /// Groups, each with its source or an empty one.
  std::vector<std::pair<Address, Address>> memberships_;
  TimePoint last_arrival_;
  bool is_gone_ = false;
};

}  // namespace seine::detail::simulation
