#pragma once

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): gcov's name
extern "C" [[gnu::weak]] void __gcov_dump();

namespace seine::test {

/// Whether this build counts the lines that run.
inline bool counts_lines() { return &__gcov_dump != nullptr; }

/// For a process that is about to end without its exit handlers.
inline void save_line_counts() {
  if (counts_lines()) __gcov_dump();
}

}  // namespace seine::test
