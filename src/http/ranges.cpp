#include "ranges.hpp"

#include <algorithm>

#include "ascii.hpp"

namespace seine::http::detail {
namespace {

/// Reads `first-last`, `first-` or `-length`. The range is empty if it lies past the end.
std::optional<ByteRange> parse_range(std::string_view text, std::uint64_t size) noexcept {
  if (!text.contains('-')) return std::nullopt;
  const std::string_view front = take_part(text, '-');
  const std::optional<std::uint64_t> first = parse_saturating(front);
  const std::optional<std::uint64_t> last = parse_saturating(text);
  if (front.empty() && last) return ByteRange{.begin = size - std::min(*last, size), .end = size};
  if (!first || (!text.empty() && (!last || *last < *first))) return std::nullopt;
  return ByteRange{.begin = std::min(*first, size),
                   .end = std::min(last.value_or(size), size - 1) + 1};
}

/// Joins those that overlap or touch, so that a short request cannot ask for a file many times.
std::vector<ByteRange> coalesce(std::vector<ByteRange> ranges) {
  std::ranges::sort(ranges, {}, &ByteRange::begin);
  std::vector<ByteRange> joined;
  for (const ByteRange& range : ranges) {
    if (joined.empty() || range.begin > joined.back().end) {
      joined.push_back(range);
    } else {
      joined.back().end = std::max(joined.back().end, range.end);
    }
  }
  return joined;
}

}  // namespace

std::optional<std::vector<ByteRange>> select_ranges(std::string_view field, std::uint64_t size,
                                                    std::size_t max_ranges) {
  if (size == 0 || !equals_ignoring_case(take_part(field, '='), "bytes")) return std::nullopt;
  std::vector<ByteRange> ranges;
  std::size_t count = 0;
  while (!field.empty()) {
    const std::string_view text = trim(take_part(field, ','));
    if (text.empty()) continue;
    const std::optional<ByteRange> range = parse_range(text, size);
    if (!range || ++count > max_ranges) return std::nullopt;
    if (range->begin < range->end) ranges.push_back(*range);
  }
  if (count == 0) return std::nullopt;
  // The client's order stands unless some were joined.
  std::vector<ByteRange> joined = coalesce(ranges);
  return joined.size() < ranges.size() ? std::move(joined) : std::move(ranges);
}

}  // namespace seine::http::detail
