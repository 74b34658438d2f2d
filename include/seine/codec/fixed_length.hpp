#pragma once

#include <cstddef>

#include "seine/codec/decoder.hpp"

namespace seine {

/// The options of a `FixedLengthDecoder`.
struct FixedLengthDecoderOptions {
  /// At least 1.
  std::size_t length = 0;
};

/// Cuts a byte stream into frames of one length.
///
///     pipeline.add_last<FixedLengthDecoder>({.length = 188});
///
/// The constructor throws `Errc::invalid_option`. Loop-only.
class FixedLengthDecoder final : public Decoder {
 public:
  using Emits = Types<Bytes>;
  using Options = FixedLengthDecoderOptions;

  explicit FixedLengthDecoder(const Options& options);

 private:
  void decode(Context& ctx, Bytes& input) override;

  std::size_t length_;
};

}  // namespace seine
