// Handlers that were written for HTTP/1.1 read and write the same messages on a stream.

#include <seine/compress/compressor.hpp>
#include <seine/compress/decompressor.hpp>
#include <seine/handler/chunked_write.hpp>
#include <seine/http/aggregator.hpp>
#include <seine/http/compression.hpp>
#include <seine/http/date.hpp>
#include <seine/http/decompression.hpp>
#include <seine/http/static_files.hpp>

#include "http2/serving.hpp"
#include "support/temporary_folder.hpp"

namespace seine::test::h2 {
namespace {

using namespace std::chrono_literals;
using http::End;
using http::Response;
using http::ResponseHead;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

const Fields expecting{{"expect", "100-Continue"}};
const ResponseHead two_bytes{.headers = {{"Content-Length", "2"}}};

struct Http2Messages : ::testing::Test, Server {};

TEST_F(Http2Messages, RequestLooksLikeOneOfTheOlderVersion) {
  get(1, "/a?b", {{"cookie", "a=1"}, {"x", "y"}, {"host", "H"}, {"cookie", "b=2"}});
  EXPECT_EQ(last().text, "<GET /a?b><end>");
  EXPECT_EQ(fields_text(last().request.headers), " host=h x=y cookie=a=1; b=2");
  EXPECT_EQ(last().request.version, http::Version::http_2);
  EXPECT_EQ(last().channel.parent(), channel.channel());
  EXPECT_EQ(write(response_of("hi")), hi(1));
  EXPECT_EQ(last().ctx, nullptr);
  EXPECT_THAT(last().errors, IsEmpty());

  feed(peer.headers(3, {{":method", "OPTIONS"}, {":scheme", "http"}, {":path", "*"}, {"host", "o"}},
                    end_stream));
  EXPECT_EQ(last().request.authority(), "o");
}

TEST_F(Http2Messages, ResponseHasNamesInLowerCaseAndNoFieldsForOneHop) {
  get(1);
  EXPECT_EQ(write(ResponseHead{.headers = {{"X-Kept", "Yes"},
                                           {"Connection", "keep-alive, X-Hop"},
                                           {"x-hop", "1"},
                                           {"Keep-Alive", "1"},
                                           {"Proxy-Connection", "close"},
                                           {"TE", "trailers"},
                                           {"Transfer-Encoding", "chunked"},
                                           {"Upgrade", "h2c"}}}),
            "HEADERS 1 :status=200 x-kept=Yes");
}

TEST(Http2Date, IsAddedUnlessGiven) {
  Server server({.options = {}});
  server.get(1);
  server.write(response_of(""));
  EXPECT_GT(http::parse_date(server.frames.at(0).field("date")),
            std::chrono::system_clock::now() - 1min);
  server.get(3);
  EXPECT_EQ(server.write(response_of("", {{"Date", "x"}})),
            "HEADERS 3 :status=200 date=x content-length=0 end");
}

TEST_F(Http2Messages, TrailersPassBothWaysButForFieldsThatOnlyAHeadMayHave) {
  post(1);
  feed(data(1, "up") + peer.headers(1, {{"host", "b"}, {"sum", "1"}, {"expect", "x"}}, end_stream));
  EXPECT_EQ(last().text, "<POST />up<end sum=1>");
  EXPECT_EQ(write(ResponseHead{}, bytes_of("down")), "HEADERS 1 :status=200, DATA 1 down");
  EXPECT_EQ(write(End{{{"Sum", "2"}}}), "HEADERS 1 sum=2 end");
  get(3);
  EXPECT_EQ(write(Response{.trailers = {{"T", "1"}}}),
            "HEADERS 3 :status=200 content-length=0, HEADERS 3 t=1 end");
}

TEST_F(Http2Messages, NoBodyIsSentWhereNoneMayBe) {
  const auto head = [&](std::uint32_t id) {
    feed(peer.headers(id, request("HEAD", "/"), end_stream));
  };
  head(1);
  EXPECT_EQ(write(response_of("hi")), "HEADERS 1 :status=200 content-length=2 end");
  head(3);
  EXPECT_EQ(write(response_of("", {{"Content-Length", "9"}})),
            "HEADERS 3 :status=200 content-length=9 end");
  head(5);
  EXPECT_EQ(write(ResponseHead{}, bytes_of("hi"), End{}), "HEADERS 5 :status=200 end");
  get(7);
  EXPECT_EQ(write(Response{{.status = 204, .headers = {{"Content-Length", "2"}}}, bytes_of("hi")}),
            "HEADERS 7 :status=204 end");
  get(9);
  EXPECT_EQ(write(Response{{.status = 304}, bytes_of("hi")}), "HEADERS 9 :status=304 end");
  for (const Served& stream : streams) {
    EXPECT_THAT(stream.errors, IsEmpty());
    EXPECT_EQ(stream.ctx, nullptr);
  }
}

TEST(Http2Head, StopsAProducerWithoutAnEnd) {
  for (const bool half_closure : {false, true}) {
    Server server({.channel = {.allow_half_closure = half_closure}});
    std::size_t written = 0;
    server.on_writability = [&](Context& ctx) {
      for (; ctx.is_writable() && written < 1000; ++written) {
        ctx.write(bytes_of(pattern(4096)), [](const Result<void>&) {});
      }
    };
    server.on_end = [&](Context& ctx) {
      ctx.write(ResponseHead{});
      server.on_writability(ctx);
    };
    EXPECT_EQ(server.feed(server.peer.headers(1, request("HEAD", "/"), end_stream)),
              "HEADERS 1 :status=200 end");
    EXPECT_LT(written, 100);
    EXPECT_FALSE(server.last().channel.is_open());
  }
}

TEST_F(Http2Messages, InterimResponsesLeaveTheRequestWaiting) {
  get(1);
  EXPECT_EQ(write(ResponseHead{.status = 103, .headers = {{"Link", "<a>"}}}),
            "HEADERS 1 :status=103 link=<a>");
  EXPECT_EQ(write(ResponseHead{.status = 102}, response_of("hi")),
            "HEADERS 1 :status=102, " + hi(1));
}

TEST_F(Http2Messages, ContinueGoesOutUnlessTheHandlersHaveAnsweredOrPaused) {
  EXPECT_EQ(post(1, expecting), "HEADERS 1 :status=100");
  EXPECT_EQ(get(3, "/", expecting), "");

  ReadPause pause;
  on_head = [&](Context& ctx) { pause = ctx.pause_reading(); };
  EXPECT_EQ(post(5, expecting), "");
  pause.reset();
  EXPECT_EQ(sent(), "HEADERS 5 :status=100");

  on_head = [](Context& ctx) { ctx.write(Response{{.status = 403}}); };
  EXPECT_EQ(post(7, expecting), "HEADERS 7 :status=403 content-length=0 end, RST 7 NO_ERROR");
  on_head = [](Context& ctx) { ctx.write(ResponseHead{}); };
  EXPECT_EQ(post(9, expecting), "HEADERS 9 :status=100, HEADERS 9 :status=200");

  Server manual({.options = {.http = {.auto_continue = false}}});
  EXPECT_EQ(manual.post(1, expecting), "");
  EXPECT_EQ(manual.write(ResponseHead{.status = 100}), "HEADERS 1 :status=100");
}

TEST_F(Http2Messages, AfterAnEarlyReplyTheBodyStillComesUnlessItSaysClose) {
  post(1);
  EXPECT_EQ(write(response_of("hi")), hi(1));
  EXPECT_EQ(feed(data(1, "rest", end_stream)), "");
  EXPECT_EQ(last().text, "<POST />rest<end>");
  EXPECT_EQ(last().ctx, nullptr);

  post(3);
  EXPECT_EQ(write(response_of("hi", {{"Connection", "close"}})), hi(3) + ", RST 3 NO_ERROR");
  EXPECT_EQ(feed(data(3, "rest") + peer.headers(3, {{"a", "b"}}, end_stream)), "");
  EXPECT_EQ(last().text, "<POST />");
  EXPECT_EQ(last().ctx, nullptr);
  EXPECT_THAT(last().errors, IsEmpty());

  get(5);
  EXPECT_EQ(write(response_of("hi", {{"Connection", "close"}})), hi(5));
  EXPECT_TRUE(is_open());
}

TEST_F(Http2Messages, TunnelGetsItsBytesOnceItIsAcceptedAndEndsWithEitherSide) {
  connect(1);
  feed(data(1, "early"));
  EXPECT_EQ(last().text, "<CONNECT h:1><end>");
  EXPECT_EQ(write(Response{}, bytes_of("down")), "HEADERS 1 :status=200, DATA 1 down");
  EXPECT_EQ(feed(data(1, " late", end_stream)), "DATA 1 end");
  EXPECT_EQ(last().text, "<CONNECT h:1><end>early late");

  connect(3);
  write(ResponseHead{}, End{});
  last().channel.close();
  EXPECT_EQ(sent(), "DATA 3 end, RST 3 NO_ERROR");

  connect(5);
  feed(data(5, "early"));
  EXPECT_EQ(write(Response{{.status = 403}}),
            "HEADERS 5 :status=403 content-length=0 end, RST 5 NO_ERROR");
  EXPECT_EQ(last().text, "<CONNECT h:1><end>");
  for (const Served& stream : streams) EXPECT_EQ(stream.ctx, nullptr);
}

TEST(Http2Tunnel, CanBeHalfClosedByEitherSide) {
  Server server({.channel = {.allow_half_closure = true}});
  server.on_end = [](Context& ctx) { ctx.write(Response{}); };
  server.connect(1);
  EXPECT_EQ(server.feed(data(1, "", end_stream)), "");
  EXPECT_THAT(server.last().events, ::testing::Contains(EndsWith("InputShutdown")));
  EXPECT_EQ(server.write(bytes_of("more")), "DATA 1 more");
  server.last().channel.shutdown_output();
  EXPECT_EQ(server.sent(), "DATA 1 end");

  server.connect(3);
  server.last().channel.shutdown_output();
  EXPECT_EQ(server.sent(), "DATA 3 end");
  EXPECT_EQ(server.feed(data(3, "more", end_stream)), "");
  EXPECT_THAT(server.last().text, EndsWith("more"));
  for (const Served& stream : server.streams) EXPECT_EQ(stream.ctx, nullptr);
}

TEST_F(Http2Messages, ErrorThatNoHandlerTakesGivesA500OrAResetIfTheResponseHasBegun) {
  on_head = [](Context&) { throw std::runtime_error("secret"); };
  EXPECT_THAT(post(1), StartsWith("HEADERS 1 :status=500"));
  EXPECT_THAT(text_of(frames), EndsWith(" end, RST 1 NO_ERROR"));
  EXPECT_THAT(body_of(frames, 1), ::testing::Not(HasSubstr("secret")));
  on_head = [](Context& ctx) {
    ctx.write(ResponseHead{});
    ctx.write(bytes_of("part"));
    throw std::runtime_error("secret");
  };
  EXPECT_EQ(get(3), "HEADERS 3 :status=200, DATA 3 part, RST 3 INTERNAL_ERROR");
  EXPECT_THAT(errors, IsEmpty());
}

TEST_F(Http2Messages, BodyThatIsLongerOrShorterThanDeclaredResetsTheStream) {
  get(1);
  EXPECT_EQ(write(two_bytes, bytes_of("1"), bytes_of("23"), End{}),
            "HEADERS 1 :status=200 content-length=2, DATA 1 1, RST 1 INTERNAL_ERROR");
  EXPECT_THAT(last().errors, ElementsAre(says("longer")));
  get(3);
  EXPECT_EQ(write(two_bytes, bytes_of("1"), End{}),
            "HEADERS 3 :status=200 content-length=2, DATA 3 1, RST 3 INTERNAL_ERROR");
  EXPECT_THAT(last().errors, ElementsAre(says("shorter")));
}

TEST_F(Http2Messages, BadWriteFailsAndSendsNothing) {
  const auto refusal_of = [&](Message message) {
    Result<void> outcome;
    last().channel.write(std::move(message), [&](const Result<void>& it) { outcome = it; });
    EXPECT_EQ(sent(), "");
    return outcome ? std::error_code() : outcome.error().code();
  };
  post(1);
  EXPECT_EQ(refusal_of(bytes_of("x")), Errc::illegal_state);
  EXPECT_EQ(refusal_of(End{}), Errc::illegal_state);
  EXPECT_EQ(refusal_of(7), Errc::unsupported_message);
  EXPECT_EQ(refusal_of(ResponseHead{.status = 101}), Errc::illegal_state);
  EXPECT_EQ(refusal_of(ResponseHead{.status = 99}), Errc::invalid_argument);
  EXPECT_EQ(refusal_of(Response{two_bytes, bytes_of("1")}), Errc::invalid_argument);
  EXPECT_EQ(refusal_of(Response{.trailers = {{"Host", "h"}}}), Errc::invalid_argument);
  EXPECT_EQ(write(response_of("hi")), hi(1));
  EXPECT_EQ(refusal_of(response_of("again")), Errc::illegal_state);
  EXPECT_EQ(refusal_of(bytes_of("x")), Errc::illegal_state);
}

TEST(Http2Handlers, AggregatorJoinsARequestAndRefusesALargeOne) {
  Server server({.handlers = [](Pipeline& p) {
    p.add_last<http::RequestAggregator>(http::AggregatorOptions{.max_body_size = 4});
  }});
  server.on_end = say_hi;
  server.post(1);
  server.feed(data(1, "12"));
  EXPECT_EQ(server.feed(data(1, "34", end_stream)), hi(1));
  EXPECT_EQ(server.last().text, "<POST />1234<end>");
  server.post(3);
  EXPECT_THAT(server.feed(data(3, "12345")), StartsWith("HEADERS 3 :status=413"));
  EXPECT_THAT(text_of(server.frames), EndsWith(" end, RST 3 NO_ERROR"));
}

/// A file may be opened in the offload pool.
Frames fetch(Server& server, std::uint32_t id, const std::string& path, const Fields& more = {}) {
  server.get(id, path, more);
  Frames all = server.frames;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (server.last().channel.is_open() && std::chrono::steady_clock::now() < deadline) {
    server.sent();
    all.insert(all.end(), server.frames.begin(), server.frames.end());
  }
  return all;
}

TEST(Http2Handlers, StaticFilesAreServedWholeInRangesAndCompressed) {
  const TemporaryFolder folder;
  const std::string contents = pattern(200'000);
  (void)folder.write("a.txt", contents);
  const http::StaticFiles files(folder.path(""));
  Server server({.handlers =
                     [&](Pipeline& p) {
                       p.add_last<http::ResponseCompressor>();
                       p.add_last<http::StaticFileHandler>(files);
                     },
                 .greeting = with_windows(1 << 20)});
  EXPECT_TRUE(body_of(fetch(server, 1, "/a.txt"), 1) == contents);
  const Frames part = fetch(server, 3, "/a.txt", {{"range", "bytes=10-19"}});
  EXPECT_EQ(part.at(0).field(":status"), "206");
  EXPECT_EQ(body_of(part, 3), contents.substr(10, 10));
  EXPECT_THAT(body_of(fetch(server, 5, "/a.txt", {{"range", "bytes=0-9,90000-90009"}}), 5),
              HasSubstr(contents.substr(90'000, 10)));
  EXPECT_EQ(fetch(server, 7, "/none").at(0).field(":status"), "404");

  const Frames packed = fetch(server, 9, "/a.txt", {{"accept-encoding", "gzip"}});
  EXPECT_TRUE(packed.back().has(end_stream));
  compress::Decompressor decompressor({.format = compress::Format::gzip, .max_piece = 1 << 20});
  Bytes input = bytes_of(body_of(packed, 9));
  EXPECT_TRUE(decompressor.decompress(input) == contents);
}

TEST(Http2Handlers, FileThatShrinksResetsOnlyItsStream) {
  const TemporaryFolder folder;
  const std::string path = folder.write("a", "0123456789");
  Server server({.greeting = with_windows(4)});
  server.get(1);
  EXPECT_EQ(server.write(ResponseHead{}, FileRegion::open(path).value(), End{}),
            "HEADERS 1 :status=200, DATA 1 0123");
  std::filesystem::resize_file(path, 4);
  EXPECT_EQ(server.feed(window_update(1, 100)), "RST 1 INTERNAL_ERROR");
  EXPECT_TRUE(server.is_open());
}

TEST(Http2Handlers, DecompressorUnpacksABodyAndRefusesACorruptOne) {
  Server server({.handlers = [](Pipeline& p) { p.add_last<http::RequestDecompressor>(); }});
  Bytes plain = bytes_of("unpacked");
  const Bytes packed = compress::Compressor({.format = compress::Format::gzip})
                           .compress(plain, compress::Flush::finish);
  server.post(1, {{"content-encoding", "gzip"}});
  server.feed(data(1, packed.view(), end_stream));
  EXPECT_EQ(server.last().text, "<POST />unpacked<end>");
  server.post(3, {{"content-encoding", "gzip"}});
  EXPECT_THAT(server.feed(data(3, "no gzip at all")), StartsWith("HEADERS 3 :status=400"));
  EXPECT_TRUE(server.is_open());
}

TEST(Http2Handlers, ChunkedSourceIsPulledAtThePaceOfTheWindow) {
  Server server({.handlers = [](Pipeline& p) { p.add_last<ChunkedWriteHandler>(); },
                 .greeting = with_windows(10)});
  const std::string contents = pattern(500'000);
  Bytes left = bytes_of(contents);
  server.get(1);
  server.write(ResponseHead{}, ChunkedSource([&](std::size_t size) -> Result<Chunk> {
                 return left.empty() ? Chunk::last() : left.take(std::min(size, left.size()));
               }),
               End{});
  EXPECT_GT(left.size(), 350'000);
  EXPECT_THAT(server.feed(window_update(1, 1 << 20)), EndsWith(" end"));
  EXPECT_TRUE(body_of(server.frames, 1) == contents.substr(10));
}

}  // namespace
}  // namespace seine::test::h2
