#include "seine/http/cookie.hpp"

#include <algorithm>
#include <array>

#include "ascii.hpp"
#include "months.hpp"
#include "scan.hpp"
#include "seine/base/text.hpp"
#include "seine/http/date.hpp"

namespace seine::http {
namespace {

using detail::parse_saturating;
using detail::span_of;
using detail::starts_ignoring_case;
using detail::take_part;

/// Browsers drop a cookie whose name and value have more.
constexpr std::size_t max_cookie_size = 4096;

constexpr detail::CharacterSet value_characters =
    detail::alphanumerics_and("!#$%&'()*+-./:<=>?@[]^_`{|}~");
constexpr detail::CharacterSet domain_characters = detail::alphanumerics_and("-._");
constexpr detail::CharacterSet date_characters = detail::alphanumerics_and(":");

/// In the order of `SameSite`.
constexpr std::array<std::string_view, 3> same_site_names{"Strict", "Lax", "None"};

std::optional<Field> split_pair(std::string_view pair) noexcept {
  if (!pair.contains('=')) return std::nullopt;
  const std::string_view name = trim(take_part(pair, '='));
  if (name.empty()) return std::nullopt;
  return Field{.name = name, .value = trim(pair)};
}

template <class F>
void for_each_cookie(const Headers& headers, F use) {
  for (std::string_view list : headers.get_all("cookie")) {
    while (!list.empty()) {
      if (const std::optional<Field> cookie = split_pair(take_part(list, ';'))) use(*cookie);
    }
  }
}

bool could_inject(std::string_view text) noexcept {
  return text.contains(';') || detail::find_control(text) < text.size();
}

/// Never the value, which may be a secret.
[[noreturn]] void refuse(std::string_view name, std::string_view problem) {
  Error(Errc::invalid_argument, "the cookie " + quote(name) + " " + std::string(problem)).raise();
}

/// What is wrong with `cookie`, or nothing.
std::string_view fault_of(const SetCookie& cookie) noexcept {
  std::string_view value = cookie.value;
  if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"')) {
    value = value.substr(1, value.size() - 2);
  }
  if (!is_token(cookie.name)) return "has a name that is not a token";
  if (span_of(value, value_characters) < value.size()) {
    return "has a character in its value that must be encoded, as by percent_encode";
  }
  if (cookie.name.size() + cookie.value.size() > max_cookie_size) {
    return "has more than 4096 bytes in its name and value";
  }
  if (span_of(cookie.domain, domain_characters) < cookie.domain.size()) {
    return "has a domain that is not a host name";
  }
  if (could_inject(cookie.path)) return "has a semicolon or a control character in its path";
  if (!cookie.path.empty() && !cookie.path.starts_with('/')) {
    return "has a path that does not start with a slash";
  }
  const bool is_for_host = starts_ignoring_case(cookie.name, "__Host-");
  if (is_for_host && (cookie.path != "/" || !cookie.domain.empty())) {
    return "must have the path / and no domain, because of its prefix";
  }
  if (cookie.secure) return {};
  if (is_for_host || starts_ignoring_case(cookie.name, "__Secure-")) {
    return "must be secure, because of its prefix";
  }
  if (cookie.same_site == SameSite::none) return "must be secure, because of SameSite=None";
  return cookie.partitioned ? "must be secure, because it is partitioned" : "";
}

/// The number that `token` starts with, if it has from `least` to `most` digits.
std::optional<unsigned> leading_number(std::string_view token, std::size_t least,
                                       std::size_t most) noexcept {
  const std::string_view digits = token.substr(0, token.find_first_not_of("0123456789"));
  if (digits.size() < least || digits.size() > most) return std::nullopt;
  return static_cast<unsigned>(*parse_saturating(digits));
}

std::optional<std::chrono::seconds> time_of_day(std::string_view token) noexcept {
  std::chrono::seconds time{};
  for (const unsigned limit : {24U, 60U, 60U}) {
    const std::optional<unsigned> part = leading_number(take_part(token, ':'), 1, 2);
    if (!part || *part >= limit) return std::nullopt;
    time = time * 60 + std::chrono::seconds(*part);
  }
  return time;
}

std::optional<unsigned> month_of(std::string_view token) noexcept {
  for (unsigned i = 0; i < detail::month_names.size(); ++i) {
    if (starts_ignoring_case(token, detail::month_names[i])) return i + 1;
  }
  return std::nullopt;
}

/// Servers write `Expires` in more forms than `parse_date` reads, so RFC 6265 takes the parts in
/// any order.
std::optional<std::chrono::sys_seconds> parse_cookie_date(std::string_view text) noexcept {
  std::optional<std::chrono::seconds> time;
  std::optional<unsigned> day;
  std::optional<unsigned> month;
  std::optional<unsigned> year;
  const auto fill = [](auto& part, auto found) { return !part && (part = found).has_value(); };
  while (!text.empty()) {
    const std::string_view token = text.substr(0, span_of(text, date_characters));
    text.remove_prefix(std::max<std::size_t>(token.size(), 1));
    if (token.contains(':')) {
      fill(time, time_of_day(token));
    } else if (!fill(day, leading_number(token, 1, 2)) && !fill(month, month_of(token))) {
      fill(year, leading_number(token, 2, 4));
    }
  }
  if (!time || !day || !month || !year) return std::nullopt;
  if (*year < 100) *year += *year < 70 ? 2000U : 1900U;
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(*year)),
                                         std::chrono::month(*month), std::chrono::day(*day)};
  if (!date.ok() || *year < 1601) return std::nullopt;
  return std::chrono::sys_days(date) + *time;
}

void set_attribute(SetCookie& cookie, std::string_view name, std::string_view value) {
  const auto is = [name](std::string_view other) { return equals_ignoring_case(name, other); };
  if (is("expires")) {
    if (const auto date = parse_cookie_date(value)) cookie.expires = date;
  } else if (is("max-age")) {
    const bool negative = value.starts_with('-');
    if (const auto age = parse_saturating(value.substr(negative ? 1 : 0))) {
      // So that adding it to the time cannot overflow.
      cookie.max_age =
          std::chrono::seconds(negative ? 0 : std::min<std::uint64_t>(*age, INT32_MAX));
    }
  } else if (is("domain") && !value.empty()) {
    cookie.domain = to_lower(value.substr(value.starts_with('.') ? 1 : 0));
  } else if (is("path")) {
    cookie.path = value.starts_with('/') ? value : "";
  } else if (is("samesite")) {
    cookie.same_site.reset();
    for (std::size_t i = 0; i < same_site_names.size(); ++i) {
      if (equals_ignoring_case(value, same_site_names[i])) cookie.same_site = SameSite(i);
    }
  }
  cookie.secure |= is("secure");
  cookie.http_only |= is("httponly");
  cookie.partitioned |= is("partitioned");
}

}  // namespace

std::vector<Cookie> parse_cookies(const Headers& headers) {
  std::vector<Cookie> cookies;
  for_each_cookie(headers, [&](const Field& cookie) {
    cookies.push_back({.name = std::string(cookie.name), .value = std::string(cookie.value)});
  });
  return cookies;
}

std::optional<std::string_view> find_cookie(const Headers& headers, std::string_view name) {
  std::optional<std::string_view> value;
  for_each_cookie(headers, [&](const Field& cookie) {
    if (!value && cookie.name == name) value = cookie.value;
  });
  return value;
}

std::string format_cookies(const std::vector<Cookie>& cookies) {
  std::string text;
  for (const auto& [name, value] : cookies) {
    if (trim(name).empty() || name.contains('=') || could_inject(name)) {
      refuse(name, "has a name that is empty, or has =, a semicolon or a control character");
    }
    if (could_inject(value)) refuse(name, "has a semicolon or a control character in its value");
    text.append(text.empty() ? "" : "; ").append(name).append("=").append(value);
  }
  return text;
}

Result<SetCookie> SetCookie::parse(std::string_view text) {
  if (detail::find_control(text) < text.size()) {
    return failure({Errc::malformed_input, "Set-Cookie has a control character"});
  }
  const std::optional<Field> pair = split_pair(take_part(text, ';'));
  if (!pair) return failure({Errc::malformed_input, "Set-Cookie does not start with name=value"});
  SetCookie cookie{.name = std::string(pair->name), .value = std::string(pair->value)};
  while (!text.empty()) {
    std::string_view attribute = take_part(text, ';');
    const std::string_view attribute_name = trim(take_part(attribute, '='));
    set_attribute(cookie, attribute_name, trim(attribute));
  }
  return cookie;
}

std::string SetCookie::to_string() const {
  if (const std::string_view fault = fault_of(*this); !fault.empty()) refuse(name, fault);
  std::string text = name + "=" + value;
  if (!domain.empty()) text.append("; Domain=").append(domain);
  if (!path.empty()) text.append("; Path=").append(path);
  if (expires) text.append("; Expires=").append(format_date(*expires));
  if (max_age) {
    text.append("; Max-Age=").append(std::to_string(std::max(*max_age, {}).count()));
  }
  if (secure) text += "; Secure";
  if (http_only) text += "; HttpOnly";
  if (same_site) {
    text.append("; SameSite=").append(same_site_names.at(static_cast<std::size_t>(*same_site)));
  }
  if (partitioned) text += "; Partitioned";
  return text;
}

}  // namespace seine::http
