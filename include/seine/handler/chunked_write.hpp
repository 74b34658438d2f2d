#pragma once

#include <cstddef>
#include <utility>

#include "seine/handler/chunked_source.hpp"
#include "seine/handler/detail/write_backlog.hpp"

namespace seine {

/// The options of a `ChunkedWriteHandler`.
struct ChunkedWriteOptions {
  /// How many bytes to ask a source for at a time: from 1 to 1 GiB.
  std::size_t chunk_size = std::size_t{32} << 10;
  /// Treat a `FileRegion` as a source, so that the handlers towards the head see its bytes. When
  /// off, it is passed on in its turn, to be sent without a copy.
  bool copy_file_regions = true;
};

/// Writes each `ChunkedSource` as `Bytes`, and pulls it only while the channel is writable.
///
///     pipeline.add_last<ChunkedWriteHandler>();  // in the initializer
///     ctx.write(ChunkedSource(std::make_unique<std::ifstream>("dump.sql")),
///               [&ctx](const Result<void>&) { ctx.close(); });
///
/// Later writes wait behind a source. So do `close` and `shutdown_output`, for `close_timeout`, and
/// the close at the end of the peer's stream; `abort` does not. The completion succeeds once the
/// kernel has the last byte.
///
/// A source that fails leaves a gap in the stream. So its error is raised, fails the writes behind
/// it too, and the channel closes. Removing the handler with a source unfinished does the same.
/// Loop-only. Its pipeline owns it.
class ChunkedWriteHandler final
    : public detail::BackloggedHandler<OutboundHandler<Bytes, Message>> {
 public:
  using Options = ChunkedWriteOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ChunkedWriteHandler(const ChunkedWriteOptions& options = {});

  void handler_added(Context& ctx) override { attach(ctx); }
  void handler_removed(Context& ctx) override;
  void finish_output(Context& ctx) override;
  void channel_writability_changed(Context& ctx) override;

  void write(Context& ctx, Bytes data, Completion&& done) override {
    if (is_clear()) return ctx.write(std::move(data), std::move(done));
    hold(std::move(data), std::move(done), message_overhead);
  }

  void write(Context& ctx, Message message, Completion&& done) override;

 private:
  bool release_front(Context& ctx) override;
  [[nodiscard]] bool has_room(Context& ctx) const;
  Result<Chunk> pull();
  void suspend(Context& ctx, const Future<void>& ready);

  ChunkedWriteOptions options_;
  std::size_t sources_ = 0;
  bool suspended_ = false;
  /// How the future that the source last waited for has ended.
  Result<void> resumed_;
};

}  // namespace seine
