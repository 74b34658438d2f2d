#include "seine/codec/line.hpp"

#include <algorithm>
#include <string>

#include "codec/decoding.hpp"

namespace seine {

LineDecoder::LineDecoder(const Options& options)
    : Decoder(SIZE_MAX),  // `max_length` bounds it, and sooner.
      options_(options) {}

void LineDecoder::decode(Context& ctx, Bytes& input) {
  const std::string_view text = input.view();
  const std::size_t feed = text.find('\n', std::exchange(scanned_, 0));
  const bool whole = feed != std::string_view::npos;
  const std::size_t end = whole ? feed + 1 : text.size();
  // A CR that nothing follows yet may still turn out to be part of the ending.
  std::size_t length = whole ? feed : text.size();
  if (length > 0 && text[length - 1] == '\r') --length;

  if (skipping_ || length > options_.max_length) [[unlikely]] {
    input.skip(end);
    if (!std::exchange(skipping_, !whole)) refuse(ctx);
  } else if (whole) {
    Bytes line = input.take(end);
    if (!options_.keep_ending) line.truncate(length);
    emit(ctx, std::move(line));
  } else {
    scanned_ = end;
  }
}

void LineDecoder::decode_last(Context& ctx, Bytes& input) {
  if (input.empty() || !options_.allow_unterminated || !ctx.has_peer_finished()) {
    return Decoder::decode_last(ctx, input);
  }
  if (input.size() > options_.max_length) return refuse(ctx);
  emit(ctx, input.take(input.size()));
}

void LineDecoder::refuse(Context& ctx) const {
  ctx.fire_exception_caught({Errc::frame_too_long, "line too long: option max_length is " +
                                                       std::to_string(options_.max_length)});
}

void LineEncoder::write(Context& ctx, Bytes line, Completion&& done) {
  const bool crlf = ending_ == LineEnding::crlf;
  std::size_t offset = line.view().find('\n');
  if (crlf) offset = std::min(offset, line.view().find('\r'));
  if (offset != std::string_view::npos) [[unlikely]] {
    return ctx.complete(std::move(done),
                        failure({Errc::invalid_argument,
                                 "a line to send has a line ending in it, at byte " +
                                     std::to_string(offset) + "; LineEncoder adds its own"}));
  }
  ctx.write(std::move(line));
  ctx.write(Bytes::from_static(crlf ? "\r\n" : "\n"), std::move(done));
}

}  // namespace seine
