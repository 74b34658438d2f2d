#include "deflate.hpp"

#include <algorithm>
#include <cstdint>

namespace seine::websocket::detail {
namespace {

/// A flush ends with this, and a message leaves it out.
constexpr std::string_view flush_marker("\0\0\xff\xff", 4);

int window_bits(const DeflateOptions& agreed, Side sender) {
  return sender == Side::server ? agreed.server_max_window_bits : agreed.client_max_window_bits;
}

bool forgets(const DeflateOptions& agreed, Side sender) {
  return sender == Side::server ? agreed.server_no_context_takeover
                                : agreed.client_no_context_takeover;
}

}  // namespace

Deflater::Deflater(const DeflateOptions& agreed, Side sender)
    : options_{.format = compress::Format::raw_deflate,
               .level = agreed.level,
               .window_bits = window_bits(agreed, sender)},
      compressor_(options_),
      min_size_(agreed.min_size),
      forgets_(forgets(agreed, sender)) {}

Bytes Deflater::deflate(Bytes part, bool is_last) {
  Bytes payload;
  for (Bytes piece; !(piece = compressor_.compress(part, compress::Flush::sync)).empty();) {
    payload.append(std::move(piece));
  }
  if (!is_last) return payload;
  if (forgets_) forget();
  // With nothing to flush, the peer still needs the start of the block that the marker ends.
  if (payload.empty()) return Bytes::from_static(flush_marker.substr(0, 1));
  payload.truncate(payload.size() - flush_marker.size());
  return payload;
}

Inflater::Inflater(const DeflateOptions& agreed, Side sender)
    : options_{.format = compress::Format::raw_deflate,
               .max_output = UINT64_MAX,
               .max_ratio = UINT64_MAX,
               // Older versions of zlib silently use 9 bits where 8 were agreed.
               .max_window_bits = std::max(window_bits(agreed, sender), 9),
               .stop_at_end = true},
      decompressor_(options_),
      forgets_(forgets(agreed, sender)) {}

Result<Bytes> Inflater::inflate(Bytes& payload) {
  has_input_ |= !payload.empty();
  while (true) {
    Result<Bytes> piece = decompressor_.decompress(payload);
    if (!piece || !piece->empty() || payload.empty()) return piece;
    // A sender may flush by ending its stream, and then begins another.
    decompressor_.reset();
  }
}

Bytes Inflater::trailer() const noexcept {
  return has_input_ && !decompressor_.is_finished() ? Bytes::from_static(flush_marker) : Bytes();
}

void Inflater::end_message() {
  has_input_ = false;
  if (forgets_) decompressor_ = compress::Decompressor(options_);
}

}  // namespace seine::websocket::detail
