#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "seine/base/error.hpp"
#include "seine/http/headers.hpp"

namespace seine::http {

/// A cookie as a client sends it. Its value is as on the wire, with any quotes.
struct Cookie {
  /// Its letter case matters.
  std::string name;
  /// It may be empty.
  std::string value;

  bool operator==(const Cookie&) const = default;
};

/// The cookies in all the `Cookie` fields of a request, in their order. A piece that has no name or
/// no `=` is left out, so that a stranger's cookie does not cost the others. Any thread.
std::vector<Cookie> parse_cookies(const Headers& headers);

/// The value of the first of those with that name, whose letter case matters. It is a view of
/// `headers`. Any thread.
std::optional<std::string_view> find_cookie(const Headers& headers, std::string_view name);

/// The value for a `Cookie` field. It takes all that `SetCookie::parse` gives, and throws
/// `Errc::invalid_argument` for what could be read as another cookie or field. Any thread.
std::string format_cookies(const std::vector<Cookie>& cookies);

/// Which requests from other sites carry a cookie.
enum class SameSite : std::uint8_t {
  strict,  ///< None.
  lax,     ///< Only a navigation with a safe method.
  none,    ///< All. It needs `secure`.
};

/// The value of a `Set-Cookie` field, by RFC 6265.
///
///     const SetCookie session{.name = "id", .value = token, .secure = true, .http_only = true};
///     head.headers.add("Set-Cookie", session.to_string());
///
/// A plain value that any thread may own.
struct SetCookie {
  /// A token, whose letter case matters.
  std::string name = {};
  /// As on the wire, with any quotes.
  std::string value = {};
  /// Left out if it is empty.
  std::string domain = {};
  /// Left out if it is empty.
  std::string path = {};
  /// When it ends, unless `max_age` says.
  std::optional<std::chrono::sys_seconds> expires = {};
  /// Zero or less deletes the cookie.
  std::optional<std::chrono::seconds> max_age = {};
  /// Send it only over TLS.
  bool secure = false;
  /// Hide it from scripts.
  bool http_only = false;
  /// Without it, the browser decides.
  std::optional<SameSite> same_site = {};
  /// Keep it apart for each top-level site.
  bool partitioned = false;

  /// Reads it as browsers do: an attribute that is unknown or broken is ignored, and the last of a
  /// name counts. No name, no `=` or a control character is `Errc::malformed_input`.
  static Result<SetCookie> parse(std::string_view text);

  /// Throws `Errc::invalid_argument` for a character that RFC 6265 does not allow in its place, and
  /// for a cookie that browsers would drop. Put arbitrary text through `percent_encode` first.
  [[nodiscard]] std::string to_string() const;

  bool operator==(const SetCookie&) const = default;
};

}  // namespace seine::http
