#include "seine/codec/decoder.hpp"

#include <algorithm>
#include <string>

#include "codec/decoding.hpp"
#include "seine/base/text.hpp"
#include "seine/channel/events.hpp"

namespace seine {
namespace {

[[gnu::cold]] void raise_decoder_error(Context& ctx) {
  detail::raise_at(ctx, detail::current_decoder_error());
}

}  // namespace

Decoder::Decoder(std::size_t max_unread) : max_unread_(max_unread) {
  if (max_unread == 0) Error(Errc::invalid_option, "option max_unread must be at least 1").raise();
}

void Decoder::channel_read(Context& ctx, Bytes data) {
  burst_read_ = true;
  if (decoding_) {
    reentered_.write(data);
    return;
  }
  unread_.append(std::move(data));
  run(ctx);
}

void Decoder::run(Context& ctx) {
  decoding_ = true;
  bool threw = false;
  bool backlogged = false;
  do {
    if (!reentered_.empty()) unread_.append(reentered_.freeze());
    const std::size_t before = unread_.size();
    try {
      if (!threw || backlogged) decode_unread(ctx);
    } catch (...) {
      threw = true;
      burst_emitted_ |= emitted_;
      raise_decoder_error(ctx);
    }
    // A throw and single decoding leave bytes for the next input, which a peer could pile up.
    backlogged =
        unread_.size() >= std::min(max_unread_, default_max_unread) && unread_.size() < before;
  } while (backlogged || !reentered_.empty());
  decoding_ = false;

  if (at_boundary_) enforce_boundary(ctx);
  if (unread_.empty() || ctx.has_failed()) unread_ = {};
  if (ctx.is_removed()) return finish_removal(ctx);
  if (end_pending_ && !held_by_pause_) end_input(ctx);
}

void Decoder::decode_unread(Context& ctx) {
  const SliceBatch batch(unread_);
  held_by_pause_ = false;
  while ((!unread_.empty() || call_due_) && !at_boundary_ && !ctx.is_removed() &&
         !ctx.has_failed()) {
    if (ctx.is_reading_paused()) {
      held_by_pause_ = true;
      return;
    }
    const std::size_t before = unread_.size();
    const bool was_due = std::exchange(call_due_, false);
    emitted_ = false;
    must_return_ = single_decode_;
    if (before < max_unread_) {
      decode(ctx, unread_);
    } else {
      decode_within_limit(ctx, was_due);
    }
    burst_emitted_ |= emitted_;
    if (call_due_) continue;
    if (unread_.size() == before && !was_due) {
      if (emitted_ && !ctx.is_removed()) Error(Errc::no_progress).raise();
      // It may have paused in order to get the same bytes later.
      held_by_pause_ = ctx.is_reading_paused();
      return;
    }
    if (single_decode_ && emitted_ && !end_pending_) return;
  }
}

/// Hides the excess, so that the verdict is the same however the input was split.
void Decoder::decode_within_limit(Context& ctx, bool was_due) {
  Bytes window = unread_.slice(0, max_unread_);
  // The next message must have a whole window too.
  must_return_ = true;
  try {
    decode(ctx, window);
  } catch (...) {
    // All of it goes if nothing did, or a decoder that keeps throwing would keep all its input.
    unread_.skip(window.size() < max_unread_ ? max_unread_ - window.size() : max_unread_);
    throw;
  }
  if (window.size() < max_unread_) return unread_.skip(max_unread_ - window.size());
  if (was_due || call_due_ || ctx.is_reading_paused() || ctx.is_removed()) return;
  unread_.skip(max_unread_);
  if (emitted_) Error(Errc::no_progress).raise();
  ctx.fire_exception_caught({Errc::frame_too_long, "frame too long: option max_unread is " +
                                                       std::to_string(max_unread_)});
}

void Decoder::channel_read_complete(Context& ctx) {
  if (!decoding_) unread_.compact();
  // A burst that a pause has cut short is judged when the rest has been decoded.
  if (!held_by_pause_) {
    const bool starved = std::exchange(burst_read_, false) && !burst_emitted_;
    burst_emitted_ = false;
    // Whoever asked for that read is waiting for a message.
    if (starved && !ctx.channel().auto_read()) ctx.read();
  }
  ctx.fire_channel_read_complete();
}

void Decoder::channel_reading_resumed(Context& ctx) {
  // Later handlers hold older input, and would pile up more if they did not get rid of it first.
  ctx.fire_channel_reading_resumed();
  if (!held_by_pause_ || decoding_ || ctx.is_removed() || ctx.is_reading_paused()) return;
  run(ctx);
  if (!ended_ && !ctx.is_removed()) channel_read_complete(ctx);
}

void Decoder::user_event_triggered(Context& ctx, Message event) {
  if (event.is<InputShutdown>() && !ended_) {
    end_pending_ = shutdown_held_ = true;
    if (!decoding_) run(ctx);
  } else if (event.is<InputShutdownReadComplete>() && shutdown_held_) {
    read_complete_held_ = true;
  } else {
    if (event.is<InputBoundary>()) enforce_boundary(ctx);
    ctx.fire_user_event_triggered(std::move(event));
  }
}

void Decoder::enforce_boundary(Context& ctx) {
  at_boundary_ = must_return_ = decoding_;
  if (decoding_ || unread_.empty()) return;
  const Bytes early = std::exchange(unread_, {});
  call_due_ = false;
  ctx.fire_exception_caught(
      {Errc::malformed_input,
       "the peer did not wait for the switch of protocols, and sent " + quote(early.view())});
  // What the subclass remembers of those bytes no longer fits its input.
  if (!ctx.is_closing()) ctx.close();
}

void Decoder::channel_inactive(Context& ctx) {
  if (!ended_) {
    end_pending_ = true;
    if (!decoding_) run(ctx);
  }
  if (end_pending_ && held_by_pause_ && !decoding_ && !ctx.is_removed()) {
    unread_ = {};
    end_input(ctx);
  }
  ctx.fire_channel_inactive();
}

void Decoder::end_input(Context& ctx) {
  end_pending_ = false;
  ended_ = true;
  decoding_ = true;
  emitted_ = false;
  try {
    if (!ctx.has_failed()) decode_last(ctx, unread_);
  } catch (...) {
    raise_decoder_error(ctx);
  }
  decoding_ = false;
  unread_ = {};
  reentered_ = {};
  if (std::exchange(burst_emitted_, false) || emitted_) ctx.fire_channel_read_complete();
  if (ctx.is_removed()) return finish_removal(ctx);
  pass_held_events(ctx);
}

void Decoder::pass_held_events(Context& ctx) {
  if (std::exchange(shutdown_held_, false)) ctx.fire_user_event_triggered(InputShutdown{});
  if (std::exchange(read_complete_held_, false)) {
    ctx.fire_user_event_triggered(InputShutdownReadComplete{});
  }
}

void Decoder::decode_last(Context& ctx, Bytes& input) {
  if (input.empty() || ctx.was_closed_by_this_side()) return;
  ctx.fire_exception_caught({Errc::truncated_frame, "the stream ended inside a frame, with " +
                                                        std::to_string(input.size()) +
                                                        " bytes of it unread"});
}

void Decoder::handler_removed(Context& ctx) {
  must_return_ = true;
  if (!decoding_) finish_removal(ctx);
}

void Decoder::finish_removal(Context& ctx) {
  if (!unread_.empty()) {
    ctx.fire_channel_read(std::exchange(unread_, {}));
    ctx.fire_channel_read_complete();
  }
  pass_held_events(ctx);
  decoder_removed(ctx);
}

}  // namespace seine
