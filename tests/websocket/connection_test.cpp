#include "support/log_capture.hpp"
#include "websocket/rig.hpp"

namespace seine::test {
namespace {

TEST(Writing, SendsFragmentsWithControlFramesBetween) {
  Rig rig(Side::server);
  rig.write(ws::Fragment{.data = bytes("\xc3"), .is_text = true}).get();
  rig.write(ws::Ping{bytes("?")}).get();
  rig.write(ws::Pong{}).get();
  EXPECT_EQ(rig.refusal_of(ws::Binary{}), Errc::illegal_state);
  EXPECT_EQ(rig.refusal_of(ws::Fragment{.is_text = false}), Errc::illegal_state);
  EXPECT_EQ(rig.refusal_of(ws::Fragment{.is_text = true, .is_last = true}), Errc::invalid_argument);
  EXPECT_EQ(rig.refusal_of(ws::Fragment{.data = bytes("x"), .is_text = true}),
            Errc::invalid_argument);
  rig.write(ws::Fragment{.data = bytes("\xa9"), .is_text = true, .is_last = true}).get();
  rig.write(ws::Binary{bytes("next")}).get();
  EXPECT_EQ(rig.sent(), plain(text_frame, "\xc3") + plain(ping_frame, "?") + plain(pong_frame) +
                            plain(fin, "\xa9") + plain(fin | binary_frame, "next"));
}

TEST(Writing, RefusesWhatThePeerWouldAndSendsNothingOfIt) {
  Rig rig(Side::server);
  const auto why = [&](Message message) { return rig.refusal_of(std::move(message)).message(); };
  EXPECT_THAT(why(ws::Text{bytes("caf\xe9")}), HasSubstr("not UTF-8"));
  EXPECT_THAT(why(ws::Ping{bytes(std::string(126, 'x'))}), HasSubstr("125 bytes"));
  EXPECT_THAT(why(ws::Close{.code = 1006}), HasSubstr("1006 cannot be sent"));
  EXPECT_THAT(why(ws::Close{.reason = std::string(124, 'x')}), HasSubstr("123 bytes"));
  EXPECT_THAT(why(ws::Close{.reason = "\xff"}), HasSubstr("not UTF-8"));
  EXPECT_THAT(why(bytes("raw")), HasSubstr("wrap them in Text or Binary"));
  rig.channel.write_outbound(ws::Text{bytes("\xff")});
  EXPECT_THAT(rig.errors, ElementsAre(Errc::invalid_argument));
  rig.write(ws::Text{bytes("fine")}).get();
  EXPECT_EQ(rig.sent(), plain(fin | text_frame, "fine"));
}

TEST(Reading, ObeysAPauseBetweenMessages) {
  struct PauseOnce : InboundHandler<ws::Text> {
    void channel_read(Context& ctx, ws::Text text) override {
      if (text.data == "one") pause = ctx.pause_reading();
      ctx.fire_channel_read(std::move(text));
    }
    ReadPause pause;
  };
  Rig rig(Side::server);
  auto& pauser =
      rig.channel.pipeline().add_before<PauseOnce>(rig.channel.pipeline().context<Recorder>());
  rig.receive(masked(fin | text_frame, "one") + masked(fin | text_frame, "two"));
  EXPECT_THAT(rig.events, ElementsAre("text one"));
  pauser.pause.reset();
  rig.channel.run_pending_tasks();
  EXPECT_THAT(rig.events, ElementsAre("text one", "text two"));
}

TEST(Pings, AreEachAnsweredEvenWithoutAutoFlush) {
  Rig rig(Side::server, {}, {.auto_flush = false});
  rig.receive(masked(ping_frame, "1") + masked(ping_frame, "2"));
  EXPECT_EQ(rig.sent(), plain(pong_frame, "1") + plain(pong_frame, "2"));
}

TEST(Pings, FromAPeerThatDoesNotReadQueueBoundedPongs) {
  Rig rig(Side::client, {}, {.low_water_mark = 512, .high_water_mark = 1024});
  rig.channel.block_outbound(true);
  for (int i = 0; i < 1000; ++i) rig.receive(plain(ping_frame, std::to_string(i)));
  EXPECT_LT(rig.channel.channel().pending_bytes(), 2048U);

  rig.channel.block_outbound(false);
  std::string last;
  for (std::string wire = rig.sent(); !wire.empty();) last = unmask_next(wire);
  EXPECT_EQ(last, plain(pong_frame, "999"));
}

TEST(KeepAlive, IsOffByDefault) {
  Rig rig(Side::server);
  rig.channel.advance(24h);
  EXPECT_EQ(rig.sent(), "");
  EXPECT_TRUE(rig.is_open());
}

TEST(KeepAlive, PingsOnlyASilentPeerAndDropsADeadOne) {
  Rig rig(Side::server, {.ping_interval = 10s, .pong_timeout = 3s});
  rig.receive(masked(fin | text_frame));
  rig.channel.advance(19s);
  EXPECT_EQ(rig.sent(), "");
  rig.channel.advance(1s);
  EXPECT_EQ(rig.sent(), plain(ping_frame));
  rig.receive(masked(pong_frame));
  rig.channel.advance(15s);
  EXPECT_EQ(rig.sent(), plain(ping_frame));
  EXPECT_TRUE(rig.is_open());
  rig.channel.advance(1s);
  EXPECT_FALSE(rig.is_open());
  EXPECT_THAT(rig.errors, ElementsAre(Errc::read_timeout));
  EXPECT_THAT(rig.closed.value().reason, HasSubstr("pong_timeout is 3 s"));
}

TEST(KeepAlive, RestsWhileReadingIsPaused) {
  Rig rig(Side::server, {.ping_interval = 10s});
  const ReadPause pause = rig.channel.channel().pause_reading();
  rig.channel.advance(1h);
  EXPECT_TRUE(rig.is_open());
}

TEST(Closing, ByThePeerIsAnsweredAndShownToTheApplication) {
  Rig rig(Side::server);
  rig.receive(masked(text_frame, "cut") + masked(close_frame, code(4000) + "bye") + masked(fin));
  EXPECT_EQ(rig.sent(), plain(close_frame, code(4000)));
  EXPECT_THAT(rig.events, ElementsAre("closed 4000"));
  EXPECT_EQ(rig.closed, (ws::Closed{.code = 4000, .reason = "bye", .is_clean = true}));
  EXPECT_THAT(rig.errors, IsEmpty());
  EXPECT_FALSE(rig.is_open());
}

TEST(Closing, WithoutACodeIsAnsweredWithoutOne) {
  Rig rig(Side::server);
  rig.receive(masked(close_frame));
  EXPECT_EQ(rig.sent(), plain(close_frame));
  EXPECT_THAT(rig.events, ElementsAre("closed 1005"));
}

TEST(Closing, ByThisSideStillDeliversMessagesUntilTheAnswer) {
  Rig rig(Side::server);
  const Future<void> first = rig.channel.channel().close();
  const Future<void> second = rig.channel.channel().close();
  rig.receive(masked(ping_frame) + masked(fin | text_frame, "late"));
  EXPECT_EQ(rig.sent(), plain(close_frame, code(1000)));
  EXPECT_FALSE(first.is_done());
  rig.receive(masked(close_frame, code(1000)));
  EXPECT_THAT(rig.events, ElementsAre("ping ", "text late", "closed 1000"));
  EXPECT_EQ(rig.sent(), "");
  EXPECT_TRUE(first.result() && second.result());
}

TEST(Closing, SendsTheApplicationsCodeAndThenRefusesWritesQuietly) {
  Rig rig(Side::server);
  rig.write(ws::Close{.code = 1008, .reason = "no"}).get();
  EXPECT_EQ(rig.refusal_of(ws::Text{}), Errc::closed_channel);
  rig.channel.write_outbound(ws::Binary{});
  EXPECT_FALSE(rig.channel.channel().is_writable());
  EXPECT_EQ(rig.sent(), plain(close_frame, code(1008) + "no"));
  EXPECT_THAT(rig.errors, IsEmpty());
  rig.receive(masked(close_frame, code(1008)));
  EXPECT_FALSE(rig.is_open());
}

TEST(Closing, UnansweredEndsAtTheDeadline) {
  Rig rig(Side::server, {.ping_interval = 1s});
  const Future<void> closed = rig.channel.channel().close();
  rig.channel.advance(9s);
  rig.receive(masked(pong_frame));
  EXPECT_TRUE(rig.is_open());
  rig.channel.advance(1s);
  EXPECT_TRUE(closed.result());
  EXPECT_EQ(rig.sent(), plain(close_frame, code(1000)));
  EXPECT_EQ(rig.closed.value().code, 1006);
  EXPECT_THAT(rig.closed.value().reason, HasSubstr("close_timeout is 10 s"));
}

TEST(Closing, ClientLeavesItToTheServerToEndTheStreamUntilTheDeadline) {
  for (const bool server_ends : {true, false}) {
    Rig rig(Side::client);
    rig.receive(plain(close_frame, code(1001)));
    EXPECT_TRUE(rig.is_open());
    server_ends ? rig.channel.end_inbound() : rig.channel.advance(10s);
    EXPECT_FALSE(rig.is_open());
    EXPECT_THAT(rig.events, ElementsAre("closed 1001"));
  }
}

TEST(Closing, ResetAfterTheHandshakeIsNoError) {
  Rig rig(Side::client);
  rig.receive(plain(close_frame, code(1000)));
  rig.channel.pipeline().fire_exception_caught(std::errc::connection_reset);
  EXPECT_THAT(rig.errors, IsEmpty());
  EXPECT_FALSE(rig.is_open());
}

TEST(Closing, DrainSaysGoingAway) {
  Rig rig(Side::server);
  const Future<void> drained = rig.channel.channel().drain(1min);
  rig.channel.run_pending_tasks();
  EXPECT_EQ(rig.sent(), plain(close_frame, code(1001)));
  EXPECT_FALSE(drained.is_done());
  rig.receive(masked(close_frame, code(1001)));
  EXPECT_TRUE(drained.is_done());
}

TEST(Closing, DrainWaitsForAReplyUnderWay) {
  Rig rig(Side::server);
  OpenHold hold = rig.channel.pipeline().context<Recorder>().hold_open();
  const Future<void> drained = rig.channel.channel().drain(1min);
  rig.write(ws::Text{bytes("reply")}).get();
  hold.reset();
  rig.channel.run_pending_tasks();
  EXPECT_EQ(rig.sent(), plain(fin | text_frame, "reply") + plain(close_frame, code(1001)));
  EXPECT_TRUE(drained.is_done());
}

TEST(Closing, WithoutACloseFrameIs1006) {
  Rig ended(Side::server);
  ended.channel.end_inbound();
  EXPECT_THAT(ended.events, ElementsAre("closed 1006"));
  EXPECT_THAT(ended.errors, IsEmpty());

  Rig aborted(Side::server);
  const Future<void> done = aborted.channel.channel().abort();
  aborted.channel.run_pending_tasks();
  EXPECT_TRUE(done.result());
  EXPECT_EQ(aborted.sent(), "");
  EXPECT_THAT(aborted.events, ElementsAre("closed 1006"));
}

TEST(Closing, AfterAnErrorThatNobodyTakesSays1011) {
  const LogCapture log;
  Rig rig(Side::server);
  rig.channel.pipeline().context<Recorder>().fire_exception_caught(Errc::illegal_state);
  EXPECT_EQ(error_of([&] { rig.channel.run_pending_tasks(); }), Errc::illegal_state);
  EXPECT_EQ(rig.sent(), plain(close_frame, code(1011)));
  EXPECT_THAT(rig.events, ElementsAre("closed 1006"));
}

}  // namespace
}  // namespace seine::test
