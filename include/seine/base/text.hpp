#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "seine/base/time.hpp"

namespace seine {

/// A peer's or a user's text, fit for an error message or a log: shortened, in quotes, and with
/// control characters and bytes that are not UTF-8 written as `\xNN`. Any thread.
std::string quote(std::string_view text);

/// A duration for an error message, such as `250 ms`. Any thread.
std::string describe(Duration span);

/// `c` in lower case if it is an ASCII letter, whatever the locale, as protocols ask. Any thread.
constexpr char to_lower(char c) noexcept {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

/// The same for each byte of `text`.
std::string to_lower(std::string_view text);

/// Whether two texts differ at most in the case of ASCII letters. Any thread.
constexpr bool equals_ignoring_case(std::string_view left, std::string_view right) noexcept {
  if (left.size() != right.size()) return false;
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (to_lower(left[i]) != to_lower(right[i])) return false;
  }
  return true;
}

}  // namespace seine
