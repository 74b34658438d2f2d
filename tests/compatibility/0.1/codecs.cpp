// The framing codecs, the bases of one's own, and the decoder verifier.

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <seine/seine.hpp>
#include <seine/testing.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::string_view_literals;

using Texts = std::vector<std::string>;

static_assert(std::is_same_v<LineDecoder::Options, LineDecoderOptions>);
static_assert(std::is_same_v<LineEncoder::Options, LineEncoderOptions>);
static_assert(std::is_same_v<DelimiterDecoder::Options, DelimiterDecoderOptions>);
static_assert(std::is_same_v<FixedLengthDecoder::Options, FixedLengthDecoderOptions>);
static_assert(std::is_same_v<LengthFieldDecoder::Options, LengthFieldOptions>);
static_assert(std::is_same_v<LengthFieldEncoder::Options, LengthFieldOptions>);
static_assert(std::is_same_v<VarintLengthDecoder::Options, VarintLengthDecoderOptions>);

static_assert(std::is_class_v<LineDecoder::Emits>);
static_assert(std::is_class_v<DelimiterDecoder::Emits>);
static_assert(std::is_class_v<FixedLengthDecoder::Emits>);
static_assert(std::is_class_v<LengthFieldDecoder::Emits>);
static_assert(std::is_class_v<VarintLengthDecoder::Emits>);
static_assert(std::is_class_v<LineEncoder::Emits>);
static_assert(std::is_class_v<LengthFieldEncoder::Emits>);
static_assert(std::is_class_v<VarintLengthEncoder::Emits>);

Decoded decoded_by(const Initializer& initializer, std::string_view input) {
  const VerifyOptions options{
      .join_bytes = false, .take_errors = true, .exhaustive_size = 64, .random_runs = 2, .seed = 7};
  return verify_decoder(initializer, input, options).value();
}

Bytes encoded_by(const Initializer& initializer, Message message) {
  EmbeddedChannel test(initializer);
  test.write_outbound(std::move(message));
  return test.read_outbound_bytes();
}

void check_lines() {
  const auto lines = [](Pipeline& p) {
    p.add_last<LineDecoder>({.max_length = 4, .keep_ending = false, .allow_unterminated = true});
    p.add_last<LineEncoder>({.ending = LineEnding::crlf});
  };
  const Decoded decoded = decoded_by(lines, "one\r\ntoo long\ntwo");
  check(decoded.texts() == Texts{"one", "two"} && decoded.joined() == "onetwo");
  check(decoded.errors.size() == 1 && decoded.errors[0] == Errc::frame_too_long);
  check(encoded_by(lines, Bytes::from_static("hi")) == "hi\r\n");
  check(LineEncoderOptions().ending == LineEnding::lf);

  const auto fields = [](Pipeline& p) {
    p.add_last<DelimiterDecoder>({.delimiters = {";", "--"},
                                  .max_length = 8,
                                  .keep_delimiter = true,
                                  .allow_unterminated = false});
  };
  check(decoded_by(fields, "a;b--").texts() == Texts{"a;", "b--"});
  check(decoded_by(fields, "a").errors.at(0) == Errc::truncated_frame);

  const Decoded nothing{.messages = {}, .events = {}, .errors = {}};
  check(nothing.texts().empty());
}

void check_lengths() {
  const auto pairs = [](Pipeline& p) { p.add_last<FixedLengthDecoder>({.length = 2}); };
  check(decoded_by(pairs, "abcd").texts() == Texts{"ab", "cd"});

  const auto fields = [](Pipeline& p) {
    p.add_last<LengthFieldDecoder>({.width = 2,
                                    .order = ByteOrder::little,
                                    .max_length = 16,
                                    .offset = 1,
                                    .adjustment = -2,
                                    .strip = 3});
    p.add_last<LengthFieldEncoder>();
  };
  check(decoded_by(fields, "T\4\0hi"sv).texts() == Texts{"hi"});
  check(encoded_by(fields, Bytes::from_static("hi")) == "\0\0\0\2hi"sv);

  const auto varints = [](Pipeline& p) {
    p.add_last<VarintLengthDecoder>({.max_length = 16});
    p.add_last<VarintLengthEncoder>();
  };
  check(decoded_by(varints, "\2hi\1!").texts() == Texts{"hi", "!"});
  check(encoded_by(varints, Bytes::from_static("hi")) == "\2hi");
}

/// Reads and writes each number as one byte, and reads -1 after a zero and at the end.
class Numbers : public Codec<int> {
 public:
  explicit Numbers(bool& is_removed) : Codec(default_max_unread), is_removed_(is_removed) {}

  void write(Context& ctx, int number, Completion&& done) override {
    ctx.write(Buffer().write<std::uint8_t>(static_cast<std::uint8_t>(number)).freeze(),
              std::move(done));
  }

  void channel_read_complete(Context& ctx) override { Decoder::channel_read_complete(ctx); }
  void channel_reading_resumed(Context& ctx) override { Decoder::channel_reading_resumed(ctx); }
  void channel_inactive(Context& ctx) override { Decoder::channel_inactive(ctx); }
  void user_event_triggered(Context& ctx, Message event) override {
    Decoder::user_event_triggered(ctx, std::move(event));
  }

 protected:
  void decode(Context& ctx, Bytes& input) override {
    if (std::exchange(had_zero_, false)) return emit(ctx, -1);
    do {
      const int number = input.read<std::uint8_t>();
      had_zero_ = number == 0;
      emit(ctx, number);
    } while (!had_zero_ && !input.empty() && may_go_on(ctx));
    if (had_zero_) decode_again();
  }

  void decode_last(Context& ctx, Bytes& input) override {
    Decoder::decode_last(ctx, input);
    emit(ctx, -1);
  }

  void decoder_removed(Context& /*ctx*/) override { is_removed_ = true; }

 private:
  bool& is_removed_;
  bool had_zero_ = false;
};

static_assert(std::is_same_v<Numbers::OutboundTypes, Types<int>>);

struct Pairs : Decoder {
  Pairs() : Decoder(4) { set_single_decode(true); }

  void decode(Context& ctx, Bytes& input) override {
    if (input.size() >= 2) emit(ctx, input.take(2));
  }
};

void check_own_decoders() {
  bool is_removed = false;
  const auto numbers = [&](Pipeline& p) { p.add_last<Numbers>(is_removed); };
  Decoded decoded = verify_decoder<int>(numbers, "\1\2\0"sv).value();
  std::vector<int> read;
  read.reserve(decoded.messages.size());
  for (Message& message : decoded.messages) read.push_back(message.get<int>());
  check(read == std::vector{1, 2, 0, -1, -1} && is_removed);
  check(encoded_by(numbers, 65) == "A");

  EmbeddedChannel test([](Pipeline& p) { p.add_last<Pairs>(); });
  test.write_inbound(Bytes::from_static("abc"));
  check(test.read_inbound<Bytes>() == "ab");
  test.pipeline().fire_user_event_triggered(InputBoundary{});
  check(throws(Errc::malformed_input, [&] { test.run_pending_tasks(); }));
}

struct Parse : MessageDecoder<Bytes> {
  void decode(Context& ctx, Bytes text) override { emit(ctx, std::stoi(std::string(text.view()))); }

  void channel_read_complete(Context& ctx) override { MessageDecoder::channel_read_complete(ctx); }
  void channel_inactive(Context& ctx) override { MessageDecoder::channel_inactive(ctx); }
  void handler_removed(Context& ctx) override { MessageDecoder::handler_removed(ctx); }
  void channel_reading_resumed(Context& ctx) override {
    MessageDecoder::channel_reading_resumed(ctx);
  }
  void user_event_triggered(Context& ctx, Message event) override {
    MessageDecoder::user_event_triggered(ctx, std::move(event));
  }
};

struct Print : MessageEncoder<int> {
  void encode(Context& /*ctx*/, int number, EncoderOutput& output) override {
    output.add(Bytes::copy_of(std::to_string(number)));
    output.add(Bytes::from_static(";"));
  }
};

struct Halves : MessageCodec<int, double> {
  void decode(Context& ctx, int number) override { emit(ctx, number / 2.0); }
  void encode(Context& /*ctx*/, double half, EncoderOutput& output) override {
    output.add(static_cast<int>(half * 2));
  }
};

void check_message_codecs() {
  EmbeddedChannel test([](Pipeline& p) {
    p.add_last<Parse>();
    p.add_last<Print>();
    p.add_last<Halves>();
  });
  test.write_inbound(Bytes::from_static("5"));
  check(test.read_inbound<double>() == 2.5);
  test.write_outbound(3.5);
  check(test.read_outbound_bytes() == "7;");
  check(throws(Errc::decoder_error, [&] { test.write_inbound(Bytes::from_static("five")); }));
}

}  // namespace

int main() {
  check_lines();
  check_lengths();
  check_own_decoders();
  check_message_codecs();
}
