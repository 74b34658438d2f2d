#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "io/native/notifier.hpp"
#include "loop/loop_core.hpp"
#include "support/backend_test.hpp"
#include "support/log_capture.hpp"

namespace seine::test {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// A task that appends `letter` to `trace`.
inline Runnable note(std::string& trace, char letter) {
  return [&trace, letter] { trace += letter; };
}

inline void throw_boom() { throw std::runtime_error("boom"); }

/// Runs `action` on a new thread, which is no loop's and has its whole budget of log lines.
inline void on_new_thread(const std::function<void()>& action) { std::thread(action).join(); }

/// What `action` logs.
inline std::vector<std::string> logged_by(const std::function<void()>& action) {
  const LogCapture log;
  on_new_thread(action);
  return log.lines();
}

/// Waits for another thread to make `condition` hold.
inline void await(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("waited in vain");
    std::this_thread::sleep_for(50us);
  }
}

/// The error of a future that must be done, or nothing if it succeeded.
template <class T>
std::optional<Error> failure_of(const Future<T>& future) {
  if (!future.is_done()) throw std::runtime_error("the future is pending");
  const Result<T> result = future.result();
  return result ? std::nullopt : std::optional(result.error());
}

/// A descriptor that is readable from `raise` to `clear`, and always writable.
struct Flag {
  void raise() const { notifier.raise(); }
  void clear() const { notifier.clear(); }
  [[nodiscard]] NativeHandle get() const { return notifier.descriptor(); }

  io::Notifier notifier = io::Notifier::open().value();
};

/// A loop on the test's thread, over a back end of the test's choice.
template <class Backend>
class RiggedLoop : public EventLoop {
 public:
  explicit RiggedLoop(const LoopOptions& options = {})
      : RiggedLoop(options, std::make_unique<OffloadPool>()) {}
  RiggedLoop(const RiggedLoop&) = delete;
  RiggedLoop& operator=(const RiggedLoop&) = delete;
  ~RiggedLoop() {
    shutdown_gracefully({.timeout = {}});
    run();
  }

  [[nodiscard]] Backend& backend() const {
    return static_cast<Backend&>(detail::core_of(*this)->backend());
  }

  /// Takes a turn that sleeps for at most `limit`.
  void turn(Duration limit = {}) const {
    detail::core_of(*this)->take_turn(deadline_after(now(), limit));
  }

  void run_for(Duration span) const {
    const TimePoint end = deadline_after(now(), span);
    while (detail::core_of(*this)->take_turn(end) && now() < end) {
    }
  }

  void run() const {
    while (detail::core_of(*this)->take_turn()) {
    }
  }

 private:
  RiggedLoop(const LoopOptions& options, std::unique_ptr<OffloadPool> offload)
      : EventLoop(detail::wrap<EventLoop>(std::make_shared<detail::LoopCore>(
            options, detail::core_of(*offload), std::make_unique<Backend>(options.transport)))),
        offload_(std::move(offload)) {
    detail::core_of(*this)->attach().value();
  }

  std::unique_ptr<OffloadPool> offload_;
};

/// A back end whose clock starts at zero and jumps over each sleep.
struct VirtualBackend final : io::Backend {
  explicit VirtualBackend(Transport /*unused*/) {}

  [[nodiscard]] Transport transport() const noexcept override { return Transport::automatic; }
  [[nodiscard]] TimePoint now() const noexcept override { return TimePoint(time); }
  void stop() noexcept override {}
  void wake() noexcept override {}
  io::SocketPtr adopt(Descriptor, io::SocketEvents&) override { return {}; }
  Result<io::WatcherPtr> watch(NativeHandle, Readiness, io::WatchEvents&) override { return {}; }

  Result<bool> wait(Duration timeout) override {
    timeouts.push_back(timeout);
    if (on_io) return true;
    if (interrupt_after && *interrupt_after < timeout) {
      time += *interrupt_after;
      return failure(std::errc::interrupted);
    }
    if (timeout == Duration::max()) throw std::runtime_error("the loop would sleep for ever");
    time += timeout;
    return false;
  }

  bool dispatch() override {
    std::exchange(on_io, {})();
    return true;
  }

  std::chrono::nanoseconds time{};
  std::vector<std::chrono::nanoseconds> timeouts;
  /// The I/O of the next turn.
  std::function<void()> on_io;
  std::optional<Duration> interrupt_after;
};

/// A real back end that counts calls, and whose waits can be tampered with.
struct SpyBackend final : io::Backend {
  explicit SpyBackend(Transport transport) : real(io::make_backend(transport).value()) {}

  [[nodiscard]] Transport transport() const noexcept override { return real->transport(); }
  Result<void> start() override { return real->start(); }
  void stop() noexcept override { real->stop(); }
  bool dispatch() override { return real->dispatch(); }
  io::SocketPtr adopt(Descriptor, io::SocketEvents&) override { return {}; }

  Result<io::WatcherPtr> watch(NativeHandle descriptor, Readiness interest,
                               io::WatchEvents& events) override {
    return real->watch(descriptor, interest, events);
  }

  Result<bool> wait(Duration timeout) override {
    return on_wait ? on_wait(timeout) : real->wait(timeout);
  }

  void wake() noexcept override {
    ++wakes;
    real->wake();
  }

  Result<void> rebuild() override {
    ++rebuilds;
    on_wait = {};
    return real->rebuild();
  }

  std::unique_ptr<io::Backend> real;
  /// Stands in for the real wait until the next rebuild.
  std::function<Result<bool>(Duration)> on_wait;
  std::atomic<int> wakes{0};
  int rebuilds = 0;
};

using VirtualLoop = RiggedLoop<VirtualBackend>;
using SpiedLoop = RiggedLoop<SpyBackend>;

}  // namespace seine::test
