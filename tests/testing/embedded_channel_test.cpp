#include <gmock/gmock.h>

#include <seine/testing/embedded_channel.hpp>

#include "support/log_capture.hpp"
#include "support/probe.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

struct Embedded : ::testing::Test {
  Journal journal{{"read", "complete", "event", "close", "writability", "inactive"}};
  EmbeddedChannel channel;
  Probe& probe = add_probe(channel.pipeline(), journal, "A");
};

TEST_F(Embedded, EachInboundMessageIsABurstAndWaitsAtTheTail) {
  EXPECT_TRUE(channel.channel().is_active());
  channel.write_inbound(1);
  channel.write_inbound(bytes_of("x"));
  EXPECT_EQ(journal.take(), "A read 1, A complete, A read x, A complete");
  EXPECT_EQ(error_of([&] { channel.read_inbound<Bytes>(); }), Errc::invalid_argument);
  EXPECT_EQ(channel.read_inbound<int>(), 1);
  EXPECT_TRUE(channel.read_inbound()->is<Bytes>());
  EXPECT_FALSE(channel.read_inbound());
}

TEST_F(Embedded, OutboundMessagesWaitAtTheHead) {
  channel.write_outbound(1, journal.completion("write"));
  channel.write_outbound(bytes_of("ab"));
  channel.write_outbound(bytes_of("c"));
  EXPECT_EQ(journal.take(), "write ok");
  EXPECT_EQ(channel.read_outbound<int>(), 1);
  EXPECT_EQ(channel.read_outbound_bytes(), "abc");
  EXPECT_EQ(channel.channel().bytes_sent(), 3U);
}

TEST_F(Embedded, RefusesEmptyMessages) {
  EXPECT_EQ(error_of([&] { channel.write_inbound({}); }), Errc::invalid_argument);
  EXPECT_EQ(error_of([&] { channel.write_outbound({}); }), Errc::invalid_argument);
  channel.write_inbound(1);
  EXPECT_EQ(channel.read_inbound<int>(), 1);
}

// X2
TEST_F(Embedded, FlushesByItselfUnlessToldNotTo) {
  probe.on("read", [](Context& ctx) { ctx.write(2); });
  channel.write_inbound(1);
  EXPECT_EQ(channel.read_outbound<int>(), 2);
  channel.channel().configure([](ChannelOptions& options) { options.auto_flush = false; });
  channel.write_inbound(1);
  EXPECT_FALSE(channel.read_outbound());
  channel.pipeline().flush();
  EXPECT_EQ(channel.read_outbound<int>(), 2);
}

// R4, X5
TEST_F(Embedded, InputWaitsForAPauseAndForARequest) {
  ReadPause pause = channel.channel().pause_reading();
  channel.channel().set_auto_read(false);
  channel.channel().read();
  channel.write_inbound(1);
  channel.write_inbound(2);
  EXPECT_EQ(journal.take(), "");
  pause.reset();
  channel.run_pending_tasks();
  EXPECT_EQ(journal.take(), "A read 1, A complete");
}

// R6
TEST_F(Embedded, EndOfInputCloses) {
  channel.end_inbound();
  EXPECT_EQ(journal.take(), "A complete, A inactive");
  EXPECT_EQ(channel.channel().close_reason(), Errc::end_of_stream);
  EXPECT_EQ(error_of([&] { channel.write_inbound(1); }), Errc::closed_channel);
}

// X4
TEST_F(Embedded, HoldKeepsItOpenPastTheEndOfInput) {
  OpenHold hold = channel.pipeline().context("A").hold_open();
  channel.end_inbound();
  channel.write_outbound(1, journal.completion("write"));
  hold.reset();
  channel.run_pending_tasks();
  EXPECT_EQ(journal.take(), "A complete, A event InputShutdown, write ok, A inactive");
}

// W8
TEST_F(Embedded, OutputShutdownFollowsTheWritesAndRefusesMore) {
  channel.pipeline().write(1, journal.completion("early"));
  channel.pipeline().shutdown_output(journal.completion("shutdown"));
  channel.write_outbound(2, journal.completion("late"));
  EXPECT_EQ(journal.take(),
            "early ok, shutdown ok, A event OutputShutdown, late the channel is closed");
  channel.advance(1h);
  EXPECT_TRUE(channel.channel().is_open());
}

// W5, W6
TEST_F(Embedded, BlockedOutputTurnsItUnwritable) {
  channel.block_outbound(true);
  channel.write_outbound(bytes_of(pattern(100'000)), journal.completion("write"));
  EXPECT_FALSE(channel.channel().is_writable());
  EXPECT_FALSE(channel.read_outbound());
  channel.block_outbound(false);
  EXPECT_EQ(journal.take(), "A writability, write ok, A writability");
  EXPECT_TRUE(channel.channel().is_writable());
}

// X3
TEST_F(Embedded, BlockedOutputMeetsTheHardCap) {
  const LogCapture quiet;
  channel.channel().configure([](ChannelOptions& options) { options.max_pending_bytes = 100'000; });
  channel.block_outbound(true);
  for (int i = 0; i < 3; ++i) {
    channel.write_outbound(bytes_of(pattern(60'000)), journal.completion("write"));
  }
  EXPECT_EQ(channel.channel().close_reason(), Errc::write_queue_full);
}

// X4
TEST(EmbeddedDrain, EndsAtTheCloseTimeout) {
  for (const auto end : {&Channel::close, &Channel::shutdown_output}) {
    EmbeddedChannel channel({}, {.close_timeout = 5s});
    channel.block_outbound(true);
    channel.write_outbound(1, [](const Result<void>&) {});
    const Future<void> ended = (channel.channel().*end)();
    channel.advance(5s - 1ns);
    EXPECT_FALSE(ended.is_done());
    channel.advance(1ns);
    EXPECT_EQ(ended.result().error(), Errc::close_timeout);
  }
}

TEST_F(Embedded, TimePassesOnlyInAdvanceAndEachTimerSeesItsDeadline) {
  const TimePoint start = channel.loop().now();
  std::vector<std::int64_t> seconds;
  channel.loop().schedule_with_fixed_delay(
      2s, 3s, [&] { seconds.push_back((channel.loop().now() - start) / 1s); });
  channel.run_pending_tasks();
  channel.advance(-1s);
  EXPECT_EQ(channel.loop().now(), start);
  channel.advance(9s);
  EXPECT_THAT(seconds, ::testing::ElementsAre(2, 5, 8));
  EXPECT_EQ(channel.loop().now(), start + 9s);
}

// X7
TEST_F(Embedded, ThrowsAnErrorThatReachesTheTailOnceAndCloses) {
  probe.on("read", [](Context&) { throw std::logic_error("oops"); });
  EXPECT_THROW(channel.write_inbound(1), std::logic_error);
  EXPECT_FALSE(channel.channel().is_open());
  EXPECT_NO_THROW(channel.run_pending_tasks());
}

TEST_F(Embedded, HandlerMayFeedItButNotAdvanceIt) {
  probe.keep("error").on("write", [&](Context&) {
    channel.write_inbound(2);
    journal.note("fed");
    EXPECT_EQ(error_of([&] { channel.advance(1s); }), Errc::illegal_state);
  });
  channel.write_outbound(1);
  EXPECT_EQ(journal.take(), "fed, A read 2, A complete");
}

TEST_F(Embedded, TwoCanBeJoined) {
  EmbeddedChannel other;
  probe.on("write", [&](Context&) { other.write_inbound(2); });
  add_probe(other.pipeline(), journal, "B").on("read", [&](Context&) { channel.write_inbound(3); });
  channel.write_outbound(1);
  EXPECT_EQ(journal.take(), "B read 2, B complete, A read 3, A complete");
}

TEST_F(Embedded, ClosesThroughThePipeline) {
  channel.close();
  channel.close();
  EXPECT_EQ(journal.take(), "A close, A inactive");
}

TEST(EmbeddedLife, ConstructorThrowsForABadOptionOrInitializer) {
  const LogCapture quiet;
  EXPECT_EQ(error_of([] { const EmbeddedChannel channel({}, {.max_read_size = 0}); }),
            Errc::invalid_option);
  EXPECT_THROW(EmbeddedChannel([](Pipeline&) { throw std::logic_error("oops"); }),
               std::logic_error);
}

TEST(EmbeddedLife, InitializerMayClose) {
  const EmbeddedChannel closed([](Pipeline& p) { p.close(); });
  EXPECT_EQ(closed.channel().close_reason(), Errc::closed_channel);
  const EmbeddedChannel aborted([](Pipeline& p) { p.abort(); });
  EXPECT_EQ(aborted.channel().close_reason(), Errc::aborted);
}

TEST(EmbeddedLife, DestructionAbortsAndRunsNoTimerAndHandlesOutliveIt) {
  Journal journal({"inactive", "destroyed"});
  std::optional<Channel> handle;
  {
    EmbeddedChannel channel([&](Pipeline& p) { add_probe(p, journal, "A"); });
    handle = channel.channel();
    channel.loop().schedule(1s, [&] { journal.note("timer"); });
    channel.block_outbound(true);
    channel.write_outbound(1, journal.completion("queued"));
  }
  handle->write(1, journal.completion("late"));
  EXPECT_EQ(journal.take(),
            "queued the channel was aborted, A inactive, A destroyed, late the channel is closed");
}

}  // namespace
}  // namespace seine::test
