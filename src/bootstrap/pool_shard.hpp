#pragma once

#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "bootstrap/connect_attempt.hpp"
#include "bootstrap/loop_resident.hpp"
#include "bootstrap/pool_bucket.hpp"

namespace seine::detail {

/// What the loops of a pool share. It never changes.
struct PoolSettings {
  ConnectionPool::Connector connector;
  Unwanted unwanted;
  PoolOptions options;
};

/// `cause`, as the failure of an acquire.
Error acquire_error(const PoolKey& key, const Error& cause) noexcept;
Error closed_pool_error() noexcept;

/// All that a pool has on one loop. Loop-only, but for `loop` and `add_stats_to`.
class PoolShard final : public LoopResident, public std::enable_shared_from_this<PoolShard> {
 public:
  /// Only the loop writes it, so it needs no read-modify-write.
  class Counter {
   public:
    void add(std::uint64_t n) noexcept { value_.store(get() + n, std::memory_order_relaxed); }
    void subtract(std::uint64_t n) noexcept { value_.store(get() - n, std::memory_order_relaxed); }
    [[nodiscard]] std::uint64_t get() const noexcept {
      return value_.load(std::memory_order_relaxed);
    }

   private:
    std::atomic<std::uint64_t> value_{0};
  };

  struct Counters {
    Counter keys;
    Counter waiters;
    Counter opened;
    Counter reused;
    std::array<Counter, pool_stage_count> members;
  };

  PoolShard(const EventLoop& loop, std::shared_ptr<const PoolSettings> settings);

  [[nodiscard]] const EventLoop& loop() const noexcept { return loop_; }
  void add_stats_to(PoolStats& total) const noexcept;

  [[nodiscard]] Lease try_acquire(const PoolKey& key);
  void acquire(const PoolKey& key, Promise<Lease> promise);

  /// Drains if there is a `timeout`. It keeps `until_closed` until no member is left.
  /// Without memory for one of those two it throws, but is closed all the same.
  void close(std::optional<Duration> timeout, std::shared_ptr<void> until_closed);

  // For its buckets.

  [[nodiscard]] const PoolSettings& settings() const noexcept { return *settings_; }
  [[nodiscard]] Counters& counters() noexcept { return counters_; }

  [[nodiscard]] bool takes_acquires() const noexcept;
  [[nodiscard]] bool serves_waiters() const noexcept;
  [[nodiscard]] bool is_out_of_time() const noexcept { return phase_ == Phase::aborting; }

  /// Why it does not take acquires.
  [[nodiscard]] Error refusal() const;

  /// `member` has entered its stage, or is about to leave it.
  void note_entry(PoolMember& member) noexcept;
  void note_exit(PoolMember& member) noexcept;

  /// Enforces `max_idle`.
  void trim_idle();

  /// Whether `bucket` has not been destroyed.
  [[nodiscard]] bool holds(const PoolBucket* bucket) const noexcept;

  /// Destroys `bucket`, and perhaps this.
  void forget(PoolBucket& bucket);

 private:
  enum class Phase { open, draining, closing, aborting };

  struct KeyHash {
    std::size_t operator()(const PoolKey& key) const noexcept;
  };

  void enter(Phase phase);
  void loop_shut_down() override;
  void finish();

  const EventLoop loop_;
  const std::shared_ptr<const PoolSettings> settings_;
  Phase phase_ = Phase::open;
  std::unordered_map<PoolKey, PoolBucket, KeyHash> buckets_;
  /// The idle members of all keys, the longest idle first.
  std::list<PoolMember*> idle_order_;
  Timer drain_timer_;
  TimePoint drain_deadline_ = TimePoint::max();
  std::vector<std::shared_ptr<void>> until_closed_;
  Counters counters_;
};

}  // namespace seine::detail
