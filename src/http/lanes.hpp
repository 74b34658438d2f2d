#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/// Sixteen characters at a time, which every 64-bit CPU can do.
namespace seine::http::detail {

constexpr std::size_t lane_count = 16;

using Lanes [[gnu::vector_size(lane_count)]] = std::uint8_t;

/// What comparing them gives: all bits or none, in each.
using LaneFlags = decltype(Lanes{} == 0);

template <class Word>
Word load(const char* bytes) noexcept {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

#ifdef __SSE2__

inline unsigned bits_of(LaneFlags flags) noexcept {
  return static_cast<unsigned>(_mm_movemask_epi8(std::bit_cast<__m128i>(flags)));
}

inline bool is_any(LaneFlags flags) noexcept { return bits_of(flags) != 0; }

/// Only if `is_any`.
inline std::size_t first_flagged(LaneFlags flags) noexcept {
  return static_cast<unsigned>(__builtin_ctz(bits_of(flags)));
}

#else

inline bool is_any(LaneFlags flags) noexcept {
  const auto [first, second] = std::bit_cast<std::array<std::uint64_t, 2>>(flags);
  return (first | second) != 0;
}

inline std::size_t first_flagged(LaneFlags flags) noexcept {
  const auto before = [](std::uint64_t half) {
    constexpr bool is_little = std::endian::native == std::endian::little;
    return static_cast<std::size_t>(is_little ? std::countr_zero(half) : std::countl_zero(half)) /
           8;
  };
  const auto [first, second] = std::bit_cast<std::array<std::uint64_t, 2>>(flags);
  return first != 0 ? before(first) : 8 + before(second);
}

#endif

/// Each character of a text of 1 to 16 in some lane, and no other in any.
[[gnu::always_inline]] inline Lanes sample(std::string_view text) noexcept {
  using Halves [[gnu::vector_size(lane_count)]] = std::uint64_t;
  const char* const end = text.data() + text.size();
  if (text.size() >= 8) {
    return std::bit_cast<Lanes>(
        Halves{load<std::uint64_t>(text.data()), load<std::uint64_t>(end - 8)});
  }
  const auto at = [text](std::size_t offset) -> std::uint64_t {
    return static_cast<unsigned char>(text[offset]);
  };
  const std::uint64_t half =
      text.size() >= 4
          ? std::uint64_t{load<std::uint32_t>(text.data())} << 32 | load<std::uint32_t>(end - 4)
          : at(0) * 0x0101010101010000 | at(text.size() / 2) << 8 | at(text.size() - 1);
  return std::bit_cast<Lanes>(Halves{half, half});
}

/// Whether `flag` flags any character of `text`.
template <class Flag>
[[gnu::always_inline]] inline bool flags_any(std::string_view text, Flag flag) noexcept {
  if (text.size() <= lane_count) return !text.empty() && is_any(flag(sample(text)));
  LaneFlags found = flag(load<Lanes>(text.data() + text.size() - lane_count));
  for (std::size_t at = 0; at + lane_count < text.size(); at += lane_count) {
    found |= flag(load<Lanes>(text.data() + at));
  }
  return is_any(found);
}

/// One addition moves the range to the top of the signed values, which is how SSE2 compares.
template <char lowest, char highest>
LaneFlags outside(Lanes lanes) noexcept {
  // Not `LaneFlags`, which Clang makes of `char`. That is unsigned on Arm.
  using Signed [[gnu::vector_size(lane_count)]] = std::int8_t;
  const Lanes moved = lanes + static_cast<std::uint8_t>(INT8_MAX - highest);
  return std::bit_cast<Signed>(moved) < static_cast<std::int8_t>(INT8_MAX - (highest - lowest));
}

/// The tab is no control character here.
inline LaneFlags controls_in(Lanes lanes) noexcept {
  return ((lanes < 0x20) & (lanes != '\t')) | (lanes == 0x7f);
}

/// Also flags the tab and what is not ASCII, for which it is quicker.
inline LaneFlags unprintable_in(Lanes lanes) noexcept { return outside<' ', '~'>(lanes); }

/// Flags all but letters, digits, `-` and `.`, of which nearly every name and host is made.
inline LaneFlags unusual_in(Lanes lanes) noexcept {
  return outside<'a', 'z'>(lanes | 0x20) & (outside<'-', '9'>(lanes) | (lanes == '/'));
}

/// The offset of the first character that `flag` flags, or the size. At least `lane_count` must be
/// left at `from`.
template <class Flag>
[[gnu::always_inline]] inline std::size_t find_flagged(std::string_view text, std::size_t from,
                                                       Flag flag) noexcept {
  // The last look overlaps what has been seen, so nothing past the end is read.
  for (const std::size_t last = text.size() - lane_count;;
       from = std::min(from + lane_count, last)) {
    const LaneFlags flags = flag(load<Lanes>(text.data() + from));
    if (is_any(flags)) return from + first_flagged(flags);
    if (from == last) return text.size();
  }
}

}  // namespace seine::http::detail
