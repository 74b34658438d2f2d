#include <random>

#include <seine/http/date.hpp>
#include <seine/http/rules.hpp>

#include "http/exchange.hpp"

namespace seine::test {
namespace {

using namespace std::string_literals;
using http::Headers;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(HttpHeaders, NamesMatchInAnyCaseAndOrderIsKept) {
  Headers headers{{"Accept", "a"}, {"X", " y:z\t"}, {"ACCEPT", "b"}};
  EXPECT_EQ(headers.get("accept"), "a");
  EXPECT_EQ(headers.get("x"), "y:z");
  EXPECT_FALSE(headers.contains("Accep"));
  EXPECT_FALSE(headers.contains("X:  y"));
  EXPECT_THAT(headers.get_all("Accept"), ElementsAre("a", "b"));
  EXPECT_EQ(fields_text(headers.set("accept", "c").add("Host", "h")), " X=y:z accept=c Host=h");
  EXPECT_EQ(headers.remove("HOST"), (Headers{{"x", "y:z"}, {"Accept", "c"}}));
  EXPECT_FALSE(headers.contains("host"));
}

TEST(HttpHeaders, EndToEndFieldsLeaveOutThoseForOneHopAndThoseThatConnectionNames) {
  const Headers head{{"A", "1"},
                     {"CONNECTION", "close, x-SECRET"},
                     {"X-Secret", "s"},
                     {"keep-alive", "timeout=5"},
                     {"TE", "trailers"},
                     {"Transfer-Encoding", "chunked"},
                     {"Upgrade", "h2c"},
                     {"Proxy-Connection", "close"},
                     {"Proxy-Authenticate", "Basic"},
                     {"Proxy-Authorization", "Basic eDp5"},
                     {"Connection", "b"},
                     {"B", "2"},
                     {"Trailer", "Sum"},
                     {"X-Secrets", "kept"},
                     {"a", "3"}};
  EXPECT_EQ(fields_text(http::end_to_end_fields(head)), " A=1 Trailer=Sum X-Secrets=kept a=3");
  EXPECT_EQ(fields_text(http::end_to_end_fields({{"Sum", "7"}, {"b", "4"}}, head)), " Sum=7");
}

TEST(HttpHeaders, ListsSpanFieldsAndRespectQuotes) {
  const Headers headers{{"L", R"(a, ,"b,\",c" ,)"}, {"l", "Keep-Alive"}};
  EXPECT_THAT(headers.get_list("L"), ElementsAre("a", R"("b,\",c")", "Keep-Alive"));
  EXPECT_TRUE(headers.has_token("L", "keep-alive"));
  EXPECT_FALSE(headers.has_token("L", "keep"));
}

TEST(HttpHeaders, NoWayInTakesALineBreakOrANul) {
  for (const std::string& evil : {"a\rb"s, "a\nb"s, "a\0b"s, std::string(40, 'a') + "\r\nX: y"}) {
    Headers headers{{"A", "b"}};
    EXPECT_EQ(error_of([&] { Headers({{"A", evil}}); }), Errc::invalid_argument);
    EXPECT_EQ(error_of([&] { headers.add("A", evil); }), Errc::invalid_argument);
    EXPECT_EQ(error_of([&] { headers.set("A", evil); }), Errc::invalid_argument);
    EXPECT_EQ(error_of([&] { headers.add(evil, "b"); }), Errc::invalid_argument);
    EXPECT_EQ(headers.to_wire(), "A: b\r\n");
  }
  for (const char* name : {"", "A:", "A B"}) {
    EXPECT_EQ(error_of([&] { Headers({{name, "b"}}); }), Errc::invalid_argument);
  }
}

TEST(HttpHeaders, BadCharacterIsFoundAtEveryPlaceOfEveryLength) {
  for (std::size_t size = 1; size <= 40; ++size) {
    for (std::size_t at = 0; at < size; ++at) {
      const auto with = [&](char c) { return std::string(size, 'a').replace(at, 1, 1, c); };
      EXPECT_THROW(Headers({{"A", with('\n')}}), Exception) << at << " of " << size;
      EXPECT_THROW(Headers({{"A", with('\x7f')}}), Exception) << at << " of " << size;
      EXPECT_FALSE(http::is_token(with(':'))) << at << " of " << size;
      EXPECT_EQ(Headers({{with('-'), with('\t')}}).to_wire().size(), (2 * size) + 4);
    }
  }
}

TEST(HttpHeaders, EveryByteIsJudgedByTheGrammarAtEveryLength) {
  const auto takes = [](const std::string& name, const std::string& value) {
    try {
      Headers().add(name, value);
      return true;
    } catch (const Exception&) {
      return false;
    }
  };
  for (const std::size_t size : {3U, 7U, 15U, 40U}) {
    for (int byte = 0; byte < 256; ++byte) {
      const std::string text =
          std::string(size, 'a').replace(size / 2, 1, 1, static_cast<char>(byte));
      const bool is_visible = byte > ' ' && byte < 127;
      const bool is_delimiter = std::string_view("\"(),/:;<=>?@[\\]{}").contains(text[size / 2]);
      ASSERT_EQ(takes(text, "v"), is_visible && !is_delimiter) << byte;
      ASSERT_EQ(takes("n", text), byte == '\t' || (byte >= ' ' && byte != 127)) << byte;
    }
  }
}

TEST(HttpHeaders, ThatWereMovedFromRememberNoField) {
  ServerExchange server({.add_date = true});
  server.feed(get("/"));
  Headers reused{{"Date", "then"}};
  const Headers taken = std::move(reused);
  reused.add("A", "b");
  EXPECT_THAT(server.send(http::Response{.head = {.headers = reused}}), HasSubstr("Date: "));
}

TEST(HttpHeaders, CopyIsUnaffectedAndAFieldMayComeFromTheSameHeaders) {
  const std::string value(50, 'v');
  Headers headers{{"A", value}};
  const Headers copy = headers;
  for (int i = 0; i < 8; ++i) headers.add("B", *headers.get("A"));
  headers.set("A", *headers.get("A"));
  EXPECT_THAT(headers.get_all("B"), ::testing::Each(value));
  EXPECT_EQ(headers.get("A"), value);
  EXPECT_EQ(copy.to_wire(), "A: " + value + "\r\n");
}

TEST(HttpHeaders, TargetSplitsIntoItsParts) {
  const auto parts = [](const char* target) {
    const http::RequestHead head{.target = target, .headers = {{"Host", "h"}}};
    return std::vector<std::string>{std::string(head.authority()), std::string(head.path()),
                                    std::string(head.query())};
  };
  EXPECT_THAT(parts("//a/b?c?d"), ElementsAre("h", "//a/b", "c?d"));
  EXPECT_THAT(parts("http://a:1?q"), ElementsAre("a:1", "/", "q"));
  EXPECT_THAT(parts("*"), ElementsAre("h", "*", ""));
}

TEST(HttpRules, GiveTheDeclaredLengthOrRefuseAnUnclearOne) {
  const Bytes body = Bytes::from_static("abc");
  EXPECT_EQ(http::declared_length({}, &body), std::nullopt);
  EXPECT_EQ(http::declared_length({{"Transfer-Encoding", "chunked"}}), std::nullopt);
  EXPECT_EQ(http::declared_length({{"Content-Length", "0"}}), 0U);
  EXPECT_EQ(http::declared_length({{"Content-Length", "3"}}, &body), 3U);
  for (const Headers& bad : {Headers{{"Content-Length", "4"}}, Headers{{"Content-Length", "x"}},
                             Headers{{"Content-Length", "3"}, {"Transfer-Encoding", "chunked"}}}) {
    EXPECT_EQ(error_of([&] { http::declared_length(bad, &body); }), Errc::invalid_argument);
  }
}

TEST(HttpDate, ReadsAllThreeFormsAndWritesTheFirst) {
  const std::chrono::sys_seconds time{std::chrono::seconds(784111777)};
  EXPECT_EQ(http::format_date(time), "Sun, 06 Nov 1994 08:49:37 GMT");
  for (const char* text : {"sun, 06 NOV 1994 08:49:37 gmt ", "Sunday, 06-Nov-94 08:49:37 GMT",
                           "Sun Nov  6 08:49:37 1994"}) {
    EXPECT_EQ(http::parse_date(text), time) << text;
  }
  for (const char* text :
       {"", "0", "Sun, 31 Nov 1994 08:49:37 GMT", "Sun, 06 Now 1994 08:49:37 GMT",
        "Sun, 06 Nov 1994 24:49:37 GMT", "Sun, 06 Nov 1994 08:49:37 CET"}) {
    EXPECT_FALSE(http::parse_date(text)) << text;
  }
  EXPECT_EQ(http::format_date(std::chrono::sys_seconds::max()), "Fri, 31 Dec 9999 23:59:59 GMT");
}

TEST(HttpDate, RoundTrips) {
  std::mt19937_64 random(3);
  for (int i = 0; i < 500; ++i) {
    const std::chrono::sys_seconds time{std::chrono::seconds(random() % 253402300800)};
    ASSERT_EQ(http::parse_date(http::format_date(time)), time);
  }
}

}  // namespace
}  // namespace seine::test
