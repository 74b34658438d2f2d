#include "seine/compress/format.hpp"

namespace seine::compress {

std::string_view to_string(Format format) noexcept {
  switch (format) {
    case Format::gzip:
      return "gzip";
    case Format::deflate:
      return "deflate";
    case Format::raw_deflate:
      return "raw deflate";
    case Format::zstd:
      return "zstd";
    case Format::brotli:
      return "brotli";
  }
  return "unknown";
}

}  // namespace seine::compress
