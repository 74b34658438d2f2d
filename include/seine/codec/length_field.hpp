#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "seine/codec/decoder.hpp"

namespace seine {

/// The format of frames that start with their length, which does not count the length field.
struct LengthFieldOptions {
  /// The width of the length field in bytes: 1, 2, 3, 4 or 8.
  std::size_t width = 4;
  ByteOrder order = ByteOrder::big;
  /// The most bytes in a frame. By default a decoder takes 1 MiB, and an encoder whatever the field
  /// can express.
  std::optional<std::size_t> max_length = {};
};

/// Cuts a byte stream into the frames that its length fields announce, and emits them without.
///
///     pipeline.add_last<LengthFieldDecoder>(LengthFieldOptions{.width = 2, .max_length = 4096});
///
/// A length over the limit raises `Errc::frame_too_long` as soon as the field is read. If a handler
/// takes that error, the frame is skipped as it arrives, and decoding goes on. The constructor
/// throws `Errc::invalid_option`. Loop-only.
class LengthFieldDecoder final : public Decoder {
 public:
  using Emits = Types<Bytes>;

  explicit LengthFieldDecoder(const LengthFieldOptions& options = {});

 private:
  void decode(Context& ctx, Bytes& input) override;
  void refuse(Context& ctx, Bytes& input, std::uint64_t length);

  std::size_t max_length_;
  std::uint64_t left_to_skip_ = 0;
  std::uint8_t width_;
  ByteOrder order_;
};

/// Writes each `Bytes` as a frame, behind its length.
///
///     pipeline.add_last<LengthFieldEncoder>(LengthFieldOptions{.width = 2});
///
/// A frame that is too long fails with `Errc::frame_too_long`, and nothing of it is sent. The
/// constructor throws `Errc::invalid_option`. Loop-only.
class LengthFieldEncoder final : public OutboundHandler<Bytes> {
 public:
  using Emits = Types<>;

  explicit LengthFieldEncoder(const LengthFieldOptions& options = {});

  // Inline, so that a hop to this handler makes no second call.
  void write(Context& ctx, Bytes frame, Completion&& done) override {
    if (frame.size() > max_length_) return refuse(ctx, frame.size(), done);
    if (width_ == 4) {
      std::array<std::byte, 4> field{};
      detail::store(field.data(), static_cast<std::uint32_t>(frame.size()), order_);
      ctx.write_copy(field);
    } else {
      write_field(ctx, frame.size());
    }
    ctx.write(std::move(frame), std::move(done));
  }

 private:
  void write_field(Context& ctx, std::uint64_t length) const;
  void refuse(Context& ctx, std::size_t length, Completion& done) const;

  std::size_t max_length_;
  std::uint8_t width_;
  ByteOrder order_;
};

}  // namespace seine
