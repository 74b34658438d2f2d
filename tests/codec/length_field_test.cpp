#include <gmock/gmock.h>

#include <seine/testing/embedded_channel.hpp>

#include "support/probe.hpp"

namespace seine::test {
namespace {

using namespace std::string_literals;

template <class H>
Initializer only(const LengthFieldOptions& options) {
  return [options](Pipeline& p) { p.add_last<H>(options); };
}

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
    }
  }
}

TEST(LengthField, EmptyFramesAreFrames) {
  EmbeddedChannel channel(only<LengthFieldDecoder>({.width = 1}));
  channel.write_inbound(bytes_of("\0\0"s));
  EXPECT_EQ(channel.read_inbound<Bytes>(), "");
  EXPECT_EQ(channel.read_inbound<Bytes>(), "");
  EXPECT_FALSE(channel.read_inbound());
}

TEST(LengthField, OtherWidthsAreRefused) {
  for (const std::size_t width : {0U, 5U, 9U, 260U}) {
    EXPECT_EQ(error_of([&] { const LengthFieldEncoder encoder({.width = width}); }),
              Errc::invalid_option);
    EXPECT_EQ(error_of([&] { const LengthFieldDecoder decoder({.width = width}); }).message(),
              "option width is " + std::to_string(width) + " but must be 1, 2, 3, 4 or 8");
  }
}

// X12; Pitfall: over-limit length
TEST(LengthField, DecoderTakesAMebibyteByDefaultAndFailsAtTheHeader) {
  EmbeddedChannel channel(only<LengthFieldDecoder>({}));
  channel.write_inbound(Buffer().write<std::uint32_t>(1 << 20).write_zeros(1 << 20).freeze());
  EXPECT_EQ(channel.read_inbound<Bytes>()->size(), 1U << 20);
  EXPECT_EQ(error_of([&] { channel.write_inbound(bytes_of("\0\x10\0\1"s)); }).message(),
            "frame too long: 1048577 bytes, where options width and max_length allow 1048576");
}

// Pitfall: negative or wrapped length
TEST(LengthField, LengthsThatWouldWrapAreTooLong) {
  for (const std::uint64_t length : {UINT64_MAX, UINT64_MAX - 7, std::uint64_t{1} << 63}) {
    EmbeddedChannel channel(only<LengthFieldDecoder>({.width = 8, .max_length = SIZE_MAX}));
    const Bytes header = Buffer().write<std::uint64_t>(length).freeze();
    EXPECT_EQ(error_of([&] { channel.write_inbound(header); }), Errc::frame_too_long);
  }
}

TEST(LengthField, FrameWhoseErrorWasTakenIsSkippedWithoutBeingKept) {
  Journal journal({"read"});
  EmbeddedChannel channel(only<LengthFieldDecoder>({.width = 1, .max_length = 2}));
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
  EmbeddedChannel channel(only<LengthFieldEncoder>({.width = 1}));
  channel.write_outbound(bytes_of(pattern(256)), journal.completion("long"));
  channel.write_outbound(bytes_of(pattern(255)), journal.completion("short"));
  EXPECT_EQ(journal.take(),
            "long frame too long: 256 bytes, where options width and max_length allow 255, "
            "short ok");
  EXPECT_EQ(channel.read_outbound_bytes(), '\xff' + pattern(255));
}

// Pitfall: encoder error
TEST(LengthField, EncoderErrorIsRaisedIfNobodyWaitsForIt) {
  EmbeddedChannel channel(only<LengthFieldEncoder>({.max_length = 1}));
  EXPECT_EQ(error_of([&] { channel.write_outbound(bytes_of("xx")); }), Errc::frame_too_long);
}

}  // namespace
}  // namespace seine::test
