// The lines of RESP. What is refused here throws `Errc::malformed_input`.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace seine::redis::detail {

[[noreturn]] void refuse_syntax(const std::string& reason);

inline bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }

/// Decimal digits, with an optional sign.
bool is_whole_number(std::string_view text) noexcept;

std::int64_t parse_integer(std::string_view text);
double parse_real(std::string_view text);

/// What follows the mark of a string or an aggregate.
struct Length {
  enum class Kind { known, null, streamed };
  Kind kind = Kind::known;
  /// `UINT64_MAX` if it is that or more.
  std::uint64_t count = 0;
};

Length parse_length(char mark, std::string_view text);

/// Copies `text` with a space for each CR and LF, and gives the end of the copy.
inline char* copy_as_line(char* to, std::string_view text) noexcept {
  for (const char c : text) *to++ = c == '\r' || c == '\n' ? ' ' : c;
  return to;
}

}  // namespace seine::redis::detail
