#pragma once

#include <string_view>

#include "seine/compress/format.hpp"

namespace seine::detail {

/// Whether more bytes after `start` could complete a magic number. It never holds for four bytes,
/// nor for a whole stream or a flushed one in any format, so a reader may wait while it does.
bool is_partial_magic(std::string_view start) noexcept;

/// The name of the format whose magic number `start` is, or nothing.
std::string_view format_with_magic(std::string_view start) noexcept;

/// Whether `start` is a magic number of `format`, or the beginning of one.
bool agrees_with_magic(std::string_view start, compress::Format format) noexcept;

}  // namespace seine::detail
