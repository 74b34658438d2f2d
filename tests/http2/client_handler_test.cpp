// `http2::ClientHandler` against a scripted server, on virtual time.

#include <gmock/gmock.h>

#include <deque>

#include <seine/http2/client.hpp>
#include <seine/testing/embedded_channel.hpp>

#include "http2/frames.hpp"
#include "support/peer.hpp"

namespace seine::test::h2 {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using namespace std::chrono_literals;

/// What the handlers of a stream or of the connection have seen.
struct Heard {
  [[nodiscard]] Error error() const { return errors.at(0); }

  std::string text;
  std::vector<Error> errors;
  std::optional<Channel> channel;
  int changes = 0;
};

struct Hearer : InboundHandler<http::ResponseHead, Bytes, http::End> {
  explicit Hearer(Heard& into) : heard(into) {}

  void handler_added(Context& ctx) override { heard.channel = ctx.channel(); }
  void channel_read(Context& /*ctx*/, http::ResponseHead head) override {
    heard.text += std::to_string(head.status) + ' ';
  }
  void channel_read(Context& /*ctx*/, Bytes piece) override { heard.text += piece.view(); }
  void channel_read(Context& /*ctx*/, http::End end) override {
    heard.text.append(".").append(end.trailers.get("sum").value_or(""));
  }
  void user_event_triggered(Context& /*ctx*/, Message event) override {
    if (event.is<http2::StreamsChanged>()) ++heard.changes;
    if (const auto* interim = event.get_if<http::InterimResponse>()) {
      heard.text += std::to_string(interim->head.status) + ' ';
    }
  }
  void exception_caught(Context& /*ctx*/, const Error& error) override {
    heard.errors.push_back(error);
  }

  Heard& heard;
};

struct ConnectionHearer : Handler {
  explicit ConnectionHearer(Heard& heard) : hearer(heard) {}
  void user_event_triggered(Context& ctx, Message event) override {
    hearer.user_event_triggered(ctx, std::move(event));
  }
  void exception_caught(Context& ctx, const Error& error) override {
    hearer.exception_caught(ctx, error);
  }
  Hearer hearer;
};

http::RequestHead head_of(const char* method, const char* target = "/", http::Headers more = {}) {
  more.add("Host", "h");
  return {.method = method, .target = target, .headers = std::move(more)};
}

Bytes body(std::string_view text) { return Bytes::copy_of(text); }

std::string limit_of(std::uint32_t streams) {
  return settings({{Setting::max_concurrent_streams, streams}});
}

struct Asking : FramePeer {
  explicit Asking(const std::string& greeting = settings(),
                  const http2::ClientOptions& options = {})
      : wire([&](Pipeline& p) {
          client = &p.add_last<http2::ClientHandler>(options);
          p.add_last<ConnectionHearer>(connection);
        }) {
    if (!greeting.empty()) send(greeting);
    first_frames = sent();
  }

  Heard& open() {
    Heard& heard = streams.emplace_back();
    client->open_stream([&](Pipeline& p) { p.add_last<Hearer>(heard); }).value();
    return heard;
  }

  Heard& ask(http::RequestHead head = head_of("GET"), std::string_view text = {}) {
    Heard& heard = open();
    heard.channel->write(http::Request{.head = std::move(head), .body = body(text)},
                         [](const Result<void>&) {});
    wire.run_pending_tasks();
    return heard;
  }

  void send(const std::string& bytes) { wire.write_inbound(body(bytes)); }
  void answer(std::uint32_t id) { send(headers(id, response(200), end_stream)); }

  Frames frames() {
    wire.run_pending_tasks();
    return parse(wire.read_outbound_bytes().view());
  }
  std::string sent() { return text_of(frames()); }

  /// The paths of the requests that have gone out since the last look.
  std::string paths() {
    std::string text;
    for (const Frame& one : frames()) text += one.field(":path");
    return text;
  }

  [[nodiscard]] bool is_open() const { return wire.channel().is_open(); }

  std::deque<Heard> streams;
  Heard connection;
  std::string first_frames;
  http2::ClientHandler* client = nullptr;
  EmbeddedChannel wire;
};

TEST(Http2Asking, SendsNoRequestThatWasGivenUpWhileTheConnectionTookNothing) {
  Asking asking(settings({{Setting::initial_window_size, 1 << 20}}) + window_update(0, 1 << 20));
  asking.wire.block_outbound(true);
  asking.ask(head_of("POST", "/long"), pattern(200 << 10));
  const Heard& given_up = asking.ask(head_of("DELETE", "/given-up"));
  asking.ask(head_of("GET", "/kept"));
  given_up.channel->abort();
  asking.wire.run_pending_tasks();
  asking.wire.block_outbound(false);
  EXPECT_EQ(asking.paths(), "/long/kept");
}

TEST(Http2Asking, SendsARequestInTheMiddleOfALongUpload) {
  Asking asking(settings({{Setting::initial_window_size, 1 << 30}}) + window_update(0, 1 << 30));
  asking.wire.block_outbound(true);
  asking.ask(head_of("POST"), pattern(2 << 20));
  asking.ask();
  asking.wire.block_outbound(false);
  Frames frames = asking.frames();
  frames.erase(std::ranges::find(frames, 3U, &Frame::id), frames.end());
  EXPECT_LT(body_of(frames, 1).size(), 256U << 10);
}

TEST(Http2Asking, TurnsEachKindOfHeadIntoFields) {
  const std::string root = " :scheme=http :path=/ :authority=h";
  const std::vector<std::pair<http::RequestHead, std::string>> cases{
      {head_of("GET", "/", {{"X-A", "B"}}), "GET" + root + " x-a=B"},
      {head_of("POST"), "POST" + root + " content-length=0"},
      {head_of("OPTIONS", "*"), "OPTIONS :scheme=http :path=* :authority=h"},
      {head_of("GET", "https://o:1/p?q"), "GET :scheme=https :path=/p?q :authority=o:1"},
      {head_of("GET", "http://o?q"), "GET :scheme=http :path=/?q :authority=o"},
      {head_of("GET", "/",
               {{"Connection", "X-Hop"},
                {"X-Hop", "1"},
                {"Keep-Alive", "5"},
                {"Proxy-Connection", "close"},
                {"Upgrade", "x"},
                {"TE", "gzip, trailers"}}),
       "GET" + root + " te=trailers"}};
  for (const auto& [head, fields] : cases) {
    Asking rig;
    EXPECT_THAT(rig.first_frames, StartsWith("SETTINGS 2=0 "));
    rig.ask(head);
    EXPECT_EQ(rig.sent(), "HEADERS 1 :method=" + fields + " end");
  }
}

TEST(Http2Asking, CarriesBodiesAndTrailersBothWays) {
  Asking rig;
  const Heard& whole = rig.open();
  whole.channel->write(
      http::Request{.head = head_of("PUT"), .body = body("abc"), .trailers = {{"Sum", "1"}}});
  EXPECT_THAT(rig.sent(), EndsWith("content-length=3, DATA 1 abc, HEADERS 1 sum=1 end"));
  rig.send(rig.headers(1, response(103)));
  rig.send(rig.headers(1, response(404)) + data(1, "no"));
  rig.send(rig.headers(1, {{"sum", "2"}}, end_stream));
  EXPECT_EQ(whole.text, "103 404 no.2");
  EXPECT_FALSE(whole.channel->is_open());

  const Heard& streamed = rig.open();
  streamed.channel->write(head_of("POST", "/", {{"Transfer-Encoding", "chunked"}}));
  streamed.channel->write(body("one"));
  EXPECT_THAT(rig.sent(), EndsWith(":authority=h, DATA 3 one"));
  rig.answer(3);
  streamed.channel->write(http::End{{{"Sum", "3"}}});
  EXPECT_THAT(rig.sent(), EndsWith("HEADERS 3 sum=3 end"));
  EXPECT_FALSE(streamed.channel->is_open());

  const Heard& head = rig.ask(head_of("HEAD"));
  rig.send(rig.headers(5, response(200, {{"content-length", "9"}}), end_stream));
  EXPECT_EQ(head.text, "200 .");
  EXPECT_EQ(whole.errors.size() + streamed.errors.size() + head.errors.size(), 0U);
  EXPECT_EQ(rig.client->open_streams(), 0U);
}

TEST(Http2Asking, OpensATunnelUnlessTheServerRefuses) {
  Asking rig;
  const Heard& tunnel = rig.ask(head_of("CONNECT", "o:1"));
  EXPECT_EQ(rig.sent(), "HEADERS 1 :method=CONNECT :authority=o:1");
  rig.send(rig.headers(1, response(200)) + data(1, "down"));
  tunnel.channel->write(body("up"));
  EXPECT_EQ(rig.sent(), "DATA 1 up");
  rig.send(data(1, "", end_stream));
  EXPECT_EQ(rig.sent(), "DATA 1 end");
  EXPECT_EQ(tunnel.text, "200 .down");
  EXPECT_FALSE(tunnel.channel->is_open());

  const Heard& refused = rig.ask(head_of("CONNECT", "o:2"));
  rig.send(rig.headers(3, response(403)) + data(3, "no", end_stream));
  EXPECT_THAT(rig.sent(), EndsWith("DATA 3 end"));
  EXPECT_EQ(refused.text, "403 no.");
  EXPECT_EQ(rig.client->open_streams(), 0U);
}

// Pitfall: the peer's tiny header-list setting.
TEST(Http2Asking, RefusesABadRequestAndSendsNothing) {
  Asking rig(settings({{Setting::max_header_list_size, 300}}));
  const Heard& stream = rig.open();
  const auto refusal_of = [&](auto message) {
    stream.channel->write(std::move(message));
    EXPECT_EQ(rig.sent(), "");
    return std::exchange(rig.streams[0].errors, {}).at(0);
  };
  for (const http::RequestHead& head :
       {head_of("G T"), head_of("GET", "/a b"), head_of("GET", "*"), head_of("CONNECT"),
        head_of("GET", "/", {{"Host", "twice"}}), http::RequestHead{.target = "/"},
        head_of("PUT", "/", {{"Content-Length", "1"}})}) {
    EXPECT_EQ(refusal_of(http::Request{.head = head}), Errc::invalid_argument);
  }
  EXPECT_EQ(refusal_of(http::Request{.head = head_of("PUT"), .trailers = {{"Host", "h"}}}),
            Errc::invalid_argument);
  EXPECT_EQ(refusal_of(head_of("GET", "/", {{"A", std::string(200, 'a')}})), Errc::frame_too_long);
  EXPECT_EQ(refusal_of(body("no head")), Errc::illegal_state);
  stream.channel->write(head_of("GET", "/good"));
  EXPECT_EQ(rig.paths(), "/good");
  EXPECT_EQ(refusal_of(head_of("GET")), Errc::illegal_state);
}

TEST(Http2Asking, StreamsPastTheLimitWaitAndGoInOrder) {
  Asking rig("");
  for (const char* path : {"/a", "/b", "/c", "/d", "/e", "/f"}) rig.ask(head_of("GET", path));
  EXPECT_EQ(rig.client->stream_limit(), std::nullopt);
  EXPECT_EQ(rig.paths(), "/a");
  rig.send(limit_of(2));
  EXPECT_EQ(rig.paths(), "/b");
  rig.streams[2].channel->abort();
  EXPECT_EQ(rig.sent(), "");
  EXPECT_EQ(rig.client->open_streams(), 5U);
  rig.streams[0].channel->abort();
  EXPECT_THAT(rig.sent(), StartsWith("RST 1 CANCEL, HEADERS 5 :method=GET :scheme=http :path=/d"));
  rig.send(limit_of(0));
  rig.answer(3);
  rig.answer(5);
  EXPECT_EQ(rig.paths(), "");
  EXPECT_EQ(rig.client->stream_limit(), 0U);
  rig.send(limit_of(9));
  EXPECT_EQ(rig.paths(), "/e/f");
}

TEST(Http2Asking, AStreamThatTheLimitFallsUnderWaitsAndCanStillBeDropped) {
  Asking rig;
  for (int i = 0; i < 3; ++i) rig.open();
  rig.send(limit_of(0));
  rig.streams[2].channel->write(head_of("GET", "/c"));
  rig.streams[1].channel->write(head_of("GET", "/b"), [](const Result<void>&) {});
  rig.streams[0].channel->write(head_of("GET", "/a"));
  EXPECT_EQ(rig.paths(), "");
  rig.streams[1].channel->abort();
  EXPECT_EQ(rig.client->open_streams(), 2U);
  rig.send(limit_of(2));
  EXPECT_EQ(rig.paths(), "/a/c");
}

TEST(Http2Asking, DeliversAnEarlyResponseThatAResetFollows) {
  for (const bool pauses : {false, true}) {
    Asking rig;
    const Heard& stream = rig.ask(head_of("PUT"), std::string(100'000, 'x'));
    ReadPause pause = pauses ? stream.channel->pause_reading() : ReadPause();
    rig.send(rig.headers(1, response(413)) + data(1, "big", end_stream) +
             rst_stream(1, ErrorCode::no_error));
    EXPECT_EQ(stream.text.empty(), pauses);
    pause = {};
    rig.wire.run_pending_tasks();
    EXPECT_EQ(stream.text, "413 big.");
    EXPECT_THAT(stream.errors, ::testing::IsEmpty());
    EXPECT_FALSE(stream.channel->is_open());
  }
}

// Pitfall: GOAWAY.
TEST(Http2Asking, AfterAGoawayEarlierStreamsFinishAndLaterOnesAreRefused) {
  Asking rig(limit_of(2));
  const Heard& earlier = rig.ask();
  const Heard& later = rig.ask();
  const Heard& waiting = rig.ask();
  rig.send(goaway(1));
  for (const Heard* stream : {&later, &waiting}) {
    EXPECT_EQ(stream->error().code(), ErrorCode::refused_stream);
    EXPECT_EQ(stream->errors.size(), 1U);
  }
  EXPECT_EQ(rig.client->open_stream({}).error().code(), ErrorCode::refused_stream);
  rig.answer(1);
  EXPECT_EQ(earlier.text, "200 .");
  EXPECT_FALSE(rig.is_open());
}

TEST(Http2Asking, AStreamThatMayHaveBeenActedOnIsNeverCalledRefused) {
  const std::vector<std::pair<int, std::string>> cases{
      {0, goaway(1, ErrorCode::refused_stream)},
      {0, goaway(1)},
      {0, rst_stream(1, ErrorCode::no_error)},
      {100, rst_stream(1, ErrorCode::refused_stream)},
      {200, rst_stream(1, ErrorCode::refused_stream)},
      {200, goaway(0)}};
  for (const auto& [status, ending] : cases) {
    Asking rig;
    const Heard& stream = rig.ask();
    rig.send((status != 0 ? rig.headers(1, response(status)) : "") + ending);
    if (rig.is_open()) rig.wire.end_inbound();
    EXPECT_NE(stream.error().code(), ErrorCode::refused_stream) << status;
  }
}

// Pitfall: length differs from DATA, bad pseudo-header, CR/LF, hop-by-hop field; oversized fields.
TEST(Http2Asking, ABadResponseEndsOnlyItsStream) {
  constexpr Errc malformed = Errc::malformed_input;
  constexpr Errc too_long = Errc::frame_too_long;
  const std::vector<std::tuple<std::vector<Fields>, Errc, std::string>> cases{
      {{{{"a", "no status"}}}, malformed, "lacks a pseudo-field"},
      {{{{":status", "000"}}}, malformed, "below 100"},
      {{{{":status", "099"}}}, malformed, "below 100"},
      {{response(101)}, malformed, "the field \":status\""},
      {{response(103)}, malformed, "may not come here"},
      {{response(200, {{":path", "/"}})}, malformed, "the field \":path\""},
      {{response(200, {{"a", "b\r\nc: d"}})}, malformed, "the field \"a\" may"},
      {{response(200, {{"connection", "close"}})}, malformed, "the field \"connection\""},
      {{response(200, {{"content-length", "3"}})}, malformed, "content-length"},
      {{response(200, {{"content-length", "5"}})}, malformed, "content-length"},
      {{response(200), response(200)}, malformed, "the field \":status\""},
      {{response(200, {{"a", std::string(600, 'a')}})}, too_long, "max_header_bytes"},
      {{response(200, {{"a", std::string(6000, 'a')}})}, too_long, "max_header_bytes"},
      {{response(200, Fields(4, {"a", "b"}))}, too_long, "max_header_count"},
      {{response(100), response(103), response(103), response(200)}, too_long, "max_interim"}};
  for (const auto& [blocks, expected, cause] : cases) {
    SCOPED_TRACE(::testing::PrintToString(blocks).substr(0, 100));
    Asking rig(settings(),
               {.limits = {.max_header_bytes = 500, .max_header_count = 3}, .max_interim = 2});
    const Heard& bad = rig.ask();
    const Heard& good = rig.ask();
    for (const Fields& fields : blocks) rig.send(rig.headers(1, fields));
    rig.send(data(1, "body", end_stream));
    ASSERT_EQ(bad.errors.size(), 1U);
    EXPECT_EQ(bad.error(), expected);
    EXPECT_THAT(bad.error().message(), HasSubstr(cause));
    EXPECT_FALSE(bad.text.contains('.'));
    EXPECT_THAT(rig.sent(), HasSubstr("RST 1 "));
    rig.answer(3);
    EXPECT_EQ(good.text, "200 .");
  }
}

// Pitfall: floods.
TEST(Http2Asking, ABrokenOrFloodingServerLosesItsConnection) {
  const auto flood = [](const std::string& one) {
    std::string all;
    for (int i = 0; i < 50; ++i) all += one;
    return all;
  };
  const std::string head = FramePeer().headers(1, response(200));
  const std::string promise = std::string("\0\0\0\2", 4) + FramePeer().block(request("GET", "/"));
  const std::vector<std::pair<std::string, std::string>> cases{
      {frame(Type::push_promise, end_headers, 1, promise), "PROTOCOL_ERROR"},
      {FramePeer().headers(2, response(200)), "PROTOCOL_ERROR"},
      {flood(ping()), "ENHANCE_YOUR_CALM"},
      {flood(settings()), "ENHANCE_YOUR_CALM"},
      {head + flood(data(1, "")), "ENHANCE_YOUR_CALM"},
      {frame(Type::headers, 0, 1) + flood(frame(Type::continuation, 0, 1)), "ENHANCE_YOUR_CALM"}};
  for (const auto& [input, code] : cases) {
    Asking rig(settings() + settings_ack(),
               {.connection = {.max_empty_frames = 20, .max_queued_replies = 20}});
    const Heard& stream = rig.ask();
    rig.send(input);
    EXPECT_THAT(rig.sent(), EndsWith("GOAWAY 0 " + code));
    EXPECT_EQ(stream.error().code(), rig.connection.error().code());
    EXPECT_FALSE(rig.is_open());
  }
}

TEST(Http2Asking, SaysThatAServerOfHttp11SpeaksAnotherProtocol) {
  Asking rig("");
  const Heard& stream = rig.ask();
  rig.send("HTTP/1.1 400 Bad Request\r\n\r\n");
  EXPECT_THAT(stream.error().message(), HasSubstr("does not speak this protocol"));
  EXPECT_FALSE(rig.is_open());
}

TEST(Http2Asking, TellsEachStreamHowFarItGotWhenTheConnectionEnds) {
  Asking rig(limit_of(3));
  for (int i = 0; i < 3; ++i) rig.ask();
  ReadPause pause = rig.streams[0].channel->pause_reading();
  rig.send(limit_of(2));
  rig.ask();
  rig.answer(1);
  rig.send(rig.headers(3, response(200)) + data(3, "cut"));
  rig.wire.end_inbound();
  pause = {};
  rig.wire.run_pending_tasks();
  EXPECT_EQ(rig.streams[0].text, "200 .");
  EXPECT_EQ(rig.streams[1].error(), Errc::truncated_frame);
  EXPECT_EQ(rig.streams[2].error(), Errc::end_of_stream);
  EXPECT_EQ(rig.streams[3].error().code(), ErrorCode::refused_stream);
}

TEST(Http2Asking, PingsAQuietServerAndGivesUpOnADeadOne) {
  Asking rig;
  const Heard& stream = rig.ask();
  rig.sent();
  rig.wire.advance(59s);
  EXPECT_EQ(rig.sent(), "");
  rig.wire.advance(11s);
  EXPECT_EQ(rig.sent(), "PING");
  rig.send(ping(std::string(8, '\0'), ack));
  rig.wire.advance(75s);
  EXPECT_EQ(rig.sent(), "PING");
  EXPECT_TRUE(rig.is_open());
  rig.wire.advance(20s);
  EXPECT_THAT(stream.error().message(), HasSubstr("ping_timeout"));
  EXPECT_FALSE(rig.is_open());
}

// Pitfall: the window stays shut.
TEST(Http2Asking, HasDeadlinesForSettingsForFieldsAndForAShutWindow) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "no SETTINGS: option head_timeout"},
      {settings() + frame(Type::headers, 0, 1), "too slow: option head_timeout"},
      {settings(), "stays shut: option send_timeout"}};
  for (const auto& [input, why] : cases) {
    Asking rig("", {.head_timeout = 4s, .send_timeout = 6s});
    const Heard& stream = rig.ask(head_of("PUT"), std::string(100'000, 'x'));
    if (!input.empty()) rig.send(input);
    rig.wire.advance(3s);
    EXPECT_TRUE(stream.channel->is_open());
    rig.wire.advance(6s);
    EXPECT_THAT(stream.error().message(), HasSubstr(why));
    EXPECT_EQ(rig.is_open(), why.contains("shut"));
  }
}

TEST(Http2Asking, ADrainLetsItsStreamsFinishAlsoThoseThatWait) {
  Asking rig(limit_of(1));
  rig.ask();
  const Heard& waiting = rig.ask();
  const int changes = rig.connection.changes;
  const Future<void> drained = rig.wire.channel().drain(1h);
  rig.wire.run_pending_tasks();
  EXPECT_FALSE(rig.client->takes_streams());
  EXPECT_EQ(rig.connection.changes, changes + 1);
  rig.answer(1);
  rig.answer(3);
  EXPECT_EQ(waiting.text, "200 .");
  EXPECT_THAT(rig.sent(), EndsWith("GOAWAY 0 NO_ERROR"));
  EXPECT_TRUE(drained.is_done());
}

TEST(Http2Asking, TellsOfChangesButNeverFromInsideACall) {
  Asking rig;
  EXPECT_EQ(rig.connection.changes, 1);
  const Heard& stream = rig.ask();
  stream.channel->pipeline().abort();
  EXPECT_EQ(rig.client->open_streams(), 0U);
  EXPECT_EQ(rig.connection.changes, 1);
  rig.wire.run_pending_tasks();
  EXPECT_EQ(rig.connection.changes, 2);
  EXPECT_FALSE(rig.client->open_stream([](Pipeline&) { throw std::runtime_error("no"); }));
  EXPECT_EQ(rig.client->open_streams(), 0U);
}

TEST(Http2Asking, AStreamThatEndsBeforeItsHeadClosesWithoutAFrame) {
  Asking rig;
  const Channel reset = *rig.open().channel;
  const Channel shut = *rig.open().channel;
  reset.write(http2::Reset{ErrorCode::cancel}, [](const Result<void>&) {});
  shut.shutdown_output().add_listener([](const Result<void>&) {});
  EXPECT_EQ(rig.sent(), "");
  EXPECT_FALSE(reset.is_open() || shut.is_open());
  EXPECT_EQ(rig.client->open_streams(), 0U);
}

}  // namespace
}  // namespace seine::test::h2
