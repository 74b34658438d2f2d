#pragma once

#include <cstdint>
#include <memory>

namespace seine {

namespace detail {
struct SharedBuckets;
}

/// A limit on traffic in one direction.
struct Rate {
  /// The rate over time. Zero means no limit.
  std::uint64_t bytes_per_second = 0;
  /// How many bytes may go at once after a quiet time. Zero means a tenth of a second's worth.
  std::uint64_t burst = 0;

  bool operator==(const Rate&) const noexcept = default;
};

/// The rates of a `TrafficShaper` or a `TrafficLimiter`.
struct TrafficLimits {
  Rate read = {};   ///< For what is received.
  Rate write = {};  ///< For what is sent.

  bool operator==(const TrafficLimits&) const noexcept = default;
};

/// Limits on the sum of many channels' traffic, which their `TrafficShaper`s share.
///
///     TrafficLimiter uplink({.write = {.bytes_per_second = 10'000'000}});
///     pipeline.add_first<TrafficShaper>({.overall = uplink});
///
/// Channels that have to wait take turns of equal size, whichever loops they are on. Invalid limits
/// throw `Errc::invalid_option`. A counted handle. Any thread.
class TrafficLimiter {
 public:
  /// Throws `Errc::invalid_option` for a burst without a rate, as `set_limits` does.
  explicit TrafficLimiter(const TrafficLimits& limits);

  /// Changes the limits. Channels that are waiting follow within a second.
  void set_limits(const TrafficLimits& limits) const;

  /// Those that were last set.
  [[nodiscard]] TrafficLimits limits() const;

 private:
  friend class TrafficShaper;

  std::shared_ptr<detail::SharedBuckets> buckets_;
};

}  // namespace seine
