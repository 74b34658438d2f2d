#include "seine/codec/varint_length.hpp"

#include <optional>
#include <string>

#include "codec/decoding.hpp"

namespace seine {

VarintLengthDecoder::VarintLengthDecoder(const Options& options)
    : Decoder(SIZE_MAX),  // `max_length` bounds it, and sooner.
      max_length_(options.max_length) {}

void VarintLengthDecoder::decode(Context& ctx, Bytes& input) {
  if (left_to_skip_ > 0) [[unlikely]]
    return detail::skip_some(input, left_to_skip_);

  Bytes rest = input;
  std::optional<std::uint64_t> length;
  try {
    length = rest.read_varint();
  } catch (const Exception& malformed) {
    left_to_skip_ = detail::all_input;
    input.skip(input.size());
    return ctx.fire_exception_caught(malformed.error().with_context("the length of a frame"));
  }
  if (!length) return;

  if (*length > max_length_) [[unlikely]] {
    left_to_skip_ = *length;
    input = std::move(rest);
    ctx.fire_exception_caught({Errc::frame_too_long, "frame too long: " + std::to_string(*length) +
                                                         " bytes, where option max_length is " +
                                                         std::to_string(max_length_)});
  } else if (*length <= rest.size()) {
    input.skip(input.size() - rest.size() + static_cast<std::size_t>(*length));
    rest.truncate(static_cast<std::size_t>(*length));
    emit(ctx, std::move(rest));
  }
}

void VarintLengthEncoder::write(Context& ctx, Bytes frame, Completion&& done) {
  ctx.write(Buffer().write_varint(frame.size()).freeze());
  ctx.write(std::move(frame), std::move(done));
}

}  // namespace seine
