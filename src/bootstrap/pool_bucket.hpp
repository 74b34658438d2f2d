#pragma once

#include <array>
#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "bootstrap/pool_member.hpp"
#include "seine/bootstrap/connection_pool.hpp"

namespace seine::detail {

class PoolShard;

enum class LeaseEnd { released, unused, discarded };

/// The members and the waiters of one key on one loop. Loop-only.
///
/// - A member belongs to no waiter: whichever is ready first goes to the oldest. So a waiter that
///   leaves has nothing to give back.
/// - Idle members go to waiters, and connects and checks start, only in `advance`, which a timer
///   runs. So the read that ended one lease is over before the next begins, and neither an acquire
///   nor a release runs another user's code.
/// - Only `advance` and the loop's shutdown destroy a bucket, so it outlives every other call into
///   user code.
/// - A failed allocation costs one waiter or one member. Only `enqueue` throws.
class PoolBucket {
 public:
  PoolBucket(PoolShard& shard, PoolKey key);
  PoolBucket(const PoolBucket&) = delete;
  PoolBucket& operator=(const PoolBucket&) = delete;

  [[nodiscard]] const PoolKey& key() const noexcept { return key_; }

  [[nodiscard]] bool takes_acquires() const noexcept;

  /// Empty if the caller would have to wait.
  [[nodiscard]] Lease try_lend();
  /// Takes `promise`, unless it throws.
  void enqueue(Promise<Lease>& promise);
  void take_back(PoolMember& member, LeaseEnd end);

  /// Closes a member, which keeps its slot until that is done.
  void retire(PoolMember& member);

  /// Aborts a member that is at fault.
  void evict(PoolMember& member, std::string_view why, const Error* cause = nullptr);

  /// Frees the slot of a member that has closed, or never opened.
  void remove(PoolMember& member);

  /// Has `advance` run soon.
  void wake() noexcept;

  /// Fails the waiters and forgets the members, whose channels the loop has closed.
  void clear_for_shutdown();

 private:
  using Members = std::list<std::shared_ptr<PoolMember>>;
  struct Waiter;

  void advance();
  /// Takes one step towards serving the waiters, if there is one to take.
  bool serve();
  void wind_down();

  void start_connect();
  void finish_connect(PoolMember& member, Result<Channel> channel);
  void start_check(PoolMember& member);
  void finish_check(PoolMember& member, const Result<void>& outcome);
  void expire(PoolMember& member);

  /// Makes it `idle` or `passed`, or retires it if it is not sound.
  void rest(PoolMember& member, PoolStage stage, TimePoint now);
  Lease lend(PoolMember& member);
  void move(PoolMember& member, PoolStage stage);
  void leave_stage(PoolMember& member);

  /// Takes a waiter out of the queue, and gives its promise.
  Promise<Lease> dismiss(Waiter& waiter);
  /// The same, for one that has timed out or was cancelled.
  Promise<Lease> dismiss_unserved(Waiter& waiter);
  void fail(Waiter& waiter, const Error& error);
  [[nodiscard]] std::string time_out_text() const;

  [[nodiscard]] bool needs_check(const PoolMember& member, TimePoint now) const noexcept;
  [[nodiscard]] Members& in(PoolStage stage) noexcept;
  [[nodiscard]] std::size_t count(PoolStage stage) const noexcept;
  [[nodiscard]] std::size_t member_count() const noexcept;

  /// Whether there are more waiters than members on their way to them.
  [[nodiscard]] bool is_short() const noexcept;

  PoolShard& shard_;
  const PoolOptions& options_;
  const PoolKey key_;
  /// By stage, the latest to enter it last.
  std::array<Members, pool_stage_count> members_;
  std::list<std::shared_ptr<Waiter>> waiters_;
  std::uint64_t waiters_so_far_ = 0;
  /// Failed checks that a new connection is to make up for. The other idle members are older still,
  /// and a waiter should not sit through a time-out for each.
  std::size_t failed_checks_ = 0;
  Timer advance_timer_;
  /// A task stands in for the timer, for which there was no memory.
  bool is_advance_posted_ = false;
};

}  // namespace seine::detail
