#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "seine/base/time.hpp"
#include "seine/handler/traffic_limiter.hpp"

namespace seine::detail {

/// Throws `Errc::invalid_option`.
void check_limits(const TrafficLimits& limits);

/// A balance of bytes that grows at a rate, up to a burst. Taking more than it has books a time
/// behind all earlier bookings, so takers queue without knowing of each other.
class TokenBucket {
 public:
  /// A new rate keeps the bookings that are due this soon, and forgets the others. So whoever
  /// waits for longer has to look at `changes` this often.
  static constexpr std::chrono::seconds horizon{1};

  [[nodiscard]] const Rate& rate() const noexcept { return rate_; }
  [[nodiscard]] bool is_limited() const noexcept { return rate_.bytes_per_second > 0; }
  [[nodiscard]] std::uint64_t changes() const noexcept { return changes_; }
  void set_rate(const Rate& rate) noexcept;

  [[nodiscard]] bool has(TimePoint now, std::uint64_t bytes) noexcept;

  /// How much to take in one turn: what is there, or else a slice that keeps the flow smooth.
  [[nodiscard]] std::uint64_t offer(TimePoint now) noexcept;

  /// Gives the time from which `bytes` may be used.
  TimePoint take(TimePoint now, std::uint64_t bytes) noexcept;

 private:
  [[nodiscard]] double per_second() const noexcept;
  [[nodiscard]] double burst() const noexcept;
  void refill(TimePoint now) noexcept;

  Rate rate_;
  double balance_ = 0;
  TimePoint refilled_;
  std::uint64_t changes_ = 0;
};

struct SharedBucket {
  std::mutex mutex;
  TokenBucket bucket;
  /// Spares the lock in a direction that has no limit.
  std::atomic<bool> is_limited{false};
};

struct SharedBuckets {
  SharedBucket read;
  SharedBucket write;
};

}  // namespace seine::detail
