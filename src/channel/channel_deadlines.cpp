// How a channel copes with a peer that is slow to take its output.

#include <algorithm>

#include "base/report.hpp"
#include "base/text.hpp"
#include "channel/channel_core.hpp"

namespace seine::detail {
namespace {

constexpr std::size_t default_stop_reading_above = std::size_t{1} << 20;

}  // namespace

void ChannelCore::limit_drain(Duration timeout) {
  if (!is_open()) return;
  const TimePoint deadline = deadline_after(loop().now(), timeout);
  Deadlines& state = deadlines();
  if (deadline >= state.drain_ends) return;
  state.drain_ends = deadline;
  state.drain = EssentialTimer(event_loop(), [this, timeout] {
    const Error cause = explained(Errc::close_timeout, [&] {
      return std::to_string(unsent_bytes()) + " bytes were still unsent after " +
             seine::describe(timeout) + "; see option close_timeout";
    });
    abort(error_of("close", cause));
  });
  state.drain.arm_at(deadline);
}

void ChannelCore::lift_drain_limit() noexcept {
  if (!rare_ || !rare_->deadlines) return;
  rare_->deadlines->drain.cancel();
  rare_->deadlines->drain_ends = TimePoint::max();
}

std::size_t ChannelCore::stop_reading_mark() const noexcept {
  const std::size_t high = std::min(options().high_water_mark, SIZE_MAX / 4);
  // One peer may have a hundred streams.
  const std::size_t least =
      is_carried ? default_stop_reading_above / 4 : default_stop_reading_above;
  return options().stop_reading_above.value_or(accepted_ ? std::max(least, 4 * high) : SIZE_MAX);
}

void ChannelCore::review_slow_peer(std::size_t unsent) {
  const bool stop = !closing && unsent > stop_reading_mark();
  if (stop != is_reading_stopped()) rare().slow_peer_pause = stop ? pause_reading() : ReadPause();

  // A handler or a stream that waits for writability pauses long before the mark. Read time-outs
  // rest then too, so nothing else would end the wait.
  const bool waits_in_pause =
      !closing && unsent > 0 && !writable && pauses > 0 && stop_reading_mark() != SIZE_MAX;
  if (!(stop || waits_in_pause) || options().stall_timeout == Duration::zero()) {
    return cancel_stall_check();
  }
  std::optional<ProgressWatch>& watch = deadlines().stall;
  if (!watch) {
    watch.emplace(*this, [this] {
      // The end of such a pause, or of its output, does not stop the watch.
      if (!is_reading_stopped() && (pauses == 0 || unsent_bytes() == 0)) return;
      abort_for_failure(error_of("write", stall_error(options().stall_timeout)));
    });
  }
  watch->start(options().stall_timeout, 1);
}

void ChannelCore::cancel_stall_check() noexcept {
  if (!rare_ || !rare_->deadlines) return;
  if (std::optional<ProgressWatch>& watch = rare_->deadlines->stall) watch->stop();
}

ChannelCore::Deadlines& ChannelCore::deadlines() {
  std::unique_ptr<Deadlines>& state = rare().deadlines;
  if (!state) state = std::make_unique<Deadlines>();
  return *state;
}

}  // namespace seine::detail
