#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "seine/channel/context.hpp"
#include "seine/channel/events.hpp"

namespace seine {

/// What happens to a connection past `ConnectionLimitOptions::max_connections`.
enum class WhenFull : std::uint8_t {
  /// It is closed.
  refuse,
  /// Its listener keeps it and stops accepting until there is room, so the clients after it wait
  /// in the backlog.
  wait,
};

/// The options of a `ConnectionLimit`.
struct ConnectionLimitOptions {
  /// The most that are open at once, over all its listeners. At least 1.
  std::size_t max_connections = 10'000;
  /// The most from one IP address. One more is always refused, since waiting would hold up other
  /// clients. Peers without an IP address count only towards `max_connections`.
  std::size_t max_per_client = SIZE_MAX;
  /// IPv6 addresses that share this many bits are one client.
  unsigned ipv6_prefix = 64;
  /// What happens to a connection past `max_connections`.
  WhenFull when_full = WhenFull::refuse;
};

/// A limit on open connections, which the `ConnectionLimitHandler`s of any listeners share.
///
///     ConnectionLimit limit({.max_connections = 5000, .max_per_client = 20});
///     bootstrap.handler([limit](Pipeline& p) { p.add_last<ConnectionLimitHandler>(limit); });
///
/// A connection counts until its channel has closed and its handlers have gone. Only the
/// constructor can fail. A counted handle. Any thread.
class ConnectionLimit {
 public:
  /// Throws `Errc::invalid_option`.
  explicit ConnectionLimit(const ConnectionLimitOptions& options);

  /// How many it has let in that are still open.
  [[nodiscard]] std::size_t connections() const;

  /// How many it has refused so far.
  [[nodiscard]] std::uint64_t refused() const;

 private:
  friend class ConnectionLimitHandler;
  struct State;
  class Slot;

  std::shared_ptr<State> state_;
};

/// Applies a `ConnectionLimit` in a listener's pipeline; see there for an example.
///
/// A refusal is logged as a warning, with a rate limit. Listeners that wait get room in the order
/// that they began to. Removing the handler lets in the connection that it keeps. Loop-only. Its
/// pipeline owns it.
class ConnectionLimitHandler final : public InboundHandler<IncomingConnection> {
 public:
  using Emits = Types<>;  ///< No message of its own.

  /// Keeps a handle to `limit`.
  explicit ConnectionLimitHandler(ConnectionLimit limit) noexcept : limit_(std::move(limit)) {}

  void channel_read(Context& ctx, IncomingConnection connection) override;
  void channel_reading_resumed(Context& ctx) override;
  void handler_removed(Context& ctx) override;

 private:
  void pass_waiting(Context& ctx);

  ConnectionLimit limit_;
  std::optional<IncomingConnection> waiting_;
};

}  // namespace seine
