#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "seine/channel/context.hpp"
#include "seine/compress/decompressor.hpp"
#include "seine/http/message.hpp"

namespace seine::http {

/// How far a compressed body may expand.
struct DecompressionOptions {
  /// The most bytes that a body may expand to. By default it is 64 MiB, but a response that comes
  /// in pieces is bound by the ratio alone.
  std::optional<std::uint64_t> max_output = {};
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
  explicit Decompressing(const DecompressionOptions& options);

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

  DecompressionOptions limits_;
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
  using Options = DecompressionOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ResponseDecompressor(const DecompressionOptions& options = {})
      : Decompressing(options) {}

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
///     pipeline.add_last<RequestDecompressor>({.max_output = 1 << 20});
///
/// It answers an unknown coding, or several, with 415, a body that is corrupt or cut short with
/// 400, and one past a limit with 413. Handlers that have had the head then get the error in place
/// of `End`, and the channel closes.
///
/// Loop-only. Its pipeline owns it.
class RequestDecompressor final : public detail::Decompressing<RequestHead, ResponseHead> {
 public:
  using Options = DecompressionOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit RequestDecompressor(const DecompressionOptions& options = {}) : Decompressing(options) {}

 private:
  Result<std::optional<compress::Format>> format_of(const RequestHead& head) override;
  void prepare(ResponseHead& head) override;
  void report(Context& ctx, const Error& error, bool has_begun) override;

  bool is_answered_ = false;
};

}  // namespace seine::http
