#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <optional>

#include "deflate.hpp"
#include "frame.hpp"
#include "mask.hpp"
#include "seine/buffer/buffer.hpp"
#include "seine/websocket/message.hpp"
#include "utf8.hpp"

namespace seine::websocket::detail {

/// A rule that the peer has broken, and the close code for it.
struct Violation {
  std::uint16_t code;
  Error error;
};

template <class T = void>
using Checked = std::expected<T, Violation>;

/// A whole message, or a control frame.
struct Incoming {
  Opcode opcode;
  Bytes payload;
};

/// Turns frames into messages. A payload is unmasked, inflated and checked as its bytes arrive, so
/// memory never follows a declared length, and bad text fails at once.
class Reader {
 public:
  Reader(Side side, const ConnectionOptions& agreed);

  /// Consumes at most one frame, or a part of one. It is of no more use after a violation.
  [[nodiscard]] Checked<std::optional<Incoming>> read(Bytes& input);

  [[nodiscard]] bool is_inside_message() const noexcept { return kind_ != Opcode::continuation; }

  /// Frees the message under way.
  void discard() noexcept;

 private:
  [[nodiscard]] Checked<> check_start(std::uint8_t first, std::uint8_t second) const;
  [[nodiscard]] Checked<bool> read_header(Bytes& input);
  [[nodiscard]] Bytes take_payload(Bytes& input, std::size_t size);
  [[nodiscard]] Checked<> append(Bytes& input, std::size_t size);
  [[nodiscard]] Checked<> inflate(Bytes payload);
  [[nodiscard]] Checked<> check_text(std::string_view text);
  [[nodiscard]] Checked<std::optional<Incoming>> finish_joined_message();
  [[nodiscard]] Checked<std::optional<Incoming>> finish_message(Bytes payload);
  [[nodiscard]] std::unexpected<Violation> too_big() const;

  std::size_t max_message_size_;
  std::unique_ptr<Inflater> inflater_;
  bool expects_mask_;

  // The current frame.
  Opcode opcode_ = Opcode::continuation;
  bool is_final_ = false;
  MaskKey key_{};
  std::uint64_t frame_left_ = 0;

  // The current message. Between two, its kind is `continuation`.
  Opcode kind_ = Opcode::continuation;
  bool is_compressed_ = false;
  Utf8Validator utf8_;
  Buffer message_;
};

/// The code and the reason in a Close frame.
Checked<Close> parse_close(Bytes payload);

}  // namespace seine::websocket::detail
