#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>

#include <seine/testing/seeds.hpp>

namespace seine::test::stress {

/// One thread's choices. Each `stream` of a seed gives others.
class Dice {
 public:
  Dice(std::uint64_t seed, std::uint64_t stream) : random_(SeededRandom(seed).next() ^ stream) {}

  std::size_t below(std::size_t limit) { return random_.between(0, limit - 1); }
  bool one_in(std::size_t count) { return below(count) == 0; }

  template <class Range>
  auto& among(Range& range) {
    return range[below(std::size(range))];
  }

 private:
  SeededRandom random_;
};

}  // namespace seine::test::stress
