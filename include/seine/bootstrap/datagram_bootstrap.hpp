#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "seine/bootstrap/detail/channel_setup.hpp"
#include "seine/channel/datagram.hpp"

namespace seine {

/// Makes UDP channels, which read and write `Datagram`s and stay open after errors.
///
///     Channel server = DatagramBootstrap{}
///                          .group(loops)
///                          .handler([](Pipeline& p) { p.add_last<Echo>(); })
///                          .bind("127.0.0.1", 8007)
///                          .get();
///
/// A value: each `bind` or `connect` takes a copy of the settings, so it may be changed, reused or
/// dropped at once. Several threads may call those on one. They throw `Errc::illegal_state` without
/// a group or a handler, and their futures fail for a bad option.
class DatagramBootstrap {
 public:
  /// The loops that channels go on. Required.
  DatagramBootstrap& group(const Loops& loops);

  /// Fills each channel's pipeline. Required.
  DatagramBootstrap& handler(Initializer initializer);

  /// For each channel. `ChannelOptions::datagram` has those that are for UDP alone.
  DatagramBootstrap& options(const ChannelOptions& options);

  /// Each channel gets its own copy of `value`, before its initializer runs.
  template <class T>
  DatagramBootstrap& attribute(const AttributeKey<T>& key, std::type_identity_t<T> value) {
    setup_.add_attribute(key, std::move(value));
    return *this;
  }

  /// The address to `connect` from.
  DatagramBootstrap& local_address(const Address& local);

  /// Makes each socket, in place of Seine.
  DatagramBootstrap& channel_factory(ChannelFactory factory);
  /// Sees each socket before it is bound or connected.
  DatagramBootstrap& socket_hook(SocketHook hook);
  /// For a host name in `bind` or `connect`. By default, the system's.
  DatagramBootstrap& resolver(Resolver resolver);

  /// A channel for any peer, on the first of the host's addresses that this machine has. Port 0
  /// picks a free port. `::` serves IPv4 too, unless `SocketOptions::ipv6_only` is set.
  [[nodiscard]] Future<Channel> bind(const Endpoint& local) const;

  /// The same, through `Endpoint::parse`, whose error fails the future.
  [[nodiscard]] Future<Channel> bind(std::string_view host, std::uint16_t port) const;
  /// The same, for `host:port`.
  [[nodiscard]] Future<Channel> bind(std::string_view local) const;

  /// Gives each loop a channel of its own on one port, with `SO_REUSEPORT`. The kernel spreads the
  /// peers among them, but on macOS one gets them all. If one fails, all are closed.
  [[nodiscard]] Future<std::vector<Channel>> bind_per_loop(const Endpoint& local) const;

  /// A channel for one peer: the first of the host's addresses that this machine has a route to.
  /// Nothing is sent, so success does not mean that the peer is there.
  [[nodiscard]] Future<Channel> connect(const Endpoint& remote) const;

  /// The same, through `Endpoint::parse`, whose error fails the future.
  [[nodiscard]] Future<Channel> connect(std::string_view host, std::uint16_t port) const;
  /// The same, for `host:port`.
  [[nodiscard]] Future<Channel> connect(std::string_view remote) const;

  /// Makes a channel of a UDP socket that is bound or connected.
  [[nodiscard]] Future<Channel> adopt(Descriptor socket) const;

 private:
  friend struct detail::Internals;

  [[nodiscard]] const detail::ChannelSetup& core() const noexcept { return setup_; }

  detail::ChannelSetup setup_;
  std::optional<Address> local_;
};

}  // namespace seine
