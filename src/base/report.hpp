#pragma once

#include <string>
#include <string_view>

#include "seine/base/error.hpp"
#include "seine/base/log.hpp"

namespace seine::detail {

/// Logs what a peer or a hot path may repeat without end: at most 20 lines a second on each thread.
/// The next line that gets through says how many were left out.
void log_limited(LogLevel level, std::string_view text) noexcept;

/// Logs the exception being handled as one that `source`, such as "a task", threw.
void log_exception(std::string_view source) noexcept;

/// For a misuse that can be neither reported to its caller nor survived.
[[noreturn, gnu::cold]] void stop_program(const std::string& reason) noexcept;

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
