// A stream's first bytes are gathered before its engine sees them. So an error can name the format
// that they belong to however the input was split, and zstd gets neither a frame of its legacy
// formats nor a whole frame at once, for both of which it would not check the window.

#include "seine/compress/decompressor.hpp"

#include <algorithm>
#include <string>

#include "compress/engine.hpp"
#include "compress/errors.hpp"
#include "compress/magic.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine::compress {
namespace {

constexpr std::uint64_t default_max_output = std::uint64_t{64} << 20;

/// Only the formats that have a magic number let one stream follow another.
bool has_magic(Format format) { return format == Format::gzip || format == Format::zstd; }

/// `options`, checked, with the defaults of its format filled in.
DecompressOptions settle(DecompressOptions options) {
  const auto settle_window = [&](int least, int most, int by_default) {
    options.max_window_bits = options.max_window_bits.value_or(by_default);
    detail::check_option(options.format, "max_window_bits", *options.max_window_bits, least, most);
  };
  detail::check_format(options.format);
  detail::check_max_piece(options.max_piece, 1);
  if (options.max_ratio == 0) {
    Error(Errc::invalid_option, "option max_ratio must be at least 1").raise();
  }
  options.max_output = options.max_output.value_or(default_max_output);
  // The defaults admit what HTTP allows: 8 MiB for zstd (RFC 9659), and all of the others' range.
  if (options.format == Format::zstd) {
    settle_window(10, 30, 23);
  } else if (options.format == Format::brotli) {
    settle_window(10, 24, 24);
  } else {
    settle_window(8, 15, 15);
  }
  return options;
}

std::unique_ptr<detail::DecompressEngine> make_engine(const DecompressOptions& options) {
  const int bits = *options.max_window_bits;
  if (options.format == Format::zstd) return detail::make_zstd_decompressor(bits);
  if (options.format == Format::brotli) return detail::make_brotli_decompressor(bits);
  return detail::make_zlib_decompressor(options.format, bits);
}

std::uint64_t saturating_product(std::uint64_t left, std::uint64_t right) {
  return left > UINT64_MAX / right ? UINT64_MAX : left * right;
}

}  // namespace

Decompressor::Decompressor(const DecompressOptions& options) : options_(settle(options)) {}
Decompressor::Decompressor(Decompressor&& other) noexcept = default;
Decompressor& Decompressor::operator=(Decompressor&& other) noexcept = default;
Decompressor::~Decompressor() = default;

Result<Bytes> Decompressor::decompress(Bytes& input) {
  if (can_advance(input)) {
    // One byte past the limit shows that it is passed.
    const auto size = static_cast<std::size_t>(
        std::min<std::uint64_t>(*options_.max_output - produced_, options_.max_piece - 1) + 1);
    Buffer output;
    std::span<std::byte> room = output.prepare(size).first(size);
    const std::size_t offered = input.size();
    while (!room.empty() && can_advance(input)) advance(input, room);
    consumed_ += offered - input.size();
    output.commit(size - room.size());

    Bytes piece = output.freeze();
    apply_limits(piece);
    if (failure_) engine_.reset();
    if (!piece.empty()) {
      piece.compact();
      return piece;
    }
  }
  if (failure_) return failure(*failure_);
  return Bytes();
}

bool Decompressor::can_advance(const Bytes& input) const noexcept {
  if (failure_ || (phase_ == Phase::ended && options_.stop_at_end)) return false;
  return !input.empty() || (phase_ == Phase::body && (output_pending_ || magic_fed_ < magic_size_));
}

void Decompressor::advance(Bytes& input, std::span<std::byte>& room) {
  if (phase_ == Phase::magic) return read_magic(input);
  if (phase_ == Phase::body) return read_body(input, room);
  if (has_magic(options_.format)) {
    engine_->reset();
    magic_size_ = magic_fed_ = 0;
    phase_ = Phase::magic;
    follows_stream_ = true;
  } else {
    failure_ = blame_format(detail::trailing_garbage(options_.format));
  }
}

void Decompressor::read_magic(Bytes& input) {
  magic_[magic_size_++] = input.view().front();
  input.skip(1);
  if (detail::is_partial_magic(magic())) return;
  if (has_magic(options_.format) && !detail::agrees_with_magic(magic(), options_.format)) {
    failure_ = bad_magic();
  } else {
    phase_ = Phase::body;
  }
}

void Decompressor::read_body(Bytes& input, std::span<std::byte>& room) {
  if (!engine_) engine_ = make_engine(options_);
  const bool in_magic = magic_fed_ < magic_size_;
  std::span<const std::byte> rest =
      in_magic ? std::as_bytes(std::span(magic_.data(), magic_size_)).subspan(magic_fed_)
               : input.span();
  const Result<bool> ended = engine_->step(rest, room);
  if (!ended) {
    failure_ = blame_format(ended.error());
    return;
  }
  if (in_magic) {
    magic_fed_ = static_cast<std::uint8_t>(magic_size_ - rest.size());
  } else {
    input.skip(input.size() - rest.size());
  }
  output_pending_ = room.empty();
  if (*ended) phase_ = Phase::ended;
}

/// Cuts `piece` at a limit. That failure replaces any other, which lies further on in the stream.
void Decompressor::apply_limits(Bytes& piece) {
  const std::uint64_t by_ratio =
      std::max(options_.check_ratio_above, saturating_product(consumed_, options_.max_ratio));
  const std::uint64_t limit = std::min(*options_.max_output, by_ratio);
  if (piece.size() > limit - produced_) {
    piece.truncate(static_cast<std::size_t>(limit - produced_));
    const std::string option = limit == *options_.max_output
                                   ? "max_output is " + std::to_string(limit)
                                   : "max_ratio is " + std::to_string(options_.max_ratio) +
                                         ", and check_ratio_above is " +
                                         std::to_string(options_.check_ratio_above);
    failure_ = Error(Errc::output_too_large, "the " + std::string(to_string(options_.format)) +
                                                 " stream expands too much: option " + option);
  }
  produced_ += piece.size();
}

Result<void> Decompressor::check_end() const {
  if (failure_) return failure(*failure_);
  if (phase_ == Phase::ended || magic_size_ == 0) return {};
  if (has_magic(options_.format) && !detail::agrees_with_magic(magic(), options_.format)) {
    return failure(bad_magic());
  }
  if (options_.allow_truncation) return {};
  return failure(blame_format(detail::truncated_stream(options_.format)));
}

Error Decompressor::bad_magic() const {
  if (follows_stream_) return detail::trailing_garbage(options_.format);
  return blame_format(detail::wrong_format(options_.format, "it lacks the magic number"));
}

/// `error`, unless the stream began as another format's does, which is then the likelier cause.
Error Decompressor::blame_format(const Error& error) const {
  const std::string_view seen = detail::format_with_magic(magic());
  if (seen.empty() || seen == to_string(options_.format)) return error;
  return detail::wrong_format(options_.format, "it looks like " + std::string(seen));
}

void Decompressor::reset() {
  if (engine_) engine_->reset();
  failure_.reset();
  reset_limits();
  magic_size_ = magic_fed_ = 0;
  phase_ = Phase::magic;
  follows_stream_ = output_pending_ = false;
}

}  // namespace seine::compress
