#include "reader.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace seine::websocket::detail {
namespace {

[[gnu::cold]] std::unexpected<Violation> violation(
    std::string_view what, std::uint16_t code = close_code::protocol_error) {
  return std::unexpected(
      Violation{.code = code,
                .error = {Errc::malformed_input, "the WebSocket peer sent " + std::string(what)}});
}

constexpr bool is_known(Opcode opcode) noexcept {
  return opcode <= Opcode::binary || (opcode >= Opcode::close && opcode <= Opcode::pong);
}

}  // namespace

Reader::Reader(Side side, const ConnectionOptions& agreed)
    : max_message_size_(agreed.max_message_size), expects_mask_(side == Side::server) {
  const Side sender = side == Side::server ? Side::client : Side::server;
  if (agreed.deflate) inflater_ = std::make_unique<Inflater>(*agreed.deflate, sender);
}

Checked<std::optional<Incoming>> Reader::read(Bytes& input) {
  if (frame_left_ == 0) {
    const Checked<bool> has_header = read_header(input);
    if (!has_header) return std::unexpected(has_header.error());
    if (!*has_header) return std::nullopt;
  }
  const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(frame_left_, input.size()));
  frame_left_ -= size;
  if (is_control(opcode_)) return Incoming{.opcode = opcode_, .payload = take_payload(input, size)};

  const bool ends = is_final_ && frame_left_ == 0;
  if (ends && message_.empty() && !is_compressed_) [[likely]] {
    Bytes whole = take_payload(input, size);
    if (Checked<> valid = check_text(whole.view()); !valid) return std::unexpected(valid.error());
    return finish_message(std::move(whole));
  }
  const Checked<> added = is_compressed_ ? inflate(take_payload(input, size)) : append(input, size);
  if (!added) return std::unexpected(added.error());
  if (!ends) return std::nullopt;
  return finish_joined_message();
}

/// Checks all that the first two bytes of a frame tell.
Checked<> Reader::check_start(std::uint8_t first, std::uint8_t second) const {
  const auto opcode = static_cast<Opcode>(first & opcode_bits);
  const bool begins_message = opcode == Opcode::text || opcode == Opcode::binary;
  if (!is_known(opcode)) {
    return violation("the reserved opcode " + std::to_string(first & opcode_bits));
  }
  if ((first & reserved_bits) || ((first & compressed_bit) && !(inflater_ && begins_message))) {
    return violation("a frame with an RSV bit that has no agreed meaning there");
  }
  if (((second & masked_bit) != 0) != expects_mask_) {
    return violation(expects_mask_ ? "a frame without a mask" : "a frame with a mask");
  }
  if (is_control(opcode)) {
    if (!(first & final_bit)) return violation("a control frame in fragments");
    if ((second & length_bits) >= length_in_16_bits) {
      return violation("a control frame of more than 125 bytes");
    }
  } else if (begins_message == is_inside_message()) {
    return violation(begins_message ? "a new message before the last fragment of another"
                                    : "a continuation frame outside a message");
  }
  return {};
}

/// Consumes nothing and gives false until the header is whole, and a control frame's payload too.
Checked<bool> Reader::read_header(Bytes& input) {
  if (input.size() < 2) return false;
  const auto first = input.peek<std::uint8_t>(0);
  const auto second = input.peek<std::uint8_t>(1);
  if (Checked<> valid = check_start(first, second); !valid) return std::unexpected(valid.error());
  const auto opcode = static_cast<Opcode>(first & opcode_bits);

  std::uint64_t length = second & length_bits;
  const std::size_t key_offset = length < length_in_16_bits    ? 2
                                 : length == length_in_16_bits ? 4
                                                               : 10;
  const std::size_t header_size = key_offset + (expects_mask_ ? key_.size() : 0);
  if (input.size() < header_size + (is_control(opcode) ? length : 0)) return false;
  if (length >= length_in_16_bits) {
    const bool is_long = length == length_in_64_bits;
    length = is_long ? input.peek<std::uint64_t>(2) : input.peek<std::uint16_t>(2);
    if (length <= (is_long ? UINT16_MAX : max_control_size)) {
      return violation("a length that is not in its shortest form");
    }
    if (length > INT64_MAX) return violation("a length with its highest bit set");
  }

  if (!is_control(opcode)) {
    if (opcode != Opcode::continuation) {
      kind_ = opcode;
      is_compressed_ = (first & compressed_bit) != 0;
    }
    if (!is_compressed_ && length > max_message_size_ - message_.size()) return too_big();
  }
  opcode_ = opcode;
  is_final_ = (first & final_bit) != 0;
  frame_left_ = length;
  if (expects_mask_) std::copy_n(input.data() + key_offset, key_.size(), key_.begin());
  input.skip(header_size);
  return true;
}

Bytes Reader::take_payload(Bytes& input, std::size_t size) {
  if (size == 0) return {};
  if (!expects_mask_) return input.take(size);
  Buffer plain;
  key_ = copy_masked(input.span().first(size), plain.prepare(size).data(), key_);
  plain.commit(size);
  input.skip(size);
  return plain.freeze();
}

Checked<> Reader::append(Bytes& input, std::size_t size) {
  // Without a mask, the key is all zeros.
  key_ = copy_masked(input.span().first(size), message_.prepare(size).data(), key_);
  message_.commit(size);
  input.skip(size);
  return check_text(message_.view().substr(message_.size() - size));
}

Checked<> Reader::inflate(Bytes payload) {
  while (true) {
    Result<Bytes> piece = inflater_->inflate(payload);
    if (!piece) {
      return violation("a message that does not inflate: " + piece.error().message(),
                       close_code::invalid_data);
    }
    if (piece->empty()) return {};
    // Text up to the limit is judged first, so that the verdict is the same for any split.
    const std::size_t room = max_message_size_ - message_.size();
    if (Checked<> valid = check_text(piece->view().substr(0, room)); !valid) return valid;
    if (piece->size() > room) return too_big();
    if (message_.empty()) {
      message_ = Buffer(std::move(*piece));
    } else {
      message_.write(*piece);
    }
  }
}

Checked<> Reader::check_text(std::string_view text) {
  if (kind_ != Opcode::text || utf8_.feed(text)) return {};
  return violation("text that is not UTF-8", close_code::invalid_data);
}

Checked<std::optional<Incoming>> Reader::finish_joined_message() {
  if (is_compressed_) {
    if (Checked<> rest = inflate(inflater_->trailer()); !rest) return std::unexpected(rest.error());
    inflater_->end_message();
  }
  return finish_message(message_.freeze());
}

Checked<std::optional<Incoming>> Reader::finish_message(Bytes payload) {
  if (!utf8_.is_complete()) {
    return violation("text that ends inside a UTF-8 character", close_code::invalid_data);
  }
  return Incoming{.opcode = std::exchange(kind_, Opcode::continuation),
                  .payload = std::move(payload)};
}

std::unexpected<Violation> Reader::too_big() const {
  return std::unexpected(Violation{
      .code = close_code::too_big,
      .error = {Errc::frame_too_long, "WebSocket message too long: option max_message_size is " +
                                          std::to_string(max_message_size_)}});
}

void Reader::discard() noexcept {
  message_ = {};
  inflater_.reset();
}

Checked<Close> parse_close(Bytes payload) {
  if (payload.empty()) return Close{.code = close_code::none};
  if (payload.size() == 1) return violation("a Close frame with half a code");
  const auto code = payload.read<std::uint16_t>();
  if (!is_wire_code(code)) return violation("the invalid close code " + std::to_string(code));
  if (!is_utf8(payload.view())) {
    return violation("a close reason that is not UTF-8", close_code::invalid_data);
  }
  return Close{.code = code, .reason = std::string(payload.view())};
}

}  // namespace seine::websocket::detail
