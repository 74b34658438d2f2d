#include "base/random.hpp"

#include <random>

#include "base/simulator.hpp"

namespace seine::detail {

std::uint64_t draw_seed() {
  if (Simulator::current) return Simulator::current->draw_seed();
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

}  // namespace seine::detail
