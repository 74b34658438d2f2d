#include <gmock/gmock.h>

#include <seine/testing/embedded_channel.hpp>

#include "support/log_capture.hpp"
#include "support/probe.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

using ::testing::ElementsAre;

struct Line {};

struct LineDecoder : Decoder {
  using Emits = Types<Line>;
  void decode(Context& ctx, Bytes& input) override {
    input.skip(1);
    emit(ctx, Line{});
  }
};

struct Chat : InboundHandler<Line> {
  void channel_read(Context& ctx, Line) override { ctx.write(bytes_of("line")); }
};

struct PipelineFailure : BackendTest {
  /// Sends `input` to a server with these handlers, and expects `reply` and then a close for
  /// `reason`, with `text` in the log. The listener and another connection must not notice.
  static void expect_failure(const Initializer& handlers, const std::string& input, Errc reason,
                             const std::string& text, const std::string& reply = "") {
    with_fresh_log_budget([&] {
      const LogCapture log;
      bool first = true;
      ProbedServer server(loop_options(), [&](Pipeline& p) {
        if (!std::exchange(first, false)) return handlers(p);
        p.add_last<LineDecoder>();
        p.add_last<Chat>();
      });
      Peer other = server.connect();
      Peer peer = server.connect();
      if (!input.empty()) peer.send(input);
      EXPECT_EQ(peer.receive_to_end(), reply);
      EXPECT_EQ(server.close_reason(1), reason);
      other.send("x");
      EXPECT_EQ(other.receive(4), "line");
      EXPECT_TRUE(server.listener.is_open());
      EXPECT_THAT(log.lines(),
                  ElementsAre("pipeline of " + peer.local_address().to_string() + ": " + text));
    });
  }

  Journal journal{{"error", "close", "inactive", "removed"}};
};
SEINE_ON_EVERY_BACKEND(PipelineFailure);

// X6
TEST_P(PipelineFailure, HandlerBeforeItsDecoderFailsAtOnce) {
  const auto handlers = [](Pipeline& p) {
    p.add_last<Chat>();
    p.add_last<LineDecoder>();
  };
  expect_failure(handlers, "", Errc::unreachable_handler,
                 "Chat(Line) can get no message in [Chat(Line), LineDecoder(Bytes)], which reads "
                 "Bytes; is a decoder missing or after it?");
}

// X6
TEST_P(PipelineFailure, SeinesOwnHandlersDoNotHideAMissingDecoder) {
  const auto handlers = [](Pipeline& p) {
    p.add_last<IdleStateHandler>(IdleStateOptions{});
    p.add_last<ReadTimeoutHandler>(1h);
    p.add_last<WriteTimeoutHandler>(1h);
    p.add_last<LengthFieldDecoder>();
    p.add_last<LengthFieldEncoder>();
    p.add_last<Chat>();
  };
  expect_failure(handlers, "", Errc::unreachable_handler,
                 "Chat(Line) can get no message in [IdleStateHandler(Bytes, any), "
                 "ReadTimeoutHandler(Bytes, any), WriteTimeoutHandler, LengthFieldDecoder(Bytes), "
                 "LengthFieldEncoder, Chat(Line)], which reads Bytes; is a decoder missing or "
                 "after it?");
}

// X6, P8; Pitfall: unhandled type
TEST_P(PipelineFailure, BytesAtTheTailFailTheChannel) {
  const auto handlers = [](Pipeline& p) {
    // It does not say what it emits, so nothing can be proved of what follows.
    p.add_last<Handler>();
    p.add_last<Chat>();
  };
  expect_failure(handlers, "x", Errc::unhandled_message,
                 "Bytes reached the tail unhandled, after [Handler, Chat(Line)]; is a decoder "
                 "missing?");
}

// X6, P8; Pitfall: unhandled type
TEST_P(PipelineFailure, DecodedMessagesAtTheTailAreReportedOnce) {
  expect_failure([](Pipeline& p) { p.add_last<LineDecoder>(); }, "xyz", Errc::unhandled_message,
                 "Line reached the tail unhandled, after [LineDecoder(Bytes)]; is a handler "
                 "missing?");
}

// X6; Pitfall: unhandled type
TEST_P(PipelineFailure, OtherTypeAtTheHeadFailsTheChannelEvenIfTheWriterIsTold) {
  struct Reply : InboundHandler<Bytes> {
    explicit Reply(Completion given) : done(std::move(given)) {}
    void channel_read(Context& ctx, Bytes) override { ctx.write(Line{}, std::move(done)); }
    Completion done;
  };
  const std::string text =
      "Line reached the head and cannot be sent, after [Reply(Bytes)]; is an encoder missing?";
  expect_failure([](Pipeline& p) { p.add_last<Reply>(Completion()); }, "x",
                 Errc::unsupported_message, text);
  expect_failure([&](Pipeline& p) { p.add_last<Reply>(journal.completion("write")); }, "x",
                 Errc::unsupported_message, text);
  EXPECT_EQ(journal.take(), "write " + text);
}

// X7, P8
TEST_P(PipelineFailure, UnhandledErrorDrainsAndClosesWithoutTheHandlersClose) {
  const auto handlers = [&](Pipeline& p) {
    add_probe(p, journal, "A").on("read", [](Context& ctx) {
      ctx.write(bytes_of("sorry"));
      throw std::runtime_error("oops");
    });
  };
  expect_failure(handlers, "x", Errc::exception, "oops", "sorry");
  EXPECT_EQ(journal.take(), "A error oops, A inactive, A removed");
}

// P11
TEST_P(PipelineFailure, ThrowFromTheInitializerIsLoggedAndClosesWithoutAnEvent) {
  const auto handlers = [&](Pipeline& p) {
    add_probe(p, journal, "A");
    throw std::runtime_error("oops");
  };
  expect_failure(handlers, "", Errc::exception, "initializer: oops");
  const std::string seen = journal.take();
  EXPECT_THAT(seen, ::testing::EndsWith("A removed"));
  EXPECT_THAT(seen, ::testing::Not(::testing::HasSubstr("error")));
}

// X7
TEST_P(PipelineFailure, ListenerLogsAnErrorAndStaysOpenAndTheLogIsLimited) {
  with_fresh_log_budget([] {
    const LogCapture log;
    ProbedServer server(loop_options(), [](Pipeline&) {});
    for (int i = 0; i < 1000; ++i) {
      server.listener.pipeline().fire_exception_caught(Errc::rejected);
    }
    EXPECT_LT(log.lines().size(), 500U);
    EXPECT_THAT(log.lines().at(0), ::testing::EndsWith(": rejected"));
    const Peer peer = server.connect();
    EXPECT_TRUE(server.listener.is_open());
  });
}

// X7
TEST(PipelineFailureDrain, LastsASecondEvenDuringALongerClose) {
  EmbeddedChannel channel;
  channel.block_outbound(true);
  channel.write_outbound(bytes_of("x"), [](const Result<void>&) {});
  channel.close();
  channel.pipeline().fire_exception_caught(Errc::rejected);
  EXPECT_EQ(error_of([&] { channel.advance(1s - 1ns); }), Errc::rejected);
  EXPECT_TRUE(channel.pipeline().has_failed());
  EXPECT_TRUE(channel.channel().is_open());
  channel.advance(1ns);
  EXPECT_FALSE(channel.channel().is_open());
}

using PipelineOwnership = BackendTest;
SEINE_ON_EVERY_BACKEND(PipelineOwnership);

// X8, P11
TEST_P(PipelineOwnership, EachChildGetsItsOwnHandlersMadeOnItsLoop) {
  struct Counter : InboundHandler<Bytes> {
    void channel_read(Context& ctx, Bytes) override {
      EXPECT_EQ(EventLoop::current(), made_on);
      ctx.write(bytes_of(std::to_string(++count)));
    }
    const std::optional<EventLoop> made_on = EventLoop::current();
    int count = 0;
  };
  EventLoopGroup group(group_options(2));
  const Channel server = ServerBootstrap{}
                             .group(group)
                             .child_handler([](Pipeline& p) { p.add_last<Counter>(); })
                             .bind(loopback())
                             .get();
  std::array peers{Peer::connect(server.local_address()), Peer::connect(server.local_address())};
  for (const char* count : {"1", "2"}) {
    for (Peer& peer : peers) {
      peer.send("x");
      EXPECT_EQ(peer.receive(1), count);
    }
  }
}

TEST_P(PipelineOwnership, RemovedHandlerOutlivesACompletionThatWaitsForThePeer) {
  Journal journal({"destroyed"});
  const auto reply_and_leave = [&](Context& ctx) {
    ctx.write(Buffer().write_zeros(1 << 20).freeze(), [&](const Result<void>&) {
      journal.note("written");
      ctx.close();
    });
    ctx.pipeline().remove(ctx);
  };
  ProbedServer server(
      loop_options(),
      [&](Pipeline& p) { add_probe(p, journal, "A").on("active", reply_and_leave); },
      {.socket = {.send_buffer = 65536}});
  Peer peer = server.connect();
  drive_for(server.loop, 5ms);
  EXPECT_EQ(journal.take(), "");
  EXPECT_EQ(peer.receive_to_end().size(), 1U << 20);
  drive_until(server.loop, [&] { return journal.has("destroyed"); });
  EXPECT_EQ(journal.take(), "written, A destroyed");
}

}  // namespace
}  // namespace seine::test
