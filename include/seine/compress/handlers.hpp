#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "seine/buffer/buffer.hpp"
#include "seine/buffer/byte_queue.hpp"
#include "seine/channel/context.hpp"
#include "seine/channel/file_region.hpp"
#include "seine/compress/compressor.hpp"
#include "seine/compress/decompressor.hpp"

namespace seine::compress {

/// Compresses all the `Bytes` that a channel writes into one stream.
///
///     pipeline.add_last<CompressHandler>({.format = Format::zstd});
///
/// It holds writes, and reports them as held, until a flush. That passes them on with one sync
/// flush, and their completions succeed once the kernel has all that is needed to restore them.
///
/// Removal and the end of the channel's output finish the stream. After `abort` or an unhandled
/// error it stays unfinished, so that the peer can tell.
///
/// A `FileRegion` fails with `Errc::unsupported_message`. The constructor throws
/// `Errc::invalid_option`. Loop-only. Its pipeline owns it.
class CompressHandler final : public OutboundHandler<Bytes, FileRegion> {
 public:
  using Emits = Types<>;            ///< No message of its own.
  using Options = CompressOptions;  ///< Its options.

  /// By default, it writes gzip.
  explicit CompressHandler(const CompressOptions& options = {}) : compressor_(options) {}

  void write(Context& ctx, Bytes data, Completion&& done) override;
  void write(Context& ctx, FileRegion region, Completion&& done) override;
  void flush(Context& ctx) override;
  void finish_output(Context& ctx) override;
  void channel_inactive(Context& ctx) override;
  void handler_removed(Context& ctx) override;

 private:
  void hold(Bytes data);
  [[nodiscard]] std::size_t held_bytes() const noexcept;
  [[nodiscard]] std::optional<Error> refusal(const Context& ctx) const;
  Completion take_completions();
  Result<Bytes> compress_held(Flush flush);
  void pass_on(Context& ctx, Flush flush);
  void note_loss(const Error& error);

  Compressor compressor_;
  /// What is held, in this order. Short writes are copied together.
  ByteQueue held_;
  Buffer short_writes_;
  /// The completions of the writes since the last flush.
  std::vector<Completion> earlier_;
  Completion latest_;
  /// Why the stream takes no more: it has ended, or a part of it was lost.
  std::optional<Error> stopped_;
  /// How many writes of output are unfinished, and whether anyone waits for the last of them.
  std::size_t in_flight_ = 0;
  bool observed_ = false;
  bool unflushed_ = false;
};

/// Decompresses the `Bytes` that a channel reads, and emits the output in pieces.
///
///     pipeline.add_last<DecompressHandler>({.format = Format::zstd});
///
/// It makes no piece while reading is paused, and lets the loop do other work after each MiB. It
/// raises the failure of its `Decompressor` once, and discards the input from then on. If the
/// peer's input ends inside a stream, it raises `Errc::truncated_frame`.
///
/// With `stop_at_end`, it removes itself at the end of the stream. On removal, the input that it
/// has not consumed goes on as it is. The constructor throws `Errc::invalid_option`. Loop-only. Its
/// pipeline owns it.
class DecompressHandler final : public InboundHandler<Bytes> {
 public:
  using Emits = Types<Bytes>;         ///< The pieces of output.
  using Options = DecompressOptions;  ///< Its options.

  /// By default, it expects gzip.
  explicit DecompressHandler(const DecompressOptions& options = {});

  void channel_read(Context& ctx, Bytes data) override;
  void channel_read_complete(Context& ctx) override;
  void channel_reading_resumed(Context& ctx) override;
  void user_event_triggered(Context& ctx, Message event) override;
  void channel_inactive(Context& ctx) override;
  void handler_removed(Context& ctx) override;

 private:
  void run(Context& ctx);
  void emit_next(Context& ctx);
  void discard_input() noexcept;
  void end_input(Context& ctx);
  void pass_held_events(Context& ctx);

  Decompressor decompressor_;
  Bytes unread_;
  /// Since the burst of reads began.
  std::size_t emitted_ = 0;
  bool burst_read_ = false;
  bool stop_at_end_;
  bool running_ = false;
  /// The decompressor has not yet said that it needs more input.
  bool output_due_ = false;
  bool discarding_ = false;
  /// The events that end the input, while they wait behind output that a pause holds back.
  bool shutdown_held_ = false;
  bool read_complete_held_ = false;
};

}  // namespace seine::compress
