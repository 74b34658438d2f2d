#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "seine/channel/context.hpp"
#include "seine/channel/file_region.hpp"
#include "seine/compress/compressor.hpp"
#include "seine/http/message.hpp"

namespace seine::http {

/// Whether a `Content-Type` is text, JSON, XML or another type that is not compressed already.
/// Any thread.
bool is_compressible(std::string_view content_type) noexcept;

/// The options of a `ResponseCompressor`.
struct CompressionOptions {
  /// Of those that a client likes best, the first is used. The small windows keep the memory of a
  /// response that is under way low.
  std::vector<compress::CompressOptions> formats = {
      {.format = compress::Format::zstd, .window_bits = 18},
      {.format = compress::Format::brotli, .window_bits = 18},
      {.format = compress::Format::gzip},
      {.format = compress::Format::deflate}};
  /// A body that is known to have fewer bytes is left alone.
  std::size_t min_size = 1024;
  /// Picks the responses by their `Content-Type`.
  std::function<bool(std::string_view content_type)> type_filter = is_compressible;
};

/// Compresses a server's responses, as each request's `Accept-Encoding` allows.
///
///     pipeline.add_last<ServerCodec>();
///     pipeline.add_last<ResponseCompressor>();
///     pipeline.add_last<Application>();
///
/// A flush passes on all that was written, so a stream of events is not held back. To compress a
/// `FileRegion` at the peer's pace, it adds a `ChunkedWriteHandler` just before itself. If the
/// client accepts none of its formats, the response passes as it is.
///
/// Loop-only. Its pipeline owns it.
class ResponseCompressor final
    : public DuplexHandler<Types<RequestHead, Request>,
                           Types<Response, ResponseHead, Bytes, FileRegion, End>> {
 public:
  using Emits = Types<>;               ///< No message of its own.
  using Options = CompressionOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ResponseCompressor(CompressionOptions options = {});

  void channel_read(Context& ctx, RequestHead head) override;
  void channel_read(Context& ctx, Request request) override;
  void write(Context& ctx, Response response, Completion&& done) override;
  void write(Context& ctx, ResponseHead head, Completion&& done) override;
  void write(Context& ctx, Bytes data, Completion&& done) override;
  void write(Context& ctx, FileRegion region, Completion&& done) override;
  void write(Context& ctx, End end, Completion&& done) override;
  void flush(Context& ctx) override;
  void handler_removed(Context& ctx) override;

 private:
  void note_request(const RequestHead& head);
  [[nodiscard]] bool negotiate(ResponseHead& head, std::optional<std::uint64_t> size) const;
  void write_later(Context& ctx, Bytes data, compress::Flush flush, Completion done);
  void count_held(Context& ctx) const;

  CompressionOptions options_;
  /// What the latest request accepts, or null.
  const compress::CompressOptions* format_ = nullptr;
  /// Its `If-None-Match`.
  std::string held_tags_;
  /// For the body under way, if that is compressed.
  std::shared_ptr<compress::Compressor> compressor_;
  /// The bytes that the compressor has had since its last flush, and those that wait for it.
  std::size_t unflushed_ = 0;
  std::size_t waiting_ = 0;
  bool is_head_ = false;
  bool is_connect_ = false;
  /// The body has had a file, which the compressor has to finish before it gets what follows.
  bool is_behind_file_ = false;
  bool has_chunked_writer_ = false;
};

}  // namespace seine::http
