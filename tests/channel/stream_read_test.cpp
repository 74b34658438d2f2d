// Reading, pausing, and the end of the peer's stream.

#include "channel/stream_fixture.hpp"

namespace seine::test::stream {
namespace {

using StreamRead = StreamTest;
SEINE_ON_EVERY_BACKEND(StreamRead);

// R1
TEST_P(StreamRead, IsRequestedFromTheTailAfterActiveAndEachBurst) {
  struct NoteRequests : Handler {
    explicit NoteRequests(std::vector<std::string>& to) : notes(to) {}
    void read(Context& ctx) override {
      notes.emplace_back("request");
      ctx.read();
    }
    std::vector<std::string>& notes;
  };
  auto [channel, peer] = connect({}, [&](Pipeline& p) { p.add_last<NoteRequests>(events); });
  peer.send("x");
  await("read_complete");
  EXPECT_THAT(events, ElementsAre("added", "registered", "active", "request", "read",
                                  "read_complete", "request"));
}

// R2. Pitfall: a read stops at its budget
TEST_P(StreamRead, BurstsAreBoundedAndResumeByThemselves) {
  auto [channel, peer] = accept({.max_read_size = 10});
  const std::string data = pattern(1000);
  peer.send(data);
  until([&] { return received == data && events.back() == "read_complete"; });
  EXPECT_THAT(read_sizes, ::testing::Each(10U));
  int burst = 0;
  int longest = 0;
  for (const std::string& event : events) {
    burst = event == "read" ? burst + 1 : 0;
    longest = std::max(longest, burst);
  }
  EXPECT_EQ(longest, 16);
}

// Pitfall: a socket is always ready
TEST_P(StreamRead, AFloodLeavesOthersTheirTurn) {
  auto [channel, flood] = accept({.max_read_size = 1});
  auto [other, peer] = accept_on(loop(), {}, [](Pipeline& p) { p.add_last<Echo>(); });
  flood.send(std::string(30'000, 'x'));
  await("read");
  peer.send("ping");
  EXPECT_EQ(peer.receive(4), "ping");
  EXPECT_LT(received.size(), 30'000U);
}

// R2
TEST_P(StreamRead, ACloseInMidBurstStillCompletesIt) {
  auto [channel, peer] = accept({.max_read_size = 1});
  on_read = [](Context& ctx, Bytes) { ctx.close(); };
  peer.send("abc");
  await("removed");
  EXPECT_THAT(events, ElementsAre("read", "read_complete", "inactive", "unregistered", "removed"));
}

// R4
TEST_P(StreamRead, WithoutAutoReadEachRequestGivesOneRead) {
  auto [channel, peer] = accept({.auto_read = false, .max_read_size = 2});
  EXPECT_FALSE(channel.auto_read());
  peer.send("abcd");
  peer.shutdown_output();
  for (const std::string_view expected : {"", "ab", "abcd"}) {
    until([&] { return received == expected; });
    EXPECT_TRUE(rests());
    EXPECT_EQ(received, expected);
    EXPECT_TRUE(channel.is_open());
    channel.read();
    channel.read();
  }
  await("inactive");
}

// R4
TEST_P(StreamRead, TurningAutoReadOffDropsTheRequestAndOnIssuesOne) {
  auto [channel, peer] = accept({.max_read_size = 1});
  loop().poll();
  channel.set_auto_read(false);
  peer.send("abc");
  EXPECT_TRUE(rests());
  EXPECT_EQ(received, "");

  on_read = [&](Context&, Bytes) { channel.set_auto_read(false); };
  channel.set_auto_read(true);
  await("read_complete");
  EXPECT_TRUE(rests());
  EXPECT_EQ(received, "a");

  on_read = {};
  off_loop([&] { channel.set_auto_read(true); });
  until([&] { return received == "abc"; });
}

// R6, C6
TEST_P(StreamRead, EndOfStreamClosesAndBypassesTheHandlers) {
  auto [channel, peer] = accept();
  peer.shutdown_output();
  await("removed");
  EXPECT_THAT(events, ElementsAre("read_complete", "inactive", "unregistered", "removed"));
  EXPECT_EQ(channel.close_reason(), Errc::end_of_stream);
}

// R6, X4. Pitfall: peer half-closes
TEST_P(StreamRead, APendingReplyOutlivesTheEndOfStreamWithoutSpinning) {
  auto [channel, peer] = accept();
  on_read = [](Context& ctx, Bytes) { ctx.write(filler(jam)); };
  peer.send("?");
  peer.shutdown_output();
  await("read");
  EXPECT_TRUE(rests());
  EXPECT_EQ(peer.receive_to_end().size(), jam);
  EXPECT_EQ(channel.close_reason(), Errc::end_of_stream);
}

// R7
TEST_P(StreamRead, HalfClosureKeepsItWritableUntilBothSidesHaveEnded) {
  auto [channel, peer] = accept({.allow_half_closure = true});
  peer.shutdown_output();
  await("input_shutdown");
  channel.read();
  EXPECT_TRUE(rests());
  EXPECT_THAT(events,
              ElementsAre("read_complete", "input_shutdown", "input_shutdown_read_complete"));
  EXPECT_TRUE(channel.is_active());
  EXPECT_TRUE(channel.is_writable());

  channel.write(filler(jam));
  EXPECT_TRUE(rests());
  channel.shutdown_output();
  EXPECT_EQ(peer.receive_to_end().size(), jam);
  await("inactive");
}

// R7
TEST_P(StreamRead, ForbiddingHalfClosureAfterTheEndCloses) {
  auto [channel, peer] = accept({.allow_half_closure = true});
  peer.shutdown_output();
  await("input_shutdown");
  channel.configure([](ChannelOptions& options) { options.allow_half_closure = false; });
  EXPECT_EQ(channel.close_reason(), Errc::end_of_stream);
}

// R8
TEST_P(StreamRead, AnErrorFollowsReadCompleteAndEndsTheInput) {
  auto [channel, peer] = accept();
  swallows = true;
  peer.reset();
  await("removed");
  EXPECT_THAT(events, ElementsAre("read_complete", "error", "inactive", "unregistered", "removed"));
  ASSERT_THAT(errors, ElementsAre(::testing::Eq(std::errc::connection_reset)));
  EXPECT_THAT(errors[0].message(), HasSubstr("read " + channel.remote_address().to_string()));
  EXPECT_EQ(channel.close_reason(), std::errc::connection_reset);
}

// X7
TEST_P(StreamRead, AResetIsNotWorthAWarning) {
  auto [channel, peer] = accept();
  peer.reset();
  await("removed");
  EXPECT_THAT(logged.lines(), IsEmpty());
}

// Pitfall: EPOLLHUP/ERR with interest 0
TEST_P(StreamRead, AResetDuringAPauseIsHandledOnceWithoutSpinning) {
  auto [channel, peer] = accept();
  loop().poll();
  ReadPause pause = channel.pause_reading();
  peer.reset();
  EXPECT_TRUE(rests());
  pause.reset();
  await("removed");
  EXPECT_THAT(errors, ElementsAre(::testing::Eq(std::errc::connection_reset)));
}

// Pitfall: data then FIN, reads paused
TEST_P(StreamRead, DataBeforeFinSurvivesAPause) {
  auto [channel, peer] = accept();
  loop().poll();
  ReadPause pause = channel.pause_reading();
  const std::string data = pattern(40'000);
  peer.send(data);
  peer.shutdown_output();
  EXPECT_TRUE(rests());
  EXPECT_THAT(events, IsEmpty());
  pause.reset();
  await("inactive");
  EXPECT_TRUE(received == data);
}

// X5
TEST_P(StreamRead, PausesAreCountedAndEndInATask) {
  auto [channel, peer] = accept();
  EXPECT_EQ(channel.reading_since(), TimePoint());
  ReadPause first = channel.pause_reading();
  ReadPause second = channel.pause_reading();
  peer.send("x");
  first.reset();
  EXPECT_FALSE(first);
  EXPECT_TRUE(rests());
  EXPECT_EQ(channel.reading_since(), std::nullopt);

  const TimePoint resumed = loop().now();
  second = {};
  EXPECT_THAT(events, IsEmpty());
  await("read_complete");
  EXPECT_THAT(events, ElementsAre("resumed", "read", "read_complete"));
  EXPECT_GE(channel.reading_since(), resumed);
}

// X5. Pitfall: pause inside a read callback
TEST_P(StreamRead, APauseInsideAReadIsExact) {
  auto [channel, peer] = accept({.max_read_size = 1000});
  ReadPause pause;
  on_read = [&](Context& ctx, Bytes) {
    EXPECT_FALSE(pause);
    pause = ctx.pause_reading();
  };
  const std::string data = pattern(40'000);
  peer.send(data);
  peer.shutdown_output();
  until([&] {
    loop().poll();
    pause.reset();
    return !channel.is_open();
  });
  EXPECT_TRUE(received == data);
}

// X5
TEST_P(StreamRead, APauseCanBeginAndEndOnOtherThreads) {
  auto [channel, peer] = accept();
  ReadPause pause;
  off_loop([&] { pause = channel.pause_reading(); });
  loop().poll();
  peer.send("x");
  EXPECT_TRUE(rests());
  EXPECT_EQ(received, "");
  off_loop([&] { pause.reset(); });
  until([&] { return received == "x"; });
}

// X5
TEST_P(StreamRead, APauseFromAnotherThreadLetsAtMostOneReadThrough) {
  auto [channel, peer] = accept({.max_read_size = 1});
  loop().poll();
  ReadPause pause;
  off_loop([&] { pause = channel.pause_reading(); });
  peer.send("abc");
  EXPECT_TRUE(rests());
  EXPECT_LE(received.size(), 1U);
  pause.reset();
  until([&] { return received == "abc"; });
}

TEST_P(StreamRead, APauseOnTheLoopHoldsAtOnceEvenBehindOneFromAnotherThread) {
  auto [channel, peer] = accept();
  loop().poll();
  ReadPause first;
  off_loop([&] { first = channel.pause_reading(); });
  const ReadPause second = channel.pause_reading();
  peer.send("x");
  EXPECT_TRUE(rests());
  EXPECT_EQ(received, "");
}

// X5
TEST_P(StreamRead, ARequestWaitsOutAPause) {
  auto [channel, peer] = accept({.auto_read = false});
  ReadPause pause = channel.pause_reading();
  channel.read();
  peer.send("x");
  EXPECT_TRUE(rests());
  EXPECT_EQ(received, "");
  pause.reset();
  until([&] { return received == "x"; });
}

// X5
TEST_P(StreamRead, TokensMayOutliveTheChannelAndItsLoop) {
  ReadPause after_close;
  ReadPause after_termination;
  OpenHold hold;
  {
    auto [channel, peer] = accept();
    after_close = channel.pause_reading();
    after_termination = channel.pause_reading();
    hold = channel.pipeline().context<Recorder>().hold_open();
    channel.close();
  }
  await("removed");
  after_close.reset();
  loop().shutdown_gracefully();
  loop().run();
  off_loop([&] {
    after_termination.reset();
    hold.reset();
  });
  EXPECT_EQ(count("resumed"), 0);
}

// X4
TEST_P(StreamRead, AHoldKeepsItOpenForAReplyPastTheEndOfStream) {
  auto [channel, peer] = accept();
  Context& ctx = channel.pipeline().context<Recorder>();
  OpenHold first = ctx.hold_open();
  OpenHold second = ctx.hold_open();
  peer.shutdown_output();
  await("input_shutdown");
  first.reset();
  EXPECT_TRUE(rests());
  EXPECT_THAT(events, ElementsAre("read_complete", "input_shutdown"));

  off_loop([&] {
    channel.write(bytes("reply"));
    second.reset();
  });
  EXPECT_EQ(peer.receive_to_end(), "reply");
  EXPECT_EQ(channel.close_reason(), Errc::end_of_stream);
}

// X4
TEST_P(StreamRead, AHoldThatEndsBeforeTheStreamClosesNothing) {
  auto [channel, peer] = accept();
  channel.pipeline().context<Recorder>().hold_open().reset();
  peer.send("x");
  await("read_complete");
  EXPECT_TRUE(channel.is_open());
}

// X4, X10
TEST_P(StreamRead, TheEndOfStreamWaitsForWritesThatAreOnTheirWay) {
  auto [channel, peer] = accept();
  loop().poll();
  peer.shutdown_output();
  off_loop([&] { channel.write(bytes("reply")); });
  EXPECT_EQ(peer.receive_to_end(), "reply");
}

}  // namespace
}  // namespace seine::test::stream
