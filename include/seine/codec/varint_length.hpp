#pragma once

#include <cstddef>
#include <cstdint>

#include "seine/codec/decoder.hpp"

namespace seine {

/// The options of a `VarintLengthDecoder`.
struct VarintLengthDecoderOptions {
  /// The most bytes after a length.
  std::size_t max_length = std::size_t{1} << 20;
};

/// Cuts a byte stream into frames that start with their length as a varint, as delimited Protocol
/// Buffers do, and emits them without it.
///
///     pipeline.add_last<VarintLengthDecoder>({.max_length = 4096});
///
/// A length over the limit raises `Errc::frame_too_long` as soon as it is read. If a handler takes
/// that error, the frame is skipped as it arrives, and decoding goes on. After
/// `Errc::malformed_varint` no frame can be found, and all input is dropped. Loop-only. Its
/// pipeline owns it.
class VarintLengthDecoder final : public Decoder {
 public:
  using Emits = Types<Bytes>;                  ///< Each frame.
  using Options = VarintLengthDecoderOptions;  ///< Its options.

  /// By default, for frames of up to 1 MiB.
  explicit VarintLengthDecoder(const Options& options = {});

 private:
  void decode(Context& ctx, Bytes& input) override;

  std::size_t max_length_;
  std::uint64_t left_to_skip_ = 0;
};

/// Writes each `Bytes` as a frame, behind its length as a varint.
///
///     pipeline.add_last<VarintLengthEncoder>();
///
/// It refuses no frame. Loop-only. Its pipeline owns it.
class VarintLengthEncoder final : public OutboundHandler<Bytes> {
 public:
  using Emits = Types<>;  ///< No message of its own.

  void write(Context& ctx, Bytes frame, Completion&& done) override;
};

}  // namespace seine
