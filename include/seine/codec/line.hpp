#pragma once

#include <cstddef>

#include "seine/codec/decoder.hpp"

namespace seine {

/// The options of a `LineDecoder`.
struct LineDecoderOptions {
  /// The most bytes before a line's ending.
  std::size_t max_length = 8 * 1024;
  /// Emits each line with its ending.
  bool keep_ending = false;
  /// Takes what the peer's stream ends with as a line, in place of `Errc::truncated_frame`.
  bool allow_unterminated = false;
};

/// Splits a byte stream into lines, without their LF or CRLF.
///
///     pipeline.add_last<LineDecoder>({.max_length = 8 * 1024});
///
/// A longer line raises `Errc::frame_too_long` as soon as the limit is passed. If a handler takes
/// that error, the rest of the line is skipped as it arrives, and decoding goes on. Loop-only. Its
/// pipeline owns it.
class LineDecoder final : public Decoder {
 public:
  using Emits = Types<Bytes>;          ///< Each line.
  using Options = LineDecoderOptions;  ///< Its options.

  /// By default, for lines of up to 8 KiB.
  explicit LineDecoder(const Options& options = {});

 private:
  void decode(Context& ctx, Bytes& input) override;
  void decode_last(Context& ctx, Bytes& input) override;
  void refuse(Context& ctx) const;

  Options options_;
  /// How much of the unread input is known to have no LF.
  std::size_t scanned_ = 0;
  bool skipping_ = false;
};

/// What a `LineEncoder` ends a line with.
enum class LineEnding {
  lf,    ///< A line feed.
  crlf,  ///< A carriage return and a line feed, as most Internet protocols have it.
};

/// The options of a `LineEncoder`.
struct LineEncoderOptions {
  /// What follows each line.
  LineEnding ending = LineEnding::lf;
};

/// Writes each `Bytes` as a line, with an ending after it.
///
///     pipeline.add_last<LineEncoder>({.ending = LineEnding::crlf});
///
/// A line with an LF in it, which the peer would take for two, fails with `Errc::invalid_argument`,
/// and nothing of it is sent. So does one with a CR if the ending is CRLF. Loop-only. Its pipeline
/// owns it.
class LineEncoder final : public OutboundHandler<Bytes> {
 public:
  using Emits = Types<>;               ///< No message of its own.
  using Options = LineEncoderOptions;  ///< Its options.

  /// By default, it ends lines with LF.
  explicit LineEncoder(const Options& options = {}) noexcept : ending_(options.ending) {}

  void write(Context& ctx, Bytes line, Completion&& done) override;

 private:
  LineEnding ending_;
};

}  // namespace seine
