#pragma once

#include <cstddef>

#include "seine/codec/decoder.hpp"

namespace seine {

/// The options of a `FixedLengthDecoder`.
struct FixedLengthDecoderOptions {
  /// The bytes in each frame. It must be set, to at least 1.
  std::size_t length = 0;
};

/// Cuts a byte stream into frames of one length.
///
///     pipeline.add_last<FixedLengthDecoder>({.length = 188});
///
/// Input that ends inside a frame raises `Errc::truncated_frame`. The constructor throws
/// `Errc::invalid_option`. Loop-only. Its pipeline owns it.
class FixedLengthDecoder final : public Decoder {
 public:
  using Emits = Types<Bytes>;                 ///< Each frame.
  using Options = FixedLengthDecoderOptions;  ///< Its options.

  /// `options` must have a length.
  explicit FixedLengthDecoder(const Options& options);

 private:
  void decode(Context& ctx, Bytes& input) override;

  std::size_t length_;
};

}  // namespace seine
