#include "utf8.hpp"

#include <array>
#include <cstddef>
#include <cstring>

namespace seine::websocket::detail {
namespace {

/// Skips whole blocks of `Words` words that are all ASCII.
template <std::size_t Words>
const char* skip_ascii(const char* next, const char* end) noexcept {
  std::array<std::uint64_t, Words> block{};
  for (; static_cast<std::size_t>(end - next) >= sizeof block; next += sizeof block) {
    std::memcpy(block.data(), next, sizeof block);
    std::uint64_t all = 0;
    for (const std::uint64_t word : block) all |= word;
    if ((all & 0x8080808080808080) != 0) break;
  }
  return next;
}

}  // namespace

/// The ranges rule out overlong forms, surrogates and whatever is beyond U+10FFFF.
bool Utf8Validator::begin_character(std::uint8_t lead) noexcept {
  if (lead < 0xc2 || lead > 0xf4) return false;
  missing_ = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
  lowest_ = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  highest_ = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  return true;
}

bool Utf8Validator::feed(std::string_view text) noexcept {
  // A copy stays in registers, while the text might alias the members.
  Utf8Validator state = *this;
  const char* next = text.data();
  const char* const end = next + text.size();
  while (next != end) {
    const auto byte = static_cast<std::uint8_t>(*next++);
    if (state.missing_ > 0) {
      if (byte < state.lowest_ || byte > state.highest_) return false;
      --state.missing_;
      state.lowest_ = 0x80;
      state.highest_ = 0xbf;
    } else if (byte >= 0x80) {
      if (!state.begin_character(byte)) return false;
    } else {
      next = skip_ascii<1>(skip_ascii<4>(next, end), end);
      while (next != end && static_cast<std::uint8_t>(*next) < 0x80) ++next;
    }
  }
  *this = state;
  return true;
}

}  // namespace seine::websocket::detail
