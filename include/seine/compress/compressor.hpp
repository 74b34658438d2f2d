#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "seine/buffer/bytes.hpp"
#include "seine/compress/format.hpp"

namespace seine::detail {
class CompressEngine;
}

namespace seine::compress {

/// The options of a `Compressor` or a `CompressHandler`.
struct CompressOptions {
  /// The format to write.
  Format format = Format::gzip;
  /// Higher is smaller and slower. The gzip and deflate formats take 0 to 9 (6 by default), zstd
  /// -7 to 22 (3), and brotli 0 to 11 (4).
  std::optional<int> level = {};
  /// The stream refers back at most 2 to this power bytes, which both sides keep in memory. The
  /// gzip and deflate formats take 9 to 15 (15 by default), and raw deflate 8 too. Zstd takes 10 to
  /// 30 (by level, and at most 23). Brotli takes 10 to 24 (20), but at least 18 below level 2.
  std::optional<int> window_bits = {};
  /// The most bytes in a piece that `Compressor::compress` gives: from 64 to 1 GiB.
  std::size_t max_piece = std::size_t{64} << 10;
};

/// What a `Compressor` does once it has consumed its input.
enum class Flush {
  /// It keeps back what it likes.
  none,
  /// It gives all that a reader needs to restore the input so far. In the gzip and deflate formats
  /// that ends with `00 00 FF FF`. Without new input since the last flush, it gives nothing.
  sync,
  /// It ends the stream.
  finish,
};

/// Compresses a stream piece by piece, without a channel.
///
///     Compressor compressor({.format = Format::zstd});
///     for (Bytes piece; !(piece = compressor.compress(body, Flush::finish)).empty();) send(piece);
///
/// It owns its state, and allocates that only when there is something to compress. It throws for
/// wrong options or calls, never for the data. Move-only; one thread at a time.
class Compressor {
 public:
  /// Throws `Errc::invalid_option`.
  explicit Compressor(const CompressOptions& options = {});
  Compressor(Compressor&& other) noexcept;
  Compressor& operator=(Compressor&& other) noexcept;
  ~Compressor();

  /// Consumes from the front of `input`, and gives the next piece of the stream. Call it with the
  /// same arguments until the piece is empty: then `input` is too, and `flush` is done.
  ///
  /// Throws `Errc::illegal_state` if the arguments change during a flush, or input follows the end.
  [[nodiscard]] Bytes compress(Bytes& input, Flush flush);

  /// Drops the stream, finished or not, and begins one that refers to nothing before it.
  void reset();

 private:
  CompressOptions options_;
  std::unique_ptr<detail::CompressEngine> engine_;
  /// The flush that has more pieces to give, and the input that it has left.
  Flush flushing_ = Flush::none;
  std::size_t input_left_ = 0;
  bool unflushed_ = false;
  bool finished_ = false;
};

}  // namespace seine::compress
