#include "channel/progress_watch.hpp"

#include <algorithm>

#include "base/report.hpp"
#include "base/text.hpp"
#include "channel/channel_core.hpp"

namespace seine::detail {
namespace {

/// Counting checks, and not time, keeps a loop that was held up from blaming its peers.
constexpr int checks_per_period = 8;

}  // namespace

Error stall_error(Duration stall_timeout) {
  return explained(Errc::write_stalled, [&] {
    return "the peer has stopped reading: option stall_timeout is " + describe(stall_timeout);
  });
}

ProgressWatch::ProgressWatch(ChannelCore& channel, Runnable on_stall, Runnable on_idle)
    : channel_(channel),
      on_stall_(std::move(on_stall)),
      on_idle_(std::move(on_idle)),
      timer_(channel.event_loop(), [this] { check(); }) {}

void ProgressWatch::start(Duration period, std::size_t least) {
  if (timer_.is_armed()) return;
  interval_ = period / checks_per_period;
  least_ = least;
  mark_.reset();
  timer_.arm(interval_);
}

void ProgressWatch::check() {
  if (!channel_.is_open() || channel_.pending_bytes() == 0) {
    if (on_idle_) on_idle_();
    return;
  }
  // Signed, since the kernel may hold bytes that are not yet counted as sent.
  const auto taken = static_cast<std::int64_t>(channel_.output_progress());
  // It falls while a Unix socket fills, since the kernel counts its overhead too.
  if (mark_) mark_ = std::min(*mark_, taken);
  if (!mark_ || std::cmp_greater_equal(taken - *mark_, least_)) {
    mark_ = taken;
    idle_checks_ = 0;
  } else if (++idle_checks_ == checks_per_period) {
    return on_stall_();
  }
  timer_.arm(interval_);
}

}  // namespace seine::detail
