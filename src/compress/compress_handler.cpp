// A write from here can run any handler, which may write, close or remove this one. So each step
// settles its state first, and then passes all its output on as one message. That also lets the
// output of one large write count as the largest message, as the write itself would have.

#include <utility>

#include "seine/compress/handlers.hpp"

namespace seine::compress {
namespace {

/// As in a channel's own queue: what a completion counts, which writes are copied, and how much
/// goes on without waiting for the flush.
constexpr std::size_t completion_bytes = 96;
constexpr std::size_t max_short_write = 1024;
constexpr std::size_t early_bytes = std::size_t{256} << 10;

}  // namespace

void CompressHandler::write(Context& ctx, Bytes data, Completion&& done) {
  if (const std::optional<Error> error = refusal(ctx)) {
    return ctx.complete(std::move(done), failure(*error));
  }
  const Result<void> counted =
      ctx.set_held_bytes(held_bytes() + data.size() + (done ? completion_bytes : 0));
  if (!counted) return ctx.complete(std::move(done), counted);

  hold(std::move(data));
  if (latest_) earlier_.push_back(std::move(latest_));
  latest_ = std::move(done);
  unflushed_ = true;
  // Only a channel that gets the bytes can stop reading for a slow peer. But while it is writable
  // they stay, or data that shrinks to nothing would never make a producer stop.
  if (held_.size() + short_writes_.size() >= early_bytes && !ctx.is_writable()) {
    pass_on(ctx, Flush::none);
  }
}

void CompressHandler::write(Context& ctx, FileRegion /*region*/, Completion&& done) {
  ctx.complete(std::move(done),
               failure({Errc::unsupported_message,
                        "CompressHandler cannot compress a FileRegion; write the file as Bytes"}));
}

void CompressHandler::hold(Bytes data) {
  if (data.size() <= max_short_write) {
    short_writes_.write(data);
    return;
  }
  held_.push(short_writes_.freeze());
  data.compact();
  held_.push(std::move(data));
}

std::size_t CompressHandler::held_bytes() const noexcept {
  const std::size_t completions = earlier_.size() + (latest_ ? 1 : 0);
  return held_.size() + short_writes_.size() + completions * completion_bytes;
}

std::optional<Error> CompressHandler::refusal(const Context& ctx) const {
  if (ctx.is_closing()) return Errc::closed_channel;
  return stopped_;
}

void CompressHandler::flush(Context& ctx) {
  while (unflushed_) pass_on(ctx, Flush::sync);
  ctx.flush();
}

/// As in a channel's own queue, the latest write decides whether a failure counts as seen.
Completion CompressHandler::take_completions() {
  Completion done = std::move(latest_);
  if (!earlier_.empty()) {
    done.tap([earlier = std::exchange(earlier_, {})](const Result<void>& outcome) mutable {
      for (Completion& each : earlier) each.finish(outcome);
    });
  }
  return done;
}

Result<Bytes> CompressHandler::compress_held(Flush flush) try {
  held_.push(short_writes_.freeze());
  Bytes output;
  do {
    Bytes input = held_.pop();
    const Flush mode = held_.empty() ? flush : Flush::none;
    for (Bytes piece; !(piece = compressor_.compress(input, mode)).empty();) {
      output.append(std::move(piece));
    }
  } while (!held_.empty());
  return output;
} catch (...) {
  return failure(Error::from_current_exception());
}

void CompressHandler::pass_on(Context& ctx, Flush flush) {
  const bool ends_writes = flush != Flush::none && std::exchange(unflushed_, false);
  Completion done = ends_writes ? take_completions() : Completion();

  const std::optional<Error> refused = refusal(ctx);
  Result<Bytes> output = refused ? failure(*refused) : compress_held(flush);
  held_.clear();
  short_writes_ = {};
  (void)ctx.set_held_bytes(held_bytes());
  if (!output) {
    note_loss(output.error());
    if (ends_writes) ctx.complete(std::move(done), failure(output.error()));
    return;
  }
  if (flush == Flush::finish) {
    stopped_ = Errc::closed_channel;
    // Frees the library's memory, since the channel may go on reading for long.
    compressor_ = Compressor();
  }
  if (output->empty() && !done) return;
  // Output that ends no write raises no failure of its own, nor hides that of the one before it.
  if (!ends_writes && (in_flight_ == 0 || observed_)) done = [](const Result<void>&) {};
  observed_ = done.is_observed();
  ++in_flight_;
  done.tap([this](const Result<void>& outcome) {
    --in_flight_;
    if (!outcome) note_loss(outcome.error());
  });
  ctx.write(std::move(*output), std::move(done));
}

/// A channel may outlive a write that fails, but the peer could not decompress what followed it.
void CompressHandler::note_loss(const Error& error) {
  // Nothing was sent, so the stream can start again.
  if (error == Errc::not_connected) return compressor_.reset();
  if (!stopped_) stopped_ = error.with_context("a part of the compressed stream was lost");
}

void CompressHandler::finish_output(Context& ctx) {
  if (!ctx.is_output_broken()) pass_on(ctx, Flush::finish);
}

void CompressHandler::channel_inactive(Context& ctx) {
  // Fails what is held, while there are handlers to hear of it.
  if (unflushed_) pass_on(ctx, Flush::sync);
  ctx.fire_channel_inactive();
}

void CompressHandler::handler_removed(Context& ctx) {
  pass_on(ctx, ctx.is_output_broken() ? Flush::sync : Flush::finish);
}

}  // namespace seine::compress
