#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "seine/base/error.hpp"
#include "seine/buffer/bytes.hpp"
#include "seine/compress/format.hpp"

namespace seine::detail {
class DecompressEngine;
}

namespace seine::compress {

/// The options of a `Decompressor` or a `DecompressHandler`.
struct DecompressOptions {
  /// The format to expect. It is not guessed.
  Format format = Format::gzip;

  /// The most bytes of output in all. By default a `Decompressor` gives 64 MiB, and a
  /// `DecompressHandler`, whose stream may last for days, is bound by the ratio alone.
  std::optional<std::uint64_t> max_output = {};
  /// Once the output passes `check_ratio_above`, it may be at most this many times the input that
  /// has been consumed. `UINT64_MAX` allows any ratio.
  std::uint64_t max_ratio = 100;
  /// The bytes of output up to which any ratio is allowed.
  std::uint64_t check_ratio_above = std::uint64_t{16} << 20;
  /// A stream may demand a window of at most 2 to this power bytes. The gzip and deflate formats
  /// take 8 to 15 (15 by default), zstd 10 to 30 (23), and brotli 10 to 24 (24).
  std::optional<int> max_window_bits = {};
  /// The most bytes in a piece of output: from 1 to 1 GiB.
  std::size_t max_piece = std::size_t{64} << 10;

  /// Stop after the first stream, gzip member or zstd frame, and leave what follows it alone.
  bool stop_at_end = false;
  /// Let the input end before its stream does, for a peer that flushes but never finishes.
  bool allow_truncation = false;
};

/// Decompresses a stream piece by piece, under limits and without a channel.
///
///     Decompressor decompressor({.format = Format::brotli, .max_output = 1 << 20});
///     Result<Bytes> piece;
///     while ((piece = decompressor.decompress(body)) && !piece->empty()) use(*piece);
///     Result<void> outcome = decompressor.check_end();
///
/// A checksum comes last, so the output is not verified until the stream has ended. Bad input gives
/// an error, not a throw. It owns its state, which it allocates with its first input. Move-only;
/// one thread at a time.
class Decompressor {
 public:
  /// Throws `Errc::invalid_option`.
  explicit Decompressor(const DecompressOptions& options = {});
  Decompressor(Decompressor&& other) noexcept;
  Decompressor& operator=(Decompressor&& other) noexcept;
  ~Decompressor();

  /// Consumes from the front of `input`, and gives the next piece of output. Call it until the
  /// piece is empty, even if `input` already is: then all input is used, or `stop_at_end` applies.
  ///
  /// Fails with `Errc::malformed_input`, or with `Errc::output_too_large` after all the output that
  /// the limits allow. The failure then repeats until `reset`.
  [[nodiscard]] Result<Bytes> decompress(Bytes& input);

  /// Whether the input may end after what has been decompressed. It gives any earlier failure, or
  /// `Errc::truncated_frame` inside a stream. No input at all is no error.
  [[nodiscard]] Result<void> check_end() const;

  /// Whether a stream has ended, with all its output given, and no other has begun.
  [[nodiscard]] bool is_finished() const noexcept { return phase_ == Phase::ended && !failure_; }

  /// Counts `max_output` and the ratio from zero again, for the next message of the same stream.
  void reset_limits() noexcept { consumed_ = produced_ = 0; }

  /// Drops the stream and any failure, and expects a new one.
  void reset();

 private:
  enum class Phase : std::uint8_t { magic, body, ended };

  [[nodiscard]] bool can_advance(const Bytes& input) const noexcept;
  void advance(Bytes& input, std::span<std::byte>& room);
  void read_magic(Bytes& input);
  void read_body(Bytes& input, std::span<std::byte>& room);
  void apply_limits(Bytes& piece);
  [[nodiscard]] std::string_view magic() const noexcept { return {magic_.data(), magic_size_}; }
  [[nodiscard]] Error bad_magic() const;
  [[nodiscard]] Error blame_format(const Error& error) const;

  DecompressOptions options_;
  std::unique_ptr<detail::DecompressEngine> engine_;
  std::optional<Error> failure_;
  std::uint64_t consumed_ = 0;
  std::uint64_t produced_ = 0;
  /// The first bytes of the stream, and how many of them the engine has had.
  std::array<char, 4> magic_{};
  std::uint8_t magic_size_ = 0;
  std::uint8_t magic_fed_ = 0;
  Phase phase_ = Phase::magic;
  bool follows_stream_ = false;
  /// The engine filled its room, so it may have more to give without more input.
  bool output_pending_ = false;
};

}  // namespace seine::compress
