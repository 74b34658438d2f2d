#pragma once

#include <bitset>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "seine/codec/decoder.hpp"

namespace seine {

/// The options of a `DelimiterDecoder`.
struct DelimiterDecoderOptions {
  /// What ends a frame: at least one, and none empty. For a NUL, write `std::string(1, 0)`.
  std::vector<std::string> delimiters = {};
  /// The most bytes before a frame's delimiter.
  std::size_t max_length = 8 * 1024;
  /// Emits each frame with its delimiter.
  bool keep_delimiter = false;
  /// Takes what the peer's stream ends with as a frame, in place of `Errc::truncated_frame`.
  bool allow_unterminated = false;
};

/// Splits a byte stream into frames that end with one of some delimiters, and emits them without.
///
///     pipeline.add_last<DelimiterDecoder>({.delimiters = {";", "\r\n"}});
///
/// The delimiter that begins first ends the frame, and of those that begin together the longest. So
/// with `"\r"` and `"\r\n"`, a frame that ends in CR waits for one more byte or the end.
///
/// A longer frame raises `Errc::frame_too_long` as soon as the limit is passed. If a handler takes
/// that error, the rest of the frame is skipped as it arrives, and decoding goes on. The
/// constructor throws `Errc::invalid_option`. Loop-only. Its pipeline owns it.
class DelimiterDecoder final : public Decoder {
 public:
  using Emits = Types<Bytes>;               ///< Each frame.
  using Options = DelimiterDecoderOptions;  ///< Its options.

  /// `options` must have a delimiter.
  explicit DelimiterDecoder(Options options);

 private:
  struct Match;

  void decode(Context& ctx, Bytes& input) override;
  void decode_last(Context& ctx, Bytes& input) override;
  void cut(Context& ctx, Bytes& input, Match match);
  [[nodiscard]] Match scan(std::string_view text, bool at_end) const noexcept;
  [[nodiscard]] std::size_t find_first_byte(std::string_view text, std::size_t from) const noexcept;

  /// The longest delimiter is first.
  Options options_;
  std::bitset<256> first_bytes_;
  bool has_one_first_byte_;
  bool skipping_ = false;
  /// How much of the unread input is known to begin no delimiter.
  std::size_t scanned_ = 0;
};

}  // namespace seine
