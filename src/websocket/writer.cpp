#include "writer.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "mask.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine::websocket::detail {
namespace {

[[gnu::cold]] void refuse(Context& ctx, Completion& done, Errc code, std::string_view why) {
  ctx.complete(std::move(done), failure({code, "write to a WebSocket: " + std::string(why)}));
}

constexpr std::uint8_t first_byte(Opcode opcode, bool is_final, bool is_compressed) noexcept {
  return static_cast<std::uint8_t>(std::to_underlying(opcode) | (is_final ? final_bit : 0) |
                                   (is_compressed ? compressed_bit : 0));
}

/// A frame's header, up to its mask.
class Header {
 public:
  Header(std::uint8_t first, bool is_masked, std::uint64_t length) noexcept {
    const unsigned width = length < length_in_16_bits ? 0 : length <= UINT16_MAX ? 2 : 8;
    const std::uint64_t code = width == 0   ? length
                               : width == 2 ? length_in_16_bits
                                            : length_in_64_bits;
    add(first);
    add(code | (is_masked ? masked_bit : 0U));
    for (unsigned left = width; left > 0; --left) add(length >> (8 * (left - 1)));
  }

  [[nodiscard]] std::span<const std::byte> span() const noexcept { return {bytes_.data(), size_}; }

 private:
  void add(std::uint64_t value) noexcept { bytes_[size_++] = static_cast<std::byte>(value & 0xff); }

  std::array<std::byte, 10> bytes_{};
  std::size_t size_ = 0;
};

}  // namespace

Writer::Writer(Side side, const ConnectionOptions& agreed) : masks_(side == Side::client) {
  if (agreed.deflate) deflater_ = std::make_unique<Deflater>(*agreed.deflate, side);
}

void Writer::write_message(Context& ctx, Opcode kind, Bytes data, Completion&& done) {
  if (kind_ != Opcode::continuation) {
    return refuse(ctx, done, Errc::illegal_state, "an earlier message lacks its last Fragment");
  }
  if (kind == Opcode::text && !is_utf8(data.view())) {
    return refuse(ctx, done, Errc::invalid_argument, "the text is not UTF-8");
  }
  const bool compresses = deflater_ && data.size() >= deflater_->min_size();
  if (compresses) {
    undo_if_refused(ctx, done);
    data = deflater_->deflate(std::move(data), true);
  }
  write_frame(ctx, first_byte(kind, true, compresses), std::move(data), std::move(done));
}

void Writer::write_fragment(Context& ctx, Fragment part, Completion&& done) {
  const Opcode kind = part.is_text ? Opcode::text : Opcode::binary;
  const bool is_first = kind_ == Opcode::continuation;
  if (!is_first && kind != kind_) {
    return refuse(ctx, done, Errc::illegal_state, "the fragments of a message differ in is_text");
  }
  Utf8Validator utf8 = utf8_;
  if (part.is_text && (!utf8.feed(part.data.view()) || (part.is_last && !utf8.is_complete()))) {
    return refuse(ctx, done, Errc::invalid_argument, "the text is not UTF-8");
  }
  undo_if_refused(ctx, done);
  utf8_ = utf8;
  kind_ = part.is_last ? Opcode::continuation : kind;
  if (deflater_) part.data = deflater_->deflate(std::move(part.data), part.is_last);
  const std::uint8_t first =
      first_byte(is_first ? kind : Opcode::continuation, part.is_last, is_first && deflater_);
  write_frame(ctx, first, std::move(part.data), std::move(done));
}

/// A channel may drop a frame that is past its cap and stay open. Later frames must then neither
/// continue that one nor refer back to it.
void Writer::undo_if_refused(Context& ctx, Completion& done) {
  if (ctx.is_writable() || ctx.channel().options().close_on_overflow) return;
  done.tap([this, number = undoable_++, kind = kind_, utf8 = utf8_](const Result<void>& sent) {
    // Of several that are refused together, the first has the state to go back to.
    if (sent || number >= undoable_) return;
    undoable_ = number;
    kind_ = kind;
    utf8_ = utf8;
    if (deflater_) deflater_->forget();
  });
}

void Writer::write_control(Context& ctx, Opcode opcode, Bytes payload, Completion&& done) const {
  if (payload.size() > max_control_size) {
    return refuse(ctx, done, Errc::invalid_argument, "a ping or a pong has at most 125 bytes");
  }
  write_frame(ctx, first_byte(opcode, true, false), std::move(payload), std::move(done));
}

void Writer::write_frame(Context& ctx, std::uint8_t first, Bytes payload, Completion&& done) const {
  const Header header(first, masks_, payload.size());
  // Outside a handler's `write`, an event could put another frame between two writes.
  const bool must_be_one_write = is_control(static_cast<Opcode>(first & opcode_bits));
  if (!masks_ && !must_be_one_write && !payload.empty()) {
    return ctx.write_prefixed(header.span(), std::move(payload), std::move(done));
  }
  const MaskKey key = masks_ ? random_mask_key() : MaskKey{};
  const std::size_t size = header.span().size() + (masks_ ? key.size() : 0) + payload.size();
  Buffer frame;
  std::byte* next = std::ranges::copy(header.span(), frame.prepare(size).data()).out;
  if (masks_) next = std::ranges::copy(key, next).out;
  copy_masked(payload.span(), next, key);
  frame.commit(size);
  ctx.write(std::move(frame), std::move(done));
}

Result<Bytes> encode_close(const Close& close) {
  const auto invalid = [](const std::string& why) {
    return failure({Errc::invalid_argument, "close a WebSocket: " + why});
  };
  if (close.code == close_code::none && close.reason.empty()) return Bytes();
  if (!is_wire_code(close.code)) {
    return invalid("the code " + std::to_string(close.code) + " cannot be sent");
  }
  if (close.reason.size() > max_control_size - 2) return invalid("a reason has at most 123 bytes");
  if (!is_utf8(close.reason)) return invalid("the reason is not UTF-8");
  return Buffer().write<std::uint16_t>(close.code).write(close.reason).freeze();
}

}  // namespace seine::websocket::detail
