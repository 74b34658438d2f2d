#include "seine/compress/compressor.hpp"

#include "compress/engine.hpp"
#include "compress/errors.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine::compress {
namespace {

/// With less room than its flush marker takes, zlib would repeat that for ever.
constexpr std::size_t least_piece = 64;

/// `options`, checked, with the defaults of its format filled in.
CompressOptions settle(CompressOptions options) {
  const auto pick = [&](const char* name, std::optional<int> value, int least, int most,
                        int by_default) {
    if (value) detail::check_option(options.format, name, *value, least, most);
    return value.value_or(by_default);
  };
  detail::check_format(options.format);
  detail::check_max_piece(options.max_piece, least_piece);
  auto& [format, level, window_bits, max_piece] = options;
  if (format == Format::zstd) {
    level = pick("level", level, -7, 22, 3);
    // The highest levels would pick more than the 8 MiB that RFC 9659 lets HTTP use.
    window_bits = pick("window_bits", window_bits, 10, 30, *level > 19 ? 23 : 0);
  } else if (format == Format::brotli) {
    level = pick("level", level, 0, 11, 4);
    // The two fastest levels would silently announce 18 bits.
    window_bits = pick("window_bits", window_bits, *level < 2 ? 18 : 10, 24, 20);
  } else {
    level = pick("level", level, 0, 9, 6);
    window_bits = pick("window_bits", window_bits, format == Format::raw_deflate ? 8 : 9, 15, 15);
  }
  return options;
}

std::unique_ptr<detail::CompressEngine> make_engine(const CompressOptions& options) {
  const int level = *options.level;
  const int window_bits = *options.window_bits;
  if (options.format == Format::zstd) return detail::make_zstd_compressor(level, window_bits);
  if (options.format == Format::brotli) return detail::make_brotli_compressor(level, window_bits);
  return detail::make_zlib_compressor(options.format, level, window_bits);
}

}  // namespace

Compressor::Compressor(const CompressOptions& options) : options_(settle(options)) {}
Compressor::Compressor(Compressor&& other) noexcept = default;
Compressor& Compressor::operator=(Compressor&& other) noexcept = default;
Compressor::~Compressor() = default;

Bytes Compressor::compress(Bytes& input, Flush flush) {
  if (flushing_ != Flush::none && (flush != flushing_ || input.size() != input_left_)) {
    Error(Errc::illegal_state, "compress: the arguments changed before the flush was done").raise();
  }
  if (!input.empty()) {
    if (finished_) Error(Errc::illegal_state, "compress: the stream is finished").raise();
    unflushed_ = true;
  } else if (finished_ || flush == Flush::none || (flush == Flush::sync && !unflushed_)) {
    return {};
  }
  if (!engine_) engine_ = make_engine(options_);

  Buffer output;
  std::span<std::byte> room = output.prepare(options_.max_piece).first(options_.max_piece);
  std::span<const std::byte> rest = input.span();
  bool done = false;
  while (!done && !room.empty()) done = engine_->step(rest, room, flush);
  input.skip(input.size() - rest.size());
  output.commit(options_.max_piece - room.size());

  flushing_ = done ? Flush::none : flush;
  input_left_ = input.size();
  if (done && flush != Flush::none) unflushed_ = false;
  finished_ = done && flush == Flush::finish;

  Bytes piece = output.freeze();
  piece.compact();
  return piece;
}

void Compressor::reset() {
  if (engine_) engine_->reset();
  flushing_ = Flush::none;
  unflushed_ = finished_ = false;
}

}  // namespace seine::compress
