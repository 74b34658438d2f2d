#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "seine/base/text.hpp"
#include "seine/buffer/bytes.hpp"

#pragma GCC visibility push(default)

namespace seine::redis {

/// What a client sends: a name and its arguments, each of any bytes.
///
///     channel.write(Command{"SET", "colour", "green"});
///     if (command.is("get")) reply(find(command.arguments()[0]));
///
/// No word is refused, and up to six need no allocation. Those from a `ServerCodec` are slices of
/// its input, so copy or `compact` one that is kept for long. A plain value; one thread at a time.
class Command {
 public:
  /// One without words, which cannot be sent.
  Command() noexcept {}  // NOLINT(modernize-use-equals-default): or `Command{}` would zero it first

  /// Copies `words`.
  Command(std::initializer_list<std::string_view> words);

  /// Appends a word without copying it. The first is the name.
  void add(Bytes word) {
    if (count_ < few_.size()) [[likely]] {
      few_[count_++] = std::move(word);
    } else {
      add_to_many(std::move(word));
    }
  }

  /// The name and then the arguments.
  [[nodiscard]] std::span<const Bytes> words() const noexcept {
    return many_.empty() ? std::span(few_.data(), count_) : std::span(many_);
  }

  /// The first word, as it was sent.
  [[nodiscard]] std::string_view name() const noexcept { return few_[0].view(); }

  /// The words after the first.
  [[nodiscard]] std::span<const Bytes> arguments() const noexcept {
    return words().subspan(count_ == 0 ? 0 : 1);
  }

  /// Whether the word at `index`, by default the name, is `keyword` in any letter case.
  [[nodiscard]] bool is(std::string_view keyword, std::size_t index = 0) const noexcept {
    const std::span<const Bytes> all = words();
    return index < all.size() && equals_ignoring_case(all[index].view(), keyword);
  }

  /// The most bytes that its encoding takes, which it counts against a channel's limits.
  [[nodiscard]] std::size_t size() const noexcept;

  /// The same words, byte for byte.
  bool operator==(const Command& other) const noexcept;

 private:
  void add_to_many(Bytes word);

  std::size_t count_ = 0;
  std::array<Bytes, 6> few_;
  /// All the words, once there are more than a few.
  std::vector<Bytes> many_;
};

}  // namespace seine::redis

#pragma GCC visibility pop
