#pragma once

#include <cmath>
#include <cstdint>

/// The standard distributions differ between libraries, so with them a seed would not replay
/// elsewhere.
namespace seine::detail {

/// SplitMix64.
constexpr std::uint64_t draw_bits(std::uint64_t& state) noexcept {
  std::uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// From 0 up to, but without, 1.
inline double draw_fraction(std::uint64_t& state) noexcept {
  return std::ldexp(static_cast<double>(draw_bits(state) >> 11), -53);
}

/// A digest of both, in their order.
constexpr std::uint64_t mix(std::uint64_t first, std::uint64_t second) noexcept {
  return draw_bits(first) ^ second;
}

/// From the system's entropy, or from the seed of this thread's simulation.
std::uint64_t draw_seed();

}  // namespace seine::detail
