#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "seine/http/headers.hpp"

namespace seine::http::detail {

/// The fields that the codecs act on, as bits.
enum Known : std::uint32_t {
  other = 0,
  host = 1,
  date = 2,
  expect = 4,
  upgrade = 8,
  connection = 16,
  content_length = 32,
  transfer_encoding = 64,
};

/// Whether `name` is `lower` in any case. It has that size, of 4 or more, and no control character,
/// which this would take for a dash.
inline bool is_named(std::string_view name, std::string_view lower) noexcept {
  const auto differs_at = [&](std::size_t at) {
    std::uint32_t found = 0;
    std::uint32_t wanted = 0;
    std::memcpy(&found, name.data() + at, sizeof found);
    std::memcpy(&wanted, lower.data() + at, sizeof wanted);
    return (found | 0x20202020) ^ wanted;
  };
  std::uint32_t difference = differs_at(lower.size() - 4);
  for (std::size_t at = 0; at + 4 < lower.size(); at += 4) difference |= differs_at(at);
  return difference == 0;
}

inline Known classify(std::string_view name) noexcept {
  // Their sizes and initials spare nearly every other name the comparison.
  constexpr std::string_view initial_by_size = "______eu__c___c__t";
  if (name.size() == 4)
    return is_named(name, "host") ? host : is_named(name, "date") ? date : other;
  if (name.empty() || name.size() >= initial_by_size.size() ||
      (name.front() | 0x20) != initial_by_size[name.size()])
    return other;
  if (name.size() == 10) return is_named(name, "connection") ? connection : other;
  if (name.size() == 14) return is_named(name, "content-length") ? content_length : other;
  if (name.size() == 17) return is_named(name, "transfer-encoding") ? transfer_encoding : other;
  if (name.size() == 7) return is_named(name, "upgrade") ? upgrade : other;
  return is_named(name, "expect") ? expect : other;
}

struct HeadersAccess {
  /// `lines` have been checked, and `known` has the bits of their names.
  static Headers adopt(Bytes lines, std::uint32_t known) noexcept {
    Headers headers;
    headers.lines_ = std::move(lines);
    headers.known_ = known;
    return headers;
  }

  static std::uint32_t known(const Headers& headers) noexcept {
    return headers.empty() ? 0 : headers.known_;
  }
};

/// The value of a `Content-Length`, if it is digits alone and fits.
inline std::optional<std::uint64_t> parse_length(std::string_view text) noexcept {
  std::uint64_t length = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, length);
  return error == std::errc{} && end == last ? std::optional(length) : std::nullopt;
}

inline bool declares_more_than(const Headers& headers, std::uint64_t limit) noexcept {
  const std::optional<std::string_view> length = headers.get("content-length");
  return length && parse_length(*length) > limit;
}

/// The names that frame or route a message, and so are no trailers.
constexpr std::uint32_t head_only =
    host | expect | upgrade | connection | content_length | transfer_encoding;

/// Calls `use` with each element of a comma-separated list that is not empty.
template <class F>
void for_each_element(std::string_view list, F use) {
  while (!list.empty()) {
    std::size_t end = 0;
    for (bool quoted = false; end < list.size() && (quoted || list[end] != ','); ++end) {
      if (list[end] == '"') quoted = !quoted;
      if (list[end] == '\\' && quoted) ++end;
    }
    if (const std::string_view element = trim(list.substr(0, end)); !element.empty()) use(element);
    list.remove_prefix(std::min(end + 1, list.size()));
  }
}

}  // namespace seine::http::detail
