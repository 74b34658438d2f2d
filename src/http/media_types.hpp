#pragma once

#include <string_view>

namespace seine::http::detail {

/// The `Content-Type` for an extension in lower case, or `application/octet-stream`.
std::string_view media_type_of(std::string_view extension) noexcept;

}  // namespace seine::http::detail
