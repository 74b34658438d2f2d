#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace seine::http::detail {

struct ByteRange {
  std::uint64_t begin;
  /// One past the last byte.
  std::uint64_t end;
};

/// What a `Range` field selects from `size` bytes. No byte is in two ranges, and there are none if
/// it cannot be satisfied. Gives nothing for a field to ignore: a broken one, one in another unit,
/// one with more than `max_ranges`, and any for an empty file.
std::optional<std::vector<ByteRange>> select_ranges(std::string_view field, std::uint64_t size,
                                                    std::size_t max_ranges);

}  // namespace seine::http::detail
