#include "connection.hpp"

#include <string>
#include <utility>

#include "seine/base/text.hpp"
#include "seine/channel/events.hpp"

namespace seine::websocket::detail {
namespace {

/// For a frame of our own. If it cannot be sent, the channel closes and remembers why.
Completion ignore_outcome() {
  return [](const Result<void>&) {};
}

Error lost(const Context& ctx) {
  std::string reason = "the connection ended without a Close frame";
  const std::optional<Error> cause = ctx.channel().close_reason();
  if (cause) reason += ": " + cause->message();
  return {cause && *cause != Errc::end_of_stream ? cause->code() : Errc::truncated_stream,
          std::move(reason)};
}

}  // namespace

Connection::Connection(Side side, const ConnectionOptions& agreed)
    : Codec(SIZE_MAX),  // The reader leaves at most a control frame unread.
      reader_(side, agreed),
      writer_(side, agreed),
      close_timeout_(agreed.close_timeout),
      ping_interval_(agreed.ping_interval),
      ping_timeout_(agreed.ping_timeout),
      side_(side) {}

void Connection::handler_added(Context& ctx) {
  timer_ = ctx.timer([this, &ctx] { output_ended_ ? give_up(ctx) : keep_alive(ctx); });
  if (ping_interval_ > Duration::zero()) timer_.arm(ping_interval_);
}

// Reading.

void Connection::decode(Context& ctx, Bytes& input) {
  if (input_ended_) return input.skip(input.size());
  heard_ = true;
  Checked<std::optional<Incoming>> read = reader_.read(input);
  if (!read) [[unlikely]] {
    input.skip(input.size());
    return fail(ctx, read.error());
  }
  if (!*read) return;
  Incoming& incoming = **read;
  if (incoming.opcode == Opcode::text) return emit(ctx, Text{std::move(incoming.payload)});
  if (incoming.opcode == Opcode::binary) return emit(ctx, Binary{std::move(incoming.payload)});
  on_control(ctx, std::move(incoming));
}

void Connection::on_control(Context& ctx, Incoming frame) {
  if (frame.opcode == Opcode::pong) {
    return ctx.fire_user_event_triggered(Pong{std::move(frame.payload)});
  }
  if (frame.opcode == Opcode::ping) {
    answer_ping(ctx, frame.payload);
    return ctx.fire_user_event_triggered(Ping{std::move(frame.payload)});
  }
  Checked<Close> close = parse_close(std::move(frame.payload));
  if (!close) return fail(ctx, close.error());
  peer_closed_ = true;
  end_output(ctx, close->code);
  end_input(ctx, {.code = close->code, .reason = std::move(close->reason), .is_clean = true}, {});
  close_if_done(ctx);
}

void Connection::decode_last(Context& ctx, Bytes& input) {
  stream_ended_ = true;
  const bool is_cut = !input_ended_ && (!input.empty() || reader_.is_inside_message());
  break_input(ctx, lost(ctx));
  if (is_cut && ctx.has_peer_finished()) {
    ctx.fire_exception_caught(
        {Errc::truncated_frame, "the stream ended inside a WebSocket frame or message"});
  }
  // A WebSocket cannot be half open, whatever the channel allows.
  if (!ctx.is_closing()) finish_output(ctx);
  close_if_done(ctx);
}

// Pings.

/// A peer that does not read has one pong queued for it, and then gets one for its latest ping.
void Connection::answer_ping(Context& ctx, Bytes payload) {
  if (output_ended_ || ctx.is_closing()) return;
  if (pong_queued_) {
    payload.compact();
    unanswered_ = std::move(payload);
  } else if (ctx.is_writable()) {
    send_control(ctx, Opcode::pong, std::move(payload), ignore_outcome());
  } else {
    pong_queued_ = true;
    send_control(ctx, Opcode::pong, std::move(payload), [this, &ctx](const Result<void>& sent) {
      pong_queued_ = false;
      std::optional<Bytes> latest = std::exchange(unanswered_, {});
      if (sent && latest) answer_ping(ctx, std::move(*latest));
    });
  }
}

void Connection::keep_alive(Context& ctx) {
  if (input_ended_ || ctx.is_closing()) return;
  const Channel channel = ctx.channel();
  const std::optional<TimePoint> reading_since = channel.reading_since();
  // After a pause, the pong may be there but not yet read.
  const bool has_paused = !reading_since || (awaits_pong_ && *reading_since > pinged_at_);
  if (std::exchange(heard_, false) || has_paused) {
    awaits_pong_ = false;
    return timer_.arm(ping_interval_);
  }
  const std::uint64_t before = std::exchange(progress_, channel.output_progress());
  if (!awaits_pong_) {
    awaits_pong_ = ping_timeout_ > Duration::zero();
    pinged_at_ = ctx.loop().now();
    timer_.arm(awaits_pong_ ? ping_timeout_ : ping_interval_);
    return send_control(ctx, Opcode::ping, {}, ignore_outcome());
  }
  // The ping may still be behind output that the peer is busy taking.
  if (progress_ != before && channel.pending_bytes() > 0) return timer_.arm(ping_timeout_);

  const Error error(Errc::read_timeout,
                    "the WebSocket peer did not answer a ping: option ping_timeout is " +
                        describe(ping_timeout_));
  end_output(ctx, close_code::internal_error);
  break_input(ctx, error);
  ctx.fire_exception_caught(error);
  close_channel(ctx);
}

void Connection::send_control(Context& ctx, Opcode opcode, Bytes payload, Completion&& done) {
  writer_.write_control(ctx, opcode, std::move(payload), std::move(done));
  // The application does not know that there is something to flush.
  if (!ctx.channel().options().auto_flush) ctx.flush();
}

// Writing.

void Connection::write(Context& ctx, Text text, Completion&& done) {
  if (output_ended_) return refuse_late_write(ctx, done);
  writer_.write_message(ctx, Opcode::text, std::move(text.data), std::move(done));
}

void Connection::write(Context& ctx, Binary binary, Completion&& done) {
  if (output_ended_) return refuse_late_write(ctx, done);
  writer_.write_message(ctx, Opcode::binary, std::move(binary.data), std::move(done));
}

void Connection::write(Context& ctx, Fragment part, Completion&& done) {
  if (output_ended_) return refuse_late_write(ctx, done);
  writer_.write_fragment(ctx, std::move(part), std::move(done));
}

void Connection::write(Context& ctx, Ping ping, Completion&& done) {
  if (output_ended_) return refuse_late_write(ctx, done);
  writer_.write_control(ctx, Opcode::ping, std::move(ping.data), std::move(done));
}

void Connection::write(Context& ctx, Pong pong, Completion&& done) {
  if (output_ended_) return refuse_late_write(ctx, done);
  writer_.write_control(ctx, Opcode::pong, std::move(pong.data), std::move(done));
}

void Connection::write(Context& ctx, Close close, Completion&& done) {
  if (output_ended_) return refuse_late_write(ctx, done);
  Result<Bytes> payload = encode_close(close);
  if (!payload) return ctx.complete(std::move(done), failure(payload.error()));
  end_output(ctx, std::move(*payload), std::move(done));
  close_if_done(ctx);
}

void Connection::write(Context& ctx, Bytes /*bytes*/, Completion&& done) {
  ctx.complete(std::move(done),
               failure({Errc::unsupported_message,
                        "Bytes cannot be written to a WebSocket; wrap them in Text or Binary"}));
}

void Connection::refuse_late_write(Context& ctx, Completion& done) {
  // Turns the channel unwritable, or a producer that writes while it is writable would never stop.
  if (ctx.is_writable()) (void)ctx.set_held_bytes(ctx.channel().options().high_water_mark + 1);
  // A reply that crosses a Close frame is routine, and must not cut the handshake short.
  const Error error(Errc::closed_channel, "write to a WebSocket: its Close frame has been sent");
  if (done.is_observed()) return ctx.complete(std::move(done), failure(error));
  done.finish(failure(error));
}

// Closing.

void Connection::user_event_triggered(Context& ctx, Message event) {
  // From the tail it comes back as a `close`, once the application is ready.
  draining_ |= event.is<Draining>();
  Decoder::user_event_triggered(ctx, std::move(event));
}

void Connection::close(Context& ctx, Completion&& done) {
  if (ctx.is_closing()) return ctx.close(std::move(done));
  if (done) closers_.push_back(std::move(done));
  // A shutdown cancels a channel's task, which then closes it before the loop does.
  const bool is_leaving = draining_ || ctx.loop().is_shutting_down();
  const std::uint16_t code = is_leaving ? close_code::going_away : close_code::normal;
  end_output(ctx, ctx.is_output_broken() ? close_code::internal_error : code);
  // A drain that has waited for an `OpenHold` has stopped reading for good.
  if (draining_ && ctx.is_reading_paused()) return close_channel(ctx);
  close_if_done(ctx);
}

void Connection::finish_output(Context& ctx) {
  end_output(ctx, ctx.is_output_broken() ? close_code::internal_error : close_code::going_away);
}

void Connection::exception_caught(Context& ctx, const Error& error) {
  // Many peers end a finished conversation with a reset, or without closing TLS.
  if (peer_closed_) return close_channel(ctx);
  ctx.fire_exception_caught(error);
}

void Connection::channel_inactive(Context& ctx) {
  timer_.cancel();
  // There is no `decode_last` then.
  if (ctx.has_failed()) break_input(ctx, lost(ctx));
  for (Completion& done : std::exchange(closers_, {})) ctx.close(std::move(done));
  Decoder::channel_inactive(ctx);
}

void Connection::end_output(Context& ctx, std::uint16_t code) {
  if (!output_ended_) end_output(ctx, *encode_close({.code = code}), ignore_outcome());
}

void Connection::end_output(Context& ctx, Bytes payload, Completion&& done) {
  output_ended_ = true;
  timer_.cancel();
  if (close_timeout_ > Duration::zero() && !ctx.is_closing()) timer_.arm(close_timeout_);
  send_control(ctx, Opcode::close, std::move(payload), std::move(done));
  if (!ctx.channel().auto_read()) ctx.read();
}

void Connection::end_input(Context& ctx, Closed closed, const Result<void>& outcome) {
  if (std::exchange(input_ended_, true)) return;
  reader_.discard();
  ctx.fire_user_event_triggered(std::move(closed));
  ctx.fire_user_event_triggered(MessagesEnded{outcome});
}

void Connection::break_input(Context& ctx, const Error& error, std::uint16_t code) {
  end_input(ctx, {.code = code, .reason = error.message()}, failure(error));
}

void Connection::fail(Context& ctx, const Violation& violation) {
  end_output(ctx, violation.code);
  break_input(ctx, violation.error, violation.code);
  ctx.fire_exception_caught(violation.error);
  close_if_done(ctx);
}

void Connection::give_up(Context& ctx) {
  break_input(ctx, {Errc::close_timeout,
                    "the peer did not answer the Close frame: option close_timeout is " +
                        describe(close_timeout_)});
  close_channel(ctx);
}

void Connection::close_if_done(Context& ctx) {
  if (output_ended_ && input_ended_ && (side_ == Side::server || stream_ended_)) close_channel(ctx);
}

void Connection::close_channel(Context& ctx) {
  timer_.cancel();
  for (Completion& done : std::exchange(closers_, {})) ctx.close(std::move(done));
  if (!ctx.is_closing()) ctx.close();
}

}  // namespace seine::websocket::detail
