#include "seine/codec/length_field.hpp"

#include <algorithm>
#include <string>

namespace seine {
namespace {

constexpr std::size_t default_decoded_length = std::size_t{1} << 20;

std::uint8_t checked_width(std::size_t width) {
  if (width == 0 || (width > 4 && width != 8)) {
    Error(Errc::invalid_option,
          "option width is " + std::to_string(width) + " but must be 1, 2, 3, 4 or 8")
        .raise();
  }
  return static_cast<std::uint8_t>(width);
}

/// The lower of the option and what the field can express, with room left to add the width.
std::size_t limit_of(const LengthFieldOptions& options, std::size_t by_default) {
  const std::uint64_t expressible = UINT64_MAX >> (64 - 8 * checked_width(options.width));
  return static_cast<std::size_t>(
      std::min<std::uint64_t>({options.max_length.value_or(by_default), expressible, PTRDIFF_MAX}));
}

std::uint64_t peek_length(const Bytes& input, std::uint8_t width, ByteOrder order) {
  if (width == 4) return input.peek<std::uint32_t>(0, order);
  std::uint64_t length = 0;
  for (std::size_t i = 0; i < width; ++i) {
    length = length << 8 | input.peek<std::uint8_t>(order == ByteOrder::big ? i : width - 1 - i);
  }
  return length;
}

Error too_long(std::uint64_t length, std::size_t limit) {
  return {Errc::frame_too_long, "frame too long: " + std::to_string(length) +
                                    " bytes, where options width and max_length allow " +
                                    std::to_string(limit)};
}

}  // namespace

LengthFieldDecoder::LengthFieldDecoder(const LengthFieldOptions& options)
    : Decoder(SIZE_MAX),  // `max_length` bounds it, and sooner.
      max_length_(limit_of(options, default_decoded_length)),
      width_(checked_width(options.width)),
      order_(options.order) {}

void LengthFieldDecoder::decode(Context& ctx, Bytes& input) {
  if (left_to_skip_ > 0) [[unlikely]] {
    const auto count =
        static_cast<std::size_t>(std::min<std::uint64_t>(left_to_skip_, input.size()));
    left_to_skip_ -= count;
    return input.skip(count);
  }
  if (input.size() < width_) return;
  const std::uint64_t length = peek_length(input, width_, order_);
  if (length > max_length_) [[unlikely]]
    return refuse(ctx, input, length);
  if (input.size() - width_ < length) return;
  input.skip(width_);
  emit(ctx, input.take(static_cast<std::size_t>(length)));
}

[[gnu::noinline]] void LengthFieldDecoder::refuse(Context& ctx, Bytes& input,
                                                  std::uint64_t length) {
  input.skip(width_);
  left_to_skip_ = length;
  ctx.fire_exception_caught(too_long(length, max_length_));
}

LengthFieldEncoder::LengthFieldEncoder(const LengthFieldOptions& options)
    : max_length_(limit_of(options, SIZE_MAX)),
      width_(checked_width(options.width)),
      order_(options.order) {}

void LengthFieldEncoder::write_field(Context& ctx, std::uint64_t length) const {
  std::array<std::byte, sizeof length> field{};
  detail::store(field.data(), order_ == ByteOrder::big ? length << (64 - 8 * width_) : length,
                order_);
  ctx.write_copy(std::span(field).first(width_));
}

void LengthFieldEncoder::refuse(Context& ctx, std::size_t length, Completion& done) const {
  ctx.complete(std::move(done), failure(too_long(length, max_length_)));
}

}  // namespace seine
