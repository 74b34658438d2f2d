#include "seine/handler/chunked_write.hpp"

namespace seine {

ChunkedWriteHandler::ChunkedWriteHandler(const ChunkedWriteOptions& options)
    : BackloggedHandler(CloseBound::whole_wait), options_(options) {
  if (options.chunk_size == 0 || options.chunk_size > (std::size_t{1} << 30)) {
    Error(Errc::invalid_option, "option chunk_size must be from 1 to 1 GiB").raise();
  }
}

void ChunkedWriteHandler::handler_removed(Context& ctx) {
  if (is_holding() && sources_ > 0 && !ctx.is_closing()) {
    fail({Errc::illegal_state, "ChunkedWriteHandler was removed with a source unfinished"});
  }
  detach();
}

/// A close has bypassed it. The handlers towards the head must not end a cut stream as a whole one.
void ChunkedWriteHandler::finish_output(Context& ctx) {
  if (!is_holding() || ctx.has_failed()) return;
  if (sources_ == 0) return pass_all();
  fail({ctx.loop().is_shutting_down() ? Errc::loop_shut_down : Errc::aborted,
        "chunked write: the channel is closing with a source unfinished"});
}

void ChunkedWriteHandler::channel_writability_changed(Context& ctx) {
  if (ctx.is_writable()) wake();
  ctx.fire_channel_writability_changed();
}

void ChunkedWriteHandler::write(Context& ctx, Message message, Completion&& done) {
  if (auto* region = message.get_if<FileRegion>(); region && options_.copy_file_regions) {
    message = ChunkedSource(std::move(*region));
  }
  const bool is_source = message.is<ChunkedSource>();
  if (!is_source && is_clear()) return ctx.write(std::move(message), std::move(done));
  const std::size_t overhead =
      is_source || message.is<FileRegion>() ? source_overhead : message_overhead;
  if (hold(std::move(message), std::move(done), overhead) && is_source) ++sources_;
}

bool ChunkedWriteHandler::release_front(Context& ctx) {
  if (!front().is<ChunkedSource>()) {
    pass_front();
    return true;
  }
  if (suspended_) return false;
  if (resumed_ && !has_room(ctx)) {
    await_progress();
    return false;
  }
  Result<Chunk> chunk = pull();
  if (!is_holding() || ctx.is_closing()) return false;
  if (!chunk) {
    fail(chunk.error().with_context("chunked write"));
  } else if (chunk->ready_) {
    suspend(ctx, *chunk->ready_);
  } else if (chunk->is_last_) {
    --sources_;
    pass_last(chunk->data_.empty() ? Message() : Message(std::move(chunk->data_)));
  } else {
    pass_part(std::move(chunk->data_), 0);
  }
  return true;
}

bool ChunkedWriteHandler::has_room(Context& ctx) const {
  // It may never turn writable by itself: what any handler holds can keep it above the low mark,
  // and its output may have ended. So one chunk may always be on its way.
  return ctx.is_writable() || in_flight() == 0;
}

Result<Chunk> ChunkedWriteHandler::pull() {
  if (!resumed_) return failure(resumed_.error());
  // Out of the queue while it runs, since that may fail all that is held, as by removing this
  // handler.
  ChunkedSource source = std::move(front().get<ChunkedSource>());
  try {
    Result<Chunk> chunk = source.pull_(options_.chunk_size);
    if (is_holding()) front().get<ChunkedSource>() = std::move(source);
    if (chunk && chunk->data_.empty() && !chunk->is_last_ && !chunk->ready_) {
      return failure({Errc::no_progress,
                      "the source gave an empty chunk, in place of Chunk::last or Chunk::not_yet"});
    }
    return chunk;
  } catch (...) {
    return failure(Error::from_current_exception());
  }
}

void ChunkedWriteHandler::suspend(Context& ctx, const Future<void>& ready) {
  suspended_ = true;
  ctx.listen(ready, [this](Result<void> outcome) {
    suspended_ = false;
    resumed_ = std::move(outcome);
    wake();
  });
}

}  // namespace seine
