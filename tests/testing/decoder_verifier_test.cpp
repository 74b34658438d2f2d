#include <gmock/gmock.h>

#include <seine/codec/line.hpp>
#include <seine/testing/decoder_verifier.hpp>

#include "support/probe.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

using Action = std::function<void(Context&, Bytes)>;

/// Each channel gets its own copy of `action`, and so of what that captures.
Initializer on_each_read(const Action& action) {
  return [action](Pipeline& p) { p.add_last<OnBytes>(action); };
}

void add_lines(Pipeline& p) { p.add_last<LineDecoder>(LineDecoderOptions{.max_length = 4}); }

void pass_on(Context& ctx, Bytes data) { ctx.fire_channel_read(std::move(data)); }

std::string complaint(const Result<Decoded>& result) {
  if (result) return "(accepted)";
  EXPECT_EQ(result.error(), Errc::decoder_error);
  return result.error().message();
}

TEST(DecoderVerifier, GivesWhatAllRunsAgreeOnUpToTheFirstError) {
  const Decoded decoded = verify_decoder(add_lines, "a\nbc\r\ntoo long\nd\n").value();
  EXPECT_THAT(decoded.texts(), ElementsAre("a", "bc"));
  EXPECT_EQ(decoded.joined(), "abc");
  EXPECT_THAT(decoded.errors, ElementsAre(Errc::frame_too_long));
}

TEST(DecoderVerifier, CanTakeErrorsAndEndsTheInput) {
  const Decoded decoded =
      verify_decoder(add_lines, "too long\nd\ne", {.take_errors = true}).value();
  EXPECT_THAT(decoded.texts(), ElementsAre("d"));
  EXPECT_THAT(decoded.errors, ElementsAre(Errc::frame_too_long, Errc::truncated_frame));
}

TEST(DecoderVerifier, TakesInputsTooShortToSplit) {
  EXPECT_TRUE(verify_decoder(add_lines, "").value().messages.empty());
  EXPECT_THAT(verify_decoder(add_lines, "\n").value().texts(), ElementsAre(""));
}

TEST(DecoderVerifier, CatchesADecoderThatTakesAReadForAMessage) {
  EXPECT_EQ(complaint(verify_decoder(on_each_read(pass_on), "a\nc")),
            R"(split at 1: output 1 is "a", but fed whole it is "a\x0ac")");
}

TEST(DecoderVerifier, CatchesAScanThatMissesADelimiterAcrossReads) {
  struct Forgetful : Decoder {
    void decode(Context& ctx, Bytes& input) override {
      const auto end = input.find("\r\n", std::exchange(scanned, 0));
      if (end) return emit(ctx, input.take(*end + 2));
      scanned = input.size();
    }
    std::size_t scanned = 0;
  };
  EXPECT_THAT(complaint(verify_decoder([](Pipeline& p) { p.add_last<Forgetful>(); }, "a\r\nb\r\n")),
              StartsWith("split at 2: output 1 is"));
}

TEST(DecoderVerifier, CatchesALimitThatOnlyHoldsForPartialInput) {
  struct Lax : Decoder {
    void decode(Context& ctx, Bytes& input) override {
      if (const auto end = input.find(';')) return emit(ctx, input.take(*end + 1));
      if (input.size() > 3) ctx.fire_exception_caught(Errc::frame_too_long);
    }
  };
  EXPECT_EQ(complaint(verify_decoder([](Pipeline& p) { p.add_last<Lax>(); }, "abcde;")),
            R"(split at 4: output 1 is the error "frame too long", but fed whole it is "abcde;")");
}

TEST(DecoderVerifier, CatchesFaultsThatNeedManyReadsOrOneCertainRead) {
  const auto fails_late = on_each_read([reads = 0](Context& ctx, Bytes) mutable {
    if (++reads == 3) ctx.fire_channel_read(bytes_of("x"));
  });
  EXPECT_EQ(complaint(verify_decoder(fails_late, "abcd")),
            R"(fed byte by byte: output 1 is "x", but fed whole it is nothing)");

  const auto fails_inside = on_each_read([](Context& ctx, Bytes data) {
    if (data == "bc") ctx.fire_channel_read(std::move(data));
  });
  EXPECT_THAT(complaint(verify_decoder(fails_inside, "abcd", {.random_runs = 200})),
              StartsWith("split at 1, 3"));
  EXPECT_TRUE(verify_decoder(fails_inside, "abcd", {.random_runs = 0}));
}

TEST(DecoderVerifier, CatchesLossDuringAPauseAndStateSharedByChannels) {
  const auto drops = on_each_read([](Context& ctx, Bytes data) {
    while (!data.empty() && !ctx.is_reading_paused()) ctx.fire_channel_read(data.take(1));
  });
  EXPECT_THAT(complaint(verify_decoder(drops, "ab")),
              StartsWith("fed whole with a pause after each message: output 2 is nothing"));

  int count = 0;
  const auto counts = on_each_read([&](Context& ctx, Bytes) { ctx.fire_channel_read(++count); });
  EXPECT_EQ(
      complaint(verify_decoder<int>(counts, "a")),
      "fed whole again: output 1 is a message of type int, but fed whole it is an unequal one");
}

TEST(DecoderVerifier, ComparesErrorCodesCausesEventsAndCloses) {
  const auto check = [](const Action& action) {
    return complaint(verify_decoder<std::size_t>(on_each_read(action), "ab"));
  };
  EXPECT_EQ(check([](Context& ctx, Bytes data) {
              ctx.fire_exception_caught({Errc::malformed_input, std::string(data.view())});
            }),
            "(accepted)");
  EXPECT_THAT(check([](Context& ctx, Bytes data) {
                const Error cause = data.size() == 1 ? Errc::out_of_bounds : Errc::malformed_input;
                ctx.fire_exception_caught({Errc::decoder_error, cause});
              }),
              HasSubstr("out of bounds"));
  EXPECT_THAT(check([](Context& ctx, Bytes data) { ctx.fire_user_event_triggered(data.size()); }),
              HasSubstr("output 1 is an event"));
  EXPECT_THAT(check([](Context& ctx, Bytes data) {
                if (data.size() == 1) ctx.close();
              }),
              HasSubstr("the channel is closed with"));
}

TEST(DecoderVerifier, AsksForTheTypeOfAMessageThatItCannotCompare) {
  const auto numbers = on_each_read([](Context& ctx, Bytes) { ctx.fire_channel_read(7); });
  EXPECT_EQ(verify_decoder(numbers, "a").error().message(),
            "cannot compare messages of type int; list it, as in verify_decoder<int>(...)");
  EXPECT_EQ(verify_decoder<int>(numbers, "a").value().messages.at(0).get<int>(), 7);
}

TEST(DecoderVerifier, JoinsTheBytesOfATransformerAndShowsWhereTheyPart) {
  const std::string input = std::string(100, '.') + "xy";
  EXPECT_THAT(verify_decoder(on_each_read(pass_on), input, {.join_bytes = true}).value().texts(),
              ElementsAre(input));
  const auto loses = on_each_read([](Context& ctx, Bytes data) {
    if (data != "y") pass_on(ctx, std::move(data));
  });
  EXPECT_EQ(complaint(verify_decoder(loses, input, {.join_bytes = true})),
            R"(split at 101: output 1 is "" from byte 101, but fed whole it is "y")");
}

TEST(DecoderVerifier, JoinedBytesBeforeAnErrorMayStopShortButTheErrorMustCome) {
  const auto strict = on_each_read([](Context& ctx, Bytes data) {
    data.find('!') ? ctx.fire_exception_caught(Errc::malformed_input) : pass_on(ctx, data);
  });
  const Decoded decoded = verify_decoder(strict, "abc!", {.join_bytes = true}).value();
  EXPECT_TRUE(decoded.messages.empty());
  EXPECT_THAT(decoded.errors, ElementsAre(Errc::malformed_input));

  const auto lax = on_each_read([](Context& ctx, Bytes data) {
    pass_on(ctx, data);
    if (data.find("!!")) ctx.fire_exception_caught(Errc::malformed_input);
  });
  EXPECT_EQ(complaint(verify_decoder(lax, "a!!", {.join_bytes = true})),
            R"(split at 2: output 1 is "a!!", but fed whole it is the error "malformed input")");
}

TEST(DecoderVerifier, BoundsItsWorkForALongInputAndRepeatsWithItsSeed) {
  const std::string input = pattern(200'000);
  const auto read_sizes = [&](std::uint64_t seed) {
    std::vector<std::size_t> sizes;
    const auto notes = on_each_read([&](Context&, Bytes data) { sizes.push_back(data.size()); });
    EXPECT_TRUE(verify_decoder(notes, input, {.seed = seed}));
    return sizes;
  };
  const std::vector<std::size_t> sizes = read_sizes(1);
  EXPECT_LT(sizes.size(), 4000U);
  EXPECT_GT(std::ranges::count(sizes, 1U), 2000);
  EXPECT_EQ(read_sizes(1), sizes);
  EXPECT_NE(read_sizes(2), sizes);
}

}  // namespace
}  // namespace seine::test
