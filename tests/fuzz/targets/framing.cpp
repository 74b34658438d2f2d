// The framing decoders, each beside a model that sees all the input at once.

#include <algorithm>

#include <seine/codec/delimiter.hpp>
#include <seine/codec/fixed_length.hpp>
#include <seine/codec/length_field.hpp>
#include <seine/codec/line.hpp>
#include <seine/codec/varint_length.hpp>

#include "fuzz/harness/connection.hpp"
#include "fuzz/harness/target.hpp"

namespace seine::fuzz {
namespace {

/// Holds any 64-bit length with any adjustment.
__extension__ using Wide = __int128;

struct Model : Transcript {
  void frame(std::string_view bytes) { entries.emplace_back(Bytes::copy_of(bytes)); }
  void error(Errc code) { entries.emplace_back(Error(code)); }
};

std::size_t pick_limit(Input& input) { return input.pick({16, 0, 1, 4, 200}); }

void skip(std::string_view& text, Wide count) {
  text.remove_prefix(static_cast<std::size_t>(std::min<Wide>(count, text.size())));
}

void check_round_trip(const Initializer& decoder, const Initializer& encoder,
                      const Transcript& decoded) {
  EmbeddedChannel writer(encoder);
  Model frames;
  for (const Message& entry : decoded.entries) {
    const Bytes* frame = entry.get_if<Bytes>();
    if (!frame) continue;
    frames.frame(frame->view());
    writer.write_outbound(*frame);
  }
  const Bytes wire = writer.read_outbound_bytes();
  require_equal(outcome_of(decoder, whole(wire.view()), {.reads_frames = true}).text(),
                frames.text(), "frames come back from their encoder");
}

bool check(Input& input, Model model, const Initializer& decoder, const Initializer& encoder = {}) {
  const Application application{.takes_errors = !input.flag(), .reads_frames = true};
  const auto error = std::ranges::find_if(model.entries, &Message::is<Error>);
  if (!application.takes_errors && error != model.entries.end()) {
    model.entries.erase(error + 1, model.entries.end());
  }
  const Outcome outcome = outcome_of(decoder, whole(input.payload()), application);
  require_equal(outcome.text(), model.text(), "the decoder agrees with its model");
  require_same(outcome, outcome_of(decoder, input.cut(input.payload()), application));
  if (encoder) check_round_trip(decoder, encoder, outcome);
  return !outcome.has_error();
}

bool lines(Input& input) {
  const LineDecoderOptions options{.max_length = pick_limit(input),
                                   .keep_ending = input.flag(),
                                   .allow_unterminated = input.flag()};
  Model model;
  bool can_be_encoded = !options.keep_ending;
  for (std::string_view rest = input.payload(); !rest.empty();) {
    const std::string_view before = rest;
    const bool has_ending = rest.contains('\n');
    std::string_view line = take_until(rest, "\n");
    if (line.ends_with('\r') && (has_ending || !options.allow_unterminated)) line.remove_suffix(1);
    can_be_encoded &= !line.contains('\r');
    if (line.size() > options.max_length) {
      model.error(Errc::frame_too_long);
    } else if (!has_ending && !options.allow_unterminated) {
      model.error(Errc::truncated_frame);
    } else {
      model.frame(options.keep_ending ? before.substr(0, before.size() - rest.size()) : line);
    }
  }
  const Initializer encoder = [](Pipeline& p) {
    p.add_last<LineEncoder>(LineEncoderOptions{.ending = LineEnding::crlf});
  };
  return check(
      input, std::move(model), [&](Pipeline& p) { p.add_last<LineDecoder>(options); },
      can_be_encoded ? encoder : Initializer());
}

bool delimited(Input& input) {
  using Delimiters = std::vector<std::string>;
  const DelimiterDecoderOptions options{
      .delimiters = input.pick<Delimiters>(
          {{";"}, {"\r", "\r\n"}, {"aab", "ab"}, {"abcd", "bc", "b"}, {"aa", "aaa", ";"}}),
      .max_length = pick_limit(input),
      .keep_delimiter = input.flag(),
      .allow_unterminated = input.flag()};
  Model model;
  for (std::string_view rest = input.payload(); !rest.empty();) {
    std::size_t offset = rest.size();
    std::size_t size = 0;
    for (const std::string& delimiter : options.delimiters) {
      const std::size_t at = rest.find(delimiter);
      if (at > offset || (at == offset && delimiter.size() < size)) continue;
      offset = at;
      size = delimiter.size();
    }
    if (size == 0 && !options.allow_unterminated && offset <= options.max_length) {
      model.error(Errc::truncated_frame);
    } else if (offset > options.max_length) {
      model.error(Errc::frame_too_long);
    } else {
      model.frame(rest.substr(0, offset + (options.keep_delimiter ? size : 0)));
    }
    skip(rest, offset + size);
  }
  return check(input, std::move(model),
               [&](Pipeline& p) { p.add_last<DelimiterDecoder>(options); });
}

bool fixed(Input& input) {
  const FixedLengthDecoderOptions options{.length = input.pick({4, 1, 7, 100})};
  Model model;
  std::string_view rest = input.payload();
  for (; rest.size() >= options.length; skip(rest, options.length)) {
    model.frame(rest.substr(0, options.length));
  }
  if (!rest.empty()) model.error(Errc::truncated_frame);
  return check(input, std::move(model),
               [&](Pipeline& p) { p.add_last<FixedLengthDecoder>(options); });
}

Model length_field_model(std::string_view rest, const LengthFieldOptions& options) {
  const std::size_t header = options.offset + options.width;
  const std::size_t strip = options.strip.value_or(header);
  Model model;
  while (rest.size() >= header) {
    std::string field(rest.substr(options.offset, options.width));
    if (options.order == ByteOrder::little) std::ranges::reverse(field);
    Wide length = 0;
    for (const char byte : field) length = length * 256 + static_cast<unsigned char>(byte);
    length += options.adjustment;
    if (length < 0) {
      model.error(Errc::malformed_input);
      return model;
    }
    const Wide size = header + length;
    if (length > *options.max_length) {
      model.error(Errc::frame_too_long);
    } else if (size < strip) {
      model.error(Errc::malformed_input);
    } else if (size <= rest.size()) {
      model.frame(rest.substr(strip, static_cast<std::size_t>(size) - strip));
    } else {
      break;
    }
    skip(rest, size);
  }
  if (!rest.empty()) model.error(Errc::truncated_frame);
  return model;
}

bool length_fields(Input& input) {
  LengthFieldOptions options{.width = input.pick({4, 1, 2, 3, 8}),
                             .order = input.flag() ? ByteOrder::little : ByteOrder::big,
                             .max_length = pick_limit(input),
                             .offset = input.pick({0, 1, 5}),
                             .adjustment = input.pick<int>({0, -4, 2, -1})};
  const std::size_t longest = options.offset + options.width + *options.max_length;
  options.strip = input.pick<std::optional<std::size_t>>({std::nullopt, 0U, 1U, 9U});
  if (options.strip > longest) options.strip = longest;
  const Initializer encoder = [&](Pipeline& p) { p.add_last<LengthFieldEncoder>(options); };
  return check(
      input, length_field_model(input.payload(), options),
      [&](Pipeline& p) { p.add_last<LengthFieldDecoder>(options); },
      options.offset == 0 && !options.strip ? encoder : Initializer());
}

Model varint_model(std::string_view rest, std::size_t max_length) {
  constexpr std::size_t longest_varint = 10;
  Model model;
  while (!rest.empty()) {
    Wide length = 0;
    std::size_t size = 0;
    bool goes_on = true;
    for (; goes_on && size < std::min(rest.size(), longest_varint); ++size) {
      length |= Wide{rest[size] & 0x7f} << (7 * size);
      goes_on = (rest[size] & 0x80) != 0;
    }
    skip(rest, size);
    if (length > UINT64_MAX || (goes_on && size == longest_varint)) {
      model.error(Errc::malformed_varint);
      break;
    }
    if (goes_on || (length <= max_length && length > rest.size())) {
      model.error(Errc::truncated_frame);
      break;
    }
    length > max_length ? model.error(Errc::frame_too_long)
                        : model.frame(rest.substr(0, static_cast<std::size_t>(length)));
    skip(rest, length);
  }
  return model;
}

bool varints(Input& input) {
  const VarintLengthDecoderOptions options{.max_length = pick_limit(input)};
  return check(
      input, varint_model(input.payload(), options.max_length),
      [&](Pipeline& p) { p.add_last<VarintLengthDecoder>(options); },
      [](Pipeline& p) { p.add_last<VarintLengthEncoder>(); });
}

}  // namespace

bool framing(Input& input) {
  return input.pick<Check>({lines, delimited, fixed, length_fields, varints, proxy_protocol})(
      input);
}

}  // namespace seine::fuzz
