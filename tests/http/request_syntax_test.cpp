// What a server accepts and refuses, however the bytes are split.

#include <random>

#include <seine/testing/decoder_verifier.hpp>

#include "http/exchange.hpp"
#include "http/scan.hpp"

namespace seine::test {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;
using ::testing::StartsWith;

void answer(Context& ctx) { ctx.write(response_of("")); }

Decoded decoded(std::string_view input, const http::Limits& limits = {}) {
  const auto server = [&](Pipeline& p) {
    p.add_last<http::ServerCodec>(http::ServerCodecOptions{.limits = limits});
    p.add_last<Transcriber>().on_end = answer;
  };
  Result<Decoded> result =
      verify_decoder(server, input, {.join_bytes = true, .take_errors = true, .random_runs = 4});
  if (!result) result.error().raise();
  return std::move(*result);
}

void expect_accepted(const std::string& input, const std::string& transcript,
                     const http::Limits& limits = {}) {
  SCOPED_TRACE(::testing::PrintToString(input));
  const Decoded result = decoded(input, limits);
  EXPECT_EQ(result.joined(), transcript);
  EXPECT_THAT(result.errors, ::testing::IsEmpty());
}

/// The refusal comes without more input, names `cause`, and nothing after it is parsed.
void expect_refused(const std::string& input, int status, const std::string& cause,
                    const http::Limits& limits = {}) {
  SCOPED_TRACE(::testing::PrintToString(input));
  ServerExchange server({.limits = limits});
  EXPECT_THAT(server.feed(input), ::testing::Not(HasSubstr("<end")));
  const std::string reply = server.sent();
  EXPECT_THAT(reply, StartsWith("HTTP/1.1 " + std::to_string(status) + ' '));
  EXPECT_THAT(reply, HasSubstr("Connection: close\r\n"));
  EXPECT_THAT(reply, HasSubstr(cause));
  EXPECT_FALSE(server.is_open());

  const Decoded followed = decoded(input + get("/next"), limits);
  EXPECT_THAT(followed.joined(), ::testing::Not(HasSubstr("<GET /next>")));
  ASSERT_EQ(followed.errors.size(), 1U);
  EXPECT_THAT(followed.errors[0].message(), HasSubstr(cause));
}

TEST(RequestSyntax, AcceptsWhatClientsSend) {
  expect_accepted(get("/a") + get("/b?c=d"), "<GET /a><end><GET /b?c=d><end>");
  expect_accepted("GET / HTTP/1.0\r\n\r\n", "<GET /><end>");
  expect_accepted("GET / HTTP/1.2\r\nhOsT:[::1]:80\r\nEmpty:\r\n\r\n", "<GET /><end>");
  expect_accepted(get("/caf\xc3\xa9|{}", "X: \t\xff \r\n"), "<GET /caf\xc3\xa9|{}><end>");
  expect_accepted(get("HTTP://h:8/p"), "<GET HTTP://h:8/p><end>");
  expect_accepted("OPTIONS * HTTP/1.1\r\nHost:\r\n\r\n", "<OPTIONS *><end>");
  expect_accepted("M-SEARCH / HTTP/1.1\r\nHost: my_host\r\n\r\n", "<M-SEARCH /><end>");
  expect_accepted(post("content-LENGTH:  003 \r\n", "abc\r\n") + get("/") + "\r\n",
                  "<POST />abc<end><GET /><end>");
}

TEST(RequestSyntax, AcceptsChunksWithExtensionsAndTrailers) {
  expect_accepted(chunked_post("A\r\n0123456789\r\n001 ; a = b;c=\"d\\\";\"\r\nx\r\n0\r\n\r\n"),
                  "<POST />0123456789x<end>");
  expect_accepted(post("Transfer-Encoding: CHUNKED\r\n", "0;z\r\nSum: 1\r\nsum: 2\r\n\r\n"),
                  "<POST /><end Sum=1 sum=2>");
}

TEST(RequestSyntax, TrailersNeverAlterFramingOrRouting) {
  expect_accepted(chunked_post("0\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\nHost: x\r\n"
                               "Connection: close\r\nKept: 1\r\n\r\n") +
                      get("/next"),
                  "<POST /><end Kept=1><GET /next><end>");
}

TEST(RequestSyntax, GivesTheHeadAsItCameWithoutACopy) {
  ServerExchange server;
  const Bytes input = bytes_of("PUT http://a:1/p/q?r=s HTTP/1.0\r\nHost: b\r\nX-Y:  z \r\n\r\n");
  server.channel.write_inbound(input);
  const http::RequestHead& head = server.app.request;
  EXPECT_EQ(head.version, http::Version::http_1_0);
  EXPECT_EQ(head.path(), "/p/q");
  EXPECT_EQ(head.query(), "r=s");
  EXPECT_EQ(head.authority(), "a:1");
  EXPECT_EQ(fields_text(head.headers), " Host=b X-Y=z");
  EXPECT_EQ(head.headers.get("x-y")->data(), &input.view()[input.view().find('z')]);
  EXPECT_EQ(head.method.view().data(), input.view().data());
}

TEST(RequestSyntax, RefusesAmbiguousLengths) {
  const std::string chunked = "Transfer-Encoding: chunked\r\n";
  expect_refused(post("Content-Length: 5\r\n" + chunked), 400, "both");
  expect_refused(post(chunked + "Content-Length: 0\r\n"), 400, "both");
  expect_refused(post("Content-Length: 1\r\nContent-Length: 1\r\n"), 400, "twice");
  for (const std::string length :
       {"+1", "-1", "0x1", "1 1", "1,1", "1.0", "", "18446744073709551616"}) {
    expect_refused(post("Content-Length: " + length + "\r\n"), 400, "decimal");
  }
  expect_refused("CONNECT h:1 HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n\r\n", 400, "CONNECT");
}

TEST(RequestSyntax, RefusesAnyCodingButChunkedAlone) {
  for (const std::string codings :
       {"chunked, gzip", "identity", "", "xchunked", "\"chunked\"", "chunked;q=1", "chunked,",
        "chunked, chunked", "chunked\r\nTransfer-Encoding: chunked"}) {
    expect_refused(post("Transfer-Encoding: " + codings + "\r\n"), 400, "not the last");
  }
  expect_refused(post("Transfer-Encoding: gzip, chunked\r\n"), 501, "but chunked");
  expect_refused(post("Transfer-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n"), 501, "but");
}

// CVE-2026-42581
TEST(RequestSyntax, OldVersionDoesNotEscapeTheFramingChecks) {
  const std::string start = "POST / HTTP/1.0\r\nConnection: keep-alive\r\n";
  expect_refused(start + "Transfer-Encoding: chunked\r\n\r\n", 400, "HTTP/1.0");
  expect_refused(start + "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n", 400, "both");
  expect_refused(start + "Content-Length: 1\r\nContent-Length: 2\r\n", 400, "twice");
}

TEST(RequestSyntax, RefusesMalformedFields) {
  expect_refused(get("/", "Name : v\r\n"), 400, "not a token");
  expect_refused(get("/", ": v\r\n"), 400, "not a token");
  expect_refused(get("/", "N\xc3\xa4me: v\r\n"), 400, "not a token");
  expect_refused(get("/", "Name\r\n"), 400, "no colon");
  expect_refused(get("/", "A: b\r\n c\r\n"), 400, "folded");
  expect_refused("GET / HTTP/1.1\r\n\tHost: h\r\n", 400, "folded");
  expect_refused(get("/", "A: b\nC: d\r\n"), 400, "LF alone");
  expect_refused("GET / HTTP/1.1\r\nHost: h\r\n\n", 400, "LF alone");
  expect_refused(get("/", "A: b\rC: d\r\n"), 400, "CR has no LF");
  expect_refused(get("/", "A: b\0\r\n"s), 400, "control");
  expect_refused(get("/", "A: \x7f\r\n"), 400, "control");
}

TEST(RequestSyntax, RefusesMalformedRequestLines) {
  expect_refused("\0"s, 400, "control");
  expect_refused("\x16\x03\x01", 400, "TLS");
  expect_refused("\n", 400, "LF alone");
  expect_refused("\r\n\r\n\r\n\r\n\r\n", 400, "empty lines");
  for (const std::string line :
       {"GET /", " GET / HTTP/1.1", "GET / HTTP/1.1 ", "GET\t/ HTTP/1.1", "GET  HTTP/1.1", "G(T"}) {
    expect_refused(line + "\r\n", 400, "request line");
  }
  for (const std::string start :
       {"GET /a b", "GET  /", "GET /\tb", "GET a", "GET *", "GET h:80", "GET http://",
        "GET http://:80/", "CONNECT :80", "GET http://u@h/", "CONNECT /", "CONNECT h"}) {
    expect_refused(start + " HTTP/1.1\r\n", 400, "target");
  }
  expect_refused("GET / http/1.1\r\n", 400, "version");
  expect_refused("PRI * HTTP/2.0\r\n", 505, "version");
}

TEST(RequestSyntax, RefusesAMissingDoubledOrMalformedHost) {
  expect_refused("GET / HTTP/1.1\r\n\r\n", 400, "Host is missing");
  expect_refused(get("/", "host: h\r\n"), 400, "Host");
  for (const std::string host : {"a b", "a/b", "u@h", "h:x", "[::1", "h:1:2", ":80", "[]"}) {
    expect_refused("GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n", 400, "Host");
  }
}

TEST(RequestSyntax, RefusesMalformedChunks) {
  for (const std::string size : {"10000000000000000", "-1", "+1", " 1", "", "g"}) {
    expect_refused(chunked_post(size + "\r\n"), 400, "hex number");
  }
  for (const std::string line : {"0x1", "1 ", "1;", "1;a=", "1;a b", "1;a=\"b", "1;a=\"b\\\""}) {
    expect_refused(chunked_post(line + "\r\n"), 400, "extensions");
  }
  expect_refused(chunked_post("1\n"), 400, "LF alone");
  expect_refused(chunked_post("1\r\nab"), 400, "not followed by CRLF");
  expect_refused(chunked_post("1\r\na\n"), 400, "not followed by CRLF");
  expect_refused(chunked_post("1\r\na\rx"), 400, "not followed by CRLF");
  expect_refused(chunked_post("0\r\nGET / HTTP/1.1\r\n"), 400, "no colon");
}

// CVE-2026-33870
TEST(RequestSyntax, RefusesALineBreakInAQuotedExtension) {
  expect_refused(chunked_post("1;a=\"b\r\nc\"\r\n"), 400, "extensions");
  expect_refused(chunked_post("1;a=\"b\nc\"\r\n"), 400, "LF alone");
}

TEST(RequestSyntax, RefusesAnUnknownExpectation) {
  expect_refused(post("Expect: magic\r\nContent-Length: 1\r\n"), 417, "100-continue");
}

TEST(RequestSyntax, EachLimitIsExactAndRefusesAtOnce) {
  const http::Limits limits{.max_start_line = 20,
                            .max_header_bytes = 48,
                            .max_header_count = 3,
                            .max_chunk_extension_bytes = 8,
                            .max_body_size = 4};
  expect_accepted(get("/1234"), "<GET /1234><end>", limits);
  expect_refused("GET /12345 HTTP/1.1\r", 414, "max_start_line is 20", limits);
  expect_accepted(get("/", "A: " + std::string(34, 'a') + "\r\n"), "<GET /><end>", limits);
  expect_refused(get("/", "A: " + std::string(35, 'a') + "\r\n"), 431, "max_header_bytes", limits);
  expect_accepted(get("/", "A:\r\nB:\r\n"), "<GET /><end>", limits);
  expect_refused(get("/", "A:\r\nB:\r\nC:\r\n"), 431, "max_header_count is 3", limits);
  expect_refused(chunked_post("0\r\nA:\r\nB:\r\nC:\r\nD:\r\n"), 431, "max_header_count", limits);
  expect_refused(chunked_post("0\r\n" + std::string(50, 'a')), 431, "max_header_bytes", limits);
  expect_accepted(post("Content-Length: 4\r\n", "abcd"), "<POST />abcd<end>", limits);
  expect_refused(post("Content-Length: 5\r\n"), 413, "max_body_size is 4", limits);
  expect_refused(chunked_post("3\r\nabc\r\n2\r\n"), 413, "max_body_size", limits);
  expect_refused(chunked_post("1;" + std::string(24, 'a')), 413, "max_chunk_extension", limits);
  const std::string padded = "1;" + std::string(22, 'a') + "\r\n";
  expect_refused(chunked_post(padded + "x\r\n" + padded), 413, "max_chunk_extension", limits);
}

TEST(RequestSyntax, LimitsAreFiniteByDefaultAndChecked) {
  ServerExchange server;
  server.feed("GET /" + std::string(8 << 10, 'a'));
  EXPECT_THAT(server.sent(), StartsWith("HTTP/1.1 414 "));
  EXPECT_THAT(error_of([] { http::ServerCodec({.limits = {.max_header_bytes = 0}}); }).message(),
              HasSubstr("max_header_bytes"));
}

TEST(RequestSyntax, RequestThatIsCutShortIsAnErrorAndHasNoEnd) {
  for (const std::string& input : {"GET / HT"s, post("Content-Length: 2\r\n", "a"),
                                   chunked_post("1\r\na\r\n"), chunked_post("0\r\n")}) {
    ServerExchange server;
    server.feed(input);
    server.channel.end_inbound();
    EXPECT_EQ(server.read(), "");
    EXPECT_THAT(server.sent(), StartsWith("HTTP/1.1 400 "));
    EXPECT_THAT(server.errors, ::testing::ElementsAre(Errc::truncated_frame));
    EXPECT_FALSE(server.is_open());
  }
}

TEST(RequestSyntax, DamagedInputGivesTheSameResultAtAnySplit) {
  const std::string sound = chunked_post("2;a=\"b\"\r\nhi\r\n0\r\nT: 1\r\n\r\n") +
                            post("Content-Length: 2\r\n", "yo") + get("/z");
  std::mt19937 random(7);
  int refused = 0;
  for (int round = 0; round < 40; ++round) {
    std::string input = sound;
    input[random() % input.size()] = "\r\n \t:;\"0x"[random() % 9];
    refused += decoded(input).errors.empty() ? 0 : 1;
  }
  EXPECT_GT(refused, 10);
}

// A whole head takes the quick way through the parser, and one that drips takes the careful one.
TEST(RequestSyntax, NoByteAnywhereInAHeadIsJudgedOtherwiseWhenItDrips) {
  const std::string sound = "PUT /a HTTP/1.1\r\nHost: h\r\nX-A:  b \r\nContent-Length: 0\r\n\r\n";
  const auto outcome = [](std::string_view input, std::size_t piece) {
    ServerExchange server;
    std::string text;
    for (; !input.empty() && server.is_open(); input.remove_prefix(piece)) {
      text += server.feed(input.substr(0, piece));
    }
    if (!server.is_open()) return server.sent().substr(0, 12);
    return text + fields_text(server.app.request.headers);
  };
  for (std::size_t at = 0; at < sound.size(); ++at) {
    for (const char byte : "\t\n\r !,-./09:@AZ[`az{~\x7f\x80\xff") {
      std::string input = sound;
      input[at] = byte;
      ASSERT_EQ(outcome(input, input.size()), outcome(input, 1)) << ::testing::PrintToString(input);
    }
  }
}

TEST(RequestSyntax, EveryScannerFindsEachControlCharacterAtEachPlace) {
  for (const auto find :
       {http::detail::fastest_find_control(), &http::detail::find_control_portably}) {
    for (const std::size_t size : {1U, 9U, 15U, 16U, 17U, 31U, 32U, 33U, 70U}) {
      for (std::size_t at = 0; at < size; ++at) {
        for (int byte = 0; byte < 256; ++byte) {
          // Its exact size, so that ASan sees a read past the end.
          std::vector<char> text(size, at % 2 == 0 ? '\xe9' : ' ');
          text[at] = static_cast<char>(byte);
          const bool is_control = (byte < 32 && byte != 9) || byte == 127;
          ASSERT_EQ(find({text.data(), size}, at / 2), is_control ? at : size) << byte;
          ASSERT_EQ(find({text.data(), size}, at + 1), size);
        }
      }
    }
  }
}

}  // namespace
}  // namespace seine::test
