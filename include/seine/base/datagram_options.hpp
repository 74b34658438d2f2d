#pragma once

#include <cstddef>
#include <string>

namespace seine {

/// The options that only a UDP channel has.
struct DatagramOptions {
  /// More than a UDP datagram can hold.
  static constexpr std::size_t largest_size = 65535;

  /// The most bytes of a datagram that are read. A longer one becomes a `TruncatedDatagram`.
  std::size_t max_size = largest_size;
  /// `SO_BROADCAST`: allow sending to a broadcast address.
  bool broadcast = false;
  /// How far multicast travels, up to 255: 0 is this machine, and 1 is the local network.
  int multicast_hops = 1;
  /// Members of a group on this machine also get what is sent to it.
  bool multicast_loopback = true;
  /// Where multicast leaves: an interface's name or its index. If empty, the routing table decides.
  std::string multicast_interface = {};

  bool operator==(const DatagramOptions&) const = default;
};

}  // namespace seine
