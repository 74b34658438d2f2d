#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <string>
#include <utility>
#include <vector>

#include <seine/http/cookie.hpp>
#include <seine/http/date.hpp>
#include <seine/http/url.hpp>

#include "support/backend_test.hpp"

namespace seine::http {
namespace {

using test::error_of;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using namespace std::chrono_literals;

TEST(Cookie, ReadsEveryFieldAndSkipsWhatIsBroken) {
  const Headers headers{{"Cookie", "a=1;b = \"x, y\" ; junk; =v;; c="}, {"cookie", "a=2=3"}};
  EXPECT_THAT(parse_cookies(headers), ElementsAre(Cookie{"a", "1"}, Cookie{"b", "\"x, y\""},
                                                  Cookie{"c", ""}, Cookie{"a", "2=3"}));
  EXPECT_EQ(find_cookie(headers, "a"), "1");
  EXPECT_EQ(find_cookie(headers, "A"), std::nullopt);
}

TEST(Cookie, FormatsAListButNoExtraCookie) {
  EXPECT_EQ(format_cookies({{"a", "1"}, {"b[0]", "x y"}}), "a=1; b[0]=x y");
  for (const Cookie& bad :
       std::vector<Cookie>{{"", "1"}, {"a=b", "1"}, {"a;", "1"}, {"a", "1; b=2"}, {"a", "\r\n"}}) {
    EXPECT_EQ(error_of([&] { format_cookies({bad}); }), Errc::invalid_argument);
  }
}

TEST(SetCookie, WritesAndReadsEveryAttribute) {
  const SetCookie cookie{.name = "id",
                         .value = "\"a=b\"",
                         .domain = "example.com",
                         .path = "/app",
                         .expires = parse_date("Wed, 21 Oct 2015 07:28:00 GMT"),
                         .max_age = 1h,
                         .secure = true,
                         .http_only = true,
                         .same_site = SameSite::lax,
                         .partitioned = true};
  EXPECT_EQ(cookie.to_string(),
            "id=\"a=b\"; Domain=example.com; Path=/app; Expires=Wed, 21 Oct 2015 07:28:00 GMT; "
            "Max-Age=3600; Secure; HttpOnly; SameSite=Lax; Partitioned");
  EXPECT_EQ(SetCookie::parse(cookie.to_string()), cookie);
  EXPECT_EQ((SetCookie{.name = "id", .max_age = -5s}.to_string()), "id=; Max-Age=0");
}

TEST(SetCookie, RefusesWhatCouldInjectOrWouldBeDropped) {
  for (const auto& refused : std::vector<std::pair<SetCookie, std::string>>{
           {{.name = ""}, "not a token"},
           {{.name = "a=b"}, "not a token"},
           {{.name = "a", .value = "secret; Path=/"}, "percent_encode"},
           {{.name = "a", .value = "secret\r\nX:y"}, "percent_encode"},
           {{.name = "a", .value = "\""}, "percent_encode"},
           {{.name = "a", .value = std::string(4096, 'x')}, "4096"},
           {{.name = "a", .domain = "x;Secure"}, "domain"},
           {{.name = "a", .path = "/;Secure"}, "in its path"},
           {{.name = "a", .path = "/\n"}, "in its path"},
           {{.name = "a", .path = "app"}, "slash"},
           {{.name = "a", .same_site = SameSite::none}, "SameSite=None"},
           {{.name = "a", .partitioned = true}, "partitioned"},
           {{.name = "__Secure-a"}, "must be secure"},
           {{.name = "__Host-a", .secure = true}, "path /"},
       }) {
    const Error error = error_of([&] { (void)refused.first.to_string(); });
    EXPECT_EQ(error, Errc::invalid_argument);
    EXPECT_THAT(error.message(), HasSubstr(refused.second));
    EXPECT_THAT(error.message(), Not(HasSubstr("secret")));
  }
}

TEST(SetCookie, ReadsAsBrowsersDo) {
  EXPECT_EQ(SetCookie::parse(" a = b c ;DOMAIN=.Example.COM;domain=;path=/x; path=y; other=1;"
                             "max-age=1x; expires=soon; samesite=STRICT; secure=no"),
            (SetCookie{.name = "a",
                       .value = "b c",
                       .domain = "example.com",
                       .secure = true,
                       .same_site = SameSite::strict}));
  EXPECT_EQ(SetCookie::parse("a=; Max-Age=-1")->max_age, 0s);
  EXPECT_EQ(SetCookie::parse("a=; Max-Age=99999999999999999999999")->max_age, 2147483647s);
  for (const char* text : {"", "a", "=b", "a; b=c", "a=b\n"}) {
    EXPECT_EQ(SetCookie::parse(text), failure(Errc::malformed_input)) << text;
  }
}

TEST(SetCookie, ReadsTheDatesThatServersSend) {
  const auto expiry = [](const std::string& date) {
    return SetCookie::parse("a=; Expires=" + date)->expires;
  };
  for (const char* date : {"Wed, 21-Oct-2015 07:28:00 GMT", "Wednesday, 21-oct-15 7:28:0 UTC",
                           "Wed Oct 21 07:28:00 2015", "21 October 2015 07:28:00 +0000"}) {
    EXPECT_EQ(expiry(date), parse_date("Wed, 21 Oct 2015 07:28:00 GMT")) << date;
  }
  EXPECT_EQ(expiry("Thu, 01-Jan-70 00:00:00 GMT"), std::chrono::sys_seconds());
  for (const char* date : {"31 Feb 2015 07:28:00", "21 Oct 2015 24:00:00", "21 Oct 2015"}) {
    EXPECT_EQ(expiry(date), std::nullopt) << date;
  }
}

TEST(SetCookie, CarriesAnyTextThatIsEncoded) {
  EXPECT_TRUE(rc::check([](const std::string& text) {
    const SetCookie cookie{.name = "a", .value = percent_encode(text)};
    RC_ASSERT(SetCookie::parse(cookie.to_string()).value() == cookie);
  }));
}

}  // namespace
}  // namespace seine::http
