#pragma once

#include <algorithm>
#include <atomic>
#include <span>
#include <string>
#include <utility>

#include "support/backend_test.hpp"

namespace seine::test {

/// Foreign memory that counts its releases.
struct Tracked {
  explicit Tracked(std::string contents) : text(std::move(contents)) {}

  /// Its release spoils the text, so that a view which outlives it shows.
  Bytes adopt() {
    return Bytes::adopt(std::as_bytes(std::span(text)), [this] {
      std::ranges::fill(text, '#');
      ++releases;
    });
  }

  std::string text;
  std::atomic<int> releases{0};
};

}  // namespace seine::test
