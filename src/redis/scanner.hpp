#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "seine/redis/codec.hpp"
#include "syntax.hpp"

namespace seine::redis::detail {

/// Finds where a message ends, and checks its syntax and its limits on the way.
///
/// It consumes nothing and builds nothing, but remembers how far it has got, so the time is linear
/// however the input is split. Each verdict rests on the shortest prefix that shows it, so none
/// depends on the split either.
class Scanner {
 public:
  enum class Grammar { commands, values };

  /// Throws `Errc::invalid_option`.
  Scanner(Grammar grammar, const CodecOptions& options);

  [[nodiscard]] const CodecOptions& options() const noexcept { return options_; }

  /// Whether it has seen nothing of the next message.
  [[nodiscard]] bool is_fresh() const noexcept { return offset_ + searched_ == 0 && !has_failed_; }

  /// The size of the message that `input` starts with, or nothing if that is not whole yet. Until
  /// then, each call gets the same bytes and more. Throws what is wrong with them.
  std::optional<std::size_t> scan(std::string_view input);

  /// Nothing in the stream says where the next message would start after an error.
  void fail() noexcept { has_failed_ = true; }
  [[nodiscard]] bool has_failed() const noexcept { return has_failed_; }

 private:
  struct Aggregate {
    char mark;
    /// Unless it is streamed.
    std::optional<std::uint64_t> expected;
    std::uint64_t seen = 0;
  };

  enum class Step { starved, goes_on, ends_value };

  Step step(std::string_view input);
  Step step_inline(std::string_view input);
  Step step_string(std::string_view input, char mark, Length length, std::size_t start);
  Step open(char mark, Length length);
  Step close_streamed();
  Step close_innermost();

  /// Counts a value in its aggregate, and says whether it ends the message.
  bool count_value();
  void count_elements(std::uint64_t count);

  void check_mark(char mark) const;

  /// The line at `offset_` without its LF, if that has come within `most` bytes.
  std::optional<std::string_view> find_line(std::string_view input, std::size_t most, bool is_text);

  CodecOptions options_;
  Grammar grammar_;
  /// Where the next line starts, and how much of it is known to have no LF.
  std::size_t offset_ = 0;
  std::size_t searched_ = 0;
  std::uint64_t elements_ = 0;
  std::vector<Aggregate> open_;
  /// Within a streamed string, the length of its parts so far.
  std::optional<std::size_t> streamed_length_;
  bool follows_attributes_ = false;
  bool has_failed_ = false;
};

/// Throws `Errc::frame_too_long`.
[[noreturn]] void refuse_excess(const char* what, const char* option, std::size_t limit);

}  // namespace seine::redis::detail
