#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "seine/base/time.hpp"

namespace seine {

/// The options of a `Backoff`.
struct BackoffOptions {
  /// The first delay, before jitter.
  Duration initial_delay = std::chrono::milliseconds(100);
  /// No delay is longer.
  Duration max_delay = std::chrono::seconds(30);
  /// How much longer each delay is than the last, before jitter.
  double multiplier = 2;
  /// The largest part of a delay that is taken off at random, from 0 to 1.
  double jitter = 0.5;
  /// The same seed gives the same delays. By default, each `Backoff` draws its own.
  std::optional<std::uint64_t> seed = {};
};

/// Delays that grow exponentially, with jitter so that clients which failed together do not all
/// come back together.
///
///     Backoff backoff({.initial_delay = 50ms, .max_delay = 5s});
///     timer.arm(backoff.next());  // after a failure
///     backoff.reset();            // after a success
///
/// A plain value: a copy gives the same delays. One thread at a time. Only the constructor can
/// fail.
class Backoff {
 public:
  /// Throws `Errc::invalid_option`.
  explicit Backoff(const BackoffOptions& options = {});

  /// How long to wait before the next attempt.
  [[nodiscard]] Duration next() noexcept;

  /// Goes back to `initial_delay`. The jitter does not repeat.
  void reset() noexcept { ceiling_ = options_.initial_delay; }

 private:
  BackoffOptions options_;
  Duration ceiling_;
  std::uint64_t random_;
};

}  // namespace seine
