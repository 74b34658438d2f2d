#include "codec/verified.hpp"

namespace seine::test {
namespace {

using namespace std::string_literals;

Initializer decoder(const LengthFieldOptions& options) { return only<LengthFieldDecoder>(options); }
Initializer encoder(const LengthFieldOptions& options) { return only<LengthFieldEncoder>(options); }

TEST(LengthField, EachWidthAndOrderHasItsWireFormat) {
  const std::string frame = pattern(0xf1);
  for (const std::size_t width : {1U, 2U, 3U, 4U, 8U}) {
    for (const ByteOrder order : {ByteOrder::big, ByteOrder::little}) {
      const std::string zeros(width - 1, '\0');
      const std::string wire = (order == ByteOrder::big ? zeros + '\xf1' : '\xf1' + zeros) + frame;
      EmbeddedChannel channel([&](Pipeline& p) {
        p.add_last<LengthFieldDecoder>(LengthFieldOptions{.width = width, .order = order});
        p.add_last<LengthFieldEncoder>(LengthFieldOptions{.width = width, .order = order});
      });
      channel.write_outbound(bytes_of(frame));
      EXPECT_EQ(channel.read_outbound_bytes(), wire) << width;
      channel.write_inbound(bytes_of(wire));
      EXPECT_EQ(channel.read_inbound<Bytes>(), frame) << width;
      expect_samples(
          decoder({.width = width, .order = order, .offset = 1}),
          {{(order == ByteOrder::big ? '?' + zeros + '\2' : "?\2" + zeros) + "hi", {"hi"}}});
    }
  }
}

TEST(LengthField, EmptyFramesAreFrames) {
  EmbeddedChannel channel(decoder({.width = 1}));
  channel.write_inbound(bytes_of("\0\0"s));
  EXPECT_EQ(channel.read_inbound<Bytes>(), "");
  EXPECT_EQ(channel.read_inbound<Bytes>(), "");
  EXPECT_FALSE(channel.read_inbound());
}

TEST(LengthField, OtherWidthsAreRefused) {
  for (const std::size_t width : {0U, 5U, 9U, 260U}) {
    EXPECT_EQ(error_of([&] { const LengthFieldEncoder bad({.width = width}); }),
              Errc::invalid_option);
    EXPECT_EQ(error_of([&] { const LengthFieldDecoder bad({.width = width}); }).message(),
              "option width is " + std::to_string(width) + " but must be 1, 2, 3, 4 or 8");
  }
}

// X12; Pitfall: over-limit length
TEST(LengthField, DecoderTakesAMebibyteByDefaultAndFailsAtTheHeader) {
  EmbeddedChannel channel(decoder({}));
  channel.write_inbound(Buffer().write<std::uint32_t>(1 << 20).write_zeros(1 << 20).freeze());
  EXPECT_EQ(channel.read_inbound<Bytes>()->size(), 1U << 20);
  EXPECT_EQ(error_of([&] { channel.write_inbound(bytes_of("\0\x10\0\1"s)); }).message(),
            "frame too long: 1048577 bytes, where options width and max_length allow 1048576");
}

// Pitfall: negative or wrapped length
TEST(LengthField, LengthsThatWouldWrapAreTooLong) {
  for (const std::uint64_t length : {UINT64_MAX, UINT64_MAX - 7, std::uint64_t{1} << 63}) {
    EmbeddedChannel channel(decoder({.width = 8, .max_length = SIZE_MAX}));
    const Bytes header = Buffer().write<std::uint64_t>(length).freeze();
    EXPECT_EQ(error_of([&] { channel.write_inbound(header); }), Errc::frame_too_long);
  }
}

TEST(LengthField, FrameWhoseErrorWasTakenIsSkippedWithoutBeingKept) {
  Journal journal({"read"});
  EmbeddedChannel channel(decoder({.width = 1, .max_length = 2}));
  const Probe& probe = add_probe(channel.pipeline(), journal, "A").keep("error");
  bool released = false;
  const std::string start = "\5abc";
  channel.write_inbound(Bytes::adopt(std::as_bytes(std::span(start)), [&] { released = true; }));
  EXPECT_TRUE(released);
  channel.write_inbound(bytes_of("de\2ok"));
  EXPECT_EQ(journal.take(), "A read ok");
  ASSERT_EQ(probe.errors.size(), 1U);
  EXPECT_EQ(probe.errors[0], Errc::frame_too_long);
}

TEST(LengthField, EncoderRefusesWhatTheFieldCannotExpressAndSendsNoneOfIt) {
  Journal journal({});
  EmbeddedChannel channel(encoder({.width = 1}));
  channel.write_outbound(bytes_of(pattern(256)), journal.completion("long"));
  channel.write_outbound(bytes_of(pattern(255)), journal.completion("short"));
  EXPECT_EQ(journal.take(),
            "long frame too long: 256 bytes, where options width and max_length allow 255, "
            "short ok");
  EXPECT_EQ(channel.read_outbound_bytes(), '\xff' + pattern(255));
}

// Pitfall: encoder error
TEST(LengthField, EncoderErrorIsRaisedIfNobodyWaitsForIt) {
  EmbeddedChannel channel(encoder({.max_length = 1}));
  EXPECT_EQ(error_of([&] { channel.write_outbound(bytes_of("xx")); }), Errc::frame_too_long);
}

// Pitfall: input split at any byte; EOF mid-frame
TEST(LengthField, DefaultFormatGivesTheSameAtAnySplit) {
  expect_samples(decoder({.max_length = 2}),
                 {{"\0\0\0\2hi\0\0\0\3two\0\0\0\1x"s, {"hi", "x"}, {Errc::frame_too_long}},
                  {"\0\0\0\2h"s, {}, {Errc::truncated_frame}}});
}

TEST(LengthField, OffsetAdjustmentAndStripDescribeOtherHeaders) {
  const auto expect = [](const LengthFieldOptions& options, const std::string& wire,
                         const std::string& frame) {
    expect_samples(decoder(options), {{wire + wire, {frame, frame}}});
  };
  expect({.width = 2, .strip = 0}, "\0\2hi"s, "\0\2hi"s);
  expect({.width = 2, .adjustment = -2}, "\0\4hi"s, "hi");
  expect({.width = 3, .offset = 2}, "ID\0\0\2hi"s, "hi");
  expect({.width = 1, .adjustment = 2, .strip = 3}, "\2IDhi", "hi");
  expect({.width = 1, .offset = 1, .adjustment = -2, .strip = 1}, "T\4hi", "\4hi");
}

// Pitfall: negative or wrapped length
TEST(LengthField, AdjustedLengthsAreJudgedAtTheHeader) {
  const Initializer counts_itself = decoder({.width = 1, .max_length = 2, .adjustment = -1});
  EXPECT_EQ(error_at_once(counts_itself, "\0"s).message(),
            "negative frame length: the field is 0 and option adjustment is -1");
  expect_samples(counts_itself, {{"\1\0\3no"s, {""}, {Errc::malformed_input}},
                                 {"\4two\3ok", {"ok"}, {Errc::frame_too_long}}});

  EXPECT_EQ(error_at_once(decoder({.width = 8, .adjustment = 2}), std::string(8, '\xff')),
            Errc::frame_too_long);

  const Initializer strips_more = decoder({.width = 1, .strip = 3});
  EXPECT_EQ(error_at_once(strips_more, "\1").message(),
            "frame too short: 2 bytes with its header, where option strip is 3");
  expect_samples(strips_more, {{"\1x\3IDy", {"y"}, {Errc::malformed_input}}});
}

TEST(LengthField, EncoderTakesTheAdjustmentOffAndKeepsWithinTheField) {
  Journal journal({});
  EmbeddedChannel counts_itself(encoder({.width = 1, .adjustment = -1}));
  counts_itself.write_outbound(bytes_of(pattern(255)), journal.completion("long"));
  counts_itself.write_outbound(bytes_of(pattern(254)));
  EXPECT_EQ(counts_itself.read_outbound_bytes(), '\xff' + pattern(254));

  EmbeddedChannel omits_two(encoder({.adjustment = 2}));
  omits_two.write_outbound(bytes_of("I"), journal.completion("short"));
  omits_two.write_outbound(bytes_of("IDx"));
  EXPECT_EQ(omits_two.read_outbound_bytes(), "\0\0\0\1IDx"s);
  EXPECT_EQ(journal.take(),
            "long frame too long: 255 bytes, where options width and max_length allow 254, "
            "short frame too short: 1 bytes, where option adjustment is 2");
}

TEST(LengthField, OptionsThatAllowNoFrameAreRefusedByName) {
  for (const auto& [name, initializer] : std::vector<std::pair<std::string, Initializer>>{
           {"offset", decoder({.offset = SIZE_MAX, .strip = 0})},
           {"strip", decoder({.max_length = 2, .strip = 7})},
           {"adjustment", decoder({.width = 1, .adjustment = -256})},
           {"offset", encoder({.offset = 1})},
           {"strip", encoder({.strip = 0})}}) {
    EmbeddedChannel channel;
    const Error error = error_of([&] { initializer(channel.pipeline()); });
    EXPECT_EQ(error, Errc::invalid_option);
    EXPECT_THAT(error.message(), ::testing::StartsWith("option " + name));
  }
}

}  // namespace
}  // namespace seine::test
