#include <seine/testing/embedded_channel.hpp>

#include "support/log_capture.hpp"
#include "support/probe.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

/// Carries a stream that ends with a full stop.
struct MarkedStream : InboundHandler<Bytes> {
  void channel_read(Context& ctx, Bytes data) override {
    if (data.view().starts_with('.')) ctx.fire_channel_input_ended();
  }
  void channel_input_ended(Context& ctx, const Result<void>& /*outcome*/) override {
    ctx.fire_channel_input_ended(failure(Errc::truncated_stream));
  }
};

struct InputEnd : SocketTest {
  Peer start(const Probe::Hook& on_active = {}) {
    return join(listen(server([this, on_active](Pipeline& p) {
      p.add_last<MarkedStream>();
      add_probe(p, journal, "A").on("active", on_active).on("inactive", [this](Context& ctx) {
        journal.note(ctx.has_peer_finished() ? "finished" : "unfinished");
        if (ctx.is_input_broken()) journal.note("broken");
      });
    })));
  }

  Journal journal{{"event", "error"}};
};
SEINE_ON_EVERY_BACKEND(InputEnd);

TEST_P(InputEnd, AHandlerEndsTheInputBeforeTheTransport) {
  OpenHold hold;
  Peer peer = start([&](Context& ctx) { hold = ctx.hold_open(); });
  peer.send(".");
  until([&] { return journal.has("InputShutdown"); });
  peer.send("unread, and no cause for a reset");
  children[0].write(bytes_of("reply"));
  hold.reset();
  EXPECT_EQ(peer.receive_to_end(), "reply");
  until([&] { return journal.has("finished"); });
  EXPECT_THAT(journal.take(), ::testing::EndsWith("InputShutdown, finished"));
  EXPECT_EQ(children[0].close_reason(), Errc::end_of_stream);
}

TEST_P(InputEnd, AHandlerTurnsTheEndIntoATruncationThatIsNotLogged) {
  const LogCapture log;
  start().close();
  until([&] { return journal.has("finished"); });
  EXPECT_EQ(journal.take(), "A error the stream was cut short, unfinished, broken");
  EXPECT_THAT(log.lines(), ::testing::IsEmpty());
}

TEST_P(InputEnd, ThePeerHasFinishedEvenIfATrailerCannotBeSent) {
  struct Trailer : Handler {
    void finish_output(Context& ctx) override {
      ctx.write(bytes_of("bye"), [](const Result<void>&) {});
    }
  };
  OpenHold hold;
  Peer peer = start([&](Context& ctx) {
    hold = ctx.hold_open();
    ctx.pipeline().add_last<Trailer>();
  });
  peer.send(".");
  until([&] { return journal.has("InputShutdown"); });
  peer.reset();
  hold.reset();
  until([&] { return journal.has("finished"); });
  EXPECT_THAT(journal.take(), ::testing::EndsWith("InputShutdown, finished"));
}

TEST(InputBoundaryEvent, ADecoderRejectsOnlyBytesFromBeforeIt) {
  for (const std::string early : {"", "half", "whole\n"}) {
    Journal journal({"read"});
    EmbeddedChannel channel([&](Pipeline& p) {
      p.add_last<LineDecoder>();
      add_probe(p, journal, "A").keep("read").keep("error").on("read", [](Context& ctx) {
        ctx.pipeline().fire_user_event_triggered(InputBoundary{});
      });
    });
    channel.write_inbound(bytes_of("switch\n" + early));
    EXPECT_THAT(journal.take(), ::testing::Not(::testing::HasSubstr(",")));
    EXPECT_EQ(channel.channel().is_open(), early.empty());
  }
}

}  // namespace
}  // namespace seine::test
