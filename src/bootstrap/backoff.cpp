#include "seine/bootstrap/backoff.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "seine/base/error.hpp"

namespace seine {
namespace {

BackoffOptions validated(const BackoffOptions& options) {
  const auto require = [](bool holds, const char* text) {
    if (!holds) Error(Errc::invalid_option, text).raise();
  };
  require(options.initial_delay > Duration::zero(), "option initial_delay must be above zero");
  require(options.max_delay >= options.initial_delay,
          "option max_delay must not be below initial_delay");
  require(options.multiplier >= 1, "option multiplier must be at least 1");
  require(options.jitter >= 0 && options.jitter <= 1, "option jitter must be from 0 to 1");
  return options;
}

Duration scale(Duration span, double factor) noexcept {
  return std::chrono::duration<double, std::nano>(span) * factor;
}

}  // namespace

Backoff::Backoff(const BackoffOptions& options)
    : options_(validated(options)),
      ceiling_(options.initial_delay),
      random_(options.seed ? *options.seed : detail::draw_seed()) {}

Duration Backoff::next() noexcept {
  // Jitter only shortens, so delays stay spread out once they have reached `max_delay`.
  const Duration delay =
      std::min(ceiling_, scale(ceiling_, 1 - options_.jitter * detail::draw_fraction(random_)));
  ceiling_ = std::min(options_.max_delay, scale(ceiling_, options_.multiplier));
  return delay;
}

}  // namespace seine
