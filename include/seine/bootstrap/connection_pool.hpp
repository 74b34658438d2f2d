#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "seine/bootstrap/bootstrap.hpp"
#include "seine/bootstrap/lease.hpp"

namespace seine {

namespace detail {
class PoolCore;
}

/// Which connections may stand in for each other. A plain value. Any thread.
struct PoolKey {
  /// What to connect to.
  Endpoint endpoint;
  /// Whatever else sets connections apart, such as the TLS server name, trust roots and client
  /// certificate, or a database user. It is compared byte for byte, and never logged.
  std::string identity = {};

  bool operator==(const PoolKey&) const noexcept = default;
};

/// The options of a `ConnectionPool`. A time-out or a lifetime of zero means none.
struct PoolOptions {
  /// The most connections for each key on each loop. Those that are being opened or closed count.
  std::size_t max_connections = 64;
  /// How many acquires may wait for a lease to end, for each key on each loop.
  std::size_t max_waiting = 1024;
  /// The most idle connections on each loop, over all keys. Past it, the one that has been idle
  /// longest is closed.
  std::size_t max_idle = 1024;

  /// For all of an acquire: waiting, checking and connecting.
  Duration acquire_timeout = std::chrono::seconds(30);
  /// For one connect step, which goes on when the acquire that caused it has ended.
  Duration connect_timeout = std::chrono::seconds(30);
  /// Close a connection that has been idle for this long.
  Duration idle_timeout = std::chrono::seconds(60);
  /// Close a connection of this age, as soon as it is not leased.
  Duration max_lifetime = {};

  /// Asks whether an idle connection still works, before it is leased. If that fails or throws, the
  /// connection is aborted and the acquire gets another. It runs on the connection's loop, so
  /// several loops may call it at once.
  std::function<Future<void>(const Channel&)> health_check = {};
  /// Check only a connection that has been idle for at least this long.
  Duration health_check_after = {};
  /// A check that takes this long has failed, and its future is cancelled.
  Duration health_check_timeout = std::chrono::seconds(5);
};

/// What a `ConnectionPool` holds, over all loops and keys.
struct PoolStats {
  /// A key counts once for each loop on which it has a connection or a waiter.
  std::size_t keys = 0;
  /// The acquires that wait.
  std::size_t waiters = 0;

  /// Being opened. Each connection is in one of these five.
  std::size_t connecting = 0;
  /// Open, and ready for a lease.
  std::size_t idle = 0;
  /// In a health check.
  std::size_t checking = 0;
  /// In use.
  std::size_t leased = 0;
  /// Given up, and not yet closed.
  std::size_t closing = 0;

  /// A total: the connect steps that succeeded.
  std::uint64_t opened = 0;
  /// A total: the leases of a connection that had been idle.
  std::uint64_t reused = 0;

  bool operator==(const PoolStats&) const noexcept = default;
};

/// Keeps client connections open and lends them out, apart for each loop and `PoolKey`.
///
///     ConnectionPool pool(workers, Bootstrap{}.handler(add_client), {.max_connections = 8});
///     ctx.listen(pool.acquire({upstream}), [](Result<Lease> lease) { use(std::move(lease)); });
///
/// A caller on one of its loops gets a connection on that loop. Any other gets one on the loop that
/// the group picks. An idle connection that closes, or reads anything, is evicted; see `PoolGuard`.
///
/// An acquire fails through its future. A counted handle: dropping the last one closes the pool.
/// Any thread.
class ConnectionPool {
 public:
  /// The connect step: makes a connection on `loop`, and completes when it is ready for use, such
  /// as after a handshake. It runs on that loop. If it fails, it closes what it has opened. Its
  /// future is never cancelled, which could leave its channel without an owner; a connection that
  /// comes too late is aborted.
  using Connector = std::function<Future<Channel>(const EventLoop& loop, const PoolKey& key)>;

  /// Throws `Errc::invalid_option`, or `Errc::invalid_argument` if `connector` is empty.
  ConnectionPool(const Loops& loops, Connector connector, PoolOptions options = {});

  /// Connects to each key's endpoint with `bootstrap`, which needs no group.
  ConnectionPool(const Loops& loops, const Bootstrap& bootstrap, PoolOptions options = {});

  /// The connection that was released last, a new one, or the next to come free. Acquires are
  /// served in order. Take the lease out with `Context::listen`, `then`, `result` or `get`.
  ///
  /// Fails with the connect step's error, `Errc::acquire_timeout`, `Errc::loop_shut_down`, or
  /// `Errc::rejected` if the pool is closed or has `max_waiting`. Cancelling or dropping the future
  /// loses no connection.
  [[nodiscard]] Future<Lease> acquire(const PoolKey& key) const;

  /// An idle connection on the caller's loop that needs no health check, or else an empty lease.
  /// Neither this nor a `release` on the loop takes a lock or allocates.
  [[nodiscard]] Lease try_acquire(const PoolKey& key) const;

  /// Refuses further acquires, fails those that wait, and closes each connection as soon as it is
  /// not leased. Succeeds when all have closed.
  Future<void> close() const;

  /// The same, but still serves the acquires that wait. After `timeout` it fails them, and aborts
  /// every connection that is left.
  Future<void> drain(Duration timeout) const;

  /// Read without stopping the loops, so the figures of a busy pool may not add up.
  [[nodiscard]] PoolStats stats() const noexcept;

 private:
  std::shared_ptr<detail::PoolCore> core_;
};

}  // namespace seine
