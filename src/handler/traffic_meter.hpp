#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "handler/token_bucket.hpp"

namespace seine::detail {

/// One direction of one channel, with its own bucket and perhaps a shared one.
///
/// It has one claim at a time, which is what makes the shared bucket a round robin. A claim waits
/// for the channel's own bucket first, so that it books no shared time that it could not use.
class TrafficMeter {
 public:
  /// Either bytes, or a time to wait before asking again.
  struct Answer {
    std::uint64_t granted = 0;
    Duration wait;
  };

  explicit TrafficMeter(std::shared_ptr<SharedBucket> shared) : shared_(std::move(shared)) {}

  [[nodiscard]] const Rate& rate() const noexcept { return own_.rate(); }
  void set_rate(const Rate& rate) noexcept { own_.set_rate(rate); }
  [[nodiscard]] bool is_limited() const noexcept { return own_.is_limited() || is_shared(); }
  [[nodiscard]] bool is_shared() const noexcept {
    return shared_ && shared_->is_limited.load(std::memory_order_relaxed);
  }

  /// Takes `bytes` if they are there now.
  bool try_take(TimePoint now, std::uint64_t bytes);

  /// Asks for a turn's worth of `wanted` bytes, but no fewer than `least`. While a claim is
  /// waiting, it answers for that one.
  Answer request(TimePoint now, std::uint64_t wanted, std::uint64_t least);

  /// Leaves `debt` to the channels that go on, but for what a claim has already booked.
  void bequeath(TimePoint now, std::uint64_t debt);

 private:
  struct Claim {
    std::uint64_t bytes;
    TimePoint due;
    /// The count of changes of the bucket that it waits for, when it was booked.
    std::uint64_t changes;
    bool waits_for_shared = false;
  };

  Claim open_claim(TimePoint now, std::uint64_t wanted, std::uint64_t least);
  [[nodiscard]] bool is_outdated(const Claim& claim) const;

  TokenBucket own_;
  std::shared_ptr<SharedBucket> shared_;
  std::optional<Claim> claim_;
};

}  // namespace seine::detail
