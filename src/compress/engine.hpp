#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "seine/base/error.hpp"
#include "seine/compress/compressor.hpp"

namespace seine::detail {

using compress::Flush;
using compress::Format;

/// One library's state for one stream. A `step` narrows `input` and `room` by what it has used, and
/// throws `std::bad_alloc` if the library runs out of memory.
class CompressEngine {
 public:
  CompressEngine() = default;
  CompressEngine(const CompressEngine&) = delete;
  CompressEngine& operator=(const CompressEngine&) = delete;
  virtual ~CompressEngine() = default;

  /// Says whether the input is consumed and `flush` is done.
  virtual bool step(std::span<const std::byte>& input, std::span<std::byte>& room, Flush flush) = 0;
  virtual void reset() = 0;
};

/// The same for reading.
class DecompressEngine {
 public:
  DecompressEngine() = default;
  DecompressEngine(const DecompressEngine&) = delete;
  DecompressEngine& operator=(const DecompressEngine&) = delete;
  virtual ~DecompressEngine() = default;

  /// Says whether the stream has ended and all its output is given. It consumes nothing beyond.
  virtual Result<bool> step(std::span<const std::byte>& input, std::span<std::byte>& room) = 0;
  virtual void reset() = 0;
};

/// The arguments have been checked. For zstd, a `window_bits` of zero goes by the level.
std::unique_ptr<CompressEngine> make_zlib_compressor(Format format, int level, int window_bits);
std::unique_ptr<CompressEngine> make_zstd_compressor(int level, int window_bits);
std::unique_ptr<CompressEngine> make_brotli_compressor(int level, int window_bits);

std::unique_ptr<DecompressEngine> make_zlib_decompressor(Format format, int max_window_bits);
std::unique_ptr<DecompressEngine> make_zstd_decompressor(int max_window_bits);
std::unique_ptr<DecompressEngine> make_brotli_decompressor(int max_window_bits);

}  // namespace seine::detail
