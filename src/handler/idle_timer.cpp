#include "seine/handler/detail/idle_timer.hpp"

#include <algorithm>
#include <optional>

namespace seine::detail {

Duration effective_period(Duration period) noexcept {
  if (period <= Duration::zero()) return {};
  return std::max<Duration>(period, std::chrono::milliseconds(1));
}

IdleTimer::IdleTimer(Duration period, bool watches_reads) noexcept
    : period_(effective_period(period)), watches_reads_(watches_reads) {}

bool IdleTimer::expire(Context& ctx) {
  // A channel that is sending its last bytes reads no more, and `close_timeout` bounds it.
  if (ctx.is_closing()) return false;
  const TimePoint now = ctx.loop().now();
  TimePoint since = last_activity_;
  if (watches_reads_) since = std::max(since, ctx.channel().reading_since().value_or(now));
  const TimePoint deadline = deadline_after(since, period_);
  const bool is_idle = deadline <= now;
  timer_.arm_at(is_idle ? deadline_after(now, period_) : deadline);
  return is_idle;
}

}  // namespace seine::detail
