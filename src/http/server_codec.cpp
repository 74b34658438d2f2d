// How a server takes requests, one exchange after another.

#include "seine/http/server_codec.hpp"

#include <algorithm>

#include "fields.hpp"
#include "seine/channel/pipeline.hpp"

namespace seine::http {

ServerCodec::ServerCodec(const ServerCodecOptions& options)
    : options_(options), reader_(options.limits) {}

void ServerCodec::decode(Context& ctx, Bytes& input) try {
  if (finished_) return input.skip(input.size());
  if (reader_.is_in_body()) return decode_body(ctx, input);
  if (reply_ != Reply::none) {
    // So no more than one read of pipelined requests is ever held.
    pause_ = ctx.pause_reading();
    has_pipelined_ = true;
  } else if (exchange_.switches) {
    ctx.pipeline().remove(ctx);
  } else if (ctx.is_closing()) {
    input.skip(input.size());
  } else {
    decode_head(ctx, input);
  }
} catch (const detail::BadMessage& bad) {
  input.skip(input.size());
  refuse(ctx, bad.status, bad.error);
}

void ServerCodec::decode_head(Context& ctx, Bytes& input) {
  // A head's time counts from its first byte.
  progressed_ |= !reader_.is_in_head();
  std::optional<RequestHead> head = reader_.read_request(input);
  if (!head) return;
  const detail::Facts& facts = reader_.facts();
  const bool is_old = facts.is_old;
  has_pipelined_ |= reader_.is_at_end() && !input.empty();
  exchange_ = {.is_head = head->method == "HEAD",
               .is_connect = head->method == "CONNECT",
               .is_old = is_old,
               .may_upgrade = (facts.known & detail::upgrade) != 0 && !is_old,
               .continue_due = facts.expects_continue && !is_old && !reader_.is_at_end(),
               .closes = facts.closes() || (draining_ && !is_drain_delayed(ctx))};
  reply_ = Reply::awaited;
  emit(ctx, std::move(*head));
  if (reader_.is_at_end() && !finished_ && may_go_on(ctx)) return end_request(ctx);
  decode_again();
}

void ServerCodec::decode_body(Context& ctx, Bytes& input) {
  progressed_ = true;
  if (!reader_.is_at_end()) {
    if (exchange_.continue_due && options_.auto_continue && !ctx.is_closing()) send_continue(ctx);
    if (Bytes piece = reader_.read_body(input); !piece.empty()) {
      exchange_.continue_due = false;
      if (reader_.is_at_end()) decode_again();
      return emit(ctx, std::move(piece));
    }
    if (!reader_.is_at_end()) return;
  }
  end_request(ctx);
}

void ServerCodec::end_request(Context& ctx) {
  progressed_ = true;
  exchange_.continue_due = false;
  emit(ctx, reader_.take_end());
  // Only now, so that a handler that switches protocols here can still pause, or start TLS.
  reader_.expect_head();
  if (drain_held_ && exchange_.closes) pass_drain_on(ctx);
  advance(ctx);
}

/// Goes on to what follows the exchange, if that is over.
void ServerCodec::advance(Context& ctx) {
  if (reply_ != Reply::none || finished_ || ctx.is_removed()) return;
  if (reader_.is_in_body() && (reader_.is_at_end() || !exchange_.abandons_request)) return;
  hold_.reset();
  if (exchange_.switches) {
    timer_.cancel();
    // Otherwise `decode` does it, so that the unread bytes wait for the end of the pause.
    if (!ctx.is_reading_paused()) ctx.pipeline().remove(ctx);
  } else if (exchange_.closes) {
    finish(ctx);
  } else {
    exchange_ = {};
    if (draining_) give_grace(ctx);
  }
  pause_.reset();
}

void ServerCodec::finish(Context& ctx) {
  finished_ = true;
  ctx.close();
}

void ServerCodec::refuse(Context& ctx, int status, const Error& error) {
  if (!ctx.is_closing()) {
    if (reply_ == Reply::none && !reader_.is_in_body()) reply_ = Reply::awaited;
    finished_ = exchange_.closes = true;
    if (reply_ == Reply::awaited) write(ctx, status_response(status, error.message()), {});
    ctx.close();
  }
  finished_ = true;
  ctx.fire_exception_caught(error.with_context("HTTP request"));
}

bool ServerCodec::is_reading_request() const noexcept {
  return !finished_ && (reader_.is_in_head() || reader_.is_in_body());
}

/// So that a peer that has finished sending still gets its response.
void ServerCodec::hold_if_busy(Context& ctx) {
  if (!hold_ && (reply_ != Reply::none || is_reading_request())) hold_ = ctx.hold_open();
}

void ServerCodec::channel_read_complete(Context& ctx) {
  if (std::exchange(progressed_, false)) note_activity(ctx);
  hold_if_busy(ctx);
  Decoder::channel_read_complete(ctx);
}

void ServerCodec::decode_last(Context& ctx, Bytes& /*input*/) {
  if (is_reading_request()) {
    if (ctx.was_closed_by_this_side()) return;
    return refuse(ctx, 400, {Errc::truncated_frame, "the connection ended before the request did"});
  }
  hold_if_busy(ctx);
  // Then the channel does not close by itself, but only a tunnel has a use for it.
  if (ctx.is_closing() || !ctx.channel().options().allow_half_closure) return;
  exchange_.closes = true;
  advance(ctx);
}

void ServerCodec::decoder_removed(Context& ctx) {
  timer_.cancel();
  pause_.reset();
  hold_.reset();
  if (std::exchange(drain_held_, false) && !ctx.is_closing()) {
    ctx.fire_user_event_triggered(Draining{drain_deadline_});
  }
}

void ServerCodec::user_event_triggered(Context& ctx, Message event) {
  if (event.is<OutputShutdown>() && !exchange_.switches) {
    // No response can follow, so nothing is left to wait for but the body of an answered request.
    exchange_.closes = true;
    ctx.fire_user_event_triggered(std::move(event));
    if (ctx.is_removed()) return;
    return reply_ == Reply::none ? advance(ctx) : finish(ctx);
  }
  if (const auto* drain = event.get_if<Draining>()) return begin_drain(ctx, drain->deadline);
  Decoder::user_event_triggered(ctx, std::move(event));
}

void ServerCodec::begin_drain(Context& ctx, TimePoint deadline) {
  drain_deadline_ = std::min(drain_deadline_, deadline);
  delay_ends_ = std::min(delay_ends_, end_of_wait(ctx, options_.drain_delay));
  draining_ = drain_held_ = true;
  // Only a head can tell the client not to send another request.
  const bool may_get_request = (reply_ != Reply::awaited || is_drain_delayed(ctx)) &&
                               !exchange_.closes && !exchange_.switches && !finished_;
  may_get_request&& options_.drain_grace > Duration::zero() ? give_grace(ctx) : end_grace(ctx);
}

/// A wait within a drain leaves half of the time to what follows.
TimePoint ServerCodec::end_of_wait(Context& ctx, Duration wanted) const noexcept {
  const TimePoint now = ctx.loop().now();
  return deadline_after(now, std::min<Duration>(wanted, (drain_deadline_ - now) / 2));
}

bool ServerCodec::is_drain_delayed(Context& ctx) const noexcept {
  return has_pipelined_ && options_.drain_grace > Duration::zero() &&
         ctx.loop().now() < delay_ends_;
}

void ServerCodec::give_grace(Context& ctx) {
  grace_ends_ = end_of_wait(ctx, options_.drain_grace);
  arm(grace_ends_);
}

/// The exchange under way, if any, is the last.
void ServerCodec::end_grace(Context& ctx) {
  grace_ends_ = TimePoint::max();
  exchange_.closes = true;
  if (is_reading_request()) return;
  pass_drain_on(ctx);
  advance(ctx);
}

void ServerCodec::pass_drain_on(Context& ctx) {
  drain_held_ = false;
  grace_ends_ = TimePoint::max();
  hold_if_busy(ctx);
  ctx.fire_user_event_triggered(Draining{drain_deadline_});
}

void ServerCodec::break_response(Context& ctx) {
  ctx.break_output();
  reset_if_cut(ctx);
}

/// Only a reset tells a client that a body without a length is not whole.
void ServerCodec::reset_if_cut(Context& ctx) const {
  if (!exchange_.ends_at_close) return;
  if (reply_ != Reply::in_body && ctx.channel().pending_bytes() == 0) return;
  ctx.channel()
      .configure([](ChannelOptions& options) { options.socket.reset_on_close = true; })
      .add_listener([](const Result<void>& /*outcome*/) {});
}

/// For an abort, such as the one that ends a drain, which brings no `finish_output`.
void ServerCodec::close(Context& ctx, Completion&& done) {
  if (reply_ == Reply::in_body || ctx.loop().now() >= drain_deadline_) reset_if_cut(ctx);
  ctx.close(std::move(done));
}

void ServerCodec::finish_output(Context& ctx) {
  if (reply_ == Reply::in_body) break_response(ctx);
  if (reply_ == Reply::awaited && ctx.has_failed() && !ctx.is_input_broken()) {
    finished_ = exchange_.closes = true;
    write(ctx, status_response(500), {});
  }
}

}  // namespace seine::http
