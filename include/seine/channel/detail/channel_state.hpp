#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "seine/buffer/detail/block.hpp"

namespace seine::detail {

/// Writes up to this size are copied together, which costs less than sending them apart.
constexpr std::size_t max_copied_write = 1024;

/// The part of a channel that inline code on the hot path uses.
struct ChannelState {
  /// Appends a short write in place, behind `prefix`, or gives false.
  [[gnu::always_inline]] bool try_append(std::span<const std::byte> prefix,
                                         std::span<const std::byte> bytes) noexcept {
    std::byte* const to = window_begin;
    const std::size_t size = prefix.size() + bytes.size();
    if (bytes.size() > max_copied_write || size >= window_size()) [[unlikely]] {
      return false;
    }
    window_begin = to + size;
    copy_bytes(to, prefix.data(), prefix.size());
    copy_bytes(to + prefix.size(), bytes.data(), bytes.size());
    return true;
  }

  [[nodiscard]] std::size_t window_size() const noexcept {
    return static_cast<std::size_t>(window_end - window_begin);
  }

  void retain() noexcept { references.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept;

  /// Notes that a flush is due.
  void mark_unflushed();

  /// Does what had to wait until no handler was in the middle of a write.
  void finish_writes() noexcept;

  /// Room at the end of the send queue in which a write has no effect but its bytes: the channel is
  /// open and marked for a flush, and no mark or limit lies within. Empty at all other times.
  std::byte* window_begin = nullptr;
  std::byte* window_end = nullptr;

  std::atomic<std::uint32_t> references{1};
  std::atomic<std::uint32_t> pauses{0};
  /// How many handlers are inside `write`. Until it is zero, no completion or writability event
  /// runs, since one could write between the parts of a message.
  std::uint32_t write_depth = 0;
  /// The hash of its handles. With an address in its place, a simulation would not replay.
  std::uint32_t serial = 0;
  bool writes_need_finishing = false;
  /// Closing or closed.
  bool closing = false;
  /// Closed by an error that no handler took: decoders drop their input.
  bool failed = false;
  /// A child that its parent carries, as a connection carries its streams.
  bool is_carried = false;
  std::atomic<bool> writable{true};
};

}  // namespace seine::detail
