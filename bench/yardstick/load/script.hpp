#pragma once

#include <cstddef>
#include <random>
#include <string>
#include <string_view>

namespace load {

/// Batches that are made ahead of the run, as overlapping windows on one text. Successive batches
/// differ, so a stale reply is noticed.
struct Script {
  static constexpr unsigned variants = 251;

  /// For a script of messages of one size, `depth` to a batch. It needs `depth + variants` of them.
  void add_message(std::string_view message, std::size_t depth) {
    text += message;
    stride = message.size();
    batch_size = stride * depth;
  }

  [[nodiscard]] std::string_view batch(unsigned turn) const {
    return {text.data() + turn % variants * stride, batch_size};
  }

  std::string text = {};
  std::size_t stride = 0;
  std::size_t batch_size = 0;
};

/// Bytes without a pattern, which are the same in every run.
class Noise {
 public:
  std::string take(std::size_t size) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    return bytes;
  }

 private:
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): runs must repeat
};

}  // namespace load
