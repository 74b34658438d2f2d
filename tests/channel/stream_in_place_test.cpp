// Writes that go straight into the send queue where they can.

#include "channel/stream_fixture.hpp"
#include "support/dice.hpp"

namespace seine::test::stream {
namespace {

using StreamInPlace = StreamTest;
SEINE_ON_EVERY_BACKEND(StreamInPlace);

auto filling_in(std::string_view text) {
  return [text](std::span<std::byte> room) {
    std::ranges::copy(std::as_bytes(std::span(text)), room.begin());
    return text.size();
  };
}

TEST_P(StreamInPlace, KeepTheirOrderAndCompleteWithOrWithoutAHandlerBelow) {
  for (const bool has_handler : {false, true}) {
    auto [channel, peer] = accept({}, [&](Pipeline& p) {
      if (has_handler) p.add_last<HoldUntilFlush>();
    });
    for_each_case(
        [&](Dice& dice) {
          events.clear();
          std::string expected;
          std::ptrdiff_t completions = 0;
          for (int step = 0; step < 30; ++step) {
            const std::string prefix = dice.text("0123", 5);
            const std::string body = dice.text("abc", dice.one_in(8) ? 3000 : 150);
            Completion done = dice.one_in(4) ? (++completions, note("done")) : Completion();
            const std::string both = prefix + body;
            expected += both;
            if (dice.one_in(2)) {
              channel.pipeline().write_prefixed(std::as_bytes(std::span(prefix)), bytes(body),
                                                std::move(done));
            } else {
              channel.pipeline().write_in_place(both.size() + dice.below(40), filling_in(both),
                                                std::move(done));
            }
          }
          ASSERT_EQ(peer.receive(expected.size()), expected);
          until([&] { return count("done") == completions; });
          EXPECT_EQ(channel.pending_bytes(), 0U);
        },
        10);
  }
}

TEST_P(StreamInPlace, WriteNothingIfTheFillThrowsOrClaimsMoreThanItsRoom) {
  auto [channel, peer] = accept();
  Pipeline& pipeline = channel.pipeline();
  for (const std::string_view mark : {"a", "b"}) {
    EXPECT_THROW(pipeline.write_in_place(4, [](std::span<std::byte>) { return std::size_t{5}; }),
                 Exception);
    EXPECT_THROW(pipeline.write_in_place(
                     4, [](std::span<std::byte>) -> std::size_t { throw std::range_error("no"); }),
                 std::range_error);
    // After this, the queue has room.
    pipeline.write(bytes(mark));
  }
  channel.close();
  EXPECT_EQ(peer.receive_to_end(), "ab");
}

TEST_P(StreamInPlace, LetNothingComeBetweenAPrefixAndALongBody) {
  auto [channel, peer] = accept({.auto_flush = false, .low_water_mark = 1, .high_water_mark = 2});
  on_event = [](Context& ctx, const std::string& event) {
    if (event == "unwritable") ctx.write(bytes("!"));
  };
  channel.pipeline().write_prefixed(bytes("head").span(), filler(2000));
  channel.flush();
  EXPECT_EQ(peer.receive(2005), "head" + std::string(2000, 'x') + '!');
}

TEST_P(StreamInPlace, LetTheReleaseOfAdoptedMemoryAbortTheChannel) {
  auto [channel, peer] = accept();
  constexpr std::string_view text = "short";
  channel.write(Bytes::adopt(std::as_bytes(std::span(text)), [own = channel] { own.abort(); }),
                note("write"));
  await("write failed");
  EXPECT_FALSE(channel.is_open());
}

using StreamInPlaceDeathTest = StreamTest;
SEINE_ON_EVERY_BACKEND(StreamInPlaceDeathTest);

TEST_P(StreamInPlaceDeathTest, StopTheProgramIfTheFillUsesTheChannel) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Connection connection = accept();
  Pipeline& pipeline = connection.channel.pipeline();
  const auto fill = [&](std::span<std::byte> /*room*/) {
    pipeline.write(bytes("c"));
    return std::size_t{0};
  };
  // After these, the queue has room.
  pipeline.write(bytes("a"));
  pipeline.write(bytes("b"));
  EXPECT_DEATH(pipeline.write_in_place(1, fill), "write_in_place");
}

TEST_P(StreamInPlace, MakeTheChannelUnwritableAtItsMark) {
  auto [channel, peer] = accept({.auto_flush = false, .low_water_mark = 50, .high_water_mark = 95});
  for (int size = 10; size <= 100; size += 10) {
    ASSERT_TRUE(channel.is_writable()) << size;
    channel.pipeline().write_in_place(20, filling_in("0123456789"));
  }
  EXPECT_FALSE(channel.is_writable());
}

/// Counts the writes whose room does not follow that of the one before.
struct DigitEncoder : OutboundHandler<int> {
  explicit DigitEncoder(int& count) : detours(count) {}
  void write(Context& ctx, int digit, Completion&& done) override {
    const auto fill = [&](std::span<std::byte> room) {
      if (std::exchange(next, room.data() + 1) != room.data()) ++detours;
      room[0] = static_cast<std::byte>('0' + digit);
      return std::size_t{1};
    };
    ctx.write_in_place(1, fill, std::move(done));
  }
  int& detours;
  const std::byte* next = nullptr;
};

TEST_P(StreamInPlace, StayInPlaceForAnEncoderPastTheHighMark) {
  int detours = 0;
  auto [channel, peer] = accept({.low_water_mark = 1, .high_water_mark = 2},
                                [&](Pipeline& p) { p.add_last<DigitEncoder>(detours); });
  for (int i = 0; i < 1000; ++i) channel.pipeline().write(7);
  EXPECT_FALSE(channel.is_writable());
  // Two each time that the queue's memory grows.
  EXPECT_LT(detours, 40);
  EXPECT_EQ(peer.receive(1000), std::string(1000, '7'));
}

}  // namespace
}  // namespace seine::test::stream
