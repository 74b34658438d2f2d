#pragma once

#include <string_view>

namespace seine::detail {

/// While it lives, a text goes to standard error if the program aborts, faults, or is stopped by a
/// sanitizer. What would have happened then still does. One thread at a time; the
/// last text that any has set counts.
class LastWords {
 public:
  LastWords() noexcept;
  LastWords(const LastWords&) = delete;
  LastWords& operator=(const LastWords&) = delete;
  ~LastWords();

  /// A long text is cut.
  void set(std::string_view text) noexcept;
};

}  // namespace seine::detail
