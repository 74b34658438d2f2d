#include "call_handler.hpp"

#include <algorithm>

#include "call.hpp"
#include "seine/base/text.hpp"

namespace seine::http::detail {

bool is_refusal(const Error& error) {
  return error == Errc::invalid_argument || error == Errc::frame_too_long;
}

void HoldWriteFailures::write(Context& ctx, Bytes piece, Completion&& done) {
  ctx.write(std::move(piece), [this, &ctx, done = std::move(done)](const Result<void>& it) mutable {
    if (!it && !ctx.is_closing() && !is_refusal(it.error()))
      return failed_.push_back(std::move(done));
    done.finish(it);
  });
}

void HoldWriteFailures::channel_inactive(Context& ctx) {
  ctx.fire_channel_inactive();
  for (Completion& done : std::exchange(failed_, {})) done.finish(failure(Errc::closed_channel));
}

void CallHandler::handler_added(Context& ctx) {
  ctx_ = &ctx;
  stall_timer_ = ctx.timer([this, &ctx] { check_stall(ctx); });
}

void CallHandler::attach(const std::shared_ptr<Call>& call) {
  call_ = call;
  moved_at_ = ctx_->loop().now();
  if (stall_timeout_ > Duration::zero()) stall_timer_.arm(stall_timeout_ / 4);
  call->write_request(*ctx_);
}

void CallHandler::detach() noexcept {
  stall_timer_.cancel();
  call_.reset();
}

// Each takes its own reference, since the call may detach.

void CallHandler::channel_read(Context& /*ctx*/, ResponseHead head) {
  if (const std::shared_ptr<Call> call = call_) call->on_head(head);
}

void CallHandler::channel_read(Context& ctx, Bytes piece) {
  if (const std::shared_ptr<Call> call = call_) call->on_piece(std::move(piece), ctx);
}

void CallHandler::channel_read(Context& ctx, End end) {
  if (const std::shared_ptr<Call> call = call_) {
    call->on_end(end, !ctx.is_closing() && codec_ && codec_->is_reusable());
  }
}

void CallHandler::channel_read_complete(Context& ctx) { moved_at_ = ctx.loop().now(); }

void CallHandler::user_event_triggered(Context& ctx, Message event) {
  const auto* const interim = event.get_if<InterimResponse>();
  if (!interim) return ctx.fire_user_event_triggered(std::move(event));
  if (const std::shared_ptr<Call> call = call_) call->on_interim(interim->head);
}

void CallHandler::exception_caught(Context& ctx, const Error& error) {
  // The codec takes a connection that was aborted for want of memory for one that the server
  // closed.
  const std::optional<Error> reason = ctx.channel().close_reason();
  report(reason == std::errc::not_enough_memory ? *reason : error);
  if (!ctx.is_closing()) ctx.abort();
}

void CallHandler::channel_inactive(Context& ctx) {
  report(ctx.channel().close_reason().value_or(Errc::closed_channel));
  ctx.fire_channel_inactive();
}

void CallHandler::report(const Error& error) {
  if (const std::shared_ptr<Call> call = std::move(call_)) call->on_connection_error(error);
}

void CallHandler::check_stall(Context& ctx) {
  const TimePoint now = ctx.loop().now();
  const Channel channel = ctx.channel();
  const std::uint64_t progress = channel.output_progress();
  if (std::exchange(output_progress_, progress) != progress) moved_at_ = now;
  if (now - std::max(moved_at_, channel.reading_since().value_or(now)) < stall_timeout_) {
    return stall_timer_.arm(stall_timeout_ / 4);
  }
  exception_caught(ctx, {Errc::read_timeout,
                         "nothing has moved: option stall_timeout is " + describe(stall_timeout_)});
}

}  // namespace seine::http::detail
