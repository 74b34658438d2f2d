#include "syntax.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <limits>

#include "seine/base/error.hpp"
#include "seine/base/text.hpp"

namespace seine::redis::detail {
namespace {

/// Takes a sign off the front of `text`, and says whether that was a minus.
bool take_sign(std::string_view& text) noexcept {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  return is_negative;
}

std::string_view take_digits(std::string_view& text) noexcept {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

/// `UINT64_MAX` if it is that or more.
std::uint64_t value_of(std::string_view digits) noexcept {
  std::uint64_t value = UINT64_MAX;
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

/// Redis before 7.2 sends whatever its C library prints, such as `NAN` or `nan(0x1)`.
bool is_nan(std::string_view text) noexcept {
  if (!text.starts_with("nan") && !text.starts_with("NAN")) return false;
  return text.size() == 3 || (text[3] == '(' && text.ends_with(')'));
}

}  // namespace

void refuse_syntax(const std::string& reason) { Error(Errc::malformed_input, reason).raise(); }

bool is_whole_number(std::string_view text) noexcept {
  take_sign(text);
  return !take_digits(text).empty() && text.empty();
}

std::int64_t parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const std::size_t plus = text.starts_with('+') ? 1 : 0;
  if (!is_whole_number(text) ||
      std::from_chars(text.data() + plus, text.data() + text.size(), value).ec != std::errc()) {
    refuse_syntax(quote(text) + " is not an integer of 64 bits");
  }
  return value;
}

double parse_real(std::string_view text) {
  std::string_view rest = text;
  const double sign = take_sign(rest) ? -1 : 1;
  if (rest == "inf") return sign * std::numeric_limits<double>::infinity();
  if (is_nan(rest)) return std::numeric_limits<double>::quiet_NaN();

  const auto required_digits = [&] {
    const std::string_view digits = take_digits(rest);
    if (digits.empty()) refuse_syntax(quote(text) + " is not a real number");
    return digits;
  };
  std::string digits(required_digits());
  std::int64_t exponent = 0;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    const std::string_view fraction = required_digits();
    digits += fraction;
    exponent -= static_cast<std::int64_t>(fraction.size());
  }
  if (rest.starts_with('e') || rest.starts_with('E')) {
    rest.remove_prefix(1);
    const std::int64_t direction = take_sign(rest) ? -1 : 1;
    const std::uint64_t power = std::min<std::uint64_t>(value_of(required_digits()), INT32_MAX);
    exponent += direction * static_cast<std::int64_t>(power);
  }
  if (!rest.empty()) refuse_syntax(quote(text) + " is not a real number");
  // libc++ 19 has no `from_chars` for reals. Without a point, `strtod` is the same in any locale.
  return sign * std::strtod((digits + 'e' + std::to_string(exponent)).c_str(), nullptr);
}

Length parse_length(char mark, std::string_view text) {
  if (!text.empty() && std::ranges::all_of(text, is_digit)) return {.count = value_of(text)};
  if (text == "-1" && (mark == '$' || mark == '*')) return {.kind = Length::Kind::null};
  if (text == "?" && std::string_view("$*~%").contains(mark)) {
    return {.kind = Length::Kind::streamed};
  }
  refuse_syntax(quote(text) + " is not a length for '" + mark + '\'');
}

}  // namespace seine::redis::detail
