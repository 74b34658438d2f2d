#include "seine/redis/command.hpp"

#include <algorithm>

namespace seine::redis {

Command::Command(std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) add(Bytes::copy_of(word));
}

void Command::add_to_many(Bytes word) {
  if (many_.empty()) {
    many_.reserve(2 * few_.size());
    many_.assign(few_.begin(), few_.end());
  }
  many_.push_back(std::move(word));
}

std::size_t Command::size() const noexcept {
  // A mark, 20 digits and two line endings.
  constexpr std::size_t framing = 25;
  std::size_t total = framing;
  for (const Bytes& word : words()) total += framing + word.size();
  return total;
}

bool Command::operator==(const Command& other) const noexcept {
  return std::ranges::equal(words(), other.words());
}

}  // namespace seine::redis
