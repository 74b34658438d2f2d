#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "seine/codec/decoder.hpp"

namespace seine {

/// The format of frames that have their length in a header: `offset` bytes, the length field, and
/// then as many bytes as its value plus `adjustment`.
struct LengthFieldOptions {
  /// The width of the length field in bytes: 1, 2, 3, 4 or 8.
  std::size_t width = 4;
  /// The order of the field's bytes.
  ByteOrder order = ByteOrder::big;
  /// The most bytes after the field. By default a decoder takes 1 MiB, and an encoder whatever the
  /// field can express.
  std::optional<std::size_t> max_length = {};
  /// How many bytes come before the field. For decoders only.
  std::size_t offset = 0;
  /// What a decoder adds to the field's value, and an encoder takes off. It is -4 for a 4-byte
  /// length that counts itself.
  int adjustment = 0;
  /// How many bytes to drop from the front of each frame: by default up to the end of the field,
  /// and with 0 none. For decoders only.
  std::optional<std::size_t> strip = {};
};

/// Cuts a byte stream into the frames that its length fields announce, and emits them without.
///
///     pipeline.add_last<LengthFieldDecoder>({.width = 2, .max_length = 4096});
///
/// A length over the limit raises `Errc::frame_too_long` as soon as the field is read. If a handler
/// takes that error, the frame is skipped as it arrives, and decoding goes on. The same holds for
/// the `Errc::malformed_input` of a frame that is shorter than `strip`. After that of a length that
/// `adjustment` makes negative no frame can be found, and all input is dropped. The constructor
/// throws `Errc::invalid_option`. Loop-only. Its pipeline owns it.
class LengthFieldDecoder final : public Decoder {
 public:
  using Emits = Types<Bytes>;          ///< Each frame.
  using Options = LengthFieldOptions;  ///< Its options.

  /// By default, for frames of up to 1 MiB behind a 4-byte length in network order.
  explicit LengthFieldDecoder(const LengthFieldOptions& options = {});

 private:
  void decode(Context& ctx, Bytes& input) override;
  template <class Field, ByteOrder order>
  void decode_plain(Context& ctx, Bytes& input);
  void decode_in_general(Context& ctx, Bytes& input);
  void refuse(Context& ctx, Bytes& input, std::uint64_t length, const Error& error);
  [[nodiscard]] bool has_plain_format() const noexcept;

  std::size_t max_length_;
  std::uint8_t width_;
  /// The format is plain and nothing is being skipped. One test, for the sake of the usual frame.
  bool is_plain_ = false;
  ByteOrder order_;
  int adjustment_;
  std::size_t offset_;
  std::size_t strip_;
  std::uint64_t left_to_skip_ = 0;
};

/// Writes each `Bytes` as a frame, behind its length.
///
///     pipeline.add_last<LengthFieldEncoder>({.width = 2});
///
/// A frame that is too long fails with `Errc::frame_too_long`, and one that is shorter than
/// `adjustment` with `Errc::invalid_argument`. Nothing of either is sent. The constructor throws
/// `Errc::invalid_option`. Loop-only. Its pipeline owns it.
class LengthFieldEncoder final : public OutboundHandler<Bytes> {
 public:
  using Emits = Types<>;               ///< No message of its own.
  using Options = LengthFieldOptions;  ///< Its options.

  /// By default, it writes a 4-byte length in network order.
  explicit LengthFieldEncoder(const LengthFieldOptions& options = {});

  // Inline, so that a hop to this handler makes no second call.
  [[gnu::always_inline]] void write(Context& ctx, Bytes frame, Completion&& done) override {
    if (frame.size() >= plain_below_) [[unlikely]] {
      return write_in_general(ctx, std::move(frame), done);
    }
    std::array<std::byte, 4> field{};
    detail::store(field.data(), static_cast<std::uint32_t>(frame.size()), ByteOrder::big);
    ctx.write_prefixed(field, std::move(frame), std::move(done));
  }

 private:
  void write_in_general(Context& ctx, Bytes frame, Completion& done) const;

  std::size_t max_length_;
  /// Shorter frames are within the limit and have the default field.
  std::size_t plain_below_ = 0;
  std::uint8_t width_;
  ByteOrder order_;
  int adjustment_;
};

}  // namespace seine
