#include "seine/codec/delimiter.hpp"

#include <algorithm>
#include <functional>

#include "codec/decoding.hpp"

namespace seine {

/// Where a delimiter begins. Without a size, the first place where one still could.
struct DelimiterDecoder::Match {
  std::size_t offset;
  std::size_t size = 0;
};

DelimiterDecoder::DelimiterDecoder(Options options)
    : Decoder(SIZE_MAX),  // `max_length` bounds it, and sooner.
      options_(std::move(options)) {
  std::vector<std::string>& delimiters = options_.delimiters;
  std::ranges::sort(delimiters, std::greater(), [](const std::string& any) { return any.size(); });
  if (delimiters.empty() || delimiters.back().empty()) {
    Error(Errc::invalid_option, "option delimiters must have at least one, and no empty one")
        .raise();
  }
  for (const std::string& delimiter : delimiters) {
    first_bytes_.set(static_cast<unsigned char>(delimiter.front()));
  }
  has_one_first_byte_ = first_bytes_.count() == 1;
}

std::size_t DelimiterDecoder::find_first_byte(std::string_view text,
                                              std::size_t from) const noexcept {
  if (has_one_first_byte_) return std::min(text.find(options_.delimiters[0][0], from), text.size());
  while (from < text.size() && !first_bytes_[static_cast<unsigned char>(text[from])]) ++from;
  return from;
}

DelimiterDecoder::Match DelimiterDecoder::scan(std::string_view text, bool at_end) const noexcept {
  for (std::size_t offset = find_first_byte(text, scanned_); offset < text.size();
       offset = find_first_byte(text, offset + 1)) {
    const std::string_view rest = text.substr(offset);
    for (const std::string& delimiter : options_.delimiters) {
      if (rest.starts_with(delimiter)) return {.offset = offset, .size = delimiter.size()};
      if (!at_end && delimiter.starts_with(rest)) return {.offset = offset};
    }
  }
  return {.offset = text.size()};
}

void DelimiterDecoder::cut(Context& ctx, Bytes& input, Match match) {
  scanned_ = 0;
  if (skipping_ || match.offset > options_.max_length) [[unlikely]] {
    input.skip(match.offset + match.size);
    if (std::exchange(skipping_, match.size == 0)) return;
    ctx.fire_exception_caught(
        {Errc::frame_too_long, "frame too long: no delimiter within option max_length, " +
                                   std::to_string(options_.max_length) + " bytes"});
  } else if (match.size > 0) {
    Bytes frame = input.take(match.offset + match.size);
    if (!options_.keep_delimiter) frame.truncate(match.offset);
    emit(ctx, std::move(frame));
  } else {
    scanned_ = match.offset;
  }
}

void DelimiterDecoder::decode(Context& ctx, Bytes& input) {
  cut(ctx, input, scan(input.view(), false));
}

void DelimiterDecoder::decode_last(Context& ctx, Bytes& input) {
  if (ctx.has_peer_finished()) {
    // No longer delimiter can come now, so those that waited for one count.
    for (std::size_t before = 0; before != input.size();) {
      before = input.size();
      cut(ctx, input, scan(input.view(), true));
      if (ctx.has_failed() || ctx.is_removed()) return;
    }
    if (options_.allow_unterminated && !input.empty()) return emit(ctx, input.take(input.size()));
  }
  if (!skipping_) Decoder::decode_last(ctx, input);
}

}  // namespace seine
