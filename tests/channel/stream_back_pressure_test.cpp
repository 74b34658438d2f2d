// Water marks, the cap, and peers that do not read.

#include "channel/stream_fixture.hpp"

namespace seine::test::stream {
namespace {

using StreamBackPressure = StreamTest;
SEINE_ON_EVERY_BACKEND(StreamBackPressure);

constexpr std::size_t overhead = 96;

/// Nothing is sent, and the cap is soon reached.
const ChannelOptions capped{.auto_flush = false,
                            .low_water_mark = 1000,
                            .high_water_mark = 2000,
                            .max_pending_bytes = 10'000};

ChannelOptions capped_but_open() {
  ChannelOptions options = capped;
  options.close_on_overflow = false;
  return options;
}

// W5
TEST_P(StreamBackPressure, PendingBytesCountPiecesAndCompletions) {
  auto [channel, peer] = accept({.auto_flush = false});
  channel.write(filler(10));
  channel.write(filler(10));
  EXPECT_EQ(channel.pending_bytes(), 20U);
  channel.write(Bytes(), note("empty"));
  EXPECT_EQ(channel.pending_bytes(), 20 + overhead);
  channel.write(filler(2000));
  EXPECT_EQ(channel.pending_bytes(), 2020 + 3 * overhead);
}

// W5, W6
TEST_P(StreamBackPressure, TheWriteThatPassesTheHighMarkFiresTheEvent) {
  auto [channel, peer] = accept({.low_water_mark = 500, .high_water_mark = 1000});
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 1000; ++i) channel.write(bytes("x"));
    EXPECT_TRUE(channel.is_writable());
    EXPECT_THAT(events, IsEmpty());
    channel.write(bytes("x"));
    EXPECT_FALSE(channel.is_writable());
    channel.write(bytes("x"));
    EXPECT_THAT(events, ElementsAre("unwritable"));

    peer.receive(1002);
    await("writable");
    events.clear();
  }
}

// W6
TEST_P(StreamBackPressure, TurnsWritableRightAfterTheCompletionThatPassesTheLowMark) {
  auto [channel, peer] = accept({.low_water_mark = 1500, .high_water_mark = 3000});
  for (const char* name : {"a", "b", "c", "d"}) channel.write(filler(1000), note(name));
  await("d");
  EXPECT_THAT(events, ElementsAre("unwritable", "a", "b", "c", "writable", "d"));
}

// W5
TEST_P(StreamBackPressure, MarksOfZeroTurnWritableWhenAllIsSent) {
  auto [channel, peer] = accept({.low_water_mark = 0, .high_water_mark = 0});
  channel.write(bytes("x"));
  await("writable");
  EXPECT_THAT(events, ElementsAre("unwritable", "writable"));
}

// Pitfall: write from a write or writability callback
TEST_P(StreamBackPressure, AProducerThatFollowsWritabilityStaysNearTheMark) {
  auto [channel, peer] = accept();
  const std::string data = pattern(2000 * 1000);
  std::size_t written = 0;
  std::size_t most_pending = 0;
  const auto produce = [&] {
    while (channel.is_writable() && written < data.size()) {
      channel.write(bytes(std::string_view(data).substr(written, 500)));
      written += 500;
    }
    most_pending = std::max(most_pending, channel.pending_bytes());
  };
  on_event = [&](Context&, const std::string&) { produce(); };
  produce();
  EXPECT_TRUE(peer.receive(data.size()) == data);
  EXPECT_LT(most_pending, 66 * kib);
}

// X3. Pitfall: peer never reads
TEST_P(StreamBackPressure, PastTheCapTheWriteFailsAndTheChannelCloses) {
  auto [channel, peer] = accept(capped);
  for (int i = 0; i < 10'000; ++i) channel.write(bytes("x"));
  EXPECT_TRUE(channel.is_open());
  for (int i = 0; i < 2; ++i) channel.write(bytes("x"));
  ASSERT_EQ(channel.close_reason(), Errc::write_queue_full);
  EXPECT_THAT(channel.close_reason()->message(), HasSubstr("max_pending_bytes"));
  EXPECT_EQ(channel.pending_bytes(), 0U);
}

// Pitfall: peer never reads
TEST_P(StreamBackPressure, EmptyWritesWithCompletionsCountAgainstTheCap) {
  auto [channel, peer] = accept(capped);
  int writes = 0;
  for (; writes < 1000 && channel.is_open(); ++writes) channel.write(Bytes(), note("write"));
  EXPECT_LT(writes, 110);
  EXPECT_EQ(count("write") + count("write failed"), writes);
  EXPECT_EQ(failure_of("write"), Errc::write_queue_full);
}

// X3
TEST_P(StreamBackPressure, TheCapLeavesOutTheLargestMessage) {
  auto [channel, peer] = accept(capped);
  channel.write(filler(4000));
  channel.write(filler(jam));
  channel.write(filler(4000));
  EXPECT_TRUE(channel.is_open());
  channel.write(filler(4000), note("over"));
  EXPECT_EQ(failure_of("over"), Errc::write_queue_full);
}

// X3
TEST_P(StreamBackPressure, TheCapLeavesOutWhatHasBeenSent) {
  auto [channel, peer] = accept(capped);
  channel.write(bytes("a"), [&](const Result<void>&) { channel.write_and_flush(bytes("b")); });
  channel.write_and_flush(filler(20'000));
  EXPECT_EQ(peer.receive(20'002).back(), 'b');
}

// X3
TEST_P(StreamBackPressure, WithoutCloseOnOverflowOnlyTheWriteFails) {
  auto [channel, peer] = accept(capped_but_open());
  for (const char* name : {"a", "b", "c", "d"}) channel.write(filler(4000), note(name));
  EXPECT_EQ(failure_of("d"), Errc::write_queue_full);
  channel.flush();
  await("c");
  channel.write(bytes("e"));
  channel.close();
  EXPECT_EQ(peer.receive_to_end(), std::string(12'000, 'x') + 'e');
}

// X3
TEST_P(StreamBackPressure, AMessageInPartsIsRefusedWholeOrNotAtAll) {
  auto [channel, peer] =
      accept(capped_but_open(), [](Pipeline& p) { p.add_last<TwoPartEncoder>(); });
  std::string expected;
  for (int i = 0; i < 40; ++i) {
    const std::string text(700, static_cast<char>('A' + i));
    const auto refused_before = count("write failed");
    channel.write(text, note("write"));
    if (count("write failed") == refused_before) expected += "700:" + text;
  }
  EXPECT_LT(expected.size(), 12'000U);
  channel.close();
  EXPECT_EQ(peer.receive_to_end(), expected);
}

// X3
TEST_P(StreamBackPressure, HeldBytesCountAgainstTheMarks) {
  auto [channel, peer] = accept(capped);
  Context& ctx = channel.pipeline().context<Recorder>();
  channel.write(filler(100));
  EXPECT_TRUE(ctx.set_held_bytes(1900));
  EXPECT_EQ(channel.pending_bytes(), 2000U);
  EXPECT_TRUE(channel.is_writable());
  channel.write(bytes("x"));
  EXPECT_THAT(events, ElementsAre("unwritable"));
  EXPECT_TRUE(ctx.set_held_bytes(0));
  await("writable");
}

// X3
TEST_P(StreamBackPressure, BytesHeldOnlyDuringAWriteLeaveItWritable) {
  struct Discard : OutboundHandler<Bytes> {
    void write(Context& ctx, Bytes data, Completion&& done) override {
      (void)ctx.set_held_bytes(data.size());
      ctx.complete(std::move(done), ctx.set_held_bytes(0));
    }
  };
  auto [channel, peer] = accept(capped, [](Pipeline& p) { p.add_last<Discard>(); });
  channel.write(filler(5000));
  loop().poll();
  EXPECT_TRUE(channel.is_writable());
}

// X3
TEST_P(StreamBackPressure, HeldBytesCountAgainstTheCap) {
  auto [channel, peer] = accept(capped);
  Context& ctx = channel.pipeline().context<Recorder>();
  EXPECT_TRUE(ctx.set_held_bytes(6000));
  EXPECT_TRUE(ctx.set_held_bytes(12'000));
  const Result<void> over = ctx.set_held_bytes(18'000);
  ASSERT_FALSE(over);
  EXPECT_EQ(over.error(), Errc::write_queue_full);
  EXPECT_EQ(channel.close_reason(), Errc::write_queue_full);
}

// X3
TEST_P(StreamBackPressure, ARemovedHandlerHoldsNothing) {
  auto [channel, peer] = accept(capped, [](Pipeline& p) { p.add_last<TwoPartEncoder>(); });
  EXPECT_TRUE(channel.pipeline().context<TwoPartEncoder>().set_held_bytes(5000));
  channel.pipeline().remove<TwoPartEncoder>();
  await("writable");
  EXPECT_EQ(channel.pending_bytes(), 0U);
}

// X3. Pitfall: peer never reads
TEST_P(StreamBackPressure, AnEchoStopsReadingFromAPeerThatDoesNotRead) {
  auto [channel, peer] = accept({}, [](Pipeline& p) { p.add_last<Echo>(); });
  const std::string chunk = pattern(64 * kib);
  std::string sent;
  const auto push = [&] { sent.append(chunk, 0, peer.send_some(chunk)); };
  until([&] {
    push();
    return !channel.reading_since();
  });
  EXPECT_GT(channel.pending_bytes(), 1024 * kib);

  for (int i = 0; i < 64; ++i) {
    push();
    loop().poll();
  }
  EXPECT_TRUE(rests());
  EXPECT_TRUE(serves_others());
  EXPECT_LT(channel.pending_bytes(), 3072 * kib);

  EXPECT_TRUE(peer.receive(sent.size()) == sent);
  EXPECT_GT(channel.reading_since(), TimePoint());
}

// X3
TEST_P(StreamBackPressure, TheThresholdFollowsTheHighMarkAndCanBeChanged) {
  auto [channel, peer] = accept({.high_water_mark = 1024 * kib});
  const auto stops_above = [&](std::size_t threshold) {
    channel.configure([=](ChannelOptions& options) { options.stop_reading_above = threshold; });
    loop().poll();
    loop().poll();  // Reading resumes in a task.
    return !channel.reading_since();
  };
  channel.write(filler(2048 * kib));
  peer.send("a");
  until([&] { return received == "a"; });
  EXPECT_EQ(channel.reading_since(), TimePoint());

  EXPECT_TRUE(stops_above(100 * kib));
  peer.send("b");
  EXPECT_TRUE(rests());
  EXPECT_EQ(received, "a");
  EXPECT_FALSE(stops_above(SIZE_MAX));
  until([&] { return received == "ab"; });
}

// X3
TEST_P(StreamBackPressure, PipelinedRequestsForLargeRepliesWaitInTheDecoder) {
  constexpr std::size_t requests = 64;
  const Bytes reply = filler(100 * kib);
  on_read = [&](Context& ctx, Bytes) { ctx.write(reply); };
  auto [channel, peer] = accept({.max_pending_bytes = 2048 * kib},
                                [](Pipeline& p) { p.add_last<LengthFieldDecoder>(); });
  peer.send(std::string(4 * requests, '\0'));
  peer.shutdown_output();
  EXPECT_EQ(peer.receive_to_end().size(), requests * reply.size());
  EXPECT_EQ(channel.close_reason(), Errc::end_of_stream);
}

// X3
TEST_P(StreamBackPressure, AnOverflowRunsNoCloseListenerInsideTheWrite) {
  auto [channel, peer] = accept({.max_pending_bytes = 100 * kib});
  bool notified = false;
  channel.close_future().add_listener([&](const Result<void>&) { notified = true; });
  while (channel.is_open()) channel.write(filler(50 * kib));
  EXPECT_FALSE(notified);
  await("inactive");
  EXPECT_TRUE(notified);
}

// X3
TEST_P(StreamBackPressure, ARefusedFrameWhoseCompletionHearsOfItLeavesTheChannelOpen) {
  auto [channel, peer] = accept({.max_pending_bytes = 100 * kib, .close_on_overflow = false},
                                [](Pipeline& p) { p.add_last<LengthFieldEncoder>(); });
  for (int i = 0; i < 5; ++i) channel.write(filler(50 * kib), note("frame"));
  EXPECT_EQ(failure_of("frame"), Errc::write_queue_full);
  EXPECT_THAT(errors, IsEmpty());
  const auto accepted = static_cast<std::size_t>(5 - count("frame failed"));

  swallows = true;
  channel.write(filler(50 * kib),
                [same = channel](const Result<void>&) { same.write(filler(50 * kib)); });
  EXPECT_THAT(errors, ElementsAre(Error(Errc::write_queue_full)));
  channel.close();
  EXPECT_EQ(peer.receive_to_end().size(), accepted * (4 + 50 * kib));
}

// X3
TEST_P(StreamBackPressure, AClientKeepsReading) {
  auto [channel, peer] = connect();
  channel.write(filler(2048 * kib));
  peer.receive(1);
  peer.send("a");
  until([&] { return received == "a"; });
  EXPECT_EQ(channel.reading_since(), TimePoint());
}

// X3
TEST_P(StreamBackPressure, AStalledPeerIsClosed) {
  auto [channel, peer] = accept({.stop_reading_above = kib, .stall_timeout = 40ms});
  const TimePoint start = loop().now();
  channel.write(filler(jam), note("write"));
  await("inactive");
  EXPECT_GE(loop().now() - start, 40ms);
  EXPECT_EQ(failure_of("write"), Errc::write_stalled);
  EXPECT_THAT(channel.close_reason()->message(), HasSubstr("stall_timeout"));
}

// X3
TEST_P(StreamBackPressure, AStalledPeerIsClosedDuringAnyPause) {
  enum class Pause { before_the_write, afterwards, from_another_thread };
  for (const Pause when :
       {Pause::before_the_write, Pause::afterwards, Pause::from_another_thread}) {
    auto [channel, peer] = accept({.stall_timeout = 16ms});
    ReadPause pause = when == Pause::before_the_write ? channel.pause_reading() : ReadPause();
    channel.write(filler(jam));
    if (!pause) {
      drive_for(loop(), 60ms);
      EXPECT_TRUE(channel.is_open());
    }
    if (when == Pause::afterwards) pause = channel.pause_reading();
    if (when == Pause::from_another_thread) off_loop([&] { pause = channel.pause_reading(); });
    until([&] { return !channel.is_open(); });
    EXPECT_EQ(channel.close_reason(), Errc::write_stalled);
  }
}

TEST_P(StreamBackPressure, APauseThatHasEndedOrIsAClientsStartsNoStall) {
  auto [channel, peer] = accept({.stall_timeout = 16ms});
  auto [client, server] = connect({.stall_timeout = 16ms});
  ReadPause pause = channel.pause_reading();
  const ReadPause clients_pause = client.pause_reading();
  channel.write_and_flush(filler(jam));
  client.write_and_flush(filler(jam));
  loop().poll();
  pause.reset();
  drive_for(loop(), 100ms);
  EXPECT_TRUE(channel.is_open());
  EXPECT_TRUE(client.is_open());
}

// X3
TEST_P(StreamBackPressure, AChangedStallTimeoutAppliesAtOnce) {
  auto [channel, peer] = accept({.stop_reading_above = kib, .stall_timeout = 1h});
  channel.write(filler(jam));
  channel.configure([](ChannelOptions& options) { options.stall_timeout = {}; });
  EXPECT_TRUE(rests());
  channel.configure([](ChannelOptions& options) { options.stall_timeout = 1h; });
  EXPECT_TRUE(rests());
  EXPECT_TRUE(channel.is_open());
  channel.configure([](ChannelOptions& options) { options.stall_timeout = 10ms; });
  await("inactive");
  EXPECT_EQ(channel.close_reason(), Errc::write_stalled);
}

// X3
TEST_P(StreamBackPressure, ASlowButSteadyPeerIsNotStalled) {
  auto [channel, peer] = accept({.stop_reading_above = kib, .stall_timeout = 1s});
  channel.write(filler(8192 * kib));
  for (const TimePoint end = loop().now() + 1400ms; loop().now() < end;) {
    peer.receive(128 * kib);
    drive_for(loop(), 40ms);
  }
  EXPECT_TRUE(channel.is_open());
}

TEST_P(StreamBackPressure, APeerThatResetsInMidWriteDisturbsNobody) {
  auto [channel, peer] = accept();
  channel.write(filler(4096 * kib), note("write"));
  peer.receive(100 * kib);
  peer.reset();
  await("removed");
  EXPECT_EQ(count("write failed"), 1);
  EXPECT_EQ(channel.pending_bytes(), 0U);
  EXPECT_TRUE(rests());
  EXPECT_TRUE(serves_others());
}

TEST_P(StreamBackPressure, AnOverflowIsLoggedOnce) {
  // A new thread has not used up its share of the log.
  const EventLoopGroup group(group_options());
  auto [channel, peer] = accept_on(group[0], capped, [](Pipeline&) {});
  group[0]
      .submit([&] {
        while (channel.is_open()) channel.write(filler(2000));
      })
      .get();
  EXPECT_THAT(logged.lines(), ElementsAre(HasSubstr("max_pending_bytes")));
}

}  // namespace
}  // namespace seine::test::stream
