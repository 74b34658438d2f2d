#pragma once

#include <string>
#include <string_view>

#include "seine/base/time.hpp"

namespace seine {

/// A peer's or a user's text, fit for an error message or a log: shortened, in quotes, and with
/// control characters and bytes that are not UTF-8 written as `\xNN`. Any thread.
std::string quote(std::string_view text);

/// A duration for an error message, such as `250 ms`. Any thread.
std::string describe(Duration span);

}  // namespace seine
