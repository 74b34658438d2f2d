#pragma once

#include <cstddef>
#include <cstdint>
#include <system_error>

#include "seine/base/address.hpp"
#include "seine/buffer/bytes.hpp"

namespace seine::io {

/// The most datagrams in one send, and the most that a socket gets before others have their turn.
constexpr std::uint8_t max_packet_batch = 32;

/// A datagram, on its way to or from a socket. An IPv4 address may be given to an IPv6 socket.
struct Packet {
  Bytes data;
  /// Left empty to send on a connected socket.
  Address peer = {};
  /// Going down, the IP address to send from, or empty. Coming up, the one that it was sent to, if
  /// the socket reports that. The port means nothing.
  Address local = {};
  /// How many more bytes it had than the socket's read limit let through.
  std::size_t cut_off = 0;
};

/// What a `send_packets` has done by the time that it returns.
struct PacketsSent {
  std::size_t count = 0;
  /// `on_sent` will follow, with a count of packets. Until then, send nothing more.
  bool waiting = false;
  /// Why the packet behind the first `count` cannot be sent. The socket is still good.
  std::error_code error = {};
  /// What the network has said about a packet of an earlier send.
  std::error_code earlier_error = {};
};

enum class MembershipChange { join, leave };

}  // namespace seine::io
