#pragma once

#include <memory>
#include <optional>
#include <typeinfo>
#include <utility>
#include <vector>

#include "seine/base/descriptor.hpp"
#include "seine/loop/future.hpp"
#include "seine/loop/loop_options.hpp"
#include "seine/loop/loop_stats.hpp"
#include "seine/loop/watch.hpp"

namespace seine {

namespace detail {

/// A task that runs `function` for `promise`, unless that was cancelled first.
template <class T, class F>
Runnable task_for(Promise<T> promise, F function) {
  return [promise = std::move(promise), function = std::move(function)]() mutable {
    const RunningCallback running(Role::task, function);
    if (promise.set_uncancellable()) fulfil(promise, function);
  };
}

}  // namespace detail

/// One thread that serves channels, tasks and timers. Get one from an `EventLoopGroup`, or make a
/// `ManualLoop`.
///
///     loop.execute([] { std::puts("on the loop"); });
///     int answer = loop.submit([] { return 42; }).get();
///
/// A task never runs inline, and tasks run in the order that they were given. One that throws is
/// logged. A counted handle: any thread may call it, also after termination, unless the call says
/// "loop-only".
class EventLoop {
 public:
  /// The loop that is running on the calling thread.
  static std::optional<EventLoop> current();

  /// Whether the calling thread is this loop's.
  [[nodiscard]] bool in_event_loop() const noexcept;

  /// The back end in use, which is never `automatic`.
  [[nodiscard]] Transport transport() const noexcept;

  /// The clock that the timers follow.
  [[nodiscard]] TimePoint now() const noexcept;

  /// Reads the counters, without waiting for the loop or slowing it.
  [[nodiscard]] LoopStats stats() const noexcept;

  /// Queues a task. A full loop calls its rejection handler. One that has shut down throws
  /// `Errc::rejected`.
  void execute(Runnable task) const;

  /// Queues a task and empties `task`, or leaves it as it is and says why not.
  [[nodiscard]] Result<void> try_execute(Runnable& task) const;

  /// As `execute`, but the task runs at the end of a turn, after the ordinary ones.
  void execute_tail(Runnable task) const;

  /// A future for what `function` gives on the loop. If the loop refuses it, the future fails.
  template <class F>
  auto submit(F function) const {
    return start(std::move(function), &EventLoop::try_execute);
  }

  /// A future on this loop for what `function` gives on a thread of the group's `OffloadPool`.
  /// For work that blocks. If the pool refuses it, the future fails.
  template <class F>
  auto offload(F function) const {
    return start(std::move(function), &EventLoop::try_offload);
  }

  /// Runs `task` after `delay`, never earlier. Cancel it through the future, which fails if the
  /// task throws. Shutdown cancels it. To arm one timer many times, use a `Timer`.
  Future<void> schedule(Duration delay, Runnable task) const;

  /// Repeats `task` every `period`, counted from its last deadline, until it throws or is
  /// cancelled.
  Future<void> schedule_at_fixed_rate(Duration delay, Duration period, Runnable task) const;

  /// The same, counted from the end of its last run.
  Future<void> schedule_with_fixed_delay(Duration delay, Duration period, Runnable task) const;

  /// Replaces the epoll or kqueue instance, if it has one, and keeps its registrations.
  Future<void> rebuild_poller() const;

  /// Cancels the loop's coroutines and waits for them. Then closes its channels, which first send
  /// what they hold, cancels its timers, runs its tasks and hooks, and stops. A later call changes
  /// nothing. Gives the `termination_future`.
  Future<void> shutdown_gracefully(ShutdownOptions options = {}) const;

  /// Completes when the loop has terminated.
  [[nodiscard]] Future<void> termination_future() const;
  /// True from `shutdown_gracefully` on, also after termination.
  [[nodiscard]] bool is_shutting_down() const noexcept;
  /// Whether it has stopped for good.
  [[nodiscard]] bool is_terminated() const noexcept;

  /// Runs `hook` on the loop during shutdown, once its channels are closed.
  void add_shutdown_hook(Runnable hook) const;

  /// Calls `on_ready` in each turn that `descriptor` is ready for `interest`, has failed or has
  /// hung up. `on_end` is called once, with success after a cancel, and otherwise with the cause:
  /// `on_ready` threw, or the loop shut down. Close the descriptor only after that. Throws if it
  /// cannot be watched, as a regular file cannot, or on Windows anything but a socket. Loop-only.
  Watch watch(NativeHandle descriptor, Readiness interest, Callback<void(Readiness)> on_ready,
              Callback<void(const Result<void>&)> on_end = {}) const;

  /// Catches `signals` from now on, and calls `on_signal` with each on the loop. When the last
  /// watch of a signal ends, its earlier action returns. Windows has `SIGINT`, for Ctrl-C and
  /// Ctrl-Break, and `SIGTERM`, for the end of the console or the system.
  Watch watch_signals(const std::vector<int>& signals, Callback<void(int)> on_signal) const;

  /// This loop's own `T`, made on first use and destroyed on the loop as it terminates. Loop-only.
  template <class T>
  [[nodiscard]] T& local() const {
    return *static_cast<T*>(
        find_local(typeid(T), []() -> std::shared_ptr<void> { return std::make_shared<T>(); }));
  }

  /// Whether both refer to the same loop.
  bool operator==(const EventLoop&) const noexcept = default;

 private:
  friend class OffloadPool;
  friend struct detail::Internals;

  explicit EventLoop(std::shared_ptr<detail::LoopCore> core) noexcept : core_(std::move(core)) {}
  [[nodiscard]] const std::shared_ptr<detail::LoopCore>& core() const noexcept { return core_; }

  template <class F, class Enqueue>
  auto start(F function, Enqueue enqueue) const {
    using Value = detail::ValueFrom<F>;
    auto state = std::make_shared<detail::FutureState<Value>>(core_);
    Runnable task = detail::task_for(detail::wrap<Promise<Value>>(state), std::move(function));
    if (const Result<void> queued = std::invoke(enqueue, *this, task); !queued) {
      state->try_fail(queued.error());
    }
    return detail::wrap<Future<Value>>(std::move(state));
  }

  Result<void> try_offload(Runnable& task) const;
  void* find_local(const std::type_info& type, std::shared_ptr<void> (*make)()) const;

  std::shared_ptr<detail::LoopCore> core_;
};

}  // namespace seine
