#pragma once

#include "frame.hpp"
#include "seine/compress/compressor.hpp"
#include "seine/compress/decompressor.hpp"
#include "seine/websocket/options.hpp"

namespace seine::websocket::detail {

/// Compresses the messages of `sender`.
class Deflater {
 public:
  Deflater(const DeflateOptions& agreed, Side sender);

  [[nodiscard]] std::size_t min_size() const noexcept { return min_size_; }

  /// The payload of the frame for a part of a message.
  [[nodiscard]] Bytes deflate(Bytes part, bool is_last);

  /// Makes what follows refer to nothing before it. Unlike a reset, this frees zlib's memory.
  void forget() { compressor_ = compress::Compressor(options_); }

 private:
  compress::CompressOptions options_;
  compress::Compressor compressor_;
  std::size_t min_size_;
  bool forgets_;
};

/// Decompresses the messages of `sender`. Its caller limits their size.
class Inflater {
 public:
  Inflater(const DeflateOptions& agreed, Side sender);

  /// Consumes from `payload` and gives the next piece. Call it until that is empty.
  [[nodiscard]] Result<Bytes> inflate(Bytes& payload);

  /// What to inflate after a message's last frame, before `end_message`.
  [[nodiscard]] Bytes trailer() const noexcept;
  void end_message();

 private:
  compress::DecompressOptions options_;
  compress::Decompressor decompressor_;
  bool forgets_;
  bool has_input_ = false;
};

}  // namespace seine::websocket::detail
