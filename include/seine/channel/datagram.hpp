#pragma once

#include <cstddef>
#include <string>

#include "seine/base/address.hpp"
#include "seine/buffer/bytes.hpp"
#include "seine/channel/channel.hpp"

#pragma GCC visibility push(default)

namespace seine {

/// What a UDP channel reads and writes. To answer one, change its data and write it back:
///
///     void channel_read(Context& ctx, Datagram datagram) override {
///       datagram.data = answer(datagram.data);
///       ctx.write(std::move(datagram));
///     }
///
/// A connected channel also takes plain `Bytes`, each as one datagram. A plain value. Any thread.
struct Datagram {
  /// The payload, which may be empty.
  Bytes data;
  /// Who sent it, or who is to get it. An IPv4 peer has an IPv4 address, also on a dual-stack
  /// channel. A write to a connected channel may leave it empty.
  Address peer = {};
  /// Where it arrived: the group's address for multicast, or else one of this machine's. A channel
  /// that is bound to a wildcard sends from this address, unless it is a group's, or its port is
  /// neither the channel's nor 0. Leave it empty for anything but a reply.
  Address local = {};

  /// The bytes that it counts against a channel's limits.
  [[nodiscard]] std::size_t size() const noexcept { return data.size(); }
};

/// What is read in place of a datagram that is longer than `DatagramOptions::max_size`. If no
/// handler takes it, the pipeline gets `Errc::frame_too_long`. A plain value. Any thread.
struct TruncatedDatagram {
  /// With the first `max_size` bytes.
  Datagram start;
  /// How many bytes it had.
  std::size_t real_size = 0;

  /// The bytes that were kept.
  [[nodiscard]] std::size_t size() const noexcept { return start.size(); }
};

/// A channel's place in a multicast group. The ports of the addresses are ignored.
struct Membership {
  /// The multicast address, of IPv4 or IPv6.
  Address group;
  /// The only sender to hear, or empty for all. Join once for each sender.
  Address source = {};
  /// An interface's name or its index. If empty, the group's scope or the routing table decides.
  std::string network_interface = {};
};

/// Has a UDP channel read what is sent to a group at its port, until it leaves or closes.
///
///     Channel channel = bootstrap.bind("0.0.0.0", 5353).get();
///     join_group(channel, {.group = Address::parse("224.0.0.251", 0).value()}).get();
///
/// The channel must be bound to a wildcard or to the group. A failure leaves it open. Any thread.
Future<void> join_group(const Channel& channel, Membership membership);

/// Undoes the `join_group` that had the same `membership`. Any thread.
Future<void> leave_group(const Channel& channel, Membership membership);

}  // namespace seine

#pragma GCC visibility pop
