#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "seine/bootstrap/detail/channel_setup.hpp"

namespace seine {

/// Makes listeners, which hand each connection to a loop of the worker group as a child channel.
///
///     Channel server = ServerBootstrap{}
///                          .group(boss, workers)
///                          .child_handler([](Pipeline& p) { p.add_last<Echo>(); })
///                          .bind("127.0.0.1", 8007)
///                          .get();
///
/// Closing a listener leaves its children open; `Channel::drain` closes them too. A value: each
/// `bind` takes a copy of the settings, so it may be changed, reused or dropped at once. Several
/// threads may call `bind` on one. A missing setting throws, and any other error fails the future.
class ServerBootstrap {
 public:
  /// The listener lives on a loop of `boss`, and its children on those of `workers`. Required.
  ServerBootstrap& group(const Loops& boss, const Loops& workers);
  /// The same loops accept and serve.
  ServerBootstrap& group(const Loops& loops) { return group(loops, loops); }

  /// Fills each connection's pipeline. Required.
  ServerBootstrap& child_handler(Initializer initializer);

  /// For each connection.
  ServerBootstrap& child_options(const ChannelOptions& options);

  /// Each child gets its own copy of `value`, before its initializer runs.
  template <class T>
  ServerBootstrap& child_attribute(const AttributeKey<T>& key, std::type_identity_t<T> value) {
    child_.add_attribute(key, std::move(value));
    return *this;
  }

  /// For the listener's own pipeline, which reads `IncomingConnection`s.
  ServerBootstrap& handler(Initializer initializer);

  /// For the listener itself. `no_delay`, `keep_alive` and `reset_on_close` have no effect here:
  /// they belong in `child_options`.
  ServerBootstrap& options(const ChannelOptions& options);

  /// As `child_attribute`, for the listener itself.
  template <class T>
  ServerBootstrap& attribute(const AttributeKey<T>& key, std::type_identity_t<T> value) {
    listener_.add_attribute(key, std::move(value));
    return *this;
  }

  /// Makes the listener's socket, in place of Seine.
  ServerBootstrap& channel_factory(ChannelFactory factory);
  /// Sees the listener's socket before it is bound.
  ServerBootstrap& socket_hook(SocketHook hook);
  /// For a host name in `bind`. By default, the system's.
  ServerBootstrap& resolver(Resolver resolver);

  /// Listens on the first of the host's addresses that this machine has. Port 0 picks a free port.
  /// The future also fails for a bad option, the children's included. Throws `Errc::illegal_state`
  /// without a group or a child handler.
  [[nodiscard]] Future<Channel> bind(const Endpoint& local) const;

  /// The same, through `Endpoint::parse`, whose error fails the future.
  [[nodiscard]] Future<Channel> bind(std::string_view host, std::uint16_t port) const;
  /// The same, for `host:port`, `unix:path` or `local:name`.
  [[nodiscard]] Future<Channel> bind(std::string_view local) const;

  /// Gives each worker loop a listener of its own on one TCP port, with `SO_REUSEPORT`. The kernel
  /// spreads the connections, but on macOS one gets them all. Each stays on its listener's loop. If
  /// one fails, all are closed.
  [[nodiscard]] Future<std::vector<Channel>> bind_per_loop(const Endpoint& local) const;

  /// Listens on a TCP or Unix stream socket that is bound, or listening already.
  [[nodiscard]] Future<Channel> adopt(Descriptor socket) const;

  /// For a restart that refuses no connection. Takes over the listening socket of the process that
  /// offers one at the Unix socket `path`, or else binds `local`. It then offers the socket there
  /// itself, and closes the listener once a successor accepts on it: `drain` it then.
  ///
  /// Both processes must have the same user. The future fails if `local` has a port, and the socket
  /// on offer has another; the predecessor then goes on serving. Not on Windows.
  [[nodiscard]] Future<Channel> take_over_or_bind(std::string_view path,
                                                  const Endpoint& local) const;

 private:
  detail::ChannelSetup listener_;
  detail::ChannelSetup child_;
};

}  // namespace seine
