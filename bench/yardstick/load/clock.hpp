#pragma once

#include <chrono>

namespace load {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// How long a server may take to answer before the run fails.
inline constexpr Seconds reply_timeout{5};

inline Clock::time_point after(Seconds duration) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(duration);
}

}  // namespace load
