#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "seine/compress/compressor.hpp"
#include "seine/http/headers.hpp"

namespace seine::http::detail {

/// All that can be decompressed, as a value for `Accept-Encoding`.
inline constexpr std::string_view known_codings = "gzip, deflate, br, zstd";

/// HTTP's name for `format`, or nothing if it has none.
std::string_view coding_name(compress::Format format) noexcept;

std::optional<compress::Format> format_named(std::string_view coding) noexcept;

/// The first of `offers` with the highest weight in `Accept-Encoding`, or null for no coding.
const compress::CompressOptions* choose_coding(const Headers& request,
                                               std::span<const compress::CompressOptions> offers);

}  // namespace seine::http::detail
