#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace seine::http {

/// Such as `Sun, 06 Nov 1994 08:49:37 GMT`. Years beyond 0 to 9999 are clamped. Any thread.
std::string format_date(std::chrono::sys_seconds time);

/// The `calendar_time` in that form, which each thread formats once a second. The view lasts until
/// the thread's next call.
std::string_view current_date();

/// Reads that form and the two obsolete ones of RFC 9110, in any letter case. Any thread.
std::optional<std::chrono::sys_seconds> parse_date(std::string_view text);

}  // namespace seine::http
