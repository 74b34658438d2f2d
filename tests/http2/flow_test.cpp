// Windows, in both directions, and what a write's completion means.

#include <random>

#include "http2/serving.hpp"

namespace seine::test::h2 {
namespace {

using namespace std::chrono_literals;
using http::End;
using http::ResponseHead;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::IsEmpty;

constexpr std::size_t stream_window = 256 << 10;

std::size_t granted(const Frames& frames, std::uint32_t id) {
  std::size_t total = 0;
  for (const Frame& frame : frames) {
    if (frame.type == Type::window_update && frame.id == id) total += frame.number();
  }
  return total;
}

struct Http2Flow : ::testing::Test, Server {};

TEST(Http2Input, ThatIsNotReadWithholdsTheStreamsWindowButNeverTheConnections) {
  for (const bool auto_read : {true, false}) {
    Server server({.channel = {.auto_read = auto_read}});
    std::vector<ReadPause> pauses;
    if (auto_read) server.on_head = [&](Context& ctx) { pauses.push_back(ctx.pause_reading()); };
    const std::string body = pattern(stream_window);
    std::size_t for_connection = 0;
    for (std::uint32_t id = 1; id < 16; id += 2) {
      server.post(id);
      server.feed(data(id, body));
      EXPECT_EQ(granted(server.frames, id), 0);
      for_connection += granted(server.frames, 0);
      EXPECT_EQ(server.last().pieces, 0);
    }
    EXPECT_EQ(for_connection, 8 * stream_window);
    pauses.clear();
    server.last().channel.set_auto_read(true);
    server.sent();
    EXPECT_EQ(granted(server.frames, 15), stream_window);
    EXPECT_TRUE(server.last().text == "<POST />" + body);
  }
}

TEST_F(Http2Flow, DataPastTheWindowIsAnError) {
  post(1);
  const ReadPause pause = last().channel.pause_reading();
  EXPECT_THAT(feed(data(1, pattern(stream_window + 1))), EndsWith(" FLOW_CONTROL_ERROR"));
  EXPECT_FALSE(last().channel.is_open());
}

TEST_F(Http2Flow, DataThatIsLeftUnreadOrComesAfterAResetIsRefundedOnce) {
  std::size_t refunded = 0;
  for (std::uint32_t id = 1; id < 16; id += 2) {
    post(id);
    const ReadPause pause = last().channel.pause_reading();
    const std::string half = data(id, pattern(stream_window / 2));
    feed(half);
    refunded += granted(frames, 0);
    write(http2::Reset{});
    refunded += granted(frames, 0);
    feed(half);
    refunded += granted(frames, 0);
  }
  EXPECT_EQ(refunded, 8 * stream_window);
}

TEST(Http2Input, ThatCameBeforeASmallWindowWasKnownIsGivenBack) {
  Server server({.options = {.stream_window = 1000}, .greeting = preface + settings()});
  server.post(1);
  server.feed(data(1, pattern(10'000)));
  const std::size_t before = granted(server.frames, 1);
  server.feed(settings_ack());
  EXPECT_EQ(before + granted(server.frames, 1), 10'000);
}

TEST(Http2Input, InTinyFramesForAPausedStreamIsJoinedAndSoFitsTheChannel) {
  Server server({.channel = {.max_pending_bytes = 128 << 10}});
  EXPECT_THAT(server.greeting, ::testing::HasSubstr(" 4=65536 "));
  server.post(1);
  ReadPause pause = server.last().channel.pause_reading();
  server.feed(repeat(data(1, "x"), 20'000));
  pause.reset();
  server.sent();
  EXPECT_EQ(server.last().pieces, 1);
  EXPECT_TRUE(server.last().text == "<POST />" + std::string(20'000, 'x'));
}

TEST(Http2Input, SplitAtAnyByteGivesTheSameResult) {
  FramePeer client;
  std::string input = preface + settings() + settings_ack();
  const std::string block = client.block(request("POST", "/a"));
  input += frame(Type::headers, 0, 1, block.substr(0, 3)) +
           frame(Type::continuation, end_headers, 1, block.substr(3)) + data(1, "one") +
           frame(Type::data, padded, 1, std::string("\2two\0\0", 6)) + priority(1);
  input += client.headers(1, {{"t", "1"}}, end_stream);
  input += client.headers(3, request("GET", "/b"), end_stream);
  for (std::size_t cut = 0; cut < input.size(); ++cut) {
    Server server({.greeting = ""});
    // A cut of zero stands for all cuts at once.
    for (std::size_t at = 0, size = 0; at < input.size(); at += size) {
      size = cut == 0 ? 1 : at == 0 ? cut : input.size();
      server.feed(input.substr(at, size));
      ASSERT_THAT(server.errors, IsEmpty()) << cut << ' ' << at;
    }
    ASSERT_EQ(server.streams.size(), 2) << cut;
    EXPECT_EQ(server.streams[0].text + server.last().text, "<POST /a>onetwo<end t=1><GET /b><end>");
  }
}

TEST(Http2Output, ShutWindowMakesOnlyItsStreamUnwritableUntilItOpens) {
  Server server({.greeting = with_windows(10)});
  server.on_writability = [&](Context& ctx) {
    server.journal.note(ctx.is_writable() ? "writable" : "full");
  };
  const std::string body = pattern(100'000);
  server.get(1);
  server.write(response_of(body));
  EXPECT_EQ(body_of(server.frames, 1), body.substr(0, 10));
  EXPECT_EQ(server.journal.take(), "full");
  EXPECT_TRUE(server.channel.channel().is_writable());
  server.get(3);
  EXPECT_EQ(server.write(response_of("hi")), hi(3));
  server.feed(window_update(1, 90'000));
  EXPECT_TRUE(body_of(server.frames, 1) == body.substr(10, 90'000));
  EXPECT_EQ(server.journal.take(), "writable");
}

TEST(Http2Output, WindowBelowZeroWaitsAndSettingsCanOpenIt) {
  Server server({.greeting = with_windows(4)});
  server.get(1);
  server.write(response_of("0123456789"));
  EXPECT_EQ(server.feed(settings({{Setting::initial_window_size, 1}})), "SETTINGS ack");
  EXPECT_EQ(server.feed(window_update(1, 3)), "");
  EXPECT_EQ(server.feed(window_update(1, 2)), "DATA 1 45");
  EXPECT_EQ(server.feed(settings({{Setting::initial_window_size, 5}})),
            "SETTINGS ack, DATA 1 6789 end");
}

TEST(Http2Output, WaitsInTheStreamWhileTheConnectionTakesNone) {
  for (const bool by_window : {true, false}) {
    Server server({.greeting = with_windows(1 << 30, by_window ? 0 : 1 << 30)});
    const std::string body = pattern(1 << 20);
    server.get(1);
    server.channel.block_outbound(!by_window);
    server.write(response_of(body));
    const std::string first = body_of(server.frames, 1);
    EXPECT_EQ(first.size(), by_window ? 65535 : 0);
    EXPECT_GT(server.last().channel.pending_bytes(), 800'000);
    server.channel.block_outbound(false);
    server.feed(window_update(0, 1 << 20));
    EXPECT_TRUE(first + body_of(server.frames, 1) == body);
  }
}

TEST(Http2Output, LongBodiesTakeTurns) {
  Server server({.greeting = with_windows(1 << 30)});
  for (const std::uint32_t id : {1U, 3U, 5U}) server.get(id);
  for (const Served& stream : server.streams) stream.channel.write(response_of(pattern(1 << 20)));
  server.sent();
  std::map<std::uint32_t, std::size_t> sizes{{1, 0}, {3, 0}, {5, 0}};
  for (const Frame& frame : server.frames) {
    if (frame.type == Type::data) sizes[frame.id] += frame.payload.size();
    const auto [least, most] = std::minmax({sizes[1], sizes[3], sizes[5]});
    ASSERT_LE(most - least, 128 << 10);
  }
  EXPECT_EQ(sizes[1] + sizes[3] + sizes[5], 3 << 20);
}

// RFC 9218
TEST(Http2Output, TheMostUrgentBodyGoesFirst) {
  Server server({.greeting = with_windows(1 << 20, 0)});
  server.get(1);
  server.write(response_of(pattern(65535)));
  std::uint32_t id = 1;
  for (const std::string priority : {"u=5", R"(x="\", u=7, y")", R"(x="a,b", u=1;x)", "u=9"}) {
    server.get(id += 2, "/", {{"priority", priority}});
    server.write(response_of("hi"));
  }
  server.feed(window_update(0, 8));
  std::vector<std::uint32_t> order;
  for (const Frame& frame : server.frames) {
    if (frame.type == Type::data) order.push_back(frame.id);
  }
  EXPECT_THAT(order, ElementsAre(7, 5, 9, 3));
}

TEST(Http2Output, BodyThatIsAlwaysToppedUpGivesWayAfterItsTurn) {
  Server server({.greeting = with_windows(1 << 30, 0)});
  server.get(1);
  server.write(ResponseHead{});
  const Channel endless = server.last().channel;
  std::function<void()> top_up = [&] {
    endless.write(bytes_of(pattern(max_payload)), [&](const Result<void>& outcome) {
      if (outcome) top_up();
    });
  };
  for (int i = 0; i < 3; ++i) top_up();
  server.sent();
  server.get(3);
  server.write(response_of("hi"));
  std::string other;
  for (int i = 0; i < 4; ++i) {
    server.feed(window_update(0, 2 * max_payload));
    other += body_of(server.frames, 3);
  }
  EXPECT_EQ(other, "hi");
  endless.abort();
  server.sent();
}

TEST(Http2Output, LargeBodyReachesTheHeadWithoutACopy) {
  Server server({.greeting = with_windows(1 << 30)});
  const Bytes body = bytes_of(pattern(1 << 20));
  server.get(1);
  server.last().channel.write(http::Response{.body = body});
  server.channel.run_pending_tasks();
  std::size_t shared = 0;
  while (const auto piece = server.channel.read_outbound<Bytes>()) {
    if (piece->data() == body.data() + shared) shared += piece->size();
  }
  EXPECT_EQ(shared, body.size());
}

TEST(Http2Completion, RunsOnceItsBytesHaveLeftTheConnection) {
  Server server({.greeting = with_windows(4)});
  server.get(1);
  server.channel.block_outbound(true);
  const Channel stream = server.last().channel;
  stream.write(ResponseHead{}, server.journal.completion("head"));
  stream.write(bytes_of("123"), server.journal.completion("a"));
  stream.write(bytes_of("456"), server.journal.completion("b"));
  stream.write(End{}, server.journal.completion("end"));
  server.sent();
  EXPECT_EQ(server.journal.take(), "");
  server.channel.block_outbound(false);
  EXPECT_EQ(server.journal.take(), "head ok, a ok");
  server.feed(window_update(1, 9));
  EXPECT_EQ(server.journal.take(), "b ok, end ok");
}

TEST(Http2Completion, OfTheLastWriteRunsBeforeTheStreamCloses) {
  for (const bool closes : {false, true}) {
    Server server;
    server.channel.block_outbound(true);
    std::optional<bool> was_open;
    server.on_end = [&](Context& ctx) {
      ctx.write(response_of("hi"), ctx.guard([&](const Result<void>& sent) {
        was_open = sent && ctx.channel().is_open();
      }));
      if (closes) ctx.close();
    };
    server.get(1);
    EXPECT_EQ(was_open, std::nullopt);
    server.channel.block_outbound(false);
    EXPECT_EQ(server.sent(), hi(1));
    EXPECT_EQ(was_open, true);
    EXPECT_EQ(server.last().ctx, nullptr);
  }
}

TEST(Http2Completion, FailsIfItsBytesNeverLeave) {
  const std::vector<std::function<void(Server&)>> endings{
      [](Server& s) { s.feed(rst_stream(1)); }, [](Server& s) { s.last().channel.abort(); },
      [](Server& s) { s.channel.channel().abort(); }, [](Server& s) { s.channel.end_inbound(); },
      [](Server& s) { s.feed(data(0, "x")); }};
  for (const auto& end : endings) {
    // The first write waits in the session for the connection's window, the second in the stream.
    Server server({.greeting = with_windows(70'000, 0)});
    std::vector<bool> outcomes;
    const auto note = [&](const Result<void>& it) { outcomes.push_back(it.has_value()); };
    server.get(1);
    server.write(ResponseHead{}, bytes_of(pattern(65'535)));
    server.last().channel.write(bytes_of("a"), note);
    server.last().channel.write(bytes_of(pattern(9000)), note);
    server.sent();
    EXPECT_THAT(outcomes, IsEmpty());
    end(server);
    server.sent();
    EXPECT_THAT(outcomes, ElementsAre(false, false)) << &end - endings.data();
  }
}

/// A client that keeps the rules and handlers that do, each acting at random.
class RandomRun {
 public:
  explicit RandomRun(unsigned seed)
      : random_(seed),
        window_(pick(2) == 0 ? 100 : 70'000),
        server_({.options = {.stream_window = 70'000},
                 .channel = {.auto_flush = seed % 4 != 0, .allow_half_closure = seed % 3 == 0},
                 .greeting = with_windows(static_cast<std::uint32_t>(window_), 0)}) {
    server_.on_head = server_.on_piece = server_.on_end = server_.on_writability =
        server_.on_error = [this](Context&) { perhaps_act(); };
  }

  void run() {
    for (int step = 0; step < 150; ++step) pick(2) == 0 ? act_as_client() : act_as_handler();
    is_finishing_ = true;
    server_.channel.block_outbound(false);
    for (Stream& stream : streams_) {
      stream.pause.reset();
      if (!stream.has_sent_end) send_data(stream, 0, end_stream);
      while (!stream.has_written_end) write_next(stream, /*ends=*/true);
      stream.served->channel.flush();
      grant(&stream, 1 << 24);
    }
    grant(nullptr, 1 << 28);
    for (const Stream& stream : streams_) check_ending(stream);
    EXPECT_EQ(std::ranges::count(completions_, 1), completions_.size());
    ASSERT_THAT(server_.errors, IsEmpty());
    EXPECT_EQ(server_.handler.open_streams(), 0);
  }

 private:
  struct Stream {
    std::uint32_t id;
    Served* served;
    std::int64_t window;
    std::size_t may_send = 70'000;
    std::string sent = "<POST />";
    std::string written = {};
    std::string received = {};
    ReadPause pause = {};
    bool has_sent_end = false;
    bool has_written_head = false;
    bool has_written_end = false;
    bool has_received_end = false;
    bool was_cut = false;
  };

  std::size_t pick(std::size_t count) { return random_() % count; }
  std::size_t some_size() { return 1 + pick(pick(3) == 0 ? 50'000 : 200); }
  std::string some_bytes(std::size_t size) { return source_.substr(pick(1000), size); }
  Stream& recent() { return streams_[streams_.size() - 1 - pick(std::min(streams_.size(), 4UZ))]; }

  void feed(const std::string& input) {
    server_.feed(input);
    for (const Frame& frame : server_.frames) {
      if (frame.id == 0) continue;
      Stream& stream = streams_.at(frame.id / 2);
      if (frame.type == Type::window_update) stream.may_send += frame.number();
      if (frame.type != Type::data) continue;
      EXPECT_FALSE(std::exchange(stream.has_received_end, frame.has(end_stream)));
      stream.received += frame.payload;
      EXPECT_LE(std::ssize(stream.received), stream.window);
      EXPECT_GE(connection_window_ -= std::ssize(frame.payload), 0);
    }
  }

  void grant(Stream* stream, std::size_t size) {
    (stream ? stream->window : connection_window_) += static_cast<std::int64_t>(size);
    feed(window_update(stream ? stream->id : 0, static_cast<std::uint32_t>(size)));
  }

  void send_data(Stream& stream, std::size_t size, std::uint8_t flags) {
    const std::string piece = some_bytes(std::min(size, stream.may_send));
    stream.may_send -= piece.size();
    stream.has_sent_end = flags != 0;
    stream.sent += piece + (stream.has_sent_end ? "<end>" : "");
    feed(data(stream.id, piece, flags));
  }

  void act_as_client() {
    const std::size_t choice = pick(20);
    if (streams_.empty() || choice < 3) {
      const auto id = static_cast<std::uint32_t>((2 * streams_.size()) + 1);
      feed(server_.peer.headers(id, request("POST", "/")));
      streams_.push_back({.id = id, .served = &server_.last(), .window = window_});
      return;
    }
    Stream& stream = recent();
    if (choice < 7) return grant(&stream, some_size());
    if (choice < 9) return grant(nullptr, some_size());
    if (choice < 11) return server_.channel.block_outbound(choice == 9);
    if (stream.has_sent_end) return;
    if (choice < 19) return send_data(stream, some_size(), choice > 16 ? end_stream : 0);
    stream.was_cut = stream.has_sent_end = true;
    feed(rst_stream(stream.id));
  }

  void perhaps_act() {
    if (pick(3) == 0) act_as_handler();
  }

  void act_as_handler() {
    if (streams_.empty() || is_finishing_) return;
    Stream& stream = recent();
    const Channel channel = stream.served->channel;
    const std::size_t choice = pick(40);
    if (choice < 24) return write_next(stream, choice < 4);
    if (choice < 29) return channel.flush();
    if (choice < 37) {
      stream.pause = stream.pause ? ReadPause() : channel.pause_reading();
      return;
    }
    stream.was_cut = true;
    if (choice == 37) return channel.write(http2::Reset{}, completion());
    choice == 38 ? channel.close() : channel.abort();
  }

  void write_next(Stream& stream, bool ends) {
    const Channel channel = stream.served->channel;
    if (stream.has_written_end) return;
    if (!std::exchange(stream.has_written_head, true)) {
      return channel.write(ResponseHead{}, completion());
    }
    stream.has_written_end = ends;
    if (ends) return channel.write(End{}, completion());
    const std::string piece = some_bytes(some_size());
    stream.written += piece;
    channel.write(bytes_of(piece), completion(&stream));
  }

  Completion completion(const Stream* stream = nullptr) {
    completions_.push_back(0);
    return [this, stream, index = completions_.size() - 1](const Result<void>& outcome) {
      ++completions_[index];
      EXPECT_TRUE(outcome || !stream || stream->was_cut);
      perhaps_act();
    };
  }

  static void check_ending(const Stream& stream) {
    SCOPED_TRACE(stream.id);
    EXPECT_FALSE(stream.served->channel.is_open());
    EXPECT_TRUE(stream.written.starts_with(stream.received));
    EXPECT_TRUE(stream.sent.starts_with(stream.served->text));
    if (stream.has_received_end) {
      EXPECT_EQ(stream.received.size(), stream.written.size());
    }
    if (stream.was_cut) return;
    EXPECT_TRUE(stream.has_received_end);
    EXPECT_EQ(stream.served->text.size(), stream.sent.size());
    EXPECT_THAT(stream.served->errors, IsEmpty());
  }

  const std::string source_ = pattern(51'000);
  std::mt19937 random_;
  std::int64_t window_;
  std::int64_t connection_window_ = 65'535;
  std::deque<Stream> streams_;
  std::vector<int> completions_;
  bool is_finishing_ = false;
  Server server_;
};

TEST(Http2Interleaving, KeepsBytesInOrderAndWithinTheWindowsAndCompletesEachWriteOnce) {
  for (unsigned seed = 1; seed <= 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomRun(seed).run();
  }
}

}  // namespace
}  // namespace seine::test::h2
