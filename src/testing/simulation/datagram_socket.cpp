// A simulated UDP socket behind the seam, in either style.

#include <algorithm>
#include <vector>

#include "testing/simulation/simulated_socket.hpp"
#include "testing/simulation/udp_socket.hpp"
#include "testing/simulation/world.hpp"

namespace seine::detail::simulation {
namespace {

class DatagramSocket final : public SimulatedSocket {
 public:
  DatagramSocket(SimulatedLoop& loop, const std::shared_ptr<KernelSocket>& socket,
                 io::SocketEvents& events)
      : SimulatedSocket(loop, socket, events), udp_(static_cast<UdpSocket&>(*socket)) {}

  Result<void> connect(const Address& remote) override {
    if (loop_.has_crashed()) return failure(std::errc::network_down);
    Result<void> aimed = udp_.aim_at(remote);
    connecting_ = aimed.has_value();
    review();
    return aimed;
  }

  Result<void> configure_datagrams(const DatagramOptions& wanted,
                                   const DatagramOptions* /*current*/,
                                   Address::Family /*family*/) override {
    udp_.datagram_options = wanted;
    return {};
  }

  Result<void> change_membership(io::MembershipChange change, const Address& group,
                                 const Address& source,
                                 std::string_view /*network_interface*/) override {
    return udp_.change_membership(change, group, source);
  }

  io::PacketsSent send_packets(std::span<const io::Packet* const> packets) override {
    begin_send();
    const std::error_code earlier_error = udp_.take_error();
    // With one more, since a short send of datagrams may take none.
    const std::size_t room =
        network_.maybe_fewer(packets.size() + 1, network_.options.short_writes) - 1;
    io::Sent sent;
    while (sent.count < room && !(sent.error = udp_.send(*packets[sent.count]))) ++sent.count;
    if (room > 0 && loop_.style() == IoStyle::readiness) {
      return {.count = sent.count, .error = sent.error, .earlier_error = earlier_error};
    }
    completed_ = sent;
    send_waiting_ = true;
    review();
    return {.waiting = true, .earlier_error = earlier_error};
  }

 private:
  [[nodiscard]] bool is_ready() const noexcept override {
    return connecting_ || send_waiting_ || (reading_ && (udp_.has_unread() || udp_.has_error()));
  }

  void serve() override {
    if (std::exchange(connecting_, false)) events_->on_connected({});
    if (events_ && std::exchange(send_waiting_, false)) {
      events_->on_sent(completed_.count, completed_.error);
    }
    if (!events_ || !reading_) return;
    if (udp_.has_error()) return events_->on_input_end(udp_.take_error());
    if (udp_.has_unread()) receive_burst();
  }

  void receive_burst() {
    const std::size_t most = network_.maybe_fewer(packet_limit_, network_.options.short_reads);
    std::vector<io::Packet> packets;
    while (packets.size() < most && udp_.has_unread()) {
      io::Packet& packet = packets.emplace_back(udp_.read());
      packet.cut_off = packet.data.size() - std::min<std::size_t>(packet.data.size(), read_limit_);
      packet.data.truncate(read_limit_);
      packet.peer = as_seen(packet.peer);
    }
    events_->on_packets(packets);
  }

  UdpSocket& udp_;
  bool connecting_ = false;
  io::Sent completed_;
};

}  // namespace

io::SocketPtr make_datagram_socket(SimulatedLoop& loop, const std::shared_ptr<KernelSocket>& socket,
                                   io::SocketEvents& events) {
  return std::make_shared<DatagramSocket>(loop, socket, events)->hand_over();
}

}  // namespace seine::detail::simulation
