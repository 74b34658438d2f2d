#pragma once

#include <functional>
#include <string_view>

namespace seine {

/// How much a log line matters.
enum class LogLevel {
  debug,    ///< What is routine, or a peer's doing. Left out by default.
  info,     ///< Worth knowing, such as a fall-back to another back end.
  warning,  ///< Something failed or was refused, and the rest goes on.
  error,    ///< A loop or a thread of Seine's own cannot do its job.
};

/// Takes one line, without a line ending. Any thread may call it, but only one at a time. Loops do,
/// so it should not block.
using LogSink = std::function<void(LogLevel level, std::string_view line)>;

/// Sends the lines of `threshold` and above to `sink`. An empty sink restores the default, which
/// writes to standard error. Once this returns, no other thread is in the old sink. Any thread.
void set_log_sink(LogSink sink, LogLevel threshold = LogLevel::info);

/// Whether lines of `level` reach the sink, so that a costly one is worth making. Any thread.
[[nodiscard]] bool is_logged(LogLevel level) noexcept;

/// Logs `text` as one line: control characters are escaped, so a peer cannot forge another.
/// Any thread.
void log(LogLevel level, std::string_view text) noexcept;

}  // namespace seine
