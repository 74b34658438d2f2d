// Closing, aborting, shutting down the output, and lingering.

#include "channel/stream_fixture.hpp"

namespace seine::test::stream {
namespace {

using StreamClose = StreamTest;
SEINE_ON_EVERY_BACKEND(StreamClose);

// C5
TEST_P(StreamClose, EndsTheFutureThenTheCallThenTheWritesAndLaterFiresEvents) {
  auto [channel, peer] = accept();
  channel.close_future().add_listener([&](const Result<void>&) { events.emplace_back("future"); });
  channel.write(bytes("x"), note("write"));
  channel.pipeline().abort(note("call"));
  EXPECT_FALSE(channel.is_open());
  EXPECT_THAT(std::exchange(events, {}), ElementsAre("close", "future", "call", "write failed"));
  await("removed");
  EXPECT_THAT(events, ElementsAre("inactive", "unregistered", "removed"));
}

// C7
TEST_P(StreamClose, RepeatedSucceedsWithoutNewEvents) {
  auto [channel, peer] = accept();
  channel.write(filler(jam));
  const Future<void> first = channel.close();
  const Future<void> second = channel.close();
  EXPECT_FALSE(second.is_done());
  peer.receive_to_end();
  loop().run_until(first);
  loop().run_until(second);
  await("removed");
  loop().run_until(channel.close());
  loop().run_until(channel.abort());
  EXPECT_EQ(count("inactive"), 1);
  EXPECT_EQ(channel.close_reason(), Errc::closed_channel);
}

// X4
TEST_P(StreamClose, DeliversQueuedWritesBeforeFin) {
  auto [channel, peer] =
      accept({.auto_flush = false}, [](Pipeline& p) { p.add_last<HoldUntilFlush>(); });
  const std::string data = pattern(jam);
  channel.write(bytes(data), note("write"));
  channel.pipeline().close(note("closed"));
  EXPECT_TRUE(rests());
  EXPECT_TRUE(channel.is_open());
  EXPECT_TRUE(peer.receive_to_end() == data);
  await("removed");
  EXPECT_THAT(events, ElementsAre("unwritable", "close", "write", "closed", "inactive",
                                  "unregistered", "removed"));
}

// W7
TEST_P(StreamClose, RefusesLaterWritesAndStillDrains) {
  auto [channel, peer] = accept();
  channel.write(filler(jam));
  channel.write(bytes("a"));
  channel.close();
  EXPECT_FALSE(channel.is_writable());
  channel.write(bytes("b"));
  channel.write(bytes("c"), note("c"));
  EXPECT_THAT(errors, ElementsAre(::testing::Eq(Errc::closed_channel)));
  EXPECT_EQ(failure_of("c"), Errc::closed_channel);
  EXPECT_EQ(peer.receive_to_end().substr(jam), "a");
}

// W7. Pitfall: abort fails the queue
TEST_P(StreamClose, AbortFailsTheQueueInOrderWithoutAWritabilityEvent) {
  auto [channel, peer] = accept();
  channel.write_and_flush(filler(jam), note("a"));
  channel.write(bytes("b"), note("b"));
  events.clear();
  loop().run_until(channel.abort());
  channel.write(bytes("c"), note("c"));
  await("removed");
  EXPECT_THAT(events, ElementsAre("close", "a failed", "b failed", "c failed", "inactive",
                                  "unregistered", "removed"));
  EXPECT_EQ(failure_of("a"), Errc::closed_channel);
  EXPECT_EQ(channel.close_reason(), Errc::aborted);
  EXPECT_FALSE(channel.is_writable());
  EXPECT_LT(peer.receive_to_end().size(), jam);
}

TEST_P(StreamClose, AbortCutsADrainShort) {
  auto [channel, peer] = accept();
  channel.write(filler(jam), note("write"));
  const Future<void> closed = channel.close();
  channel.abort();
  EXPECT_TRUE(closed.is_done());
  EXPECT_EQ(count("write failed"), 1);
  EXPECT_EQ(channel.close_reason(), Errc::aborted);
}

TEST_P(StreamClose, AbortFromACompletionEndsTheOthersOnce) {
  auto [channel, peer] = accept({.high_water_mark = 2 * jam});
  channel.write(bytes("a"), [&](const Result<void>&) { channel.abort(); });
  channel.write(bytes("b"), note("sent"));
  channel.write(filler(jam), note("unsent"));
  await("removed");
  EXPECT_THAT(events,
              ElementsAre("close", "sent", "unsent failed", "inactive", "unregistered", "removed"));
}

// X4. Pitfall: graceful close drains by a deadline
TEST_P(StreamClose, GivesUpAtTheDeadline) {
  auto [channel, peer] = accept({.close_timeout = 30ms});
  channel.write(filler(jam), note("write"));
  const TimePoint start = loop().now();
  const Error error = error_of([&] { loop().run_until(channel.close()); });
  EXPECT_GE(loop().now() - start, 30ms);
  EXPECT_EQ(error, Errc::close_timeout);
  EXPECT_THAT(error.message(), HasSubstr("close_timeout"));
  EXPECT_EQ(failure_of("write"), Errc::close_timeout);
  EXPECT_EQ(channel.close_reason(), Errc::close_timeout);
}

TEST_P(StreamClose, WithoutADeadlineWaitsAndFailsIfThePeerResets) {
  auto [channel, peer] = accept({.close_timeout = {}});
  channel.write(filler(jam));
  channel.pipeline().close(note("closed"));
  EXPECT_TRUE(rests());
  EXPECT_TRUE(channel.is_open());
  peer.reset();
  await("closed failed");
}

// X4
TEST_P(StreamClose, DiscardsInputWhileItDrains) {
  auto [channel, peer] = accept({.socket = {.receive_buffer = 32 * kib}, .auto_read = false});
  channel.write(filler(jam));
  channel.close();
  peer.send(std::string(8192 * kib, 'y'));
  EXPECT_EQ(peer.receive_to_end().size(), jam);
  EXPECT_EQ(received, "");
}

// X4. Pitfall: unread input at close
TEST_P(StreamClose, WithUnreadInputSendsNoReset) {
  auto [channel, peer] = accept({.socket = {.send_buffer = 200 * kib}, .auto_read = false});
  peer.send("unread");
  channel.write(filler(150 * kib));
  loop().run_until(channel.close());
  peer.send("late");
  EXPECT_TRUE(rests());
  EXPECT_EQ(peer.receive_to_end().size(), 150 * kib);
}

TEST_P(StreamClose, LingersPastTheTimeoutUntilAllIsAcknowledged) {
  auto [channel, peer] = accept({.socket = {.send_buffer = 200 * kib}, .linger_timeout = 5ms});
  channel.write(filler(150 * kib));
  loop().run_until(channel.close());
  EXPECT_TRUE(rests());
  peer.send("late");
  EXPECT_EQ(peer.receive_to_end().size(), 150 * kib);
}

TEST_P(StreamClose, LingeringEndsAtEachLimit) {
  const std::vector<std::pair<ChannelOptions, std::size_t>> cases{
      // Windows does not tell when all is acknowledged, and so waits for the other time-out.
      {{.close_timeout = on_windows ? Duration(50ms) : Duration(1h), .linger_timeout = 10ms}, 0},
      {{.linger_timeout = {}}, 0},
      {{.close_timeout = 1h, .linger_timeout = 1h, .max_linger_bytes = 10}, 0},
      {{.socket = {.send_buffer = 200 * kib}, .close_timeout = 50ms, .linger_timeout = 1h},
       150 * kib}};
  for (const auto& [options, unacknowledged] : cases) {
    auto [channel, peer] = accept(options);
    channel.write_and_flush(filler(unacknowledged), note("sent"));
    await("sent");
    channel.close();
    EXPECT_NO_THROW(until([&] { return is_cut_off(peer); }));
    await("removed");
  }
}

// C8
TEST_P(StreamClose, ResetOnCloseSendsAReset) {
  auto [channel, peer] = accept({.socket = {.reset_on_close = true}});
  channel.close();
  EXPECT_THROW(peer.receive_to_end(), std::system_error);
}

// W8, X4
TEST_P(StreamClose, ShutdownOutputDrainsSendsFinAndKeepsReading) {
  auto [channel, peer] = accept();
  channel.write(filler(jam), note("write"));
  channel.pipeline().shutdown_output(note("shut"));
  channel.write(bytes("late"), note("late"));
  EXPECT_EQ(failure_of("late"), Errc::closed_channel);
  EXPECT_EQ(peer.receive_to_end().size(), jam);
  loop().run_until(channel.shutdown_output());
  channel.flush();
  EXPECT_THAT(events, ElementsAre("unwritable", "late failed", "write", "shut", "output_shutdown"));

  peer.send("more");
  until([&] { return received == "more"; });
  peer.close();
  await("inactive");
  EXPECT_EQ(channel.close_reason(), Errc::end_of_stream);
}

// W8
TEST_P(StreamClose, ShutdownOutputTurnsUnwritableAtOnceWithoutAnEvent) {
  auto [channel, peer] = accept({.high_water_mark = 2 * jam});
  channel.write(filler(jam));
  channel.shutdown_output();
  EXPECT_FALSE(channel.is_writable());
  peer.receive_to_end();
  channel.flush();
  EXPECT_THAT(events, ElementsAre("output_shutdown"));
}

// X4
TEST_P(StreamClose, ShutdownOutputGivesUpAtTheDeadline) {
  auto [channel, peer] = accept({.close_timeout = 10ms});
  channel.write(filler(jam));
  EXPECT_EQ(error_of([&] { loop().run_until(channel.shutdown_output()); }), Errc::close_timeout);
  EXPECT_FALSE(channel.is_open());
}

TEST_P(StreamClose, AFinishedShutdownOutputLeavesNoDeadline) {
  auto [channel, peer] = accept({.close_timeout = 10ms});
  channel.write(bytes("x"));
  loop().run_until(channel.shutdown_output());
  EXPECT_TRUE(rests());
  EXPECT_TRUE(channel.is_open());
}

TEST_P(StreamClose, DuringAShutdownOutputEndsBoth) {
  auto [channel, peer] = accept();
  channel.write(filler(jam));
  channel.pipeline().shutdown_output(note("shut"));
  channel.pipeline().close(note("closed"));
  EXPECT_EQ(peer.receive_to_end().size(), jam);
  await("closed");
  EXPECT_EQ(count("shut"), 1);
}

// X4
TEST_P(StreamClose, DrainClosesAChannelWhoseHandlersPassTheEventOn) {
  auto [channel, peer] = accept();
  channel.write(bytes("bye"));
  loop().run_until(channel.drain(1h));
  EXPECT_THAT(events, ::testing::IsSupersetOf({"draining", "close"}));
  EXPECT_EQ(peer.receive_to_end(), "bye");
  loop().run_until(channel.drain(1h));
}

// X4
TEST_P(StreamClose, DrainWaitsForAHandlerThatKeepsTheEvent) {
  auto [channel, peer] = accept();
  swallows = true;
  const Future<void> drained = channel.drain(1h);
  EXPECT_TRUE(rests());
  EXPECT_FALSE(drained.is_done());
  channel.write(bytes("reply"));
  channel.close();
  loop().run_until(drained);
  EXPECT_EQ(peer.receive_to_end(), "reply");
}

// X4
TEST_P(StreamClose, DrainAbortsAfterItsTimeout) {
  auto [channel, peer] = accept();
  channel.write(filler(jam));
  loop().run_until(channel.drain(10ms));
  EXPECT_EQ(channel.close_reason(), Errc::aborted);
}

// S2, C6, X4
TEST_P(StreamClose, LoopShutdownDrainsAndBypassesTheHandlers) {
  auto [channel, peer] = accept({.auto_flush = false});
  channel.write(filler(jam));
  loop().shutdown_gracefully({.timeout = 1h});
  EXPECT_EQ(peer.receive_to_end().size(), jam);
  until([&] { return loop().is_terminated(); });
  EXPECT_THAT(events, ElementsAre("unwritable", "inactive", "unregistered", "removed"));
  EXPECT_EQ(channel.close_reason(), Errc::loop_shut_down);
}

// S2
TEST_P(StreamClose, LoopShutdownAbortsAtItsTimeout) {
  auto [channel, peer] = accept();
  channel.write(filler(jam), note("write"));
  loop().shutdown_gracefully({.timeout = 10ms});
  loop().run();
  EXPECT_EQ(failure_of("write"), Errc::loop_shut_down);
  EXPECT_EQ(count("removed"), 1);
}

// S2, X4, X10
TEST_P(StreamClose, LoopShutdownSendsWhatOtherThreadsWroteBeforeIt) {
  auto [channel, peer] = accept();
  off_loop([&] {
    for (int i = 0; i < 1000; ++i) channel.write(bytes("x"));
    loop().shutdown_gracefully();
  });
  EXPECT_EQ(peer.receive_to_end().size(), 1000U);
}

// X7, C6
TEST_P(StreamClose, AnUnhandledErrorDrainsAndBypassesTheHandlers) {
  auto [channel, peer] = accept();
  on_read = [](Context& ctx, Bytes) {
    ctx.write(bytes("sorry"));
    throw std::runtime_error("bad request");
  };
  peer.send("?");
  EXPECT_EQ(peer.receive_to_end(), "sorry");
  await("removed");
  EXPECT_EQ(count("close"), 0);
  EXPECT_THAT(channel.close_reason()->message(), HasSubstr("bad request"));
  EXPECT_TRUE(serves_others());
}

// X7
TEST_P(StreamClose, AnUnhandledErrorIsLoggedAndWaitsOnlyBriefly) {
  // A new thread has not used up its share of the log.
  const EventLoopGroup group(group_options());
  auto [channel, peer] = accept_on(group[0], {.close_timeout = 1h}, [](Pipeline&) {});
  channel.write(filler(jam), [](const Result<void>&) {});
  channel.edit_pipeline([](Pipeline& p) { p.fire_exception_caught(Errc::frame_too_long); }).get();
  ASSERT_TRUE(channel.close_future().wait_for(patience));
  EXPECT_EQ(channel.close_reason(), Errc::frame_too_long);
  EXPECT_THAT(logged.lines(), ElementsAre(HasSubstr(peer.local_address().to_string())));
}

// X4
TEST_P(StreamClose, DrainWaitsForAReplyThatIsHeldOpen) {
  OpenHold hold;
  on_read = [&](Context& ctx, Bytes) { hold = ctx.hold_open(); };
  auto [channel, peer] = accept();
  peer.send("request");
  until([&] { return bool(hold); });
  const Future<void> drained = channel.drain(patience);
  peer.send("too late");
  EXPECT_TRUE(rests());
  EXPECT_EQ(received, "request");
  channel.write(bytes("reply"));
  hold.reset();
  EXPECT_EQ(peer.receive_to_end(), "reply");
  loop().run_until(drained);
  EXPECT_EQ(channel.close_reason(), Errc::closed_channel);
}

// W7
TEST_P(StreamClose, ATypedWriteAfterTheEncoderHasGoneFailsAsClosed) {
  auto [channel, peer] = accept({}, [](Pipeline& p) { p.add_last<TwoPartEncoder>(); });
  channel.close();
  await("removed");
  channel.write(std::string("late"), note("late"));
  EXPECT_EQ(failure_of("late"), Errc::closed_channel);
  EXPECT_THAT(logged.lines(), IsEmpty());
}

TEST_P(StreamClose, AtTheEndOfInputReachesThePeerWithoutAnotherTurn) {
  auto [channel, peer] = accept();
  peer.shutdown_output();
  loop().run_until([&] { return channel.close_future().is_done(); });
  EXPECT_TRUE(is_ready(peer.descriptor(), {.read = true}, patience));
}

}  // namespace
}  // namespace seine::test::stream
