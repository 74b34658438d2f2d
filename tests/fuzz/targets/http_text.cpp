// The short texts of HTTP.

#include <algorithm>

#include <seine/http/cookie.hpp>
#include <seine/http/date.hpp>
#include <seine/http/rules.hpp>
#include <seine/http/url.hpp>

#include "fuzz/harness/target.hpp"
#include "http/scan.hpp"

namespace seine::fuzz {
namespace {

using namespace http;

bool is_control(unsigned char c) { return (c < 0x20 && c != '\t') || c == 0x7f; }

void check_url(const Url& url) {
  // Throws unless they are safe to send.
  check_request({.target = url.target(), .headers = {{"Host", url.authority()}}});
  const Result<Url> again = Url::parse(url.to_string());
  require(again && again->host() == url.host() && again->port() == url.port(),
          "a URL's text leads to the same host");
  require_equal(again->to_string(), url.to_string(), "a URL comes back from its text");
  require(again->user_info().empty(), "a URL's text has no password");
  std::string_view target = url.target();
  const std::string path = std::string(take_until(target, "?")) + '/';
  require(!path.contains("/../") && !path.contains("/./"), "dot segments are resolved");
}

}  // namespace

/// A URL, and on a second line a reference.
bool urls(Input& input) {
  std::string_view reference = input.payload();
  const Result<Url> url = Url::parse(take_until(reference, "\n"));
  if (!url) return false;
  check_url(*url);
  const Result<Url> resolved = url->resolve(reference);
  if (!resolved) return false;
  check_url(*resolved);
  require(reference.contains("//") || (resolved->authority() == url->authority() &&
                                       resolved->user_info() == url->user_info()),
          "a reference without a host stays on its own");
  return true;
}

bool queries(Input& input) {
  const std::string_view text = input.payload();
  require(percent_decode(percent_encode(text)) == text, "any bytes come back from their encoding");
  const QueryLimits limits{.max_size = input.pick({200, 8}), .max_parameters = input.pick({8, 1})};
  std::size_t count = 0;
  for (std::string_view rest = text; !rest.empty();)
    count += take_until(rest, "&").empty() ? 0U : 1U;
  const Result<Query> query = Query::parse(text, limits);
  require(query.has_value() == (text.size() <= limits.max_size && count <= limits.max_parameters),
          "a query fails just past its limits");
  if (!query) return false;
  require(Query::parse(query->to_string()) == query, "a query comes back from its text");
  if (const Result<std::string> plain = percent_decode(replace_all(text, "+", " "));
      plain && count == 1 && text.find_first_of("&=") == text.npos) {
    require_equal(query->begin()->name, *plain, "a query decodes as percent_decode does");
  }
  return true;
}

bool cookies(Input& input) {
  const std::string_view text = input.payload();
  if (std::ranges::none_of(text, is_control)) {
    const Headers headers{{"Cookie", text}};
    const std::vector<Cookie> sent = parse_cookies(headers);
    require(parse_cookies({{"Cookie", format_cookies(sent)}}) == sent,
            "cookies come back from their field");
    require(sent.empty() || find_cookie(headers, sent[0].name) == sent[0].value,
            "the first cookie of a name is found");
  }
  const Result<SetCookie> cookie = SetCookie::parse(text);
  if (!cookie) return false;
  const std::vector<Cookie> returned{{.name = cookie->name, .value = cookie->value}};
  require(parse_cookies({{"Cookie", format_cookies(returned)}}) == returned,
          "a cookie that was set can be sent back");
  std::string field;
  try {
    field = cookie->to_string();
  } catch (const Exception& refusal) {
    // It reads more than it writes.
    require(refusal.error() == Errc::invalid_argument, "a refusal has its documented code");
    return true;
  }
  // By RFC 6265, each reading takes one dot off the front of a domain.
  require(SetCookie::parse(field) == cookie || cookie->domain.starts_with('.'),
          "a Set-Cookie comes back from its text");
  return true;
}

bool dates(Input& input) {
  const std::optional<std::chrono::sys_seconds> time = parse_date(input.payload());
  if (!time) return false;
  const std::string text = format_date(*time);
  // The last leap second of 9999 is past the years that can be written.
  require(parse_date(text) == time || text.ends_with("31 Dec 9999 23:59:59 GMT"),
          "a date comes back from its text");
  require(parse_date(lower_case(input.payload())) == time, "the letter case does not matter");
  return true;
}

/// The scans that go by words or vectors, beside plain ones, and the lists.
bool field_values(Input& input) {
  const Bytes exact = tracked_copy(input.payload());
  const std::string_view text = exact.view();
  const std::size_t from = std::min(input.choose(64), text.size());
  const auto control = static_cast<std::size_t>(
      std::find_if(text.begin() + from, text.end(), is_control) - text.begin());
  require(http::detail::find_control(text, from) == control &&
              http::detail::find_control_portably(text, from) == control,
          "each scan finds the first control character");
  require(is_token(text) ==
              (!text.empty() &&
               http::detail::span_of(text, http::detail::token_characters) == text.size()),
          "a token has only its own characters");
  const bool is_value = std::ranges::none_of(text, is_control);
  require(http::detail::has_control(text) != is_value, "any control character is noticed");
  if (!is_value) return false;

  const Headers headers{{"List", text}};
  require(headers.get("list") == trim(text), "a value comes back");
  for (const std::string_view element : headers.get_list("list")) {
    require(!element.empty() && trim(element) == element && headers.has_token("list", element),
            "an element is trimmed, and is found");
    require(!element.contains(',') || element.contains('"'), "only quotes hide a comma");
  }
  return true;
}

}  // namespace seine::fuzz
