// HTTP's plain values: text, headers, messages, URLs, queries, cookies and dates.

#include <chrono>
#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <seine/http.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

using Views = std::vector<std::string_view>;

static_assert(std::is_same_v<http::Headers::value_type, http::Field>);
static_assert(std::is_same_v<http::Headers::const_iterator, http::Headers::Iterator>);
static_assert(std::is_same_v<http::Headers::Iterator::value_type, http::Field>);
static_assert(std::is_same_v<http::Headers::Iterator::difference_type, std::ptrdiff_t>);
static_assert(
    std::is_base_of_v<std::forward_iterator_tag, http::Headers::Iterator::iterator_concept>);
static_assert(std::is_same_v<http::Query::value_type, http::Query::Parameter>);
static_assert(std::is_same_v<http::Request, http::Whole<http::RequestHead>>);

void check_text() {
  const http::Text text("GET");
  check(text == http::Text(std::string("GET")) && text == http::Text(std::string_view("GET")));
  check(http::Text(Bytes::from_static("GET")) == "GET" && http::Text().empty());
  const std::string_view view = text;
  check(view == text.view() && text.size() == 3);
  static_assert(http::trim("\t a b ") == "a b");
  check(http::is_token("X-Id") && !http::is_token("X Id"));
}

void check_headers() {
  http::Headers headers{{"Accept", "a, b"}, {"X-Old", "1"}};
  headers.add("accept", "c").set("X-New", "2").remove("x-old");
  check(headers.get("ACCEPT") == "a, b" && !headers.contains("X-Old"));
  check(headers.get_all("Accept") == Views{"a, b", "c"});
  check(headers.get_list("Accept") == Views{"a", "b", "c"} && headers.has_token("Accept", "B"));
  check(headers.to_wire() == "Accept: a, b\r\naccept: c\r\nX-New: 2\r\n");
  check(throws(Errc::invalid_argument, [&] { headers.add("X-Name", "one\r\nTwo: 2"); }));
  check(http::Headers().empty() && http::Headers{{"A", "1"}} == http::Headers{{"a", "1"}});

  http::Headers::Iterator place;
  place = headers.begin();
  check(*place++ == http::Field{.name = "Accept", .value = "a, b"});
  check((*++place).name == "X-New" && ++place == headers.end());
}

void check_messages() {
  const http::RequestHead head{.method = "POST",
                               .target = "/a%20b?q=1",
                               .headers = {{"Host", "example.com"}, {"Content-Length", "2"}},
                               .version = http::Version::http_1_0};
  check(head.path() == "/a%20b" && head.query() == "q=1" && head.authority() == "example.com");
  const http::Request request{.head = head, .body = Bytes::from_static("hi"), .trailers = {}};
  check(request.head == head && request.size() >= 2 && !(request == http::Request()));

  const http::ResponseHead hints{
      .status = 103, .headers = {}, .reason = "Hints", .version = http::Version::http_1_1};
  check(!(hints == http::ResponseHead()));
  check(!(http::InterimResponse{.head = hints} == http::InterimResponse()));
  check(!(http::End{.trailers = {{"X-Sum", "1"}}} == http::End()));
  const http::Response missing = http::status_response(404, "my words");
  check(missing.head.status == 404 && missing.body.view().contains("my words"));
  check(http::reason_phrase(404) == "Not Found");

  http::check_request(head);
  check(throws(Errc::invalid_argument, [] { http::check_request({}); }));
  check(throws(Errc::invalid_argument, [&] { http::check_trailers(head.headers); }));
  check(throws(Errc::invalid_option, [] { http::check_limits({.max_start_line = 0}); }));
  check(http::declared_length(head.headers, &request.body) == 2U);
  const http::Headers mixed{{"Connection", "X-Hop"}, {"X-Hop", "1"}, {"X-End", "2"}};
  check(http::end_to_end_fields(mixed) == http::Headers{{"X-End", "2"}});
  check(http::usually_has_body("POST") && !http::usually_has_body("GET"));
}

void check_urls() {
  const http::Url url = http::Url::parse("HTTPS://ada:pw@Example.com:8443/a b?q=1#top").value();
  check(url.scheme() == "https" && url.is_secure() && url.user_info() == "ada:pw");
  check(url.host() == "example.com" && url.port() == 8443 && url.authority() == "example.com:8443");
  check(url.target() == "/a%20b?q=1" && url.fragment() == "top");
  check(url.to_string() == "https://example.com:8443/a%20b?q=1#top");
  check(url.resolve("//other.example/x/../y").value() ==
        http::Url::parse("https://other.example/y").value());
  check(fails_with(Errc::invalid_address, http::Url::parse("http://")));

  check(http::percent_encode("a b/c", "/") == "a%20b/c" &&
        http::percent_decode("a%20b+") == "a b+");
  check(fails_with(Errc::malformed_input, http::percent_decode("%2")));
}

void check_queries() {
  const http::QueryLimits limits{.max_size = 100, .max_parameters = 2};
  const http::Query query = http::Query::parse("q=a+b&q=c", limits).value();
  check(query.get("q") == "a b" && query.get_all("q") == Views{"a b", "c"} && !query.empty());
  const http::Query::const_iterator first = query.begin();
  check(*first == http::Query::Parameter{.name = "q", .value = "a b"} && query.end() - first == 2);
  check(http::Query().add("q", "a b").add("q", "c") == query);
  check(http::Query::parse(query.to_string()) == query);
  check(fails_with(Errc::frame_too_long, http::Query::parse("a&b&c", limits)));
}

void check_cookies_and_dates() {
  const std::chrono::sys_seconds date(784111777s);
  check(http::format_date(date) == "Sun, 06 Nov 1994 08:49:37 GMT");
  check(http::parse_date(http::format_date(date)) == date);
  check(http::parse_date(http::current_date()));

  const http::Cookie cookie{.name = "id", .value = "7"};
  const http::Headers headers{{"Cookie", http::format_cookies({cookie, {"theme", "dark"}})}};
  check(http::parse_cookies(headers).at(0) == cookie);
  check(http::find_cookie(headers, "theme") == "dark");

  for (const http::SameSite same_site :
       {http::SameSite::strict, http::SameSite::lax, http::SameSite::none}) {
    const http::SetCookie set{.name = "id",
                              .value = "7",
                              .domain = "example.com",
                              .path = "/",
                              .expires = date,
                              .max_age = 60s,
                              .secure = true,
                              .http_only = true,
                              .same_site = same_site,
                              .partitioned = true};
    check(http::SetCookie::parse(set.to_string()).value() == set);
  }
}

}  // namespace

int main() {
  check_text();
  check_headers();
  check_messages();
  check_urls();
  check_queries();
  check_cookies_and_dates();
}
