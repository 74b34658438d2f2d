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
#include "seine/compress/decompressor.hpp"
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

/// How far a compressed body may expand.
struct DecompressionLimits {
  /// The most bytes that a body may expand to. By default it is 64 MiB, but a response that comes
  /// in pieces is bound by the ratio alone.
  std::optional<std::uint64_t> max_size = {};
  /// Past 16 MiB, a body may be at most this many times what has arrived of it.
  std::uint64_t max_ratio = 100;
};

namespace detail {

/// What the two decompressors share. They read messages with a `Head`, and see those with an
/// `Other` go out. Its pipeline owns it.
template <class Head, class Other>
class Decompressing
    : public DuplexHandler<Types<Head, Bytes, End, Whole<Head>>, Types<Other, Whole<Other>>> {
 public:
  using Emits = Types<>;

  void channel_read(Context& ctx, Head head) final;
  void channel_read(Context& ctx, Bytes data) final;
  void channel_read(Context& ctx, End end) final;
  void channel_read(Context& ctx, Whole<Head> message) final;
  void write(Context& ctx, Other head, Completion&& done) final;
  void write(Context& ctx, Whole<Other> message, Completion&& done) final;
  void channel_read_complete(Context& ctx) final;
  void channel_reading_resumed(Context& ctx) final;
  void channel_inactive(Context& ctx) final;
  void handler_removed(Context& ctx) final;

 protected:
  explicit Decompressing(const DecompressionLimits& limits);

  /// The format of the body, nothing to leave it alone, or an error to drop the message.
  virtual Result<std::optional<compress::Format>> format_of(const Head& head) = 0;
  virtual void prepare(Other& head) = 0;
  /// `has_begun` says whether the head of the dropped message has been passed on.
  virtual void report(Context& ctx, const Error& error, bool has_begun) = 0;

 private:
  enum class State : std::uint8_t { passing, decompressing, dropping };

  bool begin(Context& ctx, Head& head);
  void start(const Bytes& first, bool is_whole);
  void run(Context& ctx);
  void emit_next(Context& ctx);
  void enter(State state) noexcept;

  DecompressionLimits limits_;
  /// Made with the first byte of a body.
  std::unique_ptr<compress::Decompressor> decompressor_;
  Bytes unread_;
  /// Since the loop last had a turn.
  std::size_t emitted_ = 0;
  compress::Format format_ = {};
  State state_ = State::passing;
  /// The decompressor has not yet said that it needs more input.
  bool output_due_ = false;
  bool running_ = false;
  /// Whether this burst of reads has had a message that ended here, and one that went on.
  bool burst_consumed_ = false;
  bool burst_emitted_ = false;
};

extern template class Decompressing<RequestHead, ResponseHead>;
extern template class Decompressing<ResponseHead, RequestHead>;

}  // namespace detail

/// Decompresses the bodies that a client reads, and removes `Content-Encoding` and the compressed
/// `Content-Length`. It adds `Accept-Encoding` to a request that has none and no `Range`.
///
///     pipeline.add_last<ClientCodec>();
///     pipeline.add_last<ResponseDecompressor>();
///
/// It takes one exchange at a time. A response in an unknown coding, or in several, passes as it
/// is. A body that is corrupt, cut short or past a limit raises an error and gets no `End`.
///
/// Loop-only. Its pipeline owns it.
class ResponseDecompressor final : public detail::Decompressing<ResponseHead, RequestHead> {
 public:
  using Options = DecompressionLimits;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ResponseDecompressor(const DecompressionLimits& limits = {}) : Decompressing(limits) {}

 private:
  Result<std::optional<compress::Format>> format_of(const ResponseHead& head) override;
  void prepare(RequestHead& head) override;
  void report(Context& ctx, const Error& error, bool has_begun) override;

  bool is_head_ = false;
  bool is_connect_ = false;
};

/// Decompresses the bodies that a server reads, and removes `Content-Encoding` and the compressed
/// `Content-Length`.
///
///     pipeline.add_last<ServerCodec>();
///     pipeline.add_last<RequestDecompressor>({.max_size = 1 << 20});
///
/// It answers an unknown coding, or several, with 415, a body that is corrupt or cut short with
/// 400, and one past a limit with 413. Handlers that have had the head then get the error in place
/// of `End`, and the channel closes.
///
/// Loop-only. Its pipeline owns it.
class RequestDecompressor final : public detail::Decompressing<RequestHead, ResponseHead> {
 public:
  using Options = DecompressionLimits;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit RequestDecompressor(const DecompressionLimits& limits = {}) : Decompressing(limits) {}

 private:
  Result<std::optional<compress::Format>> format_of(const RequestHead& head) override;
  void prepare(ResponseHead& head) override;
  void report(Context& ctx, const Error& error, bool has_begun) override;

  bool is_answered_ = false;
};

}  // namespace seine::http
