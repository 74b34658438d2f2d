#include <gmock/gmock.h>

#include <seine/testing/embedded_channel.hpp>

#include "support/probe.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

struct Timeouts : ::testing::Test {
  std::string after(Duration span) {
    channel.advance(span);
    return journal.take();
  }

  void write(const std::string& name) {
    channel.write_outbound(bytes_of(name), journal.completion(name));
  }

  Journal journal{{"error", "close", "inactive"}};
  EmbeddedChannel channel;
  Pipeline& pipeline = channel.pipeline();
};

struct ReadTimeout : Timeouts {
  ReadTimeout() {
    add_probe(pipeline, journal, "A");
    pipeline.add_last<ReadTimeoutHandler>(10s);
  }
};

// T4
TEST_F(ReadTimeout, FiresOnceAndCloses) {
  add_probe(pipeline, journal, "B").keep("error");
  after(9s);
  channel.write_inbound(bytes_of("x"));
  after(9s);
  write("w");
  EXPECT_EQ(after(1s - 1ns), "w ok");
  EXPECT_EQ(after(1ns),
            "B error read timed out: nothing arrived for 10 s, A close, A inactive, B inactive");
  EXPECT_EQ(after(1h), "");
}

// T4, X7
TEST_F(ReadTimeout, UnhandledClosesWithoutAnyHandlersClose) {
  add_probe(pipeline, journal, "B");
  EXPECT_EQ(error_of([&] { channel.advance(10s); }), Errc::read_timeout);
  EXPECT_EQ(journal.take(),
            "B error read timed out: nothing arrived for 10 s, A inactive, B inactive");
  EXPECT_EQ(channel.channel().close_reason(), Errc::read_timeout);
}

// T4
TEST_F(ReadTimeout, FiresOnceEvenIfAHandlerKeepsTheClose) {
  pipeline.find<Probe>()->keep("close");
  add_probe(pipeline, journal, "B").keep("error");
  EXPECT_EQ(after(1h), "B error read timed out: nothing arrived for 10 s, A close");
}

// T4, X4
TEST_F(ReadTimeout, LetsAFarewellOut) {
  add_probe(pipeline, journal, "B").keep("error").on("error", [](Context& ctx) {
    ctx.write(bytes_of("bye"));
  });
  after(10s);
  EXPECT_EQ(channel.read_outbound_bytes(), "bye");
}

// X3
TEST_F(ReadTimeout, RestsDuringAPause) {
  ReadPause pause = channel.channel().pause_reading();
  EXPECT_EQ(after(1h + 3s), "");
  pause.reset();
  EXPECT_EQ(after(10s - 1ns), "");
  EXPECT_EQ(error_of([&] { channel.advance(1ns); }), Errc::read_timeout);
}

// X4
TEST_F(ReadTimeout, DoesNotCutADrainingCloseShort) {
  channel.block_outbound(true);
  write("w");
  channel.close();
  EXPECT_EQ(after(29s), "A close");
  channel.block_outbound(false);
  EXPECT_EQ(journal.take(), "w ok, A inactive");
}

TEST_F(ReadTimeout, BehindADecoderEndsAPeerThatDrips) {
  pipeline.add_first<LengthFieldDecoder>();
  after(9s);
  channel.write_inbound(bytes_of({"\0", 1}));
  EXPECT_EQ(error_of([&] { channel.advance(1s); }), Errc::read_timeout);
}

TEST_F(ReadTimeout, StopsWhenRemoved) {
  pipeline.remove<ReadTimeoutHandler>();
  EXPECT_EQ(after(1h), "");
}

TEST_F(Timeouts, OfZeroAreOff) {
  pipeline.add_last<ReadTimeoutHandler>(0s);
  pipeline.add_last<WriteTimeoutHandler>(0s);
  channel.block_outbound(true);
  write("w");
  EXPECT_EQ(after(1h), "");
}

struct WriteTimeout : Timeouts {
  WriteTimeout() {
    pipeline.add_last<WriteTimeoutHandler>(1500ms);
    add_probe(pipeline, journal, "B").keep("error");
  }

  const std::string timed_out = "B error write timed out: still unfinished after 1500 ms";
};

// T5
TEST_F(WriteTimeout, FiresOnceAndClosesWithoutDraining) {
  channel.block_outbound(true);
  write("v");
  write("w");
  EXPECT_EQ(after(1500ms - 1ns), "");
  EXPECT_EQ(after(1ns),
            timed_out + ", v the channel is closed, w the channel is closed, B inactive");
  EXPECT_EQ(after(1h), "");
}

// T5
TEST_F(WriteTimeout, CountsFromEachWritesOwnStart) {
  write("v");
  EXPECT_EQ(after(1s), "v ok");
  channel.block_outbound(true);
  channel.write_outbound(std::string("any type"));
  EXPECT_EQ(after(1500ms - 1ns), "");
  EXPECT_THAT(after(1ns), ::testing::StartsWith(timed_out));
}

// T5
TEST_F(WriteTimeout, FinishedWritesNeverTimeOut) {
  write("w");
  EXPECT_EQ(after(1h), "w ok");
}

// T5
TEST_F(WriteTimeout, WritesMayFinishInAnyOrder) {
  Probe& holder = pipeline.add_first<Probe>(journal, "H").keep("write");
  for (const char* name : {"u", "v", "w"}) {
    write(name);
    channel.advance(100ms);
  }
  holder.held.at(2).finish();
  holder.held.at(0).finish();
  EXPECT_EQ(after(1300ms - 1ns), "w ok, u ok");
  EXPECT_THAT(after(1ns), ::testing::StartsWith(timed_out));
}

// T5
TEST_F(WriteTimeout, GoesOnWhileACloseDrains) {
  channel.block_outbound(true);
  write("w");
  channel.close();
  EXPECT_EQ(after(2s), "B close, " + timed_out + ", w the channel is closed, B inactive");
}

TEST_F(WriteTimeout, StopsWhenRemovedAndLetsItsWritesFinish) {
  Probe& holder = pipeline.add_first<Probe>(journal, "H").keep("write");
  write("v");
  write("w");
  pipeline.remove<WriteTimeoutHandler>();
  EXPECT_EQ(after(1h), "");
  holder.held.at(0).finish();
  holder.held.at(1).finish();
  EXPECT_EQ(journal.take(), "v ok, w ok");
}

struct TimeoutSocket : BackendTest {
  /// Far more than the sockets take.
  static void write_much(Context& ctx) { ctx.write(Buffer().write_zeros(1 << 20).freeze()); }

  const ChannelOptions options{.socket = {.send_buffer = 65536}, .stop_reading_above = 1024};
  Journal journal{{"error"}};
};
SEINE_ON_EVERY_BACKEND(TimeoutSocket);

// T5
TEST_P(TimeoutSocket, PeerThatNeverReadsMeetsTheWriteTimeout) {
  const auto initializer = [&](Pipeline& p) {
    p.add_last<WriteTimeoutHandler>(20ms);
    add_probe(p, journal, "A").keep("error").on("active", &write_much);
  };
  ProbedServer server(loop_options(), initializer, options);
  const Peer peer = server.connect(4096);
  EXPECT_EQ(server.close_reason(), Errc::aborted);
  EXPECT_THAT(journal.take(),
              ::testing::StartsWith("A error write timed out: still unfinished after 20 ms"));
}

// T4, X3
TEST_P(TimeoutSocket, ReadTimeoutRestsWhileReadingIsStoppedForASlowPeer) {
  const auto initializer = [&](Pipeline& p) {
    add_probe(p, journal, "A").keep("error").on("active", &write_much);
  };
  ProbedServer server(loop_options(), initializer, options);
  Peer peer = server.connect();
  drive_until(server.loop, [&] { return !server.children[0].reading_since(); });
  server.children[0].pipeline().add_first<ReadTimeoutHandler>(5ms);
  drive_for(server.loop, 30ms);
  EXPECT_EQ(journal.take(), "");
  EXPECT_EQ(peer.receive_to_end().size(), 1U << 20);
  EXPECT_EQ(journal.take(), "A error read timed out: nothing arrived for 5 ms");
}

}  // namespace
}  // namespace seine::test
