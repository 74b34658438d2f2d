#pragma once

#include <new>
#include <string>
#include <string_view>

#include "seine/base/error.hpp"
#include "seine/base/log.hpp"

namespace seine::detail {

/// Logs what a peer or a hot path may repeat without end: at most 20 lines a second on each thread.
/// The next line that gets through says how many were left out.
void log_limited(LogLevel level, std::string_view text) noexcept;

/// What is logged in place of a line that there is no memory for.
constexpr std::string_view line_without_memory = "out of memory, also for the text of this line";

/// The same for the line that `compose` gives, where nothing may throw.
template <class F>
void log_composed(LogLevel level, F compose) noexcept {
  if (!is_logged(level)) return;
  try {
    log_limited(level, compose());
  } catch (const std::bad_alloc&) {
    log_limited(level, line_without_memory);
  }
}

/// An error with the text that `compose` gives, or without it if there is no memory for that.
template <class F>
Error explained(std::error_code code, F compose) noexcept {
  try {
    return {code, std::string(compose())};
  } catch (const std::bad_alloc&) {
    return code;
  }
}

/// Logs the exception being handled as one that `source`, such as "a task", threw.
void log_exception(std::string_view source) noexcept;

/// For a misuse that can be neither reported to its caller nor survived.
[[noreturn, gnu::cold]] void stop_program(const std::string& reason) noexcept;

/// For the few lists that nothing can go on without. docs/memory.md names each.
[[noreturn, gnu::cold]] void stop_for_memory(const char* purpose) noexcept;

/// Runs user code that has no caller to throw to.
template <class F>
void run_logged(std::string_view source, F&& function) noexcept {
  try {
    function();
  } catch (...) {
    log_exception(source);
  }
}

}  // namespace seine::detail
