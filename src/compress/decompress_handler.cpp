// This is no `Decoder`, which runs only while it has input: a few bytes that the library has
// already consumed can stand for megabytes of output, and a pause must hold those back too.

#include <cstdint>
#include <utility>

#include "seine/channel/events.hpp"
#include "seine/channel/pipeline.hpp"
#include "seine/compress/handlers.hpp"

namespace seine::compress {
namespace {

/// After this much output, the loop's other channels get a turn.
constexpr std::size_t output_per_turn = std::size_t{1} << 20;

DecompressOptions without_default_total(DecompressOptions options) {
  options.max_output = options.max_output.value_or(UINT64_MAX);
  return options;
}

Result<Bytes> next_piece(Decompressor& decompressor, Bytes& input) try {
  return decompressor.decompress(input);
} catch (...) {
  return failure(Error::from_current_exception());
}

}  // namespace

DecompressHandler::DecompressHandler(const DecompressOptions& options)
    : decompressor_(without_default_total(options)), stop_at_end_(options.stop_at_end) {}

void DecompressHandler::channel_read(Context& ctx, Bytes data) {
  if (discarding_) return;
  unread_.append(std::move(data));
  burst_read_ = output_due_ = true;
  run(ctx);
}

void DecompressHandler::run(Context& ctx) {
  if (std::exchange(running_, true)) return;
  while (output_due_ && !ctx.is_removed() && !ctx.is_reading_paused()) {
    if (ctx.has_failed()) {
      discard_input();
    } else if (emitted_ >= output_per_turn && !ctx.is_closing()) {
      // It ends in a task, which resumes this.
      ctx.pause_reading().reset();
    } else {
      emit_next(ctx);
    }
  }
  running_ = false;
  if (shutdown_held_ && !output_due_) end_input(ctx);
}

void DecompressHandler::emit_next(Context& ctx) {
  Result<Bytes> piece = next_piece(decompressor_, unread_);
  if (!piece) {
    discard_input();
    ctx.fire_exception_caught(piece.error());
  } else if (!piece->empty()) {
    emitted_ += piece->size();
    ctx.fire_channel_read(std::move(*piece));
  } else if (stop_at_end_ && decompressor_.is_finished()) {
    ctx.pipeline().remove(ctx);
  } else {
    output_due_ = false;
    // Lets go of the block that it was read into.
    unread_ = {};
  }
}

void DecompressHandler::discard_input() noexcept {
  discarding_ = true;
  output_due_ = false;
  unread_ = {};
}

void DecompressHandler::channel_read_complete(Context& ctx) {
  // A burst that a pause has cut short is judged when the rest has been decompressed.
  if (!output_due_) {
    const bool starved = std::exchange(burst_read_, false) && emitted_ == 0 && !discarding_;
    // Whoever asked for that read is waiting for a message.
    if (starved && !ctx.channel().auto_read()) ctx.read();
  }
  if (emitted_ > 0) burst_read_ = false;
  emitted_ = 0;
  ctx.fire_channel_read_complete();
}

void DecompressHandler::channel_reading_resumed(Context& ctx) {
  // Later handlers hold older input, and would pile up more if they did not get rid of it first.
  ctx.fire_channel_reading_resumed();
  if (!output_due_ || running_ || ctx.is_removed() || ctx.is_reading_paused()) return;
  if (std::exchange(emitted_, 0) > 0) burst_read_ = false;
  run(ctx);
  channel_read_complete(ctx);
}

void DecompressHandler::user_event_triggered(Context& ctx, Message event) {
  if (event.is<InputShutdown>()) {
    shutdown_held_ = true;
    run(ctx);
  } else if (event.is<InputShutdownReadComplete>() && shutdown_held_) {
    read_complete_held_ = true;
  } else {
    ctx.fire_user_event_triggered(std::move(event));
  }
}

void DecompressHandler::channel_inactive(Context& ctx) {
  // What a pause still holds back is dropped, and says nothing of how the stream would have ended.
  if (output_due_ || ctx.was_closed_by_this_side()) discard_input();
  end_input(ctx);
  ctx.fire_channel_inactive();
}

void DecompressHandler::end_input(Context& ctx) {
  if (!std::exchange(discarding_, true) && !ctx.has_failed()) {
    if (const Result<void> ended = decompressor_.check_end(); !ended) {
      ctx.fire_exception_caught(ended.error());
    }
  }
  if (std::exchange(emitted_, 0) > 0) ctx.fire_channel_read_complete();
  pass_held_events(ctx);
}

void DecompressHandler::pass_held_events(Context& ctx) {
  if (std::exchange(shutdown_held_, false)) ctx.fire_user_event_triggered(InputShutdown{});
  if (std::exchange(read_complete_held_, false)) {
    ctx.fire_user_event_triggered(InputShutdownReadComplete{});
  }
}

void DecompressHandler::handler_removed(Context& ctx) {
  if (!unread_.empty()) {
    ctx.fire_channel_read(std::exchange(unread_, {}));
    ctx.fire_channel_read_complete();
  }
  pass_held_events(ctx);
}

}  // namespace seine::compress
