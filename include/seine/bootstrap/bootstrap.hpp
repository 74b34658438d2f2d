#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "seine/bootstrap/detail/channel_setup.hpp"

namespace seine {

/// Makes client connections.
///
///     Channel channel = Bootstrap{}
///                           .group(loops)
///                           .handler([](Pipeline& p) { p.add_last<Client>(); })
///                           .connect("localhost", 8007)
///                           .get();
///
/// A value: each `connect` takes a copy of the settings, so it may be changed, reused or dropped at
/// once. Several threads may call `connect` on one. A missing setting throws, and any other error
/// fails the future.
class Bootstrap {
 public:
  /// The loops that channels go on. Required. Pass `ctx.loop()` to connect on a handler's own loop.
  Bootstrap& group(const Loops& loops);

  /// Fills each channel's pipeline. Required.
  Bootstrap& handler(Initializer initializer);

  /// For each channel. They are checked by `connect`, not here.
  Bootstrap& options(const ChannelOptions& options);

  /// Each channel gets its own copy of `value`, before its initializer runs.
  template <class T>
  Bootstrap& attribute(const AttributeKey<T>& key, std::type_identity_t<T> value) {
    setup_.add_attribute(key, std::move(value));
    return *this;
  }

  /// The address to connect from.
  Bootstrap& local_address(const Address& local);

  /// Makes each socket, in place of Seine.
  Bootstrap& channel_factory(ChannelFactory factory);
  /// Sees each socket before it is connected.
  Bootstrap& socket_hook(SocketHook hook);
  /// For a host name in `connect`. By default, the system's.
  Bootstrap& resolver(Resolver resolver);

  /// Tries the host's addresses until one answers; see `ChannelOptions::connect_attempt_delay`. The
  /// future fails with the last error, or with a bad option. Cancelling it closes the channel.
  /// Throws `Errc::illegal_state` without a group or a handler.
  [[nodiscard]] Future<Channel> connect(const Endpoint& remote) const;

  /// The same, through `Endpoint::parse`, whose error fails the future.
  [[nodiscard]] Future<Channel> connect(std::string_view host, std::uint16_t port) const;
  /// The same, for `host:port`, `unix:path` or `local:name`.
  [[nodiscard]] Future<Channel> connect(std::string_view remote) const;

  /// Makes a channel of a TCP or Unix stream socket that is connected.
  [[nodiscard]] Future<Channel> adopt(Descriptor socket) const;

 private:
  friend struct detail::Internals;

  [[nodiscard]] const detail::ChannelSetup& core() const noexcept { return setup_; }

  detail::ChannelSetup setup_;
  std::optional<Address> local_;
};

}  // namespace seine
