// How a server's streams and connections end.

#include "http2/serving.hpp"

namespace seine::test::h2 {
namespace {

using namespace std::chrono_literals;
using http::ResponseHead;
using http2::Reset;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

const std::string notice = "GOAWAY 2147483647 NO_ERROR, PING";
const Serving without_pings{
    .options = {.http = {.add_date = false}, .connection = {.ping_interval = {}}},
    .greeting = with_windows(4)};

struct Http2Life : ::testing::Test, Server {};

TEST_F(Http2Life, PeersResetClosesEvenAPausedStreamAndRaisesItsCode) {
  std::uint32_t id = 1;
  for (const ErrorCode code : {ErrorCode::cancel, ErrorCode::no_error, ErrorCode{77}}) {
    post(id);
    const ReadPause pause = last().channel.pause_reading();
    EXPECT_EQ(feed(data(id, "unread") + rst_stream(id, code)), "");
    ASSERT_EQ(last().errors.size(), 1);
    EXPECT_EQ(last().errors[0].code(), code);
    EXPECT_EQ(last().errors[0], std::errc::connection_reset);
    EXPECT_EQ(last().text, "<POST />");
    EXPECT_EQ(last().ctx, nullptr);
    id += 2;
  }
  EXPECT_THAT(logged.lines(), IsEmpty());
}

TEST(Http2Reset, GoesBehindEarlierWritesButAnAbortDoesNotWait) {
  Server server(without_pings);
  server.get(1);
  EXPECT_EQ(server.write(Reset{ErrorCode::http_1_1_required}), "RST 1 HTTP_1_1_REQUIRED");
  server.get(3);
  EXPECT_EQ(server.write(ResponseHead{}, bytes_of("123456"), Reset{}),
            "HEADERS 3 :status=200, DATA 3 1234");
  EXPECT_EQ(server.feed(window_update(3, 9)), "DATA 3 56, RST 3 CANCEL");
  server.get(5);
  server.write(ResponseHead{}, bytes_of("123456"));
  server.last().channel.abort();
  EXPECT_EQ(server.sent(), "RST 5 CANCEL");
  for (const Served& stream : server.streams) EXPECT_EQ(stream.ctx, nullptr);
}

TEST(Http2StreamClose, SendsWhatWasWrittenAndResetsWhatIsUnfinished) {
  Server server(without_pings);
  server.get(1);
  server.last().channel.write(response_of("123456"));
  const Future<void> closed = server.last().channel.close();
  server.sent();
  EXPECT_EQ(server.feed(window_update(1, 9)), "DATA 1 56 end");
  EXPECT_TRUE(closed.is_done() && closed.result());

  server.post(3);
  server.last().channel.write(response_of("hi"));
  server.last().channel.close();
  EXPECT_EQ(server.sent(), hi(3) + ", RST 3 NO_ERROR");
  server.get(5);
  server.last().channel.write(ResponseHead{});
  server.last().channel.close();
  EXPECT_EQ(server.sent(), "HEADERS 5 :status=200, RST 5 CANCEL");
  server.get(7);
  server.last().channel.shutdown_output();
  EXPECT_EQ(server.sent(), "RST 7 CANCEL");
  EXPECT_EQ(server.handler.open_streams(), 0);
}

TEST(Http2Close, WaitsForTheWindowOfWhatWasWrittenWithinCloseTimeout) {
  for (const bool gets_window : {true, false}) {
    Server server(without_pings);
    server.get(1);
    server.get(3);
    server.last().channel.write(response_of("123456"));
    const Future<void> closed = server.channel.channel().close();
    EXPECT_THAT(server.after(29s), EndsWith("DATA 3 1234"));
    EXPECT_EQ(server.get(5), "RST 5 REFUSED_STREAM");
    if (gets_window) {
      EXPECT_EQ(server.feed(window_update(3, 9)), "DATA 3 56 end, GOAWAY 5 NO_ERROR");
      EXPECT_THAT(server.last().errors, IsEmpty());
    } else {
      server.after(1s);
      EXPECT_THAT(server.errors, ElementsAre(says("option close_timeout")));
    }
    ASSERT_TRUE(closed.is_done());
    EXPECT_EQ(closed.result().has_value(), gets_window);
    EXPECT_THAT(server.streams[0].errors, ElementsAre(std::errc::connection_reset));
  }
}

TEST(Http2Ending, FromInsideAnyCallbackLeavesNothingBehind) {
  using Hook = Server::Hook;
  const std::vector<Hook> actions{[](Context& ctx) { ctx.close(); },
                                  [](Context& ctx) { ctx.channel().abort(); },
                                  [](Context& ctx) { ctx.channel().write_and_flush(Reset{}); },
                                  [](Context& ctx) { ctx.channel().parent()->close(); },
                                  [](Context& ctx) { ctx.channel().parent()->abort(); },
                                  [](Context& ctx) { ctx.channel().parent()->drain(1s); },
                                  [](Context& ctx) {
                                    Pipeline& connection = ctx.channel().parent()->pipeline();
                                    if (connection.find<http2::ServerHandler>())
                                      connection.remove<http2::ServerHandler>();
                                  }};
  for (const Hook& action : actions) {
    for (const std::string when : {"added", "active", "read", "writability", "sent", "error"}) {
      SCOPED_TRACE(when + std::to_string(&action - actions.data()));
      Journal journal({});
      int writes = 0;
      int released = 0;
      int completed = 0;
      int calls = 0;
      const Hook act = [&](Context& ctx) { ++calls, action(ctx); };
      const std::string body = pattern(100'000);
      Server server({.handlers = [&](Pipeline& p) {
        p.add_last<Probe>(journal, "P", when == "added" ? act : Hook()).on(when, act);
      }});
      server.on_head = [&](Context& ctx) {
        ++writes;
        ctx.write(ResponseHead{}, [&](const Result<void>&) {
          if (when == "sent") act(ctx);
        });
        ctx.write_and_flush(Bytes::adopt(std::as_bytes(std::span(body)), [&] { ++released; }),
                            [&](const Result<void>&) { ++completed; });
      };
      std::string input;
      for (const std::uint32_t id : {1U, 3U, 5U}) {
        input += server.peer.headers(id, request("POST", "/")) + data(id, "x");
      }
      server.feed(input + window_update(3, max_window));
      if (server.is_open()) server.channel.close();
      server.after(31s);
      EXPECT_GT(calls, 0);
      EXPECT_FALSE(server.is_open());
      for (const Served& stream : server.streams) EXPECT_EQ(stream.ctx, nullptr);
      EXPECT_EQ(completed, writes);
      EXPECT_EQ(released, writes);
    }
  }
}

TEST_F(Http2Life, RemovingTheHandlerEndsTheStreamsAndTheConnection) {
  get(1);
  channel.pipeline().remove<http2::ServerHandler>();
  sent();
  EXPECT_FALSE(is_open());
  EXPECT_THAT(last().errors, ElementsAre(std::errc::connection_reset));
}

TEST(Http2EndOfInput, EndsTheConnectionEvenWithHalfClosure) {
  for (const bool half_closure : {false, true}) {
    Server server({.channel = {.allow_half_closure = half_closure}});
    server.get(1);
    EXPECT_EQ(server.write(response_of("hi")), hi(1));
    EXPECT_EQ(server.last().ctx, nullptr);
    server.get(3);
    server.channel.end_inbound();
    EXPECT_FALSE(server.is_open());
    EXPECT_THAT(server.last().errors, ElementsAre(std::errc::connection_reset));
    EXPECT_THAT(server.errors, IsEmpty());
  }
}

TEST(Http2AutoRead, OffLeavesNoFinishedStreamWaitingForARead) {
  Server server({.channel = {.auto_read = false}});
  server.on_head = say_hi;
  EXPECT_EQ(server.get(1), "");
  server.last().channel.read();
  EXPECT_THAT(server.sent(), EndsWith("DATA 1 hi end"));
  EXPECT_EQ(server.last().ctx, nullptr);
}

TEST(Http2AutoRead, StreamsStartWithTheOptionWhateverElseIsChanged) {
  for (const bool option : {false, true}) {
    Server server({.channel = {.auto_read = option}});
    const Channel connection = server.channel.channel();
    connection.set_auto_read(!option);
    connection.configure([](ChannelOptions& options) { options.high_water_mark *= 2; }).get();
    connection.set_auto_read(true);
    server.post(1);
    EXPECT_EQ(server.last().channel.auto_read(), option);
  }
}

TEST(Http2AutoFlush, OffHoldsAStreamsWritesButNotTheConnectionsOwn) {
  Server server({.channel = {.auto_flush = false}});
  EXPECT_THAT(server.greeting, EndsWith("SETTINGS ack"));
  server.get(1);
  EXPECT_EQ(server.write(response_of("hi", {{"Date", "x"}})), "");
  EXPECT_EQ(server.feed(ping()), "PING ack");
  server.last().channel.flush();
  EXPECT_THAT(server.sent(), EndsWith("DATA 1 hi end"));
}

TEST(Http2Initializer, ThatThrowsGivesA500AndKeepsTheConnection) {
  Server server({.handlers = [](Pipeline&) { throw std::runtime_error("no handlers"); }});
  for (std::uint32_t id = 1; id < 210; id += 2) {
    ASSERT_THAT(server.get(id), HasSubstr(" :status=500"));
  }
  EXPECT_EQ(server.handler.open_streams(), 0);
}

TEST(Http2Options, ThatMakeNoSenseAreNamed) {
  const Initializer nothing = [](Pipeline&) {};
  for (const auto& bad : std::vector<std::pair<std::string, http2::ServerOptions>>{
           {"max_streams", {.max_streams = 0}},
           {"stream_window", {.stream_window = 0}},
           {"stream_window", {.stream_window = 1U << 31}},
           {"max_header_bytes", {.http = {.limits = {.max_header_bytes = 1}}}},
           {"ping_timeout", {.connection = {.ping_timeout = {}}}},
           {"budget_period", {.connection = {.budget_period = {}}}},
           {"max_empty_frames", {.connection = {.max_empty_frames = 0}}},
           {"max_queued_replies", {.connection = {.max_queued_replies = 0}}}}) {
    const Error error = error_of([&] { http2::ServerHandler(nothing, bad.second); });
    EXPECT_EQ(error, Errc::invalid_option);
    EXPECT_THAT(error, says(bad.first));
    EXPECT_THAT(error_of([&] { http2::Negotiator(nothing, bad.second); }), says(bad.first));
  }
  EXPECT_EQ(error_of([] { http2::ServerHandler(Initializer{}); }), Errc::invalid_argument);
  EXPECT_EQ(error_of([] { http2::Negotiator(Initializer{}); }), Errc::invalid_argument);
}

// A time-out is noticed within half of the shortest one: 10 s by default, or 15 s without PINGs.

TEST_F(Http2Life, PingKeepsAQuietConnectionAndAbortsOneThatDoesNotAnswer) {
  get(1);
  EXPECT_EQ(after(59s), "");
  EXPECT_EQ(after(11s), "PING");
  feed(ping(frames.at(0).payload, ack));
  EXPECT_EQ(after(59s), "");
  EXPECT_EQ(after(11s), "PING");
  EXPECT_TRUE(is_open());
  after(20s);
  EXPECT_FALSE(is_open());
  EXPECT_THAT(errors, ElementsAre(says("option ping_timeout")));
  EXPECT_EQ(last().ctx, nullptr);
}

TEST(Http2Timeout, IdleCountsFromTheLastStreamAndPingsDoNotPutItOff) {
  Server server(without_pings);
  server.get(1);
  EXPECT_EQ(server.after(10min), "");
  server.write(response_of("hi"));
  EXPECT_EQ(server.after(59s), "");
  server.feed(ping());
  EXPECT_EQ(server.after(16s), "GOAWAY 1 NO_ERROR");
  EXPECT_FALSE(server.is_open());
  EXPECT_THAT(server.errors, IsEmpty());
}

TEST(Http2Timeout, HeadHoldsForTheFirstSettingsAndForABlockThatDrips) {
  for (const bool has_begun : {false, true}) {
    Server server({.greeting = has_begun ? preface + settings() : ""});
    const std::string input = has_begun ? server.peer.headers(1, request("GET", "/")) : preface;
    server.feed(input.substr(0, 10));
    EXPECT_EQ(server.after(29s), "");
    server.feed(input.substr(10, 1));
    EXPECT_THAT(server.after(11s), EndsWith(" ENHANCE_YOUR_CALM"));
    EXPECT_THAT(server.errors, ElementsAre(says("option head_timeout")));
  }
}

TEST(Http2Timeout, BodyGivesA408ButRestsDuringAPause) {
  Server server({.options = without_pings.options});
  server.post(1);
  ReadPause pause = server.last().channel.pause_reading();
  EXPECT_EQ(server.after(10min), "");
  pause.reset();
  EXPECT_EQ(server.after(59s), "");
  server.feed(data(1, "x"));
  EXPECT_EQ(server.after(59s), "");
  EXPECT_THAT(server.after(16s), StartsWith("HEADERS 1 :status=408"));
  EXPECT_THAT(text_of(server.frames), EndsWith("RST 1 NO_ERROR"));
  EXPECT_THAT(server.last().errors, ElementsAre(says("option body_timeout")));
}

TEST(Http2Timeout, SendResetsAStreamWhoseWindowStaysShut) {
  for (const std::uint32_t shut : {1U, 0U}) {
    Server server({.options = without_pings.options,
                   .greeting = shut == 0 ? with_windows(1 << 20, 1) : with_windows(4)});
    server.get(1);
    server.write(response_of(pattern(200'000)));
    EXPECT_EQ(server.after(59s), "");
    server.feed(window_update(shut, 1024));
    EXPECT_EQ(server.after(59s), "");
    // A trickle does not put it off.
    server.feed(window_update(shut, 1));
    EXPECT_EQ(server.after(24s), "RST 1 CANCEL");
    EXPECT_THAT(server.last().errors, Contains(says("option send_timeout")));
    EXPECT_TRUE(server.is_open());
  }
}

TEST(Http2Timeout, SendIsNotPutOffForAllStreamsByWhatOneGets) {
  Server server({.options = without_pings.options, .greeting = with_windows(1 << 20, 0)});
  for (std::uint32_t id = 1; id < 20; id += 2) {
    server.get(id);
    server.write(response_of(pattern(100'000)));
  }
  server.after(45s);
  server.feed(window_update(0, 1024));
  server.after(45s);
  EXPECT_LE(server.handler.open_streams(), 1U);
}

TEST(Http2Timeout, SendAbortsAConnectionThatIsNotRead) {
  Server server(without_pings);
  server.get(1);
  server.channel.block_outbound(true);
  server.write(ResponseHead{});
  server.after(59s);
  EXPECT_TRUE(server.is_open());
  server.after(16s);
  EXPECT_FALSE(server.is_open());
  EXPECT_THAT(server.errors, Contains(says("option send_timeout")));
}

TEST_F(Http2Life, DrainServesWhatIsOnItsWayAndIgnoresWhatComesAfterTheSecondGoaway) {
  get(1);
  const Future<void> drained = channel.channel().drain(1min);
  ASSERT_EQ(sent(), notice);
  const std::string answer = ping(frames[1].payload, ack);
  get(3);
  EXPECT_EQ(feed(answer), "GOAWAY 3 NO_ERROR");
  EXPECT_EQ(post(5), "");
  EXPECT_EQ(feed(data(5, "x", end_stream)), "");
  ASSERT_EQ(streams.size(), 2);
  for (const Served& stream : streams)
    EXPECT_THAT(stream.events, ElementsAre(EndsWith("Draining")));
  EXPECT_EQ(write(response_of("hi")), hi(3));
  EXPECT_FALSE(drained.is_done());
  streams[0].channel.write(response_of("hi"));
  EXPECT_EQ(sent(), hi(1));
  EXPECT_TRUE(drained.is_done());
  EXPECT_THAT(errors, IsEmpty());
}

TEST_F(Http2Life, DrainClosesTunnelsAndDoesNotWaitLongForTheAnswerToItsPing) {
  connect(1);
  write(http::Response{});
  channel.channel().drain(1min);
  EXPECT_THAT(sent(), HasSubstr("DATA 1 end"));
  EXPECT_EQ(after(1s), "GOAWAY 1 NO_ERROR");
  EXPECT_FALSE(is_open());
}

const Serving delaying{.options = {.http = {.drain_delay = 10s, .add_date = false}}};

TEST(Http2DrainDelay, ServesABusyConnectionForItsTimeOrHalfOfTheDrains) {
  for (const auto& [timeout, delay] : {std::pair(60s, 10s), std::pair(8s, 4s)}) {
    Server server(delaying);
    server.on_end = say_hi;
    server.channel.channel().drain(timeout);
    std::uint32_t id = 1;
    for (auto time = 500ms; time < delay; time += 500ms, id += 2) {
      ASSERT_EQ(server.after(500ms), "");
      ASSERT_EQ(server.get(id), hi(id));
    }
    EXPECT_EQ(server.after(500ms), notice);
  }
}

TEST(Http2DrainDelay, EndsWhenTheConnectionHasBeenUnusedForTheGrace) {
  Server server(delaying);
  server.get(1);
  server.channel.channel().drain(1h);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(server.after(1s), "");
  EXPECT_EQ(server.write(response_of("hi")), hi(1));
  EXPECT_EQ(server.after(1s), "");
  EXPECT_EQ(server.after(1s), notice);
}

TEST_F(Http2Life, PeersGoawayLetsEarlierStreamsFinish) {
  get(1);
  EXPECT_EQ(feed(goaway(0)), "");
  EXPECT_EQ(write(response_of("hi")), hi(1) + ", GOAWAY 1 NO_ERROR");
  EXPECT_FALSE(is_open());
  EXPECT_THAT(errors, IsEmpty());
}

}  // namespace
}  // namespace seine::test::h2
