#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <seine/testing/embedded_channel.hpp>

#include "support/probe.hpp"

namespace seine::test {
namespace {

struct Lines : Decoder {
  using Decoder::Decoder;

  void decode(Context& ctx, Bytes& input) override {
    if (const auto end = input.find('\0')) emit(ctx, input.take(*end + 1));
  }
};

/// The messages and errors that `input` gives, cut after each byte whose `cuts` entry is true.
std::string outcome(const Initializer& decoders, const std::string& input,
                    const std::vector<bool>& cuts, bool pauses = false) {
  Journal journal({"read", "error"});
  EmbeddedChannel channel(decoders);
  Probe& probe = add_probe(channel.pipeline(), journal, "A").keep("error");
  if (pauses) probe.on("read", [](Context& ctx) { ctx.pause_reading().reset(); });
  std::string piece;
  for (std::size_t i = 0; i < input.size(); ++i) {
    piece += input[i];
    if (i < cuts.size() && cuts[i]) channel.write_inbound(bytes_of(std::exchange(piece, {})));
  }
  channel.write_inbound(bytes_of(piece));
  channel.end_inbound();
  return journal.take();
}

/// Small bytes make short frames, long frames and terminators all likely.
void check_any_split(const Initializer& decoders) {
  const auto input = *rc::gen::container<std::string>(
      rc::gen::resize(rc::kNominalSize, rc::gen::inRange<char>(0, 7)));
  const auto cuts =
      *rc::gen::container<std::vector<bool>>(input.size(), rc::gen::arbitrary<bool>());
  const std::string whole = outcome(decoders, input, {});
  RC_ASSERT(outcome(decoders, input, cuts, *rc::gen::arbitrary<bool>()) == whole);
  RC_ASSERT(outcome(decoders, input, std::vector<bool>(input.size(), true)) == whole);
}

constexpr LengthFieldOptions short_frames{.width = 1, .max_length = 4};

// Pitfall: input split at any byte
TEST(SplitInput, GivesTheSameFramesAndVerdicts) {
  EXPECT_TRUE(rc::check(
      [] { check_any_split([](Pipeline& p) { p.add_last<LengthFieldDecoder>(short_frames); }); }));
}

// X12; Pitfall: input split at any byte
TEST(SplitInput, GivesTheSameVerdictsOnUnreadBytes) {
  EXPECT_TRUE(rc::check([] { check_any_split([](Pipeline& p) { p.add_last<Lines>(5U); }); }));
}

// Pitfall: input split at any byte
TEST(SplitInput, GivesTheSameOutputFromAChainOfDecoders) {
  EXPECT_TRUE(rc::check([] {
    check_any_split([](Pipeline& p) {
      p.add_last<LengthFieldDecoder>(LengthFieldOptions{.width = 1});
      p.add_last<Lines>(5U);
    });
  }));
}

}  // namespace
}  // namespace seine::test
