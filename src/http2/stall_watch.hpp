#pragma once

#include <cstdint>
#include <utility>

#include "seine/base/time.hpp"

namespace seine::http2::detail {

/// Fewer bytes are no progress, or a peer could keep a stream for ever by taking one now and then.
constexpr std::uint64_t least_progress = 1024;

/// Times a wait by being asked now and then, so that what ends the wait need not read the clock.
class StallWatch {
 public:
  /// Whether it has been waiting at the same `progress` for `limit`, unless that is zero.
  bool has_lasted(bool is_waiting, std::uint64_t progress, TimePoint now, Duration limit) noexcept {
    const bool has_moved = std::exchange(progress_, progress) != progress;
    if (!is_waiting || limit <= Duration::zero()) {
      since_ = TimePoint::max();
      return false;
    }
    if (has_moved || since_ == TimePoint::max()) since_ = now;
    return now - since_ >= limit;
  }

 private:
  TimePoint since_ = TimePoint::max();
  std::uint64_t progress_ = 0;
};

}  // namespace seine::http2::detail
