#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "lanes.hpp"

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

std::size_t find_control(std::string_view text, std::size_t from = 0) noexcept;

inline bool has_control(std::string_view text) noexcept { return flags_any(text, controls_in); }

}  // namespace seine::http::detail
