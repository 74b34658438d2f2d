// How a server answers, and what becomes of its connection.

#include <seine/http/date.hpp>

#include "http/exchange.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;
using http::End;
using http::Response;
using http::ResponseHead;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

const std::string proceed = "HTTP/1.1 100 Continue\r\n\r\n";
const std::string expecting = post("Expect: 100-Continue\r\nContent-Length: 33\r\n");

struct HttpServer : ::testing::Test, ServerExchange {};

TEST_F(HttpServer, AddsTheLengthOfAWholeResponseAndKeepsTheConnection) {
  for (const std::string& body : {std::string(), std::string("hi"), pattern(5000)}) {
    EXPECT_EQ(feed(get("/")), "<GET /><end>");
    EXPECT_EQ(send(response_of(body)), ok(body));
  }
  feed(get("/"));
  EXPECT_EQ(send(Response{.head = {.status = 599, .headers = {{"A", "b"}}, .reason = "Odd"}}),
            "HTTP/1.1 599 Odd\r\nA: b\r\nContent-Length: 0\r\n\r\n");
  EXPECT_TRUE(is_open());
}

TEST(HttpServerDate, IsAddedUnlessGiven) {
  ServerExchange server(http::ServerCodecOptions{});
  server.feed(get("/") + get("/"));
  const auto before = std::chrono::system_clock::now() - 2s;
  const std::string reply = server.send(response_of(""));
  EXPECT_GT(http::parse_date(reply.substr(reply.find("Date: ") + 6, 29)), before);
  EXPECT_EQ(server.send(response_of("", {{"date", "x"}})),
            "HTTP/1.1 200 OK\r\ndate: x\r\nContent-Length: 0\r\n\r\n");
}

TEST_F(HttpServer, StreamsInChunksUnlessALengthIsDeclared) {
  feed(get("/") + get("/") + get("/"));
  EXPECT_EQ(send(ResponseHead{}), chunked_ok);
  EXPECT_EQ(send(bytes_of("")), "");
  EXPECT_EQ(send(bytes_of("0123456789")), "a\r\n0123456789\r\n");
  EXPECT_EQ(send(bytes_of(pattern(4096))), "1000\r\n" + pattern(4096) + "\r\n");
  EXPECT_EQ(send(End{{{"Sum", "1"}}}), "0\r\nSum: 1\r\n\r\n");

  std::string reply = send(ResponseHead{.headers = {{"Content-Length", "2"}}});
  reply += send(bytes_of("hi"));
  EXPECT_EQ(reply + send(End{}), ok("hi"));

  EXPECT_EQ(send(Response{.body = bytes_of("x"), .trailers = {{"T", "1"}}}),
            chunked_ok + "1\r\nx\r\n0\r\nT: 1\r\n\r\n");
}

TEST_F(HttpServer, SendsNoBodyWhereNoneMayBe) {
  const std::string head = "HEAD / HTTP/1.1\r\nHost: h\r\n\r\n";
  feed(head + head + head + get("/") + get("/") + get("/"));
  EXPECT_EQ(send(response_of("hi")), "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n");
  EXPECT_EQ(send(response_of("", {{"Content-Length", "9"}})),
            "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
  EXPECT_EQ(send(ResponseHead{}), "HTTP/1.1 200 OK\r\n\r\n");
  EXPECT_EQ(send(bytes_of("hi")), "");
  EXPECT_EQ(send(End{}), "");
  EXPECT_EQ(send(Response{{.status = 204, .headers = {{"Content-Length", "2"}}}, bytes_of("hi")}),
            "HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_EQ(send(Response{{.status = 304}, bytes_of("hi")}), "HTTP/1.1 304 Not Modified\r\n\r\n");
  EXPECT_EQ(send(response_of("hi")), ok("hi"));
}

TEST_F(HttpServer, ProducerWithoutAnEndIsStoppedWhenItsBodyIsDropped) {
  std::size_t written = 0;
  app.on_end = [&](Context& ctx) {
    ctx.write(ResponseHead{});
    const Bytes piece = bytes_of(pattern(4096));
    for (; ctx.is_writable() && written < (64 << 20); written += piece.size()) ctx.write(piece);
  };
  feed("HEAD / HTTP/1.1\r\nHost: h\r\n\r\n");
  EXPECT_EQ(written, (1 << 20) + 4096);
  EXPECT_EQ(sent(), "HTTP/1.1 200 OK\r\n\r\n");
  EXPECT_FALSE(is_open());
}

TEST(HttpServerHead, ReplyThatNeverEndsLeavesTheConnectionIdle) {
  for (const std::string& pipelined : {std::string(), get("/")}) {
    ServerExchange server;
    server.feed("HEAD / HTTP/1.1\r\nHost: h\r\n\r\n" + pipelined);
    server.channel.end_inbound();
    server.channel.advance(5min);
    server.send(ResponseHead{});
    server.channel.advance(59s);
    EXPECT_EQ(server.send(bytes_of("data: 1\n\n")), "");
    EXPECT_TRUE(server.is_open());
    server.channel.advance(1s);
    EXPECT_FALSE(server.is_open());
    EXPECT_THAT(server.errors, ElementsAre());
  }
}

TEST(HttpServerOutput, ShutDownEndsTheWaitForAResponse) {
  for (const std::string& input : {std::string(), get("/"), get("/") + get("/")}) {
    ServerExchange server;
    server.feed(input);
    server.channel.channel().shutdown_output();
    server.channel.run_pending_tasks();
    EXPECT_FALSE(server.is_open());
  }
}

TEST_F(HttpServer, OutputShutDownAfterAResponseLeavesItsRequestToEnd) {
  feed(post("Content-Length: 2\r\n") + "a");
  EXPECT_EQ(send(response_of("hi")), ok("hi"));
  channel.channel().shutdown_output();
  channel.run_pending_tasks();
  EXPECT_THAT(feed("b"), EndsWith("<end>"));
  EXPECT_FALSE(is_open());
}

TEST_F(HttpServer, InterimResponsesLeaveTheRequestWaiting) {
  feed(get("/1") + "GET /2 HTTP/1.0\r\n\r\n");
  EXPECT_EQ(send(ResponseHead{.status = 103, .headers = {{"Link", "<a>"}}}),
            "HTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\n");
  EXPECT_EQ(read(), "");
  EXPECT_EQ(send(response_of("1")), ok("1"));
  EXPECT_EQ(send(ResponseHead{.status = 103}), "");
  EXPECT_EQ(send(response_of("2")), ok("2", closing));
}

TEST_F(HttpServer, HandsOnOnePipelinedRequestAtATimeAndReadsNoFurther) {
  EXPECT_EQ(feed(get("/1") + get("/2") + "bad\r\n"), "<GET /1><end>");
  EXPECT_TRUE(channel.pipeline().is_reading_paused());
  EXPECT_EQ(send(response_of("1")), ok("1"));
  EXPECT_EQ(read(), "<GET /2><end>");
  EXPECT_THAT(send(response_of("2")), StartsWith(ok("2") + "HTTP/1.1 400 "));
}

TEST_F(HttpServer, NextRequestAndTheCloseWaitUntilALargeResponseIsSent) {
  channel.block_outbound(true);
  feed(get("/1") + get("/2", closing));
  send(response_of(pattern(100'000)));
  EXPECT_EQ(read(), "");
  channel.block_outbound(false);
  EXPECT_EQ(read(), "<GET /2><end>");
  sent();
  channel.block_outbound(true);
  send(response_of(pattern(100'000)));
  channel.advance(55s);
  channel.block_outbound(false);
  EXPECT_EQ(sent(), ok(pattern(100'000), closing));
  EXPECT_FALSE(is_open());
}

TEST_F(HttpServer, ClosesWhenTheResponseAsks) {
  feed(get("/1") + get("/2"));
  EXPECT_THAT(send(response_of("", {{"Connection", "x, Close"}})), HasSubstr("x, Close"));
  EXPECT_FALSE(is_open());
  EXPECT_EQ(read(), "");
}

TEST_F(HttpServer, CloseThatTheRequestAskedForWaitsForItsBody) {
  feed(post(closing + "Content-Length: 2\r\n", "a"));
  EXPECT_EQ(send(response_of("")), ok("", closing));
  EXPECT_EQ(feed("b" + get("/")), "b<end>");
  EXPECT_FALSE(is_open());
}

TEST_F(HttpServer, OldClientKeepsAliveOnlyIfItAsksAndGetsNoChunks) {
  const std::string request = "GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n";
  feed(request + request);
  EXPECT_EQ(send(response_of("a")), ok("a", "Connection: keep-alive\r\n"));
  EXPECT_EQ(send(ResponseHead{.headers = {{"Transfer-Encoding", "chunked"}}}),
            "HTTP/1.1 200 OK\r\n" + closing + "\r\n");
  EXPECT_EQ(send(bytes_of("raw")), "raw");
  EXPECT_EQ(send(End{{{"T", "1"}}}), "");
  EXPECT_FALSE(is_open());
}

TEST_F(HttpServer, AnswersAPeerThatHasFinishedSending) {
  feed(get("/1") + get("/2"));
  channel.end_inbound();
  EXPECT_EQ(send(response_of("1")), ok("1"));
  EXPECT_EQ(send(response_of("2")), ok("2"));
  EXPECT_FALSE(is_open());
  EXPECT_THAT(errors, ElementsAre());
}

TEST(HttpServerHalfClosure, KeepsOnlyATunnelOpen) {
  for (const std::string method : {"", "GET", "CONNECT"}) {
    ServerExchange server({}, {.allow_half_closure = true});
    if (method == "GET") server.feed(get("/"));
    if (method == "CONNECT") server.feed("CONNECT h:1 HTTP/1.1\r\nHost: h:1\r\n\r\n");
    server.channel.end_inbound();
    if (!method.empty()) server.send(response_of(""));
    EXPECT_EQ(server.is_open(), method == "CONNECT") << method;
  }
}

TEST_F(HttpServer, ContinuesOnceTheHandlerLetsTheBodyCome) {
  ReadPause pause;
  app.on_head = [&](Context& ctx) { pause = ctx.pause_reading(); };
  feed(expecting);
  EXPECT_EQ(sent(), "");
  pause.reset();
  read();
  EXPECT_EQ(sent(), proceed);
  EXPECT_EQ(feed(get("/hidden")), get("/hidden") + "<end>");
  EXPECT_EQ(send(response_of("")), ok(""));
}

TEST_F(HttpServer, ContinuesBeforeASuccessThatBeginsAtOnce) {
  app.on_head = [](Context& ctx) { ctx.write(ResponseHead{}); };
  feed(expecting);
  EXPECT_EQ(sent(), proceed + chunked_ok);
}

TEST_F(HttpServer, RefusedExpectationClosesSoThatTheBodyIsNoRequest) {
  app.on_head = [](Context& ctx) { ctx.write(http::status_response(403)); };
  EXPECT_EQ(feed(expecting + get("/hidden")), "<POST />");
  EXPECT_THAT(sent(), ::testing::AllOf(StartsWith("HTTP/1.1 403"), HasSubstr(closing)));
  EXPECT_FALSE(is_open());
}

TEST(HttpServerExpect, CanBeLeftToTheHandler) {
  ServerExchange server({.auto_continue = false});
  server.feed(expecting);
  server.channel.advance(10min);
  EXPECT_EQ(server.sent(), "");
  EXPECT_EQ(server.send(ResponseHead{.status = 100}), proceed);
  server.channel.advance(60s);
  EXPECT_THAT(server.sent(), StartsWith("HTTP/1.1 408"));
}

TEST_F(HttpServer, BodyOfARequestThatIsAlreadyAnsweredIsNoRequest) {
  app.on_head = [](Context& ctx) { ctx.write(response_of("")); };
  feed(post("Content-Length: 33\r\n"));
  EXPECT_EQ(feed(get("/hidden") + get("/next")), get("/hidden") + "<end><GET /next><end>");
  EXPECT_EQ(sent(), ok("") + ok(""));
}

TEST_F(HttpServer, PauseHoldsBackEachPartAndTheEnd) {
  ReadPause pause;
  app.on_head = app.on_piece = [&](Context& ctx) { pause = ctx.pause_reading(); };
  EXPECT_EQ(feed(post("Content-Length: 2\r\n", "hi")), "<POST />");
  for (const char* part : {"hi", "<end>"}) {
    pause.reset();
    EXPECT_EQ(read(), part);
  }
}

TEST_F(HttpServer, UpgradeHandsOverTheBytesThatCameWithTheRequest) {
  const std::string upgrade = get("/", "Connection: upgrade\r\nUpgrade: x\r\n");
  EXPECT_EQ(feed(upgrade + upgrade + "\x81raw"), "<GET /><end>");
  EXPECT_EQ(send(response_of("no")), ok("no"));
  EXPECT_EQ(read(), "<GET /><end>");
  EXPECT_EQ(send(Response{{.status = 101}}), "HTTP/1.1 101 Switching Protocols\r\n\r\n");
  EXPECT_EQ(read(), "\x81raw");
  EXPECT_FALSE(channel.pipeline().find<http::ServerCodec>());
  channel.advance(1h);
  EXPECT_EQ(send(bytes_of("back")), "back");
}

TEST_F(HttpServer, PauseJustAfterASwitchHoldsBackTheEarlyBytes) {
  ReadPause pause;
  app.on_end = [&](Context& ctx) {
    ctx.write(Response{{.status = 101}});
    pause = ctx.pause_reading();
  };
  EXPECT_EQ(feed(get("/", "Upgrade: x\r\n") + "raw"), "<GET /><end>");
  pause.reset();
  EXPECT_EQ(read(), "raw");
}

TEST_F(HttpServer, EarlyBytesDoNotCrossAnUpgradeToTls) {
  app.on_end = [](Context& ctx) {
    ctx.write(Response{{.status = 101}});
    ctx.pipeline().fire_user_event_triggered(InputBoundary{});
  };
  EXPECT_EQ(feed(get("/", "Upgrade: TLS/1.3\r\n") + "plain"), "<GET /><end>");
  EXPECT_THAT(errors, ElementsAre(Errc::malformed_input));
  EXPECT_FALSE(is_open());
}

TEST_F(HttpServer, ConnectThatIsAcceptedAtOnceBecomesATunnel) {
  app.on_head = [](Context& ctx) {
    ctx.write(response_of(""));
    ctx.write(bytes_of("hello"));
  };
  EXPECT_EQ(feed("CONNECT h:1 HTTP/1.1\r\nHost: h:1\r\n\r\nraw"), "<CONNECT h:1><end>raw");
  EXPECT_EQ(sent(), "HTTP/1.1 200 OK\r\n\r\nhello");
  EXPECT_EQ(app.request.authority(), "h:1");
}

TEST_F(HttpServer, RefusedConnectClosesSoThatTheTunnelsBytesAreNoRequest) {
  feed("CONNECT h:1 HTTP/1.1\r\nHost: h:1\r\n\r\n" + get("/hidden"));
  EXPECT_THAT(send(http::status_response(403)), HasSubstr(closing));
  EXPECT_EQ(read(), "");
  EXPECT_FALSE(is_open());
}

TEST_F(HttpServer, RefusesABadHeadAndStillTakesAGoodOne) {
  EXPECT_EQ(refusal_of(response_of("")), Errc::illegal_state);
  feed(get("/"));
  for (Response bad : std::vector<Response>{
           {{.status = 99}},
           {{.status = 1000}},
           {{.reason = "a\r\nX: y"}},
           response_of("ab", {{"Content-Length", "1"}}),
           response_of("a", {{"Content-Length", "+1"}}),
           response_of("a", {{"Content-Length", "1"}, {"Transfer-Encoding", "chunked"}}),
           response_of("a", {{"Transfer-Encoding", "gzip"}}),
           {.trailers = {{"Content-Length", "1"}}}}) {
    EXPECT_EQ(refusal_of(std::move(bad)), Errc::invalid_argument);
  }
  EXPECT_EQ(refusal_of(ResponseHead{.status = 101}), Errc::illegal_state);
  EXPECT_EQ(refusal_of(bytes_of("x")), Errc::illegal_state);
  EXPECT_EQ(refusal_of(End{}), Errc::illegal_state);
  EXPECT_EQ(send(response_of("a")), ok("a"));
}

TEST(HttpServerBody, OtherThanDeclaredFailsAndCloses) {
  for (const bool is_longer : {true, false}) {
    ServerExchange server;
    server.feed(get("/"));
    server.send(ResponseHead{.headers = {{"Content-Length", "2"}}});
    const Error error = server.refusal_of(is_longer ? Message(bytes_of("abc")) : Message(End{}));
    EXPECT_THAT(error.message(), HasSubstr(is_longer ? "longer" : "shorter"));
    EXPECT_EQ(server.sent(), "");
    EXPECT_FALSE(server.is_open());
  }
}

TEST(HttpServerOverflow, ClosesUnlessTheFramingSurvivesTheGap) {
  for (const bool is_chunked : {true, false}) {
    for (const bool is_end : {true, false}) {
      ServerExchange server({}, {.max_pending_bytes = 100'000, .close_on_overflow = false});
      server.feed(get("/"));
      server.send(
          is_chunked ? ResponseHead{}
                     : ResponseHead{.headers = {{"Content-Length", is_end ? "180000" : "200000"}}});
      server.channel.block_outbound(true);
      for (int i = 0; i < 3; ++i) server.send(bytes_of(pattern(60'000)));
      EXPECT_EQ(server.refusal_of(is_end ? Message(End{}) : Message(bytes_of("x"))),
                Errc::write_queue_full);
      server.channel.block_outbound(false);
      EXPECT_EQ(server.is_open(), is_chunked && !is_end) << is_chunked << is_end;
    }
  }
}

TEST_F(HttpServer, BadBodyCutsAResponseThatHasBegun) {
  feed(chunked_post(""));
  send(ResponseHead{});
  bool broken = false;
  probe.on("error", [&](Context& ctx) { broken = ctx.is_output_broken(); });
  feed("x\r\n");
  EXPECT_EQ(sent(), "");
  EXPECT_TRUE(broken);
  EXPECT_FALSE(is_open());
}

TEST_F(HttpServer, HandlerThatThrowsGivesA500) {
  channel.pipeline().remove<Probe>();
  app.on_end = [](Context&) { throw std::runtime_error("secret"); };
  EXPECT_THROW(feed(get("/")), std::runtime_error);
  EXPECT_THAT(sent(), EndsWith(closing + "\r\n500 Internal Server Error\n"));
}

TEST_F(HttpServer, DrippedHeadTimesOut) {
  channel.advance(50s);
  for (const char* drop : {"G", "E", "T"}) {
    EXPECT_TRUE(is_open());
    feed(drop);
    channel.advance(10s);
  }
  EXPECT_THAT(sent(), ::testing::AllOf(StartsWith("HTTP/1.1 408"), HasSubstr("head_timeout")));
  EXPECT_FALSE(is_open());
}

TEST_F(HttpServer, StalledBodyTimesOutButNotWhileReadingIsPaused) {
  feed(post("Content-Length: 9\r\n"));
  channel.advance(59s);
  feed("a");
  channel.advance(59s);
  ReadPause pause = channel.channel().pause_reading();
  channel.advance(10min);
  pause.reset();
  read();
  channel.advance(59s);
  EXPECT_TRUE(is_open());
  channel.advance(1s);
  EXPECT_THAT(sent(), HasSubstr("body_timeout is 60 s"));
}

TEST_F(HttpServer, IdleTimeCountsFromTheEndOfTheResponse) {
  feed(get("/"));
  channel.advance(10min);
  send(response_of(""));
  channel.advance(59s);
  EXPECT_TRUE(is_open());
  channel.advance(1s);
  EXPECT_FALSE(is_open());
  EXPECT_EQ(sent(), "");
  EXPECT_THAT(errors, ElementsAre());
}

TEST_F(HttpServer, PeerThatTakesNothingIsAborted) {
  feed(get("/"));
  channel.block_outbound(true);
  send(ResponseHead{});
  channel.advance(89s);
  EXPECT_TRUE(is_open());
  channel.advance(1s);
  EXPECT_FALSE(is_open());
  EXPECT_EQ(errors.at(0), Errc::write_stalled);
}

TEST_F(HttpServer, SourceWithNothingToGiveIsNoStalledPeer) {
  channel.pipeline().add_last<ChunkedWriteHandler>();
  const Promise<void> news(channel.loop());
  feed(get("/"));
  send(ResponseHead{});
  channel.write_outbound(ChunkedSource([&](std::size_t) { return Chunk::not_yet(news.future()); }),
                         [](const Result<void>&) {});
  channel.advance(10min);
  EXPECT_TRUE(is_open());
}

}  // namespace
}  // namespace seine::test
