#include <sstream>

#include <seine/codec/line.hpp>
#include <seine/codec/message_codec.hpp>

#include "codec/verified.hpp"

namespace seine::test {
namespace {

using ::testing::ElementsAre;

/// Reads each digit as a number, and writes a text as its words. A `!` makes either throw.
struct Digits : MessageCodec<Bytes, std::string> {
  using Emits = Types<int>;

  void decode(Context& ctx, Bytes text) override {
    for (const char digit : text.view()) {
      if (digit == '!') throw std::runtime_error("bad digit");
      if (digit != ' ') emit(ctx, digit - '0');
    }
  }

  void encode(Context& /*ctx*/, std::string text, EncoderOutput& output) override {
    for (std::istringstream words(text); words >> text;) {
      if (text == "!") throw std::runtime_error("bad word");
      output.add(bytes_of(text));
    }
  }
};

struct MessageCodecs : ::testing::Test {
  void pause_at_each_read() {
    last.on("read", [this](Context& ctx) { pause = ctx.pause_reading(); });
  }

  std::string resume() {
    pause.reset();
    channel.run_pending_tasks();
    return journal.take();
  }

  std::string feed(std::string_view text) {
    channel.write_inbound(bytes_of(text));
    return journal.take();
  }

  std::string write(const std::string& text) {
    channel.write_outbound(text, journal.completion("done"));
    return journal.take();
  }

  Journal journal{{"read", "complete", "error", "event", "inactive"}};
  Journal writes{{"write"}};
  EmbeddedChannel channel{{}, {.allow_half_closure = true}};
  Probe& first = add_probe(channel.pipeline(), writes, "W");
  Digits& digits = channel.pipeline().add_last<Digits>();
  Probe& last = add_probe(channel.pipeline(), journal, "A").keep("error");
  ReadPause pause;
};

TEST_F(MessageCodecs, DecoderEmitsNoneOneOrManyAndOtherTypesPassBy) {
  EXPECT_EQ(feed(" "), "A complete");
  EXPECT_EQ(feed("1"), "A read 1, A complete");
  EXPECT_EQ(feed("23"), "A read 2, A read 3, A complete");
  channel.write_inbound(9);
  EXPECT_EQ(journal.take(), "A read 9, A complete");
}

// Pitfall: pause inside a read callback
TEST_F(MessageCodecs, PauseHoldsBackMessagesAndWhatFollowsThem) {
  pause_at_each_read();
  EXPECT_EQ(feed("1234!"), "A read 1, A complete");
  channel.pipeline().fire_channel_read(bytes_of("5"));
  channel.pipeline().fire_user_event_triggered(InputShutdown{});
  channel.pipeline().fire_user_event_triggered(7);
  EXPECT_EQ(journal.take(), "A event 7");
  EXPECT_EQ(resume(), "A read 2, A complete");
  EXPECT_EQ(resume(), "A read 3, A complete");
  EXPECT_EQ(resume(), "A read 4, A error decoder error: bad digit, A complete");
  EXPECT_EQ(resume(), "A read 5, A complete, A event InputShutdown");
  EXPECT_EQ(resume(), "");
}

TEST_F(MessageCodecs, CloseDropsWhatIsHeldBack) {
  pause_at_each_read();
  feed("12");
  channel.close();
  EXPECT_EQ(resume(), "A inactive");
}

// Pitfall: decoder removed mid-decode
TEST_F(MessageCodecs, RemovalPassesOnWhatIsHeldBackOnceAndInOrder) {
  pause_at_each_read();
  feed("1234");
  last.on("read", [this](Context& ctx) {
    pause = ctx.pause_reading();
    if (ctx.pipeline().find<Digits>()) ctx.pipeline().remove<Digits>();
  });
  EXPECT_EQ(resume(), "A read 2, A read 3, A read 4, A complete");
  EXPECT_THAT((std::array{channel.read_inbound<int>(), channel.read_inbound<int>(),
                          channel.read_inbound<int>(), channel.read_inbound<int>()}),
              ElementsAre(1, 2, 3, 4));

  resume();
  channel.pipeline().add_first<Digits>();
  EXPECT_THAT(feed("56"), ::testing::StartsWith("A read 5, A read 6"));
}

TEST_F(MessageCodecs, NothingIsEmittedOnceTheChannelHasFailed) {
  last.on("read", [](Context& ctx) { ctx.fire_exception_caught(Errc::illegal_state); });
  EXPECT_EQ(error_of([&] { feed("12"); }), Errc::illegal_state);
  EXPECT_FALSE(journal.has("read 2"));
}

TEST_F(MessageCodecs, BurstWithoutAMessageAsksForAnotherRead) {
  channel.channel().set_auto_read(false);
  for (const char* text : {" ", "1", "2"}) EXPECT_EQ(feed(text), "");
  channel.channel().read();
  EXPECT_EQ(resume(), "A complete, A read 1, A complete");
}

TEST_F(MessageCodecs, WriteWithoutOutputSucceedsAtOnce) {
  channel.block_outbound(true);
  EXPECT_EQ(write(""), "done ok");
  EXPECT_EQ(writes.take(), "");
}

TEST_F(MessageCodecs, WriteEndsWhenItsOutputIsSent) {
  channel.block_outbound(true);
  EXPECT_EQ(write("a"), "");
  EXPECT_EQ(write("b c d e f g"), "");
  channel.block_outbound(false);
  EXPECT_EQ(journal.take(), "done ok, done ok");
  EXPECT_EQ(channel.read_outbound_bytes(), "abcdefg");
}

TEST_F(MessageCodecs, WriteWaitsForEveryPartAndGetsTheFirstFailure) {
  first.keep("write");
  write("a b c");
  first.held.at(2).finish();
  first.held.at(0).finish(failure(Errc::rejected));
  EXPECT_EQ(journal.take(), "");
  first.held.at(1).finish(failure(Errc::cancelled));
  EXPECT_EQ(journal.take(), "done rejected");
}

// Pitfall: encoder error
TEST_F(MessageCodecs, ThrowFromEncodeSendsNothingAndIsNeverSilent) {
  EXPECT_EQ(write("a !"), "done bad word");
  channel.write_outbound(std::string("a !"));
  EXPECT_EQ(journal.take(), "A error bad word");
  EXPECT_EQ(writes.take(), "");
}

struct Halves : MessageDecoder<Bytes> {
  void decode(Context& ctx, Bytes line) override {
    emit(ctx, line.take(line.size() / 2));
    emit(ctx, std::move(line));
  }
};

struct Numbers : MessageEncoder<int> {
  void encode(Context& /*ctx*/, int number, EncoderOutput& output) override {
    Buffer text;
    text.write(std::to_string(number));
    output.add(std::move(text));
  }
};

// Pitfall: input split at any byte
TEST(MessageBases, ChainWithFramingAndEachOther) {
  const Decoded decoded = verified<int>(
      [](Pipeline& p) {
        p.add_last<LineDecoder>();
        p.add_last<Halves>();
        p.add_last<Digits>();
      },
      "1234\n56!7\n8\n", {});
  std::string numbers;
  for (const Message& message : decoded.messages) numbers += std::to_string(*message.get_if<int>());
  EXPECT_EQ(numbers, "123456");
  ASSERT_THAT(decoded.errors, ElementsAre(Errc::decoder_error));
  EXPECT_EQ(decoded.errors[0].cause()->message(), "bad digit");

  EmbeddedChannel channel([](Pipeline& p) {
    p.add_last<LineEncoder>();
    p.add_last<Numbers>();
  });
  channel.write_outbound(42);
  channel.write_outbound(bytes_of("text"));
  EXPECT_EQ(channel.read_outbound_bytes(), "42\ntext\n");
}

}  // namespace
}  // namespace seine::test
