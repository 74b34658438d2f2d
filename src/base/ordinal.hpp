#pragma once

#include <atomic>
#include <cstdint>

namespace seine::detail {

/// Numbers objects in the order that they are made, for a container that is walked. Walking them
/// by address would keep a simulation from replaying. Any thread.
inline std::uint64_t next_ordinal() noexcept {
  static constinit std::atomic<std::uint64_t> made{0};
  return made.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace seine::detail
