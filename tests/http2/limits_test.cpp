// What a server does about a peer that breaks the rules or asks too much, with the default options.

#include "http2/serving.hpp"

namespace seine::test::h2 {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

void expect_sent_away(Server& server, const std::string& option) {
  EXPECT_FALSE(server.is_open());
  EXPECT_THAT(server.errors, ElementsAre(says("option " + option)));
  ASSERT_THAT(text_of(server.frames), EndsWith(" ENHANCE_YOUR_CALM"));
  EXPECT_EQ(server.frames.back().type, Type::goaway);
  EXPECT_THAT(server.frames.back().payload, HasSubstr(option));
}

Fields many_fields(std::size_t count, const std::string& value = "b") {
  return Fields(count, {"a", value});
}

struct Http2Limits : ::testing::Test, Server {};

TEST_F(Http2Limits, AreAnnouncedInTheFirstSettings) {
  EXPECT_EQ(greeting, "SETTINGS 3=100 9=1 4=262144 6=65536, WINDOW 0 +983041, SETTINGS ack");
}

// CVE-2023-44487.
TEST_F(Http2Limits, RapidResetsStartNoWorkAndEndTheConnection) {
  std::uint32_t id = 1;
  const auto cancelled = [&](int count) {
    std::string input;
    for (; count-- > 0; id += 2) {
      input += peer.headers(id, request("GET", "/"), end_stream) + rst_stream(id);
    }
    return input;
  };
  EXPECT_EQ(feed(cancelled(1000)), "");
  channel.advance(15s);
  EXPECT_EQ(feed(cancelled(499)), "");
  feed(cancelled(2));
  expect_sent_away(*this, "max_resets");
  EXPECT_EQ(streams.size(), 0);
}

// CVE-2025-55163, and CVE-2019-9514 for the requests that are bad from the start.
TEST(Http2Resets, ThatThePeerProvokesShareTheBudget) {
  using Provoke = std::function<std::string(Server&, std::uint32_t)>;
  const std::vector<Provoke> ways{
      [](Server&, std::uint32_t id) { return window_update(id, max_window); },
      [](Server&, std::uint32_t id) { return data(id, "too long"); },
      [](Server& s, std::uint32_t id) { return s.peer.headers(id, {{":path", "/"}}, end_stream); },
      [](Server& s, std::uint32_t id) {
        return data(id, "x") + s.peer.headers(id, many_fields(3), end_stream);
      },
      [](Server& s, std::uint32_t id) {
        return s.peer.headers(id + 2, {{":method", "GET"}}, end_stream) + data(id, "x", end_stream);
      }};
  for (const Provoke& provoke : ways) {
    SCOPED_TRACE(&provoke - ways.data());
    Server server({.options = {.http = {.limits = {.max_header_count = 2}}}});
    server.on_end = say_hi;
    std::uint32_t id = 1;
    for (; server.streams.size() < 960; id += 4) {
      server.post(id);
      server.feed(rst_stream(id));
    }
    for (; server.is_open() && server.streams.size() < 1100; id += 4) {
      server.post(id, {{"content-length", "1"}});
      server.feed(provoke(server, id));
    }
    EXPECT_EQ(server.streams.size(), 1001);
    expect_sent_away(server, "max_resets");
  }
}

TEST_F(Http2Limits, ResetsThatTheHandlersChooseCostThePeerNothing) {
  on_head = [](Context& ctx) { ctx.channel().abort(); };
  for (std::uint32_t id = 1; id < 2100; id += 2) {
    ASSERT_EQ(get(id), "RST " + std::to_string(id) + " CANCEL");
  }
}

// CVE-2019-9518, and its kin.
TEST(Http2Floods, OfFramesThatCarryNothingEndTheConnection) {
  for (const std::string& empty :
       {data(1, ""), frame(Type::data, padded, 1, "\3\0\0\0"s), priority(1), priority(99),
        settings(), rst_stream(3), data(3, "", end_stream), frame(Type{0x42}, 0, 0)}) {
    SCOPED_TRACE(static_cast<int>(empty[3]));
    Server server;
    server.post(1);
    server.post(3);
    server.write(http2::Reset{});
    server.feed(repeat(empty, 990));
    server.channel.advance(30s);
    server.feed(repeat(empty, 990));
    ASSERT_TRUE(server.is_open());
    server.feed(repeat(empty, 11));
    expect_sent_away(server, "max_empty_frames");
    EXPECT_THAT(server.streams[0].errors, ElementsAre(std::errc::connection_reset));
  }
}

TEST(Http2Floods, OfEmptyFramesEarnOneBackForEachDataFrameHoweverItArrives) {
  for (const std::size_t read_size : {1U, 100U}) {
    SCOPED_TRACE(read_size);
    Server server;
    server.post(1);
    server.feed(repeat(data(1, ""), 1000));
    const std::string piece = data(1, "hello");
    for (std::size_t at = 0; at < piece.size(); at += read_size) {
      server.feed(piece.substr(at, read_size));
    }
    server.feed(data(1, ""));
    ASSERT_TRUE(server.is_open());
    server.feed(data(1, ""));
    expect_sent_away(server, "max_empty_frames");
  }
}

TEST(Http2Floods, OfEmptyFramesEarnNothingBackForDataThatIsIgnored) {
  Server server;
  server.post(1, {{"Malformed", "1"}});
  server.feed(repeat(data(1, "x") + priority(1), 1001));
  expect_sent_away(server, "max_empty_frames");
}

// CVE-2019-9512, CVE-2019-9514 and CVE-2019-9515.
TEST(Http2Floods, OfRepliesThatThePeerDoesNotReadEndTheConnection) {
  for (const Type type : {Type::ping, Type::settings, Type::headers}) {
    SCOPED_TRACE(static_cast<int>(type));
    Server server({.greeting = with_windows(1 << 20)});
    server.get(1);
    server.channel.block_outbound(true);
    server.write(response_of(pattern(200'000)));
    std::uint32_t id = 3;
    for (; server.errors.empty() && id < 4000; id += 2) {
      server.feed(type == Type::ping ? ping()
                  : type == Type::settings
                      ? settings()
                      : server.peer.headers(id, {{":method", "GET"}}, end_stream) + rst_stream(id));
      server.channel.advance(20ms);
    }
    EXPECT_EQ(id, 3 + (2 * 1001));
    EXPECT_LT(server.channel.channel().pending_bytes(), 100'000);
    server.channel.block_outbound(false);
    server.sent();
    expect_sent_away(server, "max_queued_replies");
  }
}

// CVE-2026-33871.
TEST(Http2Floods, OfContinuationFramesEndTheConnectionEvenIfTheyAreEmpty) {
  for (const std::string& payload : {""s, "\0\1a\1b"s}) {
    Server server;
    const std::string more = frame(Type::continuation, 0, 1, payload);
    server.feed(frame(Type::headers, 0, 1, server.peer.block(request("GET", "/"))));
    EXPECT_EQ(server.feed(repeat(more, 8)), "");
    server.feed(more);
    expect_sent_away(server, "max_header_bytes");
  }
}

TEST_F(Http2Limits, HeavyOrdinaryUseTripsNone) {
  on_end = say_hi;
  for (std::uint32_t id = 1; id < 4000;) {
    std::string requests = repeat(ping(), 60);
    std::string afterwards = window_update(0, 200);
    for (int i = 0; i < 100; ++i, id += 2) {
      requests += peer.headers(id, request("POST", "/")) + priority(id) + priority(id) +
                  frame(Type::data, padded, id, "\1x\0"s) + data(id, "", end_stream);
      afterwards += rst_stream(id) + window_update(id, 2);
    }
    feed(requests);
    ASSERT_EQ(frames.size(), 260);
    ASSERT_EQ(feed(afterwards), "");
  }
  EXPECT_EQ(handler.open_streams(), 0);
}

// CVE-2026-50560.
TEST(Http2Fields, TinyLimitOfThePeerCausesNoWorkThatIsThenReset) {
  Server server({.greeting = preface + settings({{Setting::max_header_list_size, 1}})});
  server.on_end = say_hi;
  EXPECT_EQ(server.get(1), hi(1));
}

TEST(Http2Fields, PastALimitGetAStatusAndLeaveTheTablesInStep) {
  struct Case {
    Fields fields;
    std::string status;
    std::string option;
  };
  for (const auto& [fields, status, option] : std::vector<Case>{
           {request("GET", '/' + std::string(8192, 'a')), "414", "max_start_line"},
           {request("GET", "/", many_fields(129)), "431", "max_header_count"},
           {request("GET", "/", many_fields(33, std::string(2000, 'b'))), "431",
            "max_header_bytes"},
           {request("GET", "/", Fields(2000, {"cookie", "a"})), "431", "max_header_bytes"},
           {request("PUT", "/", {{"content-length", "17179869185"}}), "413", "max_body_size"},
           {request("PUT", "/", {{"content-length", "9223372036854775807"}}), "413",
            "max_body_size"},
           {request("PUT", "/", {{"expect", "more"}}), "417", "100-continue"}}) {
    SCOPED_TRACE(option);
    Server server;
    Fields indexed = fields;
    indexed.emplace_back("late", "kept");
    EXPECT_THAT(server.feed(server.peer.headers(1, indexed)), EndsWith(" end, RST 1 NO_ERROR"));
    EXPECT_EQ(server.frames.at(0).field(":status"), status);
    EXPECT_THAT(body_of(server.frames, 1), HasSubstr(option));
    EXPECT_EQ(server.streams.size(), 0);
    EXPECT_EQ(server.feed(data(1, "on its way", end_stream)), "");
    server.get(3, "/", {{"late", "kept"}});
    EXPECT_EQ(server.last().request.headers.get("late"), "kept");
  }
}

TEST_F(Http2Limits, RefusalOfAHeadRequestHasNoBody) {
  feed(peer.headers(1, request("HEAD", "/", many_fields(129)), end_stream));
  ASSERT_EQ(frames.size(), 1);
  EXPECT_EQ(frames[0].field(":status"), "431");
  EXPECT_TRUE(frames[0].has(end_stream));
}

TEST_F(Http2Limits, BlockThatDecodesToMegabytesIsNotReadToItsEnd) {
  Fields bomb = many_fields(2000, std::string(2000, 'b'));
  bomb.emplace_back("late", "kept");
  EXPECT_EQ(get(1, "/", bomb), "RST 1 ENHANCE_YOUR_CALM");
  post(3, {{"late", "kept"}});
  EXPECT_EQ(last().request.headers.get("late"), "kept");
  EXPECT_THAT(feed(peer.headers(3, bomb, end_stream)), EndsWith("RST 3 ENHANCE_YOUR_CALM"));
  EXPECT_THAT(last().errors, ElementsAre(says("max_header_bytes")));
}

TEST_F(Http2Limits, LargeBlocksPassBothWays) {
  const std::string value(30'000, '~');
  get(1, "/", many_fields(2, value));
  EXPECT_EQ(last().request.headers.get("a"), value);
  write(response_of("", {{"a", value}, {"b", value}, {"c", value}, {"late", "kept"}}));
  EXPECT_EQ(frames.at(0).field("c"), value);
  get(3);
  EXPECT_EQ(write(response_of("", {{"late", "kept"}})),
            "HEADERS 3 :status=200 late=kept content-length=0 end");
}

TEST(Http2Body, PastItsLimitGetsA413OrAResetIfTheResponseHasBegun) {
  Server server({.options = {.http = {.limits = {.max_body_size = 4}}}});
  server.post(1);
  EXPECT_EQ(server.feed(data(1, "1234")), "");
  EXPECT_THAT(server.feed(data(1, "5")), StartsWith("HEADERS 1 :status=413"));
  EXPECT_THAT(server.last().errors, ElementsAre(says("max_body_size")));
  server.post(3);
  server.write(http::ResponseHead{});
  EXPECT_EQ(server.feed(data(3, "12345")), "RST 3 CANCEL");
}

TEST(Http2Streams, CapHoldsBeforeThePeerHasAcknowledgedIt) {
  Server server({.greeting = preface + settings()});
  for (std::uint32_t id = 1; id < 200; id += 2) server.get(id);
  EXPECT_EQ(server.get(201), "RST 201 REFUSED_STREAM");
  EXPECT_EQ(server.streams.size(), 100);
  EXPECT_EQ(server.write(response_of("hi")), hi(199));
  EXPECT_EQ(server.get(203), "");
  server.feed(settings_ack());
  EXPECT_EQ(server.get(205), "GOAWAY 203 PROTOCOL_ERROR");
  EXPECT_EQ(server.streams.size(), 101);
}

TEST(Http2Streams, ThatWereCutShortCountUntilTheirWorkStops) {
  for (const bool by_trailers : {false, true}) {
    Server server;
    std::vector<OpenHold> work;
    server.on_head = [&](Context& ctx) { work.push_back(ctx.hold_open()); };
    for (std::uint32_t id = 1; id < 200; id += 2) {
      server.post(id);
      server.feed(by_trailers ? server.peer.headers(id, many_fields(129), end_stream)
                              : rst_stream(id));
    }
    EXPECT_EQ(server.handler.open_streams(), 0);
    EXPECT_EQ(server.get(201), "RST 201 REFUSED_STREAM");
    work.pop_back();
    server.sent();
    EXPECT_EQ(server.get(203), "");
    EXPECT_EQ(server.get(205), "RST 205 REFUSED_STREAM");
    EXPECT_EQ(server.streams.size(), 101);
  }
}

TEST_F(Http2Limits, StreamsThatWereAnsweredEarlyCountWhileAPauseKeepsTheirBodies) {
  std::vector<ReadPause> pauses;
  on_head = [&](Context& ctx) {
    pauses.push_back(ctx.pause_reading());
    say_hi(ctx);
  };
  for (std::uint32_t id = 1; id < 200; id += 2) {
    post(id);
    feed(data(id, "unread", end_stream));
  }
  EXPECT_EQ(get(201), "RST 201 REFUSED_STREAM");
  pauses.pop_back();
  sent();
  EXPECT_EQ(last().text, "<POST />unread<end>");
  EXPECT_EQ(get(203), hi(203));
}

TEST_F(Http2Limits, MalformedRequestIsAStreamErrorThatNoHandlerSees) {
  get(1);
  const auto with = [](const Fields& more) { return request("GET", "/", more); };
  std::uint32_t id = 3;
  for (const Fields& fields : std::vector<Fields>{
           {{":method", "GET"}, {":scheme", "http"}, {":authority", "h"}},
           {{":method", "GET"}, {":scheme", "http"}, {":path", "/"}},
           {{":method", "GET"}, {":scheme", "http"}, {":path", "/"}, {":authority", "u@h"}},
           {{":method", "GET"}, {":scheme", "x"}, {":path", "http://b/"}, {":authority", "h"}},
           {{"a", "b"}, {":method", "GET"}, {":scheme", "http"}, {":path", "/"}, {"host", "h"}},
           {{":method", "CONNECT"}, {":authority", "no-port"}},
           request("CONNECT", "/"),
           request("GET", ""),
           request("GET", "*"),
           request("GET", "/a b"),
           request("GET", "/a\r\nb"),
           request("G T", "/"),
           with({{":path", "/again"}}),
           with({{":status", "200"}}),
           with({{":odd", "1"}}),
           with({{"host", "other"}}),
           with({{"a", "b\r\nc: d"}}),
           with({{"a", "b\0"s}}),
           with({{"a", "b\x7f"}}),
           with({{"a", " b"}}),
           with({{"a b", "c"}}),
           with({{"", "c"}}),
           with({{"Upper", "c"}}),
           with({{"connection", "close"}}),
           with({{"keep-alive", "1"}}),
           with({{"proxy-connection", "close"}}),
           with({{"transfer-encoding", "chunked"}}),
           with({{"upgrade", "websocket"}}),
           with({{"te", "gzip"}}),
           with({{"content-length", "1"}}),
           with({{"content-length", "+0"}}),
           with({{"content-length", "0"}, {"content-length", "0"}})}) {
    ASSERT_EQ(feed(peer.headers(id, fields, end_stream)),
              "RST " + std::to_string(id) + " PROTOCOL_ERROR")
        << ::testing::PrintToString(fields);
    id += 2;
  }
  EXPECT_EQ(streams.size(), 1);
  EXPECT_EQ(write(response_of("hi")), hi(1));
}

TEST_F(Http2Limits, MalformedRequestHasItsCauseLoggedWithoutTheValueOfAField) {
  const std::vector<std::pair<Fields, std::string>> cases{
      {request("GET", "/", {{"host", "secret"}}), "host differs from :authority"},
      {{{":method", "GET"}, {":scheme", "x"}, {":path", "b"}, {":authority", "h"}}, "a slash"},
      {{{":method", "GET"}, {":scheme", "http"}, {":authority", "h"}}, "lacks a pseudo-field"},
      {request("GET", "/", {{"authorization", "secret\r\n"}}), "the field \"authorization\""},
      {request("GET", "/", {{"a\r\nb", "secret"}}), "the field \"a"}};
  std::uint32_t id = 1;
  for (const auto& [fields, cause] : cases) {
    const LogCapture debug(LogLevel::debug);
    feed(peer.headers(id, fields, end_stream));
    ASSERT_EQ(debug.lines().size(), 1U) << cause;
    const std::string line = debug.lines()[0];
    EXPECT_THAT(line, HasSubstr("stream " + std::to_string(id) + ": "));
    EXPECT_THAT(line, HasSubstr(cause));
    EXPECT_FALSE(line.contains("secret") || line.contains('\r') || line.contains('\n')) << line;
    id += 2;
  }
}

TEST_F(Http2Limits, NoByteInAFieldCostsMoreThanItsStream) {
  on_end = say_hi;
  std::uint32_t id = 1;
  for (int byte = 0; byte < 256; ++byte) {
    const std::string text = "a"s + static_cast<char>(byte) + 'b';
    for (const Fields& fields : {request("GET", "/", {{text, "c"}}),
                                 request("GET", "/", {{"c", text}}), request("GET", '/' + text)}) {
      const std::string reset = "RST " + std::to_string(id) + " PROTOCOL_ERROR";
      const std::string reply = feed(peer.headers(id, fields, end_stream));
      const bool is_control = (byte < ' ' && byte != '\t') || byte == 0x7f;
      ASSERT_TRUE(reply == reset || (reply == hi(id) && !is_control)) << byte << ' ' << reply;
      id += 2;
    }
  }
}

TEST(Http2StreamError, LaterInARequestEndsOnlyThatStreamAndGivesNoEnd) {
  FramePeer other;
  for (const auto& [input, code] : std::vector<std::pair<std::string, std::string>>{
           {data(3, "123"), "PROTOCOL_ERROR"},
           {data(3, "1", end_stream), "PROTOCOL_ERROR"},
           {data(3, "12") + other.headers(3, {}), "PROTOCOL_ERROR"},
           {data(3, "12") + other.headers(3, {{":path", "/"}}, end_stream), "PROTOCOL_ERROR"},
           {window_update(3, max_window), "FLOW_CONTROL_ERROR"}}) {
    Server server;
    server.get(1);
    server.post(3, {{"content-length", "2"}});
    EXPECT_EQ(server.feed(input), "RST 3 " + code);
    EXPECT_THAT(server.last().text, ::testing::Not(HasSubstr("<end")));
    EXPECT_THAT(server.last().errors, ElementsAre(Errc::malformed_input));
    server.streams[0].channel.write(response_of("hi"));
    EXPECT_EQ(server.sent(), hi(1));
    EXPECT_THAT(server.errors, IsEmpty());
  }
}

TEST(Http2ConnectionError, SendsItsCodeAndFailsEveryStream) {
  const auto head = [](std::uint32_t id) {
    return FramePeer().headers(id, request("GET", "/"), end_stream);
  };
  for (const auto& [input, code] : std::vector<std::pair<std::string, std::string>>{
           {data(0, "x"), "PROTOCOL_ERROR"},
           {data(9, "x"), "PROTOCOL_ERROR"},
           {head(3), "PROTOCOL_ERROR"},
           {head(8), "PROTOCOL_ERROR"},
           {head(1), "STREAM_CLOSED"},
           {rst_stream(9), "PROTOCOL_ERROR"},
           {frame(Type::continuation, end_headers, 5), "PROTOCOL_ERROR"},
           {frame(Type::push_promise, end_headers, 5, "\0\0\0\2"s), "PROTOCOL_ERROR"},
           {frame(Type::headers, end_headers, 7, "\xff\x7f"), "COMPRESSION_ERROR"},
           {frame(Type::data, 0, 5, std::string(max_payload + 1, 'x')), "FRAME_SIZE_ERROR"},
           {priority(0), "PROTOCOL_ERROR"},
           {frame(Type::priority, 0, 5, "\x80\0\0\5\1"s), "PROTOCOL_ERROR"},
           {frame(Type::priority, 0, 5, "long.."), "FRAME_SIZE_ERROR"},
           {ping("short"), "FRAME_SIZE_ERROR"},
           {frame(Type::ping, 0, 5, "12345678"), "PROTOCOL_ERROR"},
           {frame(Type::settings, 0, 0, "short"), "FRAME_SIZE_ERROR"},
           {frame(Type::settings, ack, 0, "\0\1\0\0\0\0"s), "FRAME_SIZE_ERROR"},
           {frame(Type::settings, 0, 0, repeat("\0\1\0\0\0\0"s, 33)), "ENHANCE_YOUR_CALM"},
           {settings_ack(), "PROTOCOL_ERROR"},
           {settings({{Setting::enable_push, 2}}), "PROTOCOL_ERROR"},
           {settings({{Setting::max_frame_size, max_payload - 1}}), "PROTOCOL_ERROR"},
           {settings({{Setting::max_frame_size, 1 << 24}}), "PROTOCOL_ERROR"},
           {frame(Type::rst_stream, 0, 5, "odd"), "FRAME_SIZE_ERROR"},
           {frame(Type::goaway, 0, 0, "short"), "FRAME_SIZE_ERROR"},
           {frame(Type::window_update, 0, 5, "odd"), "FRAME_SIZE_ERROR"},
           {window_update(9, 1), "PROTOCOL_ERROR"},
           {frame(Type::data, padded, 5), "PROTOCOL_ERROR"},
           {frame(Type::data, padded, 5, "\2x"), "PROTOCOL_ERROR"},
           {frame(Type::headers, padded, 7), "FRAME_SIZE_ERROR"},
           {frame(Type::headers, padded, 7, "\2x"), "PROTOCOL_ERROR"},
           {frame(Type::headers, 0, 7) + ping(), "PROTOCOL_ERROR"},
           {frame(Type::headers, 0, 7) + frame(Type::continuation, 0, 5), "PROTOCOL_ERROR"},
           {window_update(0, 0), "PROTOCOL_ERROR"},
           {window_update(0, max_window), "FLOW_CONTROL_ERROR"},
           {window_update(5, 1) + settings({{Setting::initial_window_size, max_window}}),
            "FLOW_CONTROL_ERROR"},
           {settings({{Setting::initial_window_size, max_window + 1}}), "FLOW_CONTROL_ERROR"}}) {
    SCOPED_TRACE(::testing::PrintToString(input.substr(0, 12)));
    Server server;
    server.get(1);
    server.write(response_of("hi"));
    server.post(5);
    EXPECT_THAT(server.feed(input), ::testing::MatchesRegex("GOAWAY [57] " + code));
    EXPECT_FALSE(server.is_open());
    EXPECT_THAT(server.errors, ElementsAre(Errc::malformed_input));
    EXPECT_THAT(server.last().errors, ElementsAre(std::errc::connection_reset));
    EXPECT_EQ(server.last().ctx, nullptr);
  }
}

TEST(Http2ConnectionError, ComesForAnythingButThePrefaceAndSettings) {
  for (const std::string& greeting : {get("/"), preface + ping()}) {
    const Server server({.greeting = greeting});
    EXPECT_THAT(server.greeting, EndsWith("GOAWAY 0 PROTOCOL_ERROR"));
    EXPECT_THAT(server.errors, Contains(Errc::malformed_input));
  }
}

}  // namespace
}  // namespace seine::test::h2
