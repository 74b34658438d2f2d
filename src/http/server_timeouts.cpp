// A server's time-outs. Activity only notes the time, and one timer catches up when it expires.

#include <algorithm>

#include "seine/base/text.hpp"
#include "seine/http/server_codec.hpp"

namespace seine::http {
namespace {

TimePoint deadline_or_never(TimePoint start, Duration timeout) noexcept {
  return timeout > Duration::zero() ? deadline_after(start, timeout) : TimePoint::max();
}

}  // namespace

void ServerCodec::handler_added(Context& ctx) {
  timer_ = ctx.timer([this, &ctx] { check_time(ctx); });
  note_activity(ctx);
  arm(deadline_or_never(waiting_since_, options_.send_timeout / 2));
}

void ServerCodec::note_activity(Context& ctx) {
  if (exchange_.switches && !reader_.is_in_body()) return;
  waiting_since_ = ctx.loop().now();
  arm(deadline_or_never(waiting_since_, input_timeout()));
}

Duration ServerCodec::input_timeout() const noexcept {
  if (reader_.is_in_head()) return options_.head_timeout;
  if (reader_.is_in_body()) return exchange_.continue_due ? Duration() : options_.body_timeout;
  // Without a body, the peer has its whole response, and no write would show that it has gone.
  return reply_ == Reply::none || writer_.is_dropping() ? options_.idle_timeout : Duration();
}

void ServerCodec::arm(TimePoint deadline) {
  if (deadline >= timer_due_) return;
  timer_due_ = deadline;
  timer_.arm_at(deadline);
}

void ServerCodec::check_time(Context& ctx) {
  timer_due_ = TimePoint::max();
  if (ctx.is_closing()) return;
  const TimePoint now = ctx.loop().now();
  if (has_stalled(ctx, now)) {
    finished_ = true;
    break_response(ctx);
    ctx.fire_exception_caught(
        {Errc::write_stalled,
         "HTTP response: the peer has stopped reading: option send_timeout is " +
             describe(options_.send_timeout)});
    return ctx.abort();
  }
  // The peer is not to blame for the time that reading was paused, unless it was for its own next
  // request.
  const TimePoint start =
      pause_ ? waiting_since_
             : std::max(waiting_since_, ctx.channel().reading_since().value_or(now));
  const TimePoint deadline = deadline_or_never(start, input_timeout());
  if (deadline <= now) return expire_input(ctx);
  arm(std::min(deadline, deadline_or_never(now, options_.send_timeout / 2)));
  if (now < grace_ends_) return arm(grace_ends_);
  reply_ != Reply::none&& is_drain_delayed(ctx) ? give_grace(ctx) : end_grace(ctx);
}

bool ServerCodec::has_stalled(Context& ctx, TimePoint now) {
  const Channel channel = ctx.channel();
  if (options_.send_timeout <= Duration::zero() || channel.pending_bytes() == 0) return false;
  const std::uint64_t progress = channel.output_progress();
  if (stuck_since_ && progress == stuck_progress_) {
    return now - *stuck_since_ >= options_.send_timeout;
  }
  const bool is_marked = stuck_since_.has_value();
  stuck_since_ = now;
  stuck_progress_ = progress;
  if (is_marked) return false;
  // The bytes may be with a later handler, whose source has none to give. Only a mark in the queue
  // tells whether it is the peer that they wait for.
  ctx.write_and_flush(Bytes(), [this](const Result<void>& /*sent*/) { stuck_since_.reset(); });
  return false;
}

void ServerCodec::expire_input(Context& ctx) {
  if (!is_reading_request()) return finish(ctx);
  refuse(ctx, 408,
         {Errc::read_timeout,
          (reader_.is_in_head() ? "the head is too slow: option head_timeout is "
                                : "the body has stalled: option body_timeout is ") +
              describe(input_timeout())});
}

}  // namespace seine::http
