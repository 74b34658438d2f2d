#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string_view>
#include <utility>

#include "seine/buffer/copy.hpp"

namespace seine::http::detail {

/// Fills memory whose size has been worked out. As a local variable it stays in two registers,
/// which a `Buffer` cannot.
class Cursor {
 public:
  explicit Cursor(std::span<std::byte> room) noexcept
      : next_(room.data()), end_(room.data() + room.size()) {}

  [[nodiscard]] const std::byte* position() const noexcept { return next_; }

  [[gnu::always_inline]] Cursor& put(std::string_view text) noexcept {
    const auto* from = reinterpret_cast<const std::byte*>(text.data());
    copy_bytes(claim(text.size()), from, text.size());
    return *this;
  }

  [[gnu::always_inline]] Cursor& put(std::uint64_t number) noexcept {
    std::size_t digits = 1;
    for (std::uint64_t rest = number; rest >= 10; rest /= 10) ++digits;
    std::byte* const first = claim(digits);
    for (; digits > 0; number /= 10) first[--digits] = static_cast<std::byte>('0' + number % 10);
    return *this;
  }

 private:
  [[gnu::always_inline]] std::byte* claim(std::size_t size) noexcept {
    if (size > static_cast<std::size_t>(end_ - next_)) std::abort();
    return std::exchange(next_, next_ + size);
  }

  std::byte* next_;
  std::byte* end_;
};

}  // namespace seine::http::detail
