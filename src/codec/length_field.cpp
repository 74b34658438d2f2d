#include "seine/codec/length_field.hpp"

#include <algorithm>
#include <string>

#include "codec/decoding.hpp"

namespace seine {
namespace {

constexpr std::size_t default_decoded_length = std::size_t{1} << 20;
constexpr std::size_t max_offset = std::size_t{1} << 20;

[[noreturn]] void refuse_option(const std::string& problem) {
  Error(Errc::invalid_option, "option " + problem).raise();
}

std::uint8_t checked_width(std::size_t width) {
  if (width == 0 || (width > 4 && width != 8)) {
    refuse_option("width is " + std::to_string(width) + " but must be 1, 2, 3, 4 or 8");
  }
  return static_cast<std::uint8_t>(width);
}

/// The sum, which saturates, or nothing if it is negative.
std::optional<std::uint64_t> adjust(std::uint64_t value, std::int64_t adjustment) {
  const std::uint64_t sum = value + static_cast<std::uint64_t>(adjustment);
  if (adjustment >= 0) return sum < value ? UINT64_MAX : sum;
  return sum > value ? std::nullopt : std::optional(sum);
}

/// The lower of the option and what the field can express, with room left to add the header.
std::size_t limit_of(const LengthFieldOptions& options, std::size_t by_default) {
  const std::optional<std::uint64_t> expressible =
      adjust(UINT64_MAX >> (64 - 8 * checked_width(options.width)), options.adjustment);
  if (!expressible) {
    refuse_option("adjustment is " + std::to_string(options.adjustment) +
                  ", which makes every length of this width negative");
  }
  return static_cast<std::size_t>(std::min<std::uint64_t>(
      {options.max_length.value_or(by_default), *expressible, PTRDIFF_MAX}));
}

std::uint64_t peek_field(const Bytes& input, std::size_t offset, std::uint8_t width,
                         ByteOrder order) {
  if (width == 2) return input.peek<std::uint16_t>(offset, order);
  if (width == 4) return input.peek<std::uint32_t>(offset, order);
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < width; ++i) {
    const std::size_t index = order == ByteOrder::big ? i : width - 1 - i;
    value = value << 8 | input.peek<std::uint8_t>(offset + index);
  }
  return value;
}

Error too_long(std::uint64_t length, std::size_t limit) {
  return {Errc::frame_too_long, "frame too long: " + std::to_string(length) +
                                    " bytes, where options width and max_length allow " +
                                    std::to_string(limit)};
}

[[gnu::noinline]] Error too_short(std::size_t length, int adjustment) {
  return {Errc::invalid_argument, "frame too short: " + std::to_string(length) +
                                      " bytes, where option adjustment is " +
                                      std::to_string(adjustment)};
}

}  // namespace

LengthFieldDecoder::LengthFieldDecoder(const LengthFieldOptions& options)
    : Decoder(SIZE_MAX),  // `max_length` bounds it, and sooner.
      max_length_(limit_of(options, default_decoded_length)),
      width_(checked_width(options.width)),
      order_(options.order),
      adjustment_(options.adjustment),
      offset_(options.offset),
      strip_(options.strip.value_or(offset_ + width_)) {
  if (offset_ > max_offset) refuse_option("offset must be at most " + std::to_string(max_offset));
  if (strip_ > offset_ + width_ + max_length_) {
    refuse_option("strip is " + std::to_string(strip_) + ", which is more than the longest frame");
  }
  is_plain_ = has_plain_format();
}

bool LengthFieldDecoder::has_plain_format() const noexcept {
  return (width_ == 2 || width_ == 4) && offset_ == 0 && adjustment_ == 0 && strip_ == width_;
}

void LengthFieldDecoder::decode(Context& ctx, Bytes& input) {
  if (!is_plain_) return decode_in_general(ctx, input);
  const bool is_big = order_ == ByteOrder::big;
  if (width_ == 2) {
    return is_big ? decode_plain<std::uint16_t, ByteOrder::big>(ctx, input)
                  : decode_plain<std::uint16_t, ByteOrder::little>(ctx, input);
  }
  is_big ? decode_plain<std::uint32_t, ByteOrder::big>(ctx, input)
         : decode_plain<std::uint32_t, ByteOrder::little>(ctx, input);
}

template <class Field, ByteOrder order>
void LengthFieldDecoder::decode_plain(Context& ctx, Bytes& input) {
  while (input.size() >= sizeof(Field)) {
    const std::size_t length = input.peek<Field>(0, order);
    if (length > max_length_) [[unlikely]] {
      return decode_in_general(ctx, input);
    }
    if (input.size() - sizeof(Field) < length) return;
    input.skip(sizeof(Field));
    emit(ctx, input.take(length));
    if (!may_go_on(ctx)) [[unlikely]] {
      return;
    }
  }
}

[[gnu::noinline]] void LengthFieldDecoder::decode_in_general(Context& ctx, Bytes& input) {
  if (left_to_skip_ > 0) {
    detail::skip_some(input, left_to_skip_);
    is_plain_ = left_to_skip_ == 0 && has_plain_format();
    return;
  }
  const std::size_t header = offset_ + width_;
  if (input.size() < header) return;
  const std::uint64_t value = peek_field(input, offset_, width_, order_);
  const std::optional<std::uint64_t> length = adjust(value, adjustment_);
  if (!length) {
    return refuse(
        ctx, input, detail::all_input,
        {Errc::malformed_input, "negative frame length: the field is " + std::to_string(value) +
                                    " and option adjustment is " + std::to_string(adjustment_)});
  }
  if (*length > max_length_) return refuse(ctx, input, *length, too_long(*length, max_length_));
  const std::size_t size = header + static_cast<std::size_t>(*length);
  if (size < strip_) {
    return refuse(ctx, input, *length,
                  {Errc::malformed_input, "frame too short: " + std::to_string(size) +
                                              " bytes with its header, where option strip is " +
                                              std::to_string(strip_)});
  }
  if (input.size() < size) return;
  input.skip(strip_);
  emit(ctx, input.take(size - strip_));
}

void LengthFieldDecoder::refuse(Context& ctx, Bytes& input, std::uint64_t length,
                                const Error& error) {
  input.skip(offset_ + width_);
  left_to_skip_ = length;
  is_plain_ = false;
  ctx.fire_exception_caught(error);
}

LengthFieldEncoder::LengthFieldEncoder(const LengthFieldOptions& options)
    : max_length_(limit_of(options, SIZE_MAX)),
      width_(checked_width(options.width)),
      order_(options.order),
      adjustment_(options.adjustment) {
  if (options.offset != 0) refuse_option("offset is for decoders only");
  if (options.strip.value_or(width_) != width_) refuse_option("strip is for decoders only");
  if (width_ == 4 && order_ == ByteOrder::big && adjustment_ == 0) plain_below_ = max_length_ + 1;
}

void LengthFieldEncoder::write_in_general(Context& ctx, Bytes frame, Completion& done) const {
  const std::size_t length = frame.size();
  if (length > max_length_) {
    return ctx.complete(std::move(done), failure(too_long(length, max_length_)));
  }
  const std::optional<std::uint64_t> value = adjust(length, -std::int64_t{adjustment_});
  if (!value) return ctx.complete(std::move(done), failure(too_short(length, adjustment_)));
  std::array<std::byte, sizeof(std::uint64_t)> field{};
  detail::store(field.data(), order_ == ByteOrder::big ? *value << (64 - 8 * width_) : *value,
                order_);
  ctx.write_prefixed(std::span(field).first(width_), std::move(frame), std::move(done));
}

}  // namespace seine
