#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace load {

/// Counts durations in 64 buckets for each power of two, so the error is below 1.6%.
class Histogram {
 public:
  void add(std::chrono::nanoseconds duration) {
    const auto ns = static_cast<std::uint64_t>(duration.count());
    const auto shift = static_cast<std::size_t>(std::bit_width(ns / (2 * steps)));
    ++buckets_[shift * steps + (ns >> shift)];
    ++count_;
  }

  [[nodiscard]] double percentile_us(double fraction) const {
    std::uint64_t seen = 0;
    for (std::size_t i = 0; i < buckets_.size(); ++i) {
      seen += buckets_[i];
      if (static_cast<double>(seen) <= fraction * static_cast<double>(count_)) continue;
      const std::size_t shift = std::max<std::size_t>(i / steps, 1) - 1;
      const double middle = static_cast<double>(i - shift * steps) + 0.5;
      return middle * static_cast<double>(std::uint64_t{1} << shift) / 1000;
    }
    return 0;
  }

 private:
  static constexpr std::size_t steps = 64;

  std::vector<std::uint64_t> buckets_ = std::vector<std::uint64_t>(64 * steps);
  std::uint64_t count_ = 0;
};

}  // namespace load
