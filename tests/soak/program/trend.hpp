#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace soak {

/// How far evenly spaced `samples` rise from the first to the last, by the median of the slopes
/// between all pairs (Theil and Sen). So a burst counts for little, and a slow leak in full.
inline double rise_of(std::span<const double> samples) {
  std::vector<double> slopes;
  for (std::size_t late = 0; late < samples.size(); ++late) {
    for (std::size_t early = 0; early < late; ++early) {
      slopes.push_back((samples[late] - samples[early]) / static_cast<double>(late - early));
    }
  }
  if (slopes.empty()) return 0;
  const auto middle = slopes.begin() + std::ssize(slopes) / 2;
  std::ranges::nth_element(slopes, middle);
  return *middle * static_cast<double>(samples.size() - 1);
}

}  // namespace soak
