#include <gmock/gmock.h>

#include <seine/testing/embedded_channel.hpp>

#include "support/probe.hpp"

namespace seine::test {
namespace {

using ::testing::StartsWith;

/// Emits two bytes at a time. It throws on `!!`, once that is consumed.
struct Pairs : Decoder {
  using Decoder::decode_again;
  using Decoder::Decoder;
  using Decoder::emit;
  using Decoder::may_go_on;

  void decode(Context& ctx, Bytes& input) override {
    if (script) return script(ctx, input);
    if (input.size() < 2) return;
    Bytes pair = input.take(2);
    if (pair == "!!") throw std::runtime_error("bad pair");
    emit(ctx, std::move(pair));
  }

  void decode_last(Context& ctx, Bytes& input) override {
    last ? last(ctx, input) : Decoder::decode_last(ctx, input);
  }

  void decoder_removed(Context& ctx) override {
    if (on_removed) on_removed(ctx);
  }

  std::function<void(Context&, Bytes&)> script;
  std::function<void(Context&, Bytes&)> last;
  Probe::Hook on_removed;
};

struct Decoding : ::testing::Test {
  std::string feed(std::string_view text) {
    channel.write_inbound(bytes_of(text));
    return journal.take();
  }

  std::string settle() {
    channel.run_pending_tasks();
    return journal.take();
  }

  void configure(Callback<void(ChannelOptions&)> change) const {
    channel.channel().configure(std::move(change)).get();
  }

  void pause_on_each_message() {
    probe.on("read", [this](Context& ctx) { pause = ctx.pause_reading(); });
  }

  std::string resume() {
    pause.reset();
    return settle();
  }

  Pairs& limit_to(std::size_t max_unread) {
    return pipeline.replace<Pairs>(pipeline.context<Pairs>(), max_unread);
  }

  Journal journal{{"read", "complete", "error", "event", "inactive"}};
  ReadPause pause;
  EmbeddedChannel channel;
  Pipeline& pipeline = channel.pipeline();
  Pairs& decoder = pipeline.add_last<Pairs>();
  Probe& probe = add_probe(pipeline, journal, "A").keep("error");
};

// D1
TEST_F(Decoding, JoinsInputToWhatIsUnread) {
  EXPECT_EQ(feed("a"), "A complete");
  EXPECT_EQ(feed(""), "A complete");
  EXPECT_EQ(feed("bcde"), "A read ab, A read cd, A complete");
}

// D1
TEST_F(Decoding, PassesOtherTypesThrough) {
  feed("a");
  channel.write_inbound(7);
  EXPECT_EQ(feed("b"), "A read 7, A complete, A read ab, A complete");
}

// D2
TEST_F(Decoding, RepeatsWhileBytesAreConsumedAndPassesOutputOnBetweenCalls) {
  decoder.script = [&](Context& ctx, Bytes& input) {
    journal.note("decode " + std::string(input.view()));
    if (input.view().starts_with('-')) return input.skip(1);
    if (input.size() >= 2) decoder.emit(ctx, input.take(2));
  };
  EXPECT_EQ(feed("-abc"), "decode -abc, decode abc, A read ab, decode c, A complete");
  EXPECT_EQ(feed("d"), "decode cd, A read cd, A complete");
}

// D2
TEST_F(Decoding, SingleDecodeGivesOneMessageARead) {
  decoder.set_single_decode(true);
  EXPECT_EQ(feed("aabbcc"), "A read aa, A complete");
  EXPECT_EQ(feed("dd"), "A read bb, A complete");
  channel.end_inbound();
  EXPECT_EQ(journal.take(), "A complete, A read cc, A read dd, A complete, A inactive");
}

TEST_F(Decoding, MayGoOnWithinOneCallUntilSomethingCallsForAStop) {
  decoder.script = [&](Context& ctx, Bytes& input) {
    journal.note("decode");
    do {
      decoder.emit(ctx, input.take(1));
    } while (!input.empty() && decoder.may_go_on(ctx));
  };
  EXPECT_EQ(feed("ab"), "decode, A read a, A read b, A complete");
  decoder.set_single_decode(true);
  EXPECT_EQ(feed("cd"), "decode, A read c, A complete");
  decoder.set_single_decode(false);
  pause_on_each_message();
  EXPECT_EQ(feed("efg"), "decode, A read d, A complete");
  probe.on("read", [this](Context&) {
    if (pipeline.find<Pairs>()) pipeline.remove<Pairs>();
  });
  EXPECT_THAT(resume(), StartsWith("decode, A read e, A read fg"));
}

// D3; Pitfall: decoder emits without consuming
TEST_F(Decoding, OutputWithoutConsumptionIsAnError) {
  decoder.script = [&](Context& ctx, Bytes&) { decoder.emit(ctx, 1); };
  EXPECT_THAT(feed("a"), StartsWith("A read 1, A error decoder error: "));
  EXPECT_EQ(probe.errors.at(0), Errc::decoder_error);
  EXPECT_EQ(*probe.errors.at(0).cause(), Errc::no_progress);
}

// D4
TEST_F(Decoding, ThrowFollowsTheOutputAndLeavesTheRestForTheNextInput) {
  EXPECT_EQ(feed("aa!!bb"), "A read aa, A error decoder error: bad pair, A complete");
  EXPECT_THROW(probe.errors.at(0).cause()->raise(), std::runtime_error);
  EXPECT_EQ(feed("cc"), "A read bb, A read cc, A complete");
}

// D4, P7
TEST_F(Decoding, ThrowGoesToTheDecodersOwnExceptionCaught) {
  struct Forgiving : Pairs {
    void exception_caught(Context& ctx, const Error&) override { ctx.fire_channel_read(0); }
  };
  pipeline.replace<Forgiving>(pipeline.context<Pairs>());
  EXPECT_EQ(feed("!!"), "A read 0, A complete");
}

// D4, X7
TEST(DecoderFailure, UnhandledDropsTheRestOfTheInput) {
  EmbeddedChannel channel([](Pipeline& p) { p.add_last<Pairs>(); });
  EXPECT_EQ(error_of([&] { channel.write_inbound(bytes_of("aa!!bbc")); }), Errc::decoder_error);
  EXPECT_EQ(channel.read_inbound<Bytes>(), "aa");
  EXPECT_FALSE(channel.read_inbound());
  EXPECT_FALSE(channel.channel().is_open());
}

// D5
TEST_F(Decoding, RemovalPassesUnreadBytesOn) {
  feed("a");
  decoder.on_removed = [&](Context&) { journal.note("removed"); };
  pipeline.remove<Pairs>();
  EXPECT_EQ(journal.take(), "A read a, A complete, removed");
}

// D5
TEST_F(Decoding, RemovalWithNothingUnreadIsSilent) {
  feed("aa");
  pipeline.remove<Pairs>();
  EXPECT_EQ(settle(), "");
}

// D5; Pitfall: decoder removed mid-decode
TEST_F(Decoding, RemovalInsideDecodeTakesEffectAfterItsOutput) {
  decoder.script = [&](Context& ctx, Bytes& input) {
    pipeline.remove(ctx);
    decoder.emit(ctx, input.take(1));
  };
  decoder.on_removed = [&](Context&) { journal.note("removed"); };
  EXPECT_EQ(feed("abc"), "A read a, A read bc, A complete, removed, A complete");
}

// D5, P6
TEST_F(Decoding, NextHandlerCanSwapTheDecoderBetweenMessages) {
  probe.on("read", [&](Context&) {
    if (!pipeline.find<Pairs>()) return;
    pipeline.replace<LengthFieldDecoder>(pipeline.context<Pairs>(), LengthFieldOptions{.width = 1});
  });
  EXPECT_THAT(feed("aa\3xyz\1"), StartsWith("A read aa, A read xyz, A complete"));
  EXPECT_EQ(feed("w"), "A read w, A complete");
}

// Pitfall: decoder re-entered mid-decode
TEST_F(Decoding, InputFromInsideDecodeWaitsItsTurn) {
  bool again = true;
  probe.on("read", [&](Context&) {
    if (std::exchange(again, false)) pipeline.fire_channel_read(bytes_of("cdd"));
  });
  EXPECT_EQ(feed("aabbc"), "A read aa, A read bb, A read cc, A read dd, A complete");
}

// Pitfall: decoder re-entered and removed mid-decode
TEST_F(Decoding, ReenteredInputJoinsTheLeftovers) {
  probe.on("read", [&](Context&) {
    if (!pipeline.find<Pairs>()) return;
    pipeline.fire_channel_read(bytes_of("cd"));
    pipeline.remove<Pairs>();
  });
  EXPECT_EQ(feed("aab"), "A read aa, A read bcd, A complete, A complete");
}

// Pitfall: decoder closed mid-decode
TEST_F(Decoding, CloseInsideDecodePassesTheRestOnce) {
  probe.on("read", [](Context& ctx) { ctx.close(); });
  EXPECT_EQ(feed("aabbc"), "A read aa, A read bb, A complete, A inactive");
}

// D6
TEST_F(Decoding, DecodeLastGetsWhatIsLeftAndItsOutputPrecedesInactive) {
  decoder.last = [&](Context& ctx, Bytes& input) { decoder.emit(ctx, input); };
  feed("a");
  channel.close();
  EXPECT_EQ(journal.take(), "A read a, A complete, A inactive");
}

// D6
TEST_F(Decoding, DecodeLastRunsOnceEvenWithoutBytes) {
  configure([](ChannelOptions& options) { options.allow_half_closure = true; });
  decoder.last = [&](Context&, Bytes& input) { journal.note(input.empty() ? "last" : "bytes"); };
  channel.end_inbound();
  channel.close();
  EXPECT_EQ(journal.take(),
            "A complete, last, A event InputShutdown, A event InputShutdownReadComplete, "
            "A inactive");
}

// D4, D6
TEST_F(Decoding, ThrowFromDecodeLastStillLetsTheEventOn) {
  decoder.last = [](Context&, Bytes&) { throw std::runtime_error("bad end"); };
  channel.close();
  EXPECT_EQ(journal.take(), "A error decoder error: bad end, A inactive");
}

// Pitfall: EOF mid-frame
TEST_F(Decoding, EndOfStreamInsideAFrameIsATruncation) {
  feed("aab");
  channel.end_inbound();
  EXPECT_EQ(journal.take(),
            "A complete, A error the stream ended inside a frame, with 1 bytes of it unread, "
            "A inactive");
}

// D7
TEST_F(Decoding, WithoutAutoReadItReadsOnUntilItHasAMessage) {
  channel.channel().set_auto_read(false);
  for (const char* piece : {"a", "a", "b", "b"}) EXPECT_EQ(feed(piece), "");
  channel.channel().read();
  EXPECT_EQ(settle(), "A complete, A read aa, A complete");
}

// D7, X5
TEST_F(Decoding, ResumingAsksForNoReadThatAMessageHasAnswered) {
  channel.channel().set_auto_read(false);
  pause_on_each_message();
  channel.channel().read();
  EXPECT_EQ(feed("aab"), "A read aa, A complete");
  feed("b");
  EXPECT_EQ(resume(), "A complete");
}

// D8
TEST_F(Decoding, LetsGoOfItsInputOnceDrainedOrSparse) {
  probe.keep("read");
  for (const std::size_t size : {4096U, 4097U}) {
    const std::string memory(size, 'a');
    bool released = false;
    channel.write_inbound(Bytes::adopt(std::as_bytes(std::span(memory)), [&] { released = true; }));
    ASSERT_TRUE(released) << size;
  }
}

TEST_F(Decoding, WholeMessagesAreNotCopiedEvenAcrossAPause) {
  const Bytes input = bytes_of("aabb");
  pause_on_each_message();
  channel.write_inbound(input);
  resume();
  EXPECT_EQ(channel.read_inbound<Bytes>()->data(), input.data());
  EXPECT_EQ(channel.read_inbound<Bytes>()->data(), input.data() + 2);
}

// X5; Pitfall: pause inside a read callback
TEST_F(Decoding, PauseHoldsTheNextMessageBack) {
  pause_on_each_message();
  EXPECT_EQ(feed("aabbc"), "A read aa, A complete");
  EXPECT_EQ(feed("c"), "");
  EXPECT_EQ(resume(), "A read bb, A complete");
  EXPECT_EQ(resume(), "A complete, A read cc, A complete");
}

// X5
TEST_F(Decoding, PauseHoldsEveryDecoderOfAChain) {
  pipeline.add_first<LengthFieldDecoder>(LengthFieldOptions{.width = 1});
  pause_on_each_message();
  feed("\4aabb\2cc");
  EXPECT_EQ(channel.read_inbound<Bytes>(), "aa");
  for (const char* next : {"bb", "cc"}) {
    EXPECT_FALSE(channel.read_inbound());
    resume();
    EXPECT_EQ(channel.read_inbound<Bytes>(), next);
  }
}

// X5, D6
TEST_F(Decoding, CloseLetsNothingPastAPause) {
  pause_on_each_message();
  feed("aabbc");
  channel.block_outbound(true);
  pipeline.write(1);
  pipeline.close();
  EXPECT_EQ(resume(), "");
  channel.block_outbound(false);
  EXPECT_EQ(journal.take(), "A complete, A inactive");
}

// X5
TEST_F(Decoding, ALaterDecoderIsEmptiedBeforeAnEarlierOneGoesOn) {
  int frames = 0;
  pipeline.add_first<Pairs>().script = [&](Context& ctx, Bytes& input) {
    ++frames;
    ctx.fire_channel_read(input.take(6));
  };
  pause_on_each_message();
  feed("aabbccddeeff");
  resume();
  resume();
  EXPECT_EQ(frames, 1);
  EXPECT_THAT(resume(), StartsWith("A read dd"));
}

// X5, D6
TEST_F(Decoding, InputShutdownWaitsBehindMessagesThatAPauseHoldsBack) {
  configure([](ChannelOptions& options) { options.allow_half_closure = true; });
  decoder.set_single_decode(true);
  feed("aabbcc");
  pause_on_each_message();
  channel.end_inbound();
  EXPECT_EQ(journal.take(), "A complete, A read bb");
  EXPECT_EQ(resume(),
            "A read cc, A complete, A event InputShutdown, A event InputShutdownReadComplete");
}

// X12
TEST_F(Decoding, UnreadBytesAreLimitedByDefault) {
  decoder.script = [](Context&, Bytes&) {};
  channel.write_inbound(Buffer().write_zeros(Decoder::default_max_unread - 1).freeze());
  EXPECT_EQ(feed("a"),
            "A complete, A error frame too long: option max_unread is 16777216, A complete");
}

// X12
TEST_F(Decoding, LimitDoesNotRefuseManyShortMessagesInOneRead) {
  limit_to(2);
  EXPECT_EQ(feed("aabbcc"), "A read aa, A read bb, A read cc, A complete");
  EXPECT_EQ(error_of([&] { limit_to(0); }), Errc::invalid_option);
}

// X12
TEST_F(Decoding, SingleDecodeCannotPileUpInput) {
  limit_to(4).set_single_decode(true);
  EXPECT_EQ(feed("aabbccdd"), "A read aa, A read bb, A read cc, A complete");
}

// X12
TEST_F(Decoding, ErrorsThatAreTakenCannotPileUpInput) {
  limit_to(4);
  feed(std::string(100, '!'));
  pipeline.remove<Pairs>();
  EXPECT_EQ(channel.read_inbound<Bytes>(), "!!");
}

TEST_F(Decoding, SecondMessageOfTheSameBytesWaitsForAPause) {
  bool owes_end = false;
  decoder.script = [&](Context& ctx, Bytes& input) {
    if (std::exchange(owes_end, false)) return decoder.emit(ctx, bytes_of("end"));
    decoder.emit(ctx, input.take(2));
    owes_end = true;
    decoder.decode_again();
    pause = ctx.pause_reading();
  };
  feed("ab");
  EXPECT_EQ(channel.read_inbound<Bytes>(), "ab");
  EXPECT_FALSE(channel.read_inbound());
  pause.reset();
  settle();
  EXPECT_EQ(channel.read_inbound<Bytes>(), "end");
  EXPECT_FALSE(channel.read_inbound());
}

TEST_F(Decoding, DecoderThatPausesGetsTheSameBytesAfterwardsEvenAtItsLimit) {
  Pairs& limited = limit_to(2);
  limited.script = [&](Context& ctx, Bytes& /*input*/) { pause = ctx.pause_reading(); };
  feed("abcd");
  limited.script = {};
  pause.reset();
  settle();
  EXPECT_EQ(channel.read_inbound<Bytes>(), "ab");
  EXPECT_EQ(channel.read_inbound<Bytes>(), "cd");
}

TEST_F(Decoding, LargeFrameInSmallPiecesIsCopiedALinearNumberOfBytes) {
  constexpr std::size_t size = 2 << 20;
  const std::string frame = pattern(size);
  const std::byte* place = nullptr;
  std::size_t moved = 0;
  decoder.script = [&](Context& ctx, Bytes& input) {
    if (std::exchange(place, input.data()) != input.data()) moved += input.size();
    if (input.size() == size) decoder.emit(ctx, input.take(size));
  };
  for (std::size_t at = 0; at < size; at += 512) feed(std::string_view(frame).substr(at, 512));
  EXPECT_EQ(channel.read_inbound<Bytes>(), frame);
  EXPECT_LT(moved, 4 * size);
}

}  // namespace
}  // namespace seine::test
