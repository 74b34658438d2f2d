#include "loop/turn_meter.hpp"

#include <algorithm>

namespace seine::detail {
namespace {

/// Whoever looks once a minute misses no peak.
constexpr auto window = std::chrono::minutes(1);

}  // namespace

void TurnMeter::next_window(TimePoint now) noexcept {
  const TimePoint next_end = deadline_after(window_end_.load(), window);
  const bool follows = now < next_end;
  longest_before_.store(follows ? longest_.load() : Span());
  longest_.store(Span());
  window_end_.store(follows ? next_end : deadline_after(now, window));
}

void TurnMeter::read(TimePoint now, LoopStats& stats) const noexcept {
  const Span ended = busy_.load();
  const TimePoint began = began_.load();
  const Span lag = began == between_turns ? Span() : std::max(now - began, Span());
  stats.lag = lag;

  // A sleeping loop does not move its window on.
  const TimePoint window_end = window_end_.load();
  Span peak = lag;
  if (now < deadline_after(window_end, window)) peak = std::max(peak, longest_.load());
  if (now < window_end) peak = std::max(peak, longest_before_.load());
  stats.peak_lag = peak;

  // A turn may have ended just before `now`, unseen, so that the next reading comes out lower.
  Span reported = reported_busy_.load();
  while (reported < ended + lag && !reported_busy_.compare_exchange_weak(reported, ended + lag)) {
  }
  stats.busy_time = std::max(reported, ended + lag);
}

}  // namespace seine::detail
