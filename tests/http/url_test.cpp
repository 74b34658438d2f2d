#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <string>
#include <utility>
#include <vector>

#include <seine/http/url.hpp>

namespace seine::http {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Pairs = std::vector<std::pair<std::string, std::string>>;
using namespace std::string_literals;

std::string text_of(const Result<Url>& url) {
  return url ? url->to_string() : url.error().message();
}

TEST(Url, GivesItsParts) {
  const Url url = Url::parse(" HTTPS://Ann:p@ss w@Example.COM:8443/A?b=C#Top\r\n").value();
  EXPECT_EQ(url.scheme(), "https");
  EXPECT_TRUE(url.is_secure());
  EXPECT_EQ(url.user_info(), "Ann:p%40ss%20w");
  EXPECT_EQ(url.host(), "example.com");
  EXPECT_EQ(url.port(), 8443);
  EXPECT_EQ(url.authority(), "example.com:8443");
  EXPECT_EQ(url.target(), "/A?b=C");
  EXPECT_EQ(url.fragment(), "Top");
  EXPECT_EQ(url.to_string(), "https://example.com:8443/A?b=C#Top");
}

TEST(Url, TakesThePortFromTheScheme) {
  EXPECT_EQ(Url::parse("http://h")->port(), 80);
  EXPECT_EQ(Url::parse("ws://h:")->port(), 80);
  EXPECT_EQ(Url::parse("https://h")->port(), 443);
  EXPECT_EQ(Url::parse("wss://h")->port(), 443);
  EXPECT_FALSE(Url::parse("ws://h")->is_secure());
}

TEST(Url, KeepsBracketsFromTheHostAndAZoneFromTheAuthority) {
  const Url url = Url::parse("http://[FE80::1%Eth0]:81").value();
  EXPECT_EQ(url.host(), "fe80::1%Eth0");
  EXPECT_EQ(url.authority(), "[fe80::1]:81");
  EXPECT_EQ(url.to_string(), "http://[fe80::1%25Eth0]:81/");
  EXPECT_EQ(Url::parse(url.to_string()), url);
}

TEST(Url, TidiesWhatPeopleType) {
  for (const auto& [typed, tidy] : Pairs{
           {"http://h:80", "http://h/"},
           {"https://h:080?q", "https://h:80/?q"},
           {"http://[::1]:/", "http://[::1]/"},
           {"http://h#a#b", "http://h/#a%23b"},
           {"http://h/a b/\xc3\xa9?q=<\"> x", "http://h/a%20b/%C3%A9?q=%3C%22%3E%20x"},
           {"http://h/100%/%2f%zz\\", "http://h/100%25/%2f%25zz%5C"},
           {"http://h/a/./b/../../../c//d/..?/../", "http://h/c//?/../"},
           {"http://h/@x:y", "http://h/@x:y"},
       }) {
    EXPECT_EQ(text_of(Url::parse(typed)), tidy);
  }
}

TEST(Url, NamesWhatIsWrong) {
  for (const auto& [typed, cause] : Pairs{
           {"", "does not start with a scheme"},
           {"localhost:80/x", "does not start with a scheme"},
           {"ftp://h/", "scheme besides"},
           {"http://", "no host"},
           {"http:///path", "no host"},
           {"http://u@:80", "no host"},
           {"http://h:0", "port"},
           {"http://h:65536", "port"},
           {"http://h:+80", "port"},
           {"http://h:80x", "port"},
           {"http://[::1]80", "port"},
           {"http://::1/", "needs brackets"},
           {"http://[::1", "no ]"},
           {"http://[1.2.3.4]", "no IPv6 address"},
           {"http://[::1%]", "zone"},
           {"http://a b/", "character in its host"},
           {"http://b\xc3\xbc.example/", "xn--"},
           {"http://good\\@other/", "backslash"},
           {"http://" + std::string(300, 'a'), "too long"},
           {"http://h/a\r\nX: y", "control character"},
           {"http://h/a\tb", "control character"},
           {"http://h/\0"s, "control character"},
           {"http://h/\x7f", "control character"},
       }) {
    const Result<Url> url = Url::parse(typed);
    ASSERT_FALSE(url) << typed;
    EXPECT_EQ(url.error(), Errc::invalid_address);
    EXPECT_THAT(url.error().message(), HasSubstr(cause));
  }
}

TEST(Url, NeverShowsAPassword) {
  for (const char* typed : {"http://u:secret@h:x", "u:secret@h", "ftp://u:secret@h",
                            "http://u:secret/1@h", "http://u:@secret@", "http://u:secret\n@h"}) {
    EXPECT_THAT(Url::parse(typed).error().message(), Not(HasSubstr("secret")));
  }
  EXPECT_EQ(text_of(Url::parse("http://u:secret@")), "the URL \"http://***@\" has no host");
}

TEST(Url, ResolvesReferences) {
  const Url base = Url::parse("http://a/b/c/d;p?q").value();
  for (const auto& [reference, expected] : Pairs{
           {"g", "http://a/b/c/g"},
           {"./g/", "http://a/b/c/g/"},
           {"/g", "http://a/g"},
           {"//g", "http://g/"},
           {"?y", "http://a/b/c/d;p?y"},
           {"#s", "http://a/b/c/d;p?q#s"},
           {"", "http://a/b/c/d;p?q"},
           {".", "http://a/b/c/"},
           {"..", "http://a/b/"},
           {"../../../g", "http://a/g"},
           {"..g", "http://a/b/c/..g"},
           {"g?y/../x", "http://a/b/c/g?y/../x"},
           {"/\\g h", "http://a/%5Cg%20h"},
           {"WSS://g:1", "wss://g:1/"},
       }) {
    EXPECT_EQ(text_of(base.resolve(reference)), expected);
  }
  EXPECT_FALSE(base.resolve("mailto:a"));
  EXPECT_FALSE(base.resolve("/a\nb"));
}

TEST(Url, KeepsUserInformationFromAnotherHost) {
  const Url base = Url::parse("http://u:p@a/").value();
  EXPECT_EQ(base.resolve("/x")->user_info(), "u:p");
  EXPECT_EQ(base.resolve("//b/x")->user_info(), "");
}

TEST(Url, WhatParsesIsSafeToSendAndParsesBack) {
  const std::vector<std::string> parts{"/", "/", ".",  "..",  "?",     "#", "%", "%2e", "a",
                                       "B", " ", "\\", ":81", "[::1]", ":", "@", "\n",  "\xff"};
  EXPECT_TRUE(rc::check([&] {
    std::string text = "http://h";
    for (int i = *rc::gen::inRange(0, 9); i > 0; --i) text += *rc::gen::elementOf(parts);
    const Result<Url> url = Url::parse(text);
    if (!url) return;
    RC_ASSERT(url->target().starts_with('/'));
    for (const char c : url->authority() + url->target()) RC_ASSERT(c > ' ' && c != '#');
    RC_ASSERT(text_of(Url::parse(url->to_string())) == url->to_string());
  }));
}

TEST(Percent, EncodesAllButTheUnreservedAndTheKept) {
  EXPECT_EQ(percent_encode("aZ9-._~ /%+\0\xff"s), "aZ9-._~%20%2F%25%2B%00%FF");
  EXPECT_EQ(percent_encode("a b/c", "/"), "a%20b/c");
  EXPECT_EQ(percent_decode("a+%2f%2F"), "a+//");
}

TEST(Percent, RefusesABrokenEscape) {
  for (const char* text : {"%", "a%4", "%4g", "%-1", "%+1", "% 1"}) {
    EXPECT_EQ(percent_decode(text), failure(Errc::malformed_input)) << text;
  }
}

TEST(Percent, AnyBytesComeBack) {
  EXPECT_TRUE(rc::check([](const std::string& text, const Pairs& pairs) {
    RC_ASSERT(percent_decode(percent_encode(text)).value() == text);
    Query query;
    for (const auto& [name, value] : pairs) query.add(name, value);
    RC_ASSERT(Query::parse(query.to_string()).value() == query);
  }));
}

TEST(Query, KeepsOrderAndRepeats) {
  using P = Query::Parameter;
  const Query query = Query::parse("b=1+2&&a&b=%26=;c&=x&p=100%").value();
  EXPECT_THAT(query,
              ElementsAre(P{"b", "1 2"}, P{"a", ""}, P{"b", "&=;c"}, P{"", "x"}, P{"p", "100%"}));
  EXPECT_EQ(query.get("b"), "1 2");
  EXPECT_EQ(query.get("B"), std::nullopt);
  EXPECT_THAT(query.get_all("b"), ElementsAre("1 2", "&=;c"));
  EXPECT_EQ(Query().add("q", "a & b").add("q", "").to_string(), "q=a%20%26%20b&q=");
}

TEST(Query, NamesTheLimitThatIsPassed) {
  EXPECT_TRUE(Query::parse("a&b", {.max_size = 3, .max_parameters = 2}));
  EXPECT_THAT(Query::parse("a&b", {.max_size = 2}).error().message(), HasSubstr("max_size"));
  EXPECT_THAT(Query::parse("a&b", {.max_parameters = 1}).error().message(),
              HasSubstr("max_parameters"));
}

}  // namespace
}  // namespace seine::http
