#pragma once

#include <cstddef>
#include <cstdint>

namespace seine::http {

/// What a peer may send in one message. A server answers an excess with the status named here.
struct Limits {
  /// The bytes of the request line or the status line, with its CRLF: 414.
  std::size_t max_start_line = std::size_t{8} << 10;
  /// The bytes of all the header lines, and apart from them of all the trailer lines: 431.
  std::size_t max_header_bytes = std::size_t{64} << 10;
  /// The header fields, and apart from them the trailer fields: 431.
  std::size_t max_header_count = 128;
  /// The bytes of one chunk's extensions. Those of all chunks may be this much larger than the
  /// body: 413.
  std::size_t max_chunk_extension_bytes = std::size_t{4} << 10;
  /// The bytes of a body. It is streamed, so this bounds the transfer and not the memory: 413.
  std::uint64_t max_body_size = std::uint64_t{16} << 30;
};

}  // namespace seine::http
