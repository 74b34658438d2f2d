#pragma once

#include <string_view>

namespace seine::compress {

/// A format of compressed data.
enum class Format {
  gzip,         ///< RFC 1952. Members may follow one another.
  deflate,      ///< RFC 1950: deflate in zlib's wrapper, which is what HTTP means by the name.
  raw_deflate,  ///< RFC 1951: no header and no checksum, as in WebSocket's permessage-deflate.
  zstd,         ///< RFC 8878. Frames may follow one another.
  brotli,       ///< RFC 7932. It has no checksum.
};

/// `gzip`, `deflate`, `raw deflate`, `zstd` or `brotli`.
std::string_view to_string(Format format) noexcept;

}  // namespace seine::compress
