// How a channel copes with a peer that is slow to take its output.

#include <algorithm>

#include "base/text.hpp"
#include "channel/channel_core.hpp"

namespace seine::detail {
namespace {

constexpr std::size_t default_stop_reading_above = std::size_t{1} << 20;
constexpr int stall_checks_per_timeout = 4;

}  // namespace

void ChannelCore::limit_drain(Duration timeout) {
  if (!is_open()) return;
  const TimePoint deadline = deadline_after(loop().now(), timeout);
  Deadlines& state = deadlines();
  if (deadline >= state.drain_ends) return;
  state.drain_ends = deadline;
  state.drain = EssentialTimer(event_loop(), [this, timeout] {
    abort(error_of("close", {Errc::close_timeout,
                             std::to_string(unsent_bytes()) + " bytes were still unsent after " +
                                 detail::describe(timeout) + "; see option close_timeout"}));
  });
  state.drain.arm_at(deadline);
}

void ChannelCore::lift_drain_limit() noexcept {
  if (!rare_ || !rare_->deadlines) return;
  rare_->deadlines->drain.cancel();
  rare_->deadlines->drain_ends = TimePoint::max();
}

void ChannelCore::review_slow_peer(std::size_t unsent) {
  const std::size_t high = std::min(options().high_water_mark, SIZE_MAX / 4);
  const std::size_t usual = accepted_ ? std::max(default_stop_reading_above, 4 * high) : SIZE_MAX;
  const bool stop = !closing && unsent > options().stop_reading_above.value_or(usual);
  if (stop != is_reading_stopped()) rare().slow_peer_pause = stop ? pause_reading() : ReadPause();

  if (!stop || options().stall_timeout == Duration::zero()) return cancel_stall_check();
  if (Deadlines& state = deadlines(); !state.stall_check.is_armed()) {
    state.stall_check = EssentialTimer(event_loop(), [this] { check_stall(); });
    state.last_progress = loop().now();
    state.progress = output_progress();
    state.stall_check.arm(options().stall_timeout / stall_checks_per_timeout);
  }
}

void ChannelCore::check_stall() {
  Deadlines& state = deadlines();
  const Duration timeout = options().stall_timeout;
  if (const std::uint64_t progress = output_progress();
      std::exchange(state.progress, progress) != progress) {
    state.last_progress = loop().now();
  }
  if (loop().now() < deadline_after(state.last_progress, timeout)) {
    return state.stall_check.arm(timeout / stall_checks_per_timeout);
  }
  abort_for_failure(error_of(
      "write", {Errc::write_stalled, "the peer has stopped reading: option stall_timeout is " +
                                         detail::describe(timeout)}));
}

void ChannelCore::cancel_stall_check() noexcept {
  if (rare_ && rare_->deadlines) rare_->deadlines->stall_check.cancel();
}

ChannelCore::Deadlines& ChannelCore::deadlines() {
  std::unique_ptr<Deadlines>& state = rare().deadlines;
  if (!state) state = std::make_unique<Deadlines>();
  return *state;
}

}  // namespace seine::detail
