#pragma once

#include <atomic>
#include <cstddef>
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

/// What a loop and its channels count. Only the loop writes them.
struct LoopCounters {
  /// A connection counts from when it turns active. Each of these needs one `connection_closed`.
  void connection_opened() noexcept {
    total_connections.add();
    open_connections.add();
  }
  void connection_closed() noexcept { open_connections.subtract(); }

  /// Bytes that a channel has taken from its transport, or that its transport has taken from it.
  void received(std::size_t count) noexcept { bytes_received.add(count); }
  void sent(std::size_t count) noexcept { bytes_sent.add(count); }

  Counter open_connections;
  Counter total_connections;
  Counter bytes_received;
  Counter bytes_sent;
};

}  // namespace seine::detail
