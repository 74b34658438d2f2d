// Sending and receiving datagrams on a POSIX socket, many with each call.

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <bit>
#include <cstring>

#include "io/posix/native_address.hpp"
#include "io/posix/posix_socket.hpp"
#include "io/posix/system_error.hpp"
#include "io/received.hpp"
#include "io/shortage.hpp"

namespace seine::io {
namespace {

/// How often a send must fail before that is taken to be the packet's own doing.
constexpr unsigned send_attempts = 3;

/// What one message header points to.
struct Envelope {
  /// Points `header` here, with no address and no control data.
  void attach(mmsghdr& header, std::span<const std::byte> data) noexcept {
    vector = {.iov_base = const_cast<std::byte*>(data.data()), .iov_len = data.size()};
    header = {};
    header.msg_hdr.msg_iov = &vector;
    header.msg_hdr.msg_iovlen = 1;
  }

  template <class T>
  void set_control(msghdr& message, int level, int type, const T& value) noexcept {
    control = {};
    auto* header = ::new (control.data()) cmsghdr{};
    header->cmsg_len = CMSG_LEN(sizeof value);
    header->cmsg_level = level;
    header->cmsg_type = type;
    std::memcpy(control.data() + CMSG_LEN(0), &value, sizeof value);
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(sizeof value);
  }

  iovec vector;
  /// Large enough for IPv4 too.
  sockaddr_in6 peer;
  /// Both kinds of packet information, and what a socket hook may have asked for ahead of them.
  alignas(cmsghdr) std::array<std::byte, 256> control;
};

void address(Envelope& envelope, msghdr& message, const Packet& packet) noexcept {
  if (packet.peer.is_ip()) {
    NativeAddress native(packet.peer);
    std::memcpy(&envelope.peer, native.get(), sizeof envelope.peer);
    message.msg_name = &envelope.peer;
    message.msg_namelen = native.length;
  }
  if (packet.local.family() == Address::Family::ipv4) {
    in_pktinfo info{};
    std::memcpy(&info.ipi_spec_dst, packet.local.ip().data(), sizeof info.ipi_spec_dst);
    envelope.set_control(message, IPPROTO_IP, IP_PKTINFO, info);
  } else if (packet.local.family() == Address::Family::ipv6) {
    in6_pktinfo info{};
    std::memcpy(&info.ipi6_addr, packet.local.ip().data(), sizeof info.ipi6_addr);
    info.ipi6_ifindex = packet.local.scope();
    envelope.set_control(message, IPPROTO_IPV6, IPV6_PKTINFO, info);
  }
}

Address destination_of(const in_pktinfo& info) noexcept {
  // A reply cannot come from a broadcast address, so the kernel also names a local one. It has not
  // for a datagram that was queued before it was asked to, as with socket activation.
  const bool as_sent = IN_MULTICAST(ntohl(info.ipi_addr.s_addr)) ||
                       (info.ipi_spec_dst.s_addr == 0 && info.ipi_addr.s_addr != INADDR_BROADCAST);
  return {std::bit_cast<std::array<std::uint8_t, 4>>(as_sent ? info.ipi_addr : info.ipi_spec_dst),
          0};
}

Address destination_of(const in6_pktinfo& info) noexcept {
  const bool scoped =
      IN6_IS_ADDR_LINKLOCAL(&info.ipi6_addr) || IN6_IS_ADDR_MC_LINKLOCAL(&info.ipi6_addr);
  return {std::bit_cast<std::array<std::uint8_t, 16>>(info.ipi6_addr), 0,
          scoped ? info.ipi6_ifindex : 0};
}

template <class Info>
Address destination_in(cmsghdr* header) noexcept {
  if (header->cmsg_len < CMSG_LEN(sizeof(Info))) return {};
  Info info{};
  std::memcpy(&info, CMSG_DATA(header), sizeof info);
  return destination_of(info);
}

Address destination_of(msghdr& message) noexcept {
  Address found;
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header; header = CMSG_NXTHDR(&message, header)) {
    // An IPv4 datagram on a dual-stack socket has both, and this one says more.
    if (header->cmsg_level == IPPROTO_IP && header->cmsg_type == IP_PKTINFO)
      return destination_in<in_pktinfo>(header);
    if (header->cmsg_level == IPPROTO_IPV6 && header->cmsg_type == IPV6_PKTINFO)
      found = destination_in<in6_pktinfo>(header);
  }
  return found;
}

}  // namespace

PacketsSent PosixSocket::send_packets(std::span<const Packet* const> packets) {
  std::array<mmsghdr, max_packet_batch> headers;
  std::array<Envelope, max_packet_batch> envelopes;
  for (std::size_t i = 0; i < packets.size(); ++i) {
    envelopes[i].attach(headers[i], packets[i]->data.span());
    address(envelopes[i], headers[i].msg_hdr, *packets[i]);
  }

  // An ICMP error that an earlier datagram drew fails the next send in its stead, and is then gone.
  // A packet's own error comes again. A refusal is never its own.
  std::error_code earlier;
  for (unsigned attempt = 0; attempt < send_attempts; ++attempt) {
    const int count = retry_interrupted([&] {
      return ::sendmmsg(descriptor_.get(), headers.data(), static_cast<unsigned>(packets.size()),
                        MSG_NOSIGNAL);
    });
    if (count >= 0) return {.count = static_cast<std::size_t>(count), .earlier_error = earlier};
    if (errno == EAGAIN) break;
    const std::error_code error = system_code();
    if (attempt + 1 == send_attempts && error != std::errc::connection_refused)
      return {.error = error};
    if (!is_shortage(error)) earlier = error;
  }
  const std::error_code cannot_wait = await_writable();
  return {.waiting = !cannot_wait, .error = cannot_wait, .earlier_error = earlier};
}

void PosixSocket::receive_packets() {
  // From the pool and back within this call, so a socket at rest holds none.
  std::array<Buffer, max_packet_batch> blocks;
  std::array<mmsghdr, max_packet_batch> headers;
  std::array<Envelope, max_packet_batch> envelopes;
  for (std::size_t i = 0; i < packet_limit_; ++i) {
    envelopes[i].attach(headers[i], blocks[i].prepare(read_limit_).first(read_limit_));
    msghdr& message = headers[i].msg_hdr;
    message.msg_name = &envelopes[i].peer;
    message.msg_namelen = sizeof envelopes[i].peer;
    message.msg_control = envelopes[i].control.data();
    message.msg_controllen = envelopes[i].control.size();
  }

  // With MSG_TRUNC, each length is the datagram's real one.
  const int result = retry_interrupted([&] {
    return ::recvmmsg(descriptor_.get(), headers.data(), packet_limit_, MSG_TRUNC, nullptr);
  });
  if (result < 0 && errno != EAGAIN) return events_->on_input_end(system_code());
  if (result < 0) {
    // If a hook or a former owner has set IP_RECVERR, an unread report keeps the socket ready.
    (void)::recvmsg(descriptor_.get(), &headers.front().msg_hdr, MSG_ERRQUEUE);
    return;
  }

  std::array<Packet, max_packet_batch> packets;
  const auto count = static_cast<std::size_t>(result);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t kept = std::min<std::size_t>(headers[i].msg_len, read_limit_);
    packets[i].data = take_received(blocks[i], kept);
    packets[i].peer = to_address(reinterpret_cast<const sockaddr*>(&envelopes[i].peer));
    packets[i].local = destination_of(headers[i].msg_hdr);
    packets[i].cut_off = headers[i].msg_len - kept;
  }
  events_->on_packets(std::span(packets).first(count));
}

}  // namespace seine::io
