#pragma once

#include <cstdint>
#include <functional>

#include "seine/base/time.hpp"

namespace seine {

/// Choices that follow from a seed, and are the same with every compiler and standard library. No
/// call can fail. A plain value. One thread at a time.
class SeededRandom {
 public:
  /// The same seed gives the same choices.
  explicit SeededRandom(std::uint64_t seed) noexcept : state_(seed) {}

  /// 64 bits.
  std::uint64_t next() noexcept;

  /// Both ends are included. If `high` is below `low`, it gives `low`.
  std::uint64_t between(std::uint64_t low, std::uint64_t high) noexcept;
  /// The same for a span of time.
  Duration between(Duration low, Duration high) noexcept;

  /// True with that probability, from 0 to 1.
  bool chance(double probability) noexcept;

 private:
  std::uint64_t state_;
};

/// The options of `for_each_seed`.
struct SeedOptions {
  /// How many seeds to run.
  std::uint64_t count = 100;
  /// For a test framework whose checks do not throw, as in `testing::Test::HasFailure`.
  std::function<bool()> has_failed = {};
};

/// Calls `test` with the seeds from 1 to `count`, until one fails.
///
///     for_each_seed({.count = 1000}, [](std::uint64_t seed) {
///       Simulation simulation({.seed = seed});
///       check_recovery(simulation);
///     });
///
/// A seed fails if `test` throws, if `has_failed` says so, or if the program dies. That seed is
/// then printed with the way to replay it, and a throw is passed on. The environment variable
/// `SEINE_SEED` runs that seed alone, and `SEINE_SEEDS` sets the count, also from `SEINE_SEED` on.
/// One thread at a time.
void for_each_seed(const SeedOptions& options, const std::function<void(std::uint64_t seed)>& test);

}  // namespace seine
