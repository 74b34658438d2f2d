#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace seine::http::detail {

using CharacterSet = std::array<bool, 256>;

/// The ASCII letters and digits, and `others`.
constexpr CharacterSet alphanumerics_and(std::string_view others) {
  CharacterSet set{};
  for (std::size_t c = '0'; c <= '9'; ++c) set[c] = true;
  for (std::size_t c = 'a'; c <= 'z'; ++c) set[c] = set[c - 'a' + 'A'] = true;
  for (const char c : others) set[static_cast<unsigned char>(c)] = true;
  return set;
}

inline constexpr CharacterSet token_characters = alphanumerics_and("!#$%&'*+-.^_`|~");

/// How many characters at the front of `text` are in `set`.
constexpr std::size_t span_of(std::string_view text, const CharacterSet& set) noexcept {
  std::size_t count = 0;
  while (count < text.size() && set[static_cast<unsigned char>(text[count])]) ++count;
  return count;
}

/// Gives the offset of the first control character besides the tab at or after `from`, or the size.
/// So one pass finds the end of a line and checks all before it.
using FindControl = std::size_t (*)(std::string_view text, std::size_t from) noexcept;

std::size_t find_control_portably(std::string_view text, std::size_t from) noexcept;

/// The fastest version that this CPU can run.
FindControl fastest_find_control() noexcept;

inline std::size_t find_control(std::string_view text, std::size_t from = 0) noexcept {
  static const FindControl chosen = fastest_find_control();
  return chosen(text, from);
}

template <class Word>
Word load(const char* bytes) noexcept {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// Whether any of eight bytes is below 0x20, which a tab is too, or is 0x7f.
constexpr bool may_have_control(std::uint64_t word) noexcept {
  constexpr std::uint64_t ones = 0x0101010101010101;
  return (((word - ones * 0x20) | ((word ^ (ones * 0x7f)) - ones)) & ~word & (ones * 0x80)) != 0;
}

/// Most values are so short that two words, which may overlap, settle it.
inline bool has_control(std::string_view text) noexcept {
  const char* const end = text.data() + text.size();
  if (text.size() >= 8 && text.size() <= 16) {
    if (!may_have_control(load<std::uint64_t>(text.data())) &&
        !may_have_control(load<std::uint64_t>(end - 8))) {
      return false;
    }
  } else if (text.size() >= 4 && text.size() < 8) {
    const std::uint64_t first = load<std::uint32_t>(text.data());
    if (!may_have_control((first << 32) | load<std::uint32_t>(end - 4))) return false;
  }
  return find_control(text) < text.size();
}

}  // namespace seine::http::detail
