#pragma once

#include <string>
#include <string_view>

namespace seine::http::detail {

/// Percent-encodes all but the unreserved characters and `keep`, and leaves alone what is encoded
/// already. So a second pass changes nothing.
std::string complete_encoding(std::string_view text, std::string_view keep);

/// What a path, a query or a fragment may hold besides the unreserved characters.
inline constexpr std::string_view target_punctuation = "!$&'()*+,;=:@/?";

}  // namespace seine::http::detail
