#include "seine/handler/timeout.hpp"

#include "base/text.hpp"

namespace seine {

void ReadTimeoutHandler::start(Context& ctx) {
  timer_.start(ctx, [this](Context& idle, bool /*first*/) { time_out(idle); });
}

void ReadTimeoutHandler::time_out(Context& ctx) {
  timer_.stop();
  ctx.fire_exception_caught(
      {Errc::read_timeout, "read timed out: nothing arrived for " + describe(timer_.period())});
  if (!ctx.is_closing()) ctx.close();
}

WriteTimeoutHandler::Unfinished::Unfinished(Unfinished& successor, TimePoint due) noexcept
    : previous(successor.previous), next(&successor), deadline(due) {
  previous->next = next->previous = this;
}

void WriteTimeoutHandler::Unfinished::leave() noexcept {
  previous->next = next;
  next->previous = previous;
  previous = next = this;
}

void WriteTimeoutHandler::handler_added(Context& ctx) {
  timer_ = ctx.timer([this, &ctx] { expire(ctx); });
}

void WriteTimeoutHandler::watch(Context& ctx, Completion& done) {
  if (period_ == Duration::zero()) return;
  const TimePoint deadline = deadline_after(ctx.loop().now(), period_);
  done.tap([link = Unfinished(ring_, deadline)](const Result<void>&) {});
  if (!timer_.is_armed()) timer_.arm_at(deadline);
}

void WriteTimeoutHandler::expire(Context& ctx) {
  const Unfinished& oldest = *ring_.next;
  if (&oldest == &ring_ || !ctx.channel().is_open()) return;
  if (oldest.deadline > ctx.loop().now()) return timer_.arm_at(oldest.deadline);
  ctx.fire_exception_caught(
      {Errc::write_timeout, "write timed out: still unfinished after " + describe(period_)});
  // A close would wait for the very write that is stuck.
  ctx.abort();
}

}  // namespace seine
