#include "seine/base/log.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/report.hpp"
#include "base/simulator.hpp"
#include "base/text.hpp"
#include "seine/base/detail/thread_token.hpp"

namespace seine {
namespace {

struct Destination {
  std::recursive_mutex mutex;  // A sink may log.
  std::shared_ptr<LogSink> sink;
};

/// Never destroyed, since the loops of a static group still log while the program exits.
Destination& destination() {
  static auto* const instance = new Destination;
  return *instance;
}

std::atomic<LogLevel> lowest_logged{LogLevel::info};

void write_by_default(LogLevel level, std::string_view line) {
  constexpr std::array names{"debug", "info", "warning", "error"};
  const char* const name = names.at(static_cast<std::size_t>(level));
  if (auto* simulator = detail::Simulator::current)
    return simulator->log(std::string(name).append(": ").append(line));
  std::fprintf(stderr, "seine %s: %.*s\n", name, static_cast<int>(line.size()), line.data());
}

}  // namespace

void set_log_sink(LogSink sink, LogLevel threshold) {
  std::shared_ptr<LogSink> shared = sink ? std::make_shared<LogSink>(std::move(sink)) : nullptr;
  const std::scoped_lock lock(destination().mutex);
  destination().sink.swap(shared);
  lowest_logged.store(threshold, std::memory_order_relaxed);
}

bool is_logged(LogLevel level) noexcept {
  return level >= lowest_logged.load(std::memory_order_relaxed);
}

void log(LogLevel level, std::string_view text) noexcept {
  if (!is_logged(level)) return;
  std::string escaped;
  std::string_view line = detail::line_without_memory;
  try {
    line = escaped = detail::escape(text);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): `line` says so
  }
  try {
    const std::scoped_lock lock(destination().mutex);
    // A copy, since a sink may replace itself.
    if (const std::shared_ptr<LogSink> sink = destination().sink) return (*sink)(level, line);
    write_by_default(level, line);
  } catch (...) {
    std::fputs("seine error: the log sink threw\n", stderr);
  }
}

namespace detail {

void log_limited(LogLevel level, std::string_view text) noexcept {
  constexpr int lines_per_second = 20;
  struct Budget {
    std::chrono::steady_clock::time_point renewal;
    int lines_left = 0;
    std::size_t left_out = 0;
  };
  // Debug lines have their own budget, so that they cannot crowd out a warning.
  thread_local std::array<Budget, 2> budgets;

  if (!is_logged(level)) return;
  // Which lines get through would depend on the real clock.
  if (Simulator::current) return log(level, text);
  Budget& budget = budgets[level == LogLevel::debug ? 0 : 1];
  if (const auto now = std::chrono::steady_clock::now(); now >= budget.renewal) {
    budget.renewal = now + std::chrono::seconds(1);
    budget.lines_left = lines_per_second;
  }
  if (budget.lines_left == 0) {
    ++budget.left_out;
    return;
  }
  --budget.lines_left;
  const std::size_t left_out = std::exchange(budget.left_out, 0);
  if (left_out == 0) return log(level, text);
  try {
    log(level, std::string(text) + " (" + std::to_string(left_out) + " earlier lines left out)");
  } catch (const std::bad_alloc&) {
    log(level, line_without_memory);
  }
}

void log_exception(std::string_view source) noexcept {
  log_composed(LogLevel::warning, [&] {
    return std::string(source) + " threw: " + Error::from_current_exception().message();
  });
}

void stop_program(const std::string& reason) noexcept {
  std::fprintf(stderr, "seine: %s\n", reason.c_str());
  std::abort();
}

void stop_for_memory(const char* purpose) noexcept {
  std::fprintf(stderr, "seine: out of memory for %s\n", purpose);
  std::abort();
}

void wrong_thread(const char* call) noexcept {
  stop_program(std::string(call) +
               " was called off its event loop; from another thread, use Channel or "
               "EventLoop::execute");
}

}  // namespace detail
}  // namespace seine
