#include <gmock/gmock.h>

#include "support/log_capture.hpp"
#include "support/probe.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

using namespace std::string_literals;

struct EchoFrames : InboundHandler<Bytes> {
  void channel_read(Context& ctx, Bytes frame) override { ctx.write(std::move(frame)); }
};

std::string framed(const std::string& frame) {
  return std::string(
      Buffer().write<std::uint32_t>(static_cast<std::uint32_t>(frame.size())).write(frame).view());
}

struct FramesOnSocket : BackendTest {
  /// A frame echo, with a probe before its last handler.
  Initializer echo(const LengthFieldOptions& options = {}, const Probe::Hook& on_read = {}) {
    return [this, options, on_read](Pipeline& p) {
      p.add_last<LengthFieldDecoder>(options);
      p.add_last<LengthFieldEncoder>(options);
      add_probe(p, journal, "A").on("read", on_read);
      p.add_last<EchoFrames>();
    };
  }

  static void expect_echo(Peer& peer, const std::string& frame) {
    peer.send(framed(frame));
    EXPECT_EQ(peer.receive(frame.size() + 4), framed(frame));
  }

  const LogCapture quiet;
  Journal journal{{"read", "error", "inactive"}};
};
SEINE_ON_EVERY_BACKEND(FramesOnSocket);

// Pitfall: input split at any byte
TEST_P(FramesOnSocket, AnyReadSizeGivesTheSameFrames) {
  std::string wire;
  for (unsigned size = 0; size < 40; ++size) wire += framed(pattern(size, size));
  for (const std::size_t read_size : {1U, 3U, 7U, 64U, 65536U}) {
    ProbedServer server(loop_options(), echo(), {.max_read_size = read_size});
    Peer peer = server.connect();
    peer.send(wire);
    EXPECT_EQ(peer.receive(wire.size()), wire) << read_size;
  }
}

TEST_P(FramesOnSocket, LargestFrameArrivesWhole) {
  ProbedServer server(loop_options(), echo());
  Peer peer = server.connect();
  expect_echo(peer, pattern(1 << 20));
}

// Pitfall: over-limit length
TEST_P(FramesOnSocket, LengthOfFourGibibytesClosesThatConnectionAlone) {
  ProbedServer server(loop_options(), echo());
  Peer hostile = server.connect();
  Peer other = server.connect();
  other.send(framed("calm").substr(0, 6));
  hostile.send(framed("ok") + "\xff\xff\xff\xff");
  EXPECT_EQ(hostile.receive_to_end(), framed("ok"));
  EXPECT_EQ(server.close_reason(0), Errc::frame_too_long);
  other.send("lm");
  EXPECT_EQ(other.receive(8), framed("calm"));
}

// Pitfall: over-limit length
TEST_P(FramesOnSocket, LengthOfFourGibibytesCostsNoMemoryEvenIfAllowed) {
  ProbedServer server(loop_options(), echo({.max_length = UINT32_MAX}));
  Peer hostile = server.connect();
  Peer other = server.connect();
  const std::int64_t before = mapped_bytes();
  hostile.send(framed("ok") + "\xff\xff\xff\xff" + "start");
  EXPECT_EQ(hostile.receive(6), framed("ok"));
  expect_echo(other, "calm");
  EXPECT_LT(mapped_bytes() - before, 256 << 20);
  EXPECT_TRUE(server.children[0].is_open());
}

// Pitfall: EOF mid-frame
TEST_P(FramesOnSocket, EndOfStreamInsideAFrameIsATruncation) {
  ProbedServer server(loop_options(), echo());
  Peer peer = server.connect();
  peer.send(framed("ok") + framed("cut").substr(0, 5));
  peer.shutdown_output();
  EXPECT_EQ(peer.receive_to_end(), framed("ok"));
  drive_until(server.loop, [&] { return journal.has("inactive"); });
  EXPECT_EQ(journal.take(),
            "A read ok, A error the stream ended inside a frame, with 5 bytes of it unread, "
            "A inactive");
}

// X5; Pitfall: pause inside a read callback
TEST_P(FramesOnSocket, PauseHoldsFramesAndTheEndOfStreamBack) {
  ReadPause pause;
  ProbedServer server(loop_options(), echo({}, [&](Context& ctx) { pause = ctx.pause_reading(); }));
  Peer peer = server.connect();
  peer.send(framed("a") + framed("b") + framed("c"));
  peer.shutdown_output();
  for (const std::string frame : {"a", "b", "c"}) {
    EXPECT_EQ(peer.receive(5), framed(frame));
    drive_for(server.loop, 5ms);
    EXPECT_EQ(journal.take(), "A read " + frame);
    pause.reset();
  }
  EXPECT_EQ(server.close_reason(), Errc::end_of_stream);
}

// D5; Pitfall: decoder removed mid-decode
TEST_P(FramesOnSocket, RemovalPassesLeftoversOnceAndInOrder) {
  ProbedServer server(loop_options(), echo({}, [](Context& ctx) {
                        if (!ctx.pipeline().find<Decoder>()) return;
                        ctx.pipeline().remove<Decoder>();
                        ctx.pipeline().remove<LengthFieldEncoder>();
                      }));
  Peer peer = server.connect();
  const std::string raw = pattern(100'000);
  peer.send(framed("go") + raw);
  peer.shutdown_output();
  EXPECT_EQ(peer.receive_to_end(), "go" + raw);
}

// Pitfall: decoder re-entered mid-decode
TEST_P(FramesOnSocket, InputFromInsideDecodeWaitsItsTurn) {
  bool again = true;
  ProbedServer server(loop_options(), echo({}, [&](Context& ctx) {
                        if (!std::exchange(again, false)) return;
                        ctx.pipeline().fire_channel_read(bytes_of(framed("c")));
                      }));
  Peer peer = server.connect();
  peer.send(framed("a") + framed("b"));
  EXPECT_EQ(peer.receive(15), framed("a") + framed("b") + framed("c"));
}

// Pitfall: decoder closed mid-decode
TEST_P(FramesOnSocket, AbortInsideDecodePassesTheRestOnce) {
  ProbedServer server(loop_options(), [&](Pipeline& p) {
    p.add_last<LengthFieldDecoder>();
    add_probe(p, journal, "A").keep("read").on("read", [](Context& ctx) { ctx.abort(); });
  });
  Peer peer = server.connect();
  peer.send(framed("a") + framed("b") + "\0"s);
  drive_until(server.loop, [&] { return journal.has("inactive"); });
  EXPECT_EQ(journal.take(), "A read a, A read b, A inactive");
}

// D7
TEST_P(FramesOnSocket, OneReadRequestGivesOneFrameHoweverItArrives) {
  ProbedServer server(loop_options(), echo(), {.auto_read = false, .max_read_size = 1});
  Peer peer = server.connect();
  peer.send(framed("a") + framed("b"));
  server.children[0].read();
  EXPECT_EQ(peer.receive(5), framed("a"));
  drive_for(server.loop, 10ms);
  EXPECT_EQ(journal.take(), "A read a");
}

// D3; Pitfall: decoder emits without consuming
TEST_P(FramesOnSocket, DecoderThatMakesNoProgressFailsItsChannel) {
  struct Stuck : Decoder {
    void decode(Context& ctx, Bytes& input) override { emit(ctx, input); }
  };
  ProbedServer server(loop_options(), [](Pipeline& p) {
    p.add_last<Stuck>();
    p.add_last<EchoFrames>();
  });
  Peer peer = server.connect();
  peer.send("x");
  EXPECT_EQ(peer.receive_to_end(), "x");
  EXPECT_EQ(server.close_reason(), Errc::decoder_error);
}

TEST_P(FramesOnSocket, AResetDoesNotCompleteAnUnterminatedLine) {
  const auto lines = [this](Pipeline& p) {
    p.add_last<LineDecoder>(LineDecoderOptions{.allow_unterminated = true});
    add_probe(p, journal, "A").keep("read").keep("error");
  };
  ProbedServer server(loop_options(), lines, {.allow_half_closure = true});
  Peer peer = server.connect();
  peer.send("whole\ncut");
  drive_until(server.loop, [&] { return journal.take().contains("whole"); });
  peer.reset();
  std::string seen;
  drive_until(server.loop, [&] { return (seen += journal.take()).contains("error"); });
  EXPECT_THAT(seen, ::testing::Not(::testing::HasSubstr("cut")));
}

// Pitfall: encoder error
TEST_P(FramesOnSocket, EncoderErrorThatNobodyWaitsForFailsTheChannel) {
  ProbedServer server(loop_options(), echo({.max_length = 2}));
  Peer peer = server.connect();
  server.children[0].write(bytes_of("long"));
  EXPECT_EQ(peer.receive_to_end(), "");
  EXPECT_EQ(server.close_reason(), Errc::frame_too_long);
}

}  // namespace
}  // namespace seine::test
