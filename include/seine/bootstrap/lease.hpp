#pragma once

#include <memory>
#include <utility>

#include "seine/channel/channel.hpp"

namespace seine {

namespace detail {
class PoolMember;
}

/// The sole use of one connection of a `ConnectionPool`.
///
///     Lease lease = pool.acquire(key).get();
///     Reply reply = call(lease.channel(), request);  // if this throws, the connection closes
///     lease.release();
///
/// Only `release` puts a connection that was used back. Dropping the lease closes it, since a
/// response may still be on its way. But if `channel` was never called, nothing was sent, and it
/// goes back.
///
/// Move-only; one thread at a time, which may be any. It may outlive its pool and its loop. An
/// empty lease, such as one that was released or moved from, throws `Errc::illegal_state` from
/// `channel`, `is_current`, `release` and `discard`.
class Lease {
 public:
  /// An empty one.
  Lease() noexcept = default;
  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease();

  /// Whether it is not empty.
  explicit operator bool() const noexcept { return member_ != nullptr; }

  /// The connection. Use no copy of it after the lease has ended.
  [[nodiscard]] const Channel& channel() const;

  /// Whether the connection had waited in the pool, so that the peer may have been closing it just
  /// as the request went out. If such a one fails before any response, an idempotent request can be
  /// sent again. It keeps its value after the lease has ended.
  [[nodiscard]] bool is_reused() const noexcept { return reused_; }

  /// Whether the pool would lend the connection again: that is open and within `max_lifetime`, and
  /// the pool is not closing. A holder that puts many requests on one lease asks before each.
  /// Loop-only.
  [[nodiscard]] bool is_current() const;

  /// Gives the connection back for the next user. Call it only once every response has been read
  /// in full, and no decoder holds a byte beyond them.
  void release();

  /// Closes the connection, after it has sent what is queued.
  void discard();

 private:
  friend struct detail::Internals;

  Lease(std::shared_ptr<detail::PoolMember> member, bool reused) noexcept
      : member_(std::move(member)), reused_(reused) {}

  void require_member(const char* call) const;

  std::shared_ptr<detail::PoolMember> member_;
  bool reused_ = false;
};

}  // namespace seine
