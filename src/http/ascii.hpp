#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

#include "seine/http/text.hpp"

namespace seine::http::detail {

inline bool starts_ignoring_case(std::string_view text, std::string_view start) noexcept {
  return equals_ignoring_case(text.substr(0, start.size()), start);
}

/// Takes from `text` what comes before the first `separator`, and drops that too.
inline std::string_view take_part(std::string_view& text, char separator) noexcept {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

/// The value of a text that is all digits, or `UINT64_MAX` if it is more.
inline std::optional<std::uint64_t> parse_saturating(std::string_view text) noexcept {
  std::uint64_t value = UINT64_MAX;
  const char* end = text.data() + text.size();
  if (text.empty() || std::from_chars(text.data(), end, value).ptr != end) return std::nullopt;
  return value;
}

}  // namespace seine::http::detail
