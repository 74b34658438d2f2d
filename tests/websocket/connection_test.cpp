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

/// A server whose channel stays open when it refuses writes.
struct OverflowRig : Rig {
  explicit OverflowRig(const ws::ConnectionOptions& agreed)
      : Rig(Side::server, agreed,
            {.low_water_mark = 512,
             .high_water_mark = 1024,
             .max_pending_bytes = 2048,
             .close_on_overflow = false}),
        peer(Side::client, agreed) {}

  void fill() {
    channel.block_outbound(true);
    for (int i = 0; i < 30; ++i) {
      channel.write_outbound(ws::Pong{bytes(std::string(100, 'x'))}, [](const Result<void>&) {});
    }
  }

  /// Gives the messages that the peer makes of all the output.
  std::vector<std::string> deliver() {
    channel.block_outbound(false);
    peer.receive(sent());
    std::erase_if(peer.events, [](const std::string& event) { return event.starts_with("pong"); });
    return std::exchange(peer.events, {});
  }

  Rig peer;
};

TEST(Writing, CompressedMessageThatTheChannelRefusesDoesNotGarbleTheNext) {
  OverflowRig rig({.deflate = ws::DeflateOptions{.min_size = 0}});
  rig.write(ws::Text{bytes("the first one")}).get();
  rig.fill();
  EXPECT_EQ(rig.refusal_of(ws::Text{bytes("a second text")}), Errc::write_queue_full);
  rig.channel.write_outbound(ws::Text{bytes("a second text")});
  EXPECT_THAT(rig.errors, ElementsAre(Errc::write_queue_full));
  EXPECT_THAT(rig.deliver(), ElementsAre("text the first one"));
  rig.write(ws::Text{bytes("a second text")}).get();
  EXPECT_THAT(rig.deliver(), ElementsAre("text a second text"));
}

TEST(Writing, FragmentsThatTheChannelRefusesCanBeWrittenAgain) {
  struct Halver : OutboundHandler<ws::Text> {
    void write(Context& ctx, ws::Text text, Completion&& done) override {
      ctx.write(ws::Fragment{.data = text.data.take(1), .is_text = true});
      ctx.write(ws::Fragment{.data = text.data, .is_text = true, .is_last = true}, std::move(done));
    }
  };
  for (const auto& deflate :
       {std::optional<ws::DeflateOptions>(), std::optional(ws::DeflateOptions{})}) {
    OverflowRig rig({.deflate = deflate});
    rig.channel.pipeline().add_last<Halver>();
    const auto write_twice = [&](const auto& message) {
      rig.fill();
      EXPECT_EQ(rig.refusal_of(message), Errc::write_queue_full);
      EXPECT_THAT(rig.deliver(), IsEmpty());
      rig.write(message).get();
    };
    write_twice(ws::Fragment{.data = bytes("caf\xc3"), .is_text = true});
    write_twice(ws::Fragment{.data = bytes("\xa9 au lait"), .is_text = true, .is_last = true});
    EXPECT_THAT(rig.deliver(), ElementsAre("text caf\xc3\xa9 au lait"));
    write_twice(ws::Text{bytes("\xc3\xa9")});
    EXPECT_THAT(rig.deliver(), ElementsAre("text \xc3\xa9"));
  }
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
  Rig rig(Side::server, {.ping_interval = 10s, .ping_timeout = 3s});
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
  EXPECT_THAT(rig.closed.value().reason, HasSubstr("ping_timeout is 3 s"));
}

TEST(KeepAlive, WaitsForAPeerThatIsBusyTakingOutput) {
  Rig rig(Side::server, {.ping_interval = 10s, .ping_timeout = 3s});
  rig.channel.advance(10s);
  rig.write(ws::Text{bytes("taken")}).get();
  rig.channel.block_outbound(true);
  rig.channel.write_outbound(ws::Text{bytes("queued")});
  rig.channel.advance(3s);
  EXPECT_THAT(rig.errors, IsEmpty());
  rig.channel.advance(3s);
  EXPECT_THAT(rig.errors, ElementsAre(Errc::read_timeout));
}

TEST(KeepAlive, RestsWhileReadingIsPaused) {
  Rig rig(Side::server, {.ping_interval = 10s});
  const ReadPause pause = rig.channel.channel().pause_reading();
  rig.channel.advance(1h);
  EXPECT_TRUE(rig.is_open());
}

TEST(KeepAlive, DoesNotCountAPauseThatHasJustEnded) {
  Rig rig(Side::server, {.ping_interval = 10s, .ping_timeout = 3s});
  rig.channel.advance(10s);
  ReadPause pause = rig.channel.channel().pause_reading();
  rig.channel.advance(2999ms);
  pause.reset();
  rig.channel.run_pending_tasks();
  rig.channel.advance(3s);
  EXPECT_THAT(rig.errors, IsEmpty());
  rig.channel.advance(1min);
  EXPECT_THAT(rig.errors, ElementsAre(Errc::read_timeout));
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

TEST(Closing, FromInsideAWriteDoesNotCutAFrameInTwo) {
  struct Quota : OutboundHandler<Bytes> {
    explicit Quota(bool by_drain) : drains(by_drain) {}
    void write(Context& ctx, Bytes data, Completion&& done) override {
      ctx.write(std::move(data), std::move(done));
      if (std::exchange(is_spent, true)) return;
      drains ? ctx.channel().drain(1s) : ctx.channel().close();
    }
    const bool drains;
    bool is_spent = false;
  };
  for (const bool drains : {false, true}) {
    Rig rig(Side::server);
    rig.channel.pipeline().add_first<Quota>(drains);
    rig.write(ws::Binary{bytes("hello")});
    rig.channel.run_pending_tasks();
    EXPECT_EQ(rig.sent(),
              plain(fin | binary_frame, "hello") + plain(close_frame, code(drains ? 1001 : 1000)));
  }
}

TEST(Closing, ForWantOfMemoryAddsNothingToHalfAFrame) {
  struct Starved : OutboundHandler<Bytes> {
    void write(Context& ctx, Bytes data, Completion&& done) override {
      if (data.view().starts_with("hi")) throw std::bad_alloc();
      ctx.write(std::move(data), std::move(done));
    }
  };
  const LogCapture log;
  Rig rig(Side::server);
  rig.channel.pipeline().add_first<Starved>();
  // So long that it is not joined to its header.
  const std::string payload = "hi" + std::string(2000, '!');
  EXPECT_THROW(rig.write(ws::Binary{bytes(payload)}).get(), std::bad_alloc);
  EXPECT_FALSE(rig.is_open());
  EXPECT_LE(rig.sent().size(), 4U);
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
  EXPECT_EQ(ended.sent(), plain(close_frame, code(1001)));

  Rig aborted(Side::server);
  const Future<void> done = aborted.channel.channel().abort();
  aborted.channel.run_pending_tasks();
  EXPECT_TRUE(done.result());
  EXPECT_EQ(aborted.sent(), "");
  EXPECT_THAT(aborted.events, ElementsAre("closed 1006"));
}

TEST(Closing, AtTheEndOfTheStreamEvenIfTheChannelMayBeHalfOpen) {
  for (const Side side : {Side::server, Side::client}) {
    Rig rig(side, {}, {.allow_half_closure = true});
    rig.channel.end_inbound();
    EXPECT_THAT(rig.events, ElementsAre("closed 1006"));
    EXPECT_FALSE(rig.is_open());
  }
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
