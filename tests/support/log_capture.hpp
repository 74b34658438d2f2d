#pragma once

#include <mutex>
#include <string>
#include <vector>

#include <seine/base/log.hpp>

namespace seine::test {

/// Collects the log's lines while it lives. Any thread.
class LogCapture {
 public:
  explicit LogCapture(LogLevel threshold = LogLevel::info) {
    set_log_sink(
        [this](LogLevel, std::string_view line) {
          const std::scoped_lock lock(mutex_);
          lines_.emplace_back(line);
        },
        threshold);
  }

  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture() { set_log_sink({}); }

  [[nodiscard]] std::vector<std::string> lines() const {
    const std::scoped_lock lock(mutex_);
    return lines_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> lines_;
};

}  // namespace seine::test
