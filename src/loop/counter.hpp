#pragma once

#include <atomic>
#include <cstdint>

namespace seine::detail {

/// A number that one thread writes and any may read. Adding is a plain load and store.
class Counter {
 public:
  void add(std::uint64_t count = 1) noexcept { set(get() + count); }
  void subtract(std::uint64_t count = 1) noexcept { set(get() - count); }
  void set(std::uint64_t value) noexcept { value_.store(value, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const noexcept {
    return value_.load(std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> value_{0};
};

}  // namespace seine::detail
