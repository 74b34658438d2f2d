#include "seine/testing/seeds.hpp"

#include <cstdio>
#include <string>

#include "base/random.hpp"
#include "testing/environment.hpp"
#include "testing/last_words.hpp"

namespace seine {

std::uint64_t SeededRandom::next() noexcept { return detail::draw_bits(state_); }

std::uint64_t SeededRandom::between(std::uint64_t low, std::uint64_t high) noexcept {
  if (high <= low) return low;
  return high - low == UINT64_MAX ? next() : low + next() % (high - low + 1);
}

Duration SeededRandom::between(Duration low, Duration high) noexcept {
  if (high <= low) return low;
  const auto start = static_cast<std::uint64_t>(low.count());
  const std::uint64_t offset = between(0, static_cast<std::uint64_t>(high.count()) - start);
  return std::chrono::nanoseconds(static_cast<std::int64_t>(start + offset));
}

bool SeededRandom::chance(double probability) noexcept {
  return probability > 0 && detail::draw_fraction(state_) < probability;
}

void for_each_seed(const SeedOptions& options,
                   const std::function<void(std::uint64_t seed)>& test) {
  const std::optional<std::uint64_t> first = detail::number_in_environment("SEINE_SEED");
  const std::uint64_t count =
      detail::number_in_environment("SEINE_SEEDS").value_or(first ? 1 : options.count);
  if (count == 0) Error(Errc::invalid_option, "the count of seeds must be at least 1").raise();

  detail::LastWords last_words;
  for (std::uint64_t index = 0; index < count; ++index) {
    const std::uint64_t seed = first.value_or(1) + index;
    const std::string advice =
        "seine: seed " + std::to_string(seed) +
        " failed. To replay it, run this test with SEINE_SEED=" + std::to_string(seed) +
        ", and SEINE_TIMELINE=1 for its events.\n";
    last_words.set(advice);
    try {
      test(seed);
    } catch (...) {
      std::fputs(advice.c_str(), stderr);
      throw;
    }
    if (options.has_failed && options.has_failed()) return void(std::fputs(advice.c_str(), stderr));
  }
}

}  // namespace seine
