// Gzip and deflate, on zlib.

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <limits>
#include <new>
#include <string>

#include "compress/engine.hpp"
#include "compress/errors.hpp"

namespace seine::detail {
namespace {

constexpr std::size_t max_step_input = std::numeric_limits<uInt>::max();

/// Zlib takes the wrapper as a part of this number.
int with_wrapper(Format format, int window_bits) {
  if (format == Format::raw_deflate) return -window_bits;
  return format == Format::gzip ? window_bits + 16 : window_bits;
}

void check(int status) {
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status != Z_OK) Error(Errc::illegal_state, std::string("zlib: ") + zError(status)).raise();
}

int run(int (*function)(z_streamp, int), z_stream& stream, std::span<const std::byte>& input,
        std::span<std::byte>& room, int flush) {
  const std::size_t offered = std::min(input.size(), max_step_input);
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(offered);
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = static_cast<uInt>(room.size());
  const int status = function(&stream, offered == input.size() ? flush : Z_NO_FLUSH);
  input = input.subspan(offered - stream.avail_in);
  room = room.last(stream.avail_out);
  // This only says that there was nothing to do.
  return status == Z_BUF_ERROR ? Z_OK : status;
}

class ZlibCompressor final : public CompressEngine {
 public:
  ZlibCompressor(Format format, int level, int window_bits) {
    // Zlib refuses 8 bits, but with 9 it refers back at most 250 bytes, which 8 bits cover.
    const int bits = std::max(window_bits, 9);
    // The tables shrink with the window, from zlib's default of 8 at 15 bits.
    const int memory_level = bits - 7;
    check(deflateInit2(&stream_, level, Z_DEFLATED, with_wrapper(format, bits), memory_level,
                       Z_DEFAULT_STRATEGY));
  }

  ~ZlibCompressor() override { deflateEnd(&stream_); }

  bool step(std::span<const std::byte>& input, std::span<std::byte>& room, Flush flush) override {
    const int mode = flush == Flush::none   ? Z_NO_FLUSH
                     : flush == Flush::sync ? Z_SYNC_FLUSH
                                            : Z_FINISH;
    const int status = run(deflate, stream_, input, room, mode);
    if (status == Z_STREAM_END) return true;
    check(status);
    return input.empty() && (flush == Flush::none || (flush == Flush::sync && !room.empty()));
  }

  void reset() override { check(deflateReset(&stream_)); }

 private:
  z_stream stream_{};
};

class ZlibDecompressor final : public DecompressEngine {
 public:
  ZlibDecompressor(Format format, int max_window_bits)
      : format_(format), max_window_bits_(max_window_bits) {
    check(inflateInit2(&stream_, with_wrapper(format, max_window_bits)));
  }

  ~ZlibDecompressor() override { inflateEnd(&stream_); }

  Result<bool> step(std::span<const std::byte>& input, std::span<std::byte>& room) override {
    const int status = run(inflate, stream_, input, room, Z_NO_FLUSH);
    if (status == Z_STREAM_END) return true;
    if (status == Z_NEED_DICT) return failure(needs_dictionary(format_));
    if (status == Z_DATA_ERROR) return failure(explain(stream_.msg ? stream_.msg : zError(status)));
    check(status);
    return false;
  }

  void reset() override { check(inflateReset(&stream_)); }

 private:
  /// Zlib tells its data errors apart by their text alone.
  [[nodiscard]] Error explain(const std::string& text) const {
    if (text == "incorrect data check") return bad_checksum(format_);
    if (text == "invalid window size") return window_too_large(format_, max_window_bits_);
    if (text == "incorrect header check") {
      return wrong_format(format_, "it lacks zlib's header; is it raw deflate?");
    }
    if (text == "invalid distance too far back" && max_window_bits_ < MAX_WBITS) {
      return corrupt_stream(
          format_, text + "; option max_window_bits is " + std::to_string(max_window_bits_));
    }
    return corrupt_stream(format_, text);
  }

  z_stream stream_{};
  Format format_;
  int max_window_bits_;
};

}  // namespace

std::unique_ptr<CompressEngine> make_zlib_compressor(Format format, int level, int window_bits) {
  return std::make_unique<ZlibCompressor>(format, level, window_bits);
}

std::unique_ptr<DecompressEngine> make_zlib_decompressor(Format format, int max_window_bits) {
  return std::make_unique<ZlibDecompressor>(format, max_window_bits);
}

}  // namespace seine::detail
