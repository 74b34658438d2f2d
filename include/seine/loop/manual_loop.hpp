#pragma once

#include <functional>

#include "seine/loop/event_loop.hpp"
#include "seine/loop/offload_pool.hpp"

namespace seine {

/// A loop without a thread of its own: the thread that makes it drives it.
///
///     ManualLoop loop;
///     loop.run_until(ServerBootstrap{}.group(loop).child_handler(init).bind(address));
///     for (TimePoint next = loop.now(); loop.run_until(next); next += 20ms) draw_frame();
///
/// That thread is in the loop at all times, so between turns it may use pipelines, and may not wait
/// for this loop's futures but through `run_until`. It alone may drive and destroy the loop. The
/// destructor shuts down gracefully. Other threads use it as any `EventLoop`.
///
/// Driving it from inside its own turn throws `Errc::illegal_state`, and blocking another loop with
/// it throws `Errc::would_deadlock`.
class ManualLoop : public EventLoop {
 public:
  /// Throws if an option is invalid, if the back end cannot be made, or in a `Simulation`.
  explicit ManualLoop(const LoopOptions& options = {}, OffloadOptions offload = {});
  ManualLoop(const ManualLoop&) = delete;
  ManualLoop& operator=(const ManualLoop&) = delete;
  ~ManualLoop();

  /// Takes turns until the loop terminates.
  void run();

  /// Takes one turn, in which it waits at most `timeout` for something to do. What was
  /// written before or during the turn is sent, as far as the sockets take it.
  void poll(Duration timeout = {});

  /// Takes turns until `deadline`, and one even if that has passed, so that a caller who is late
  /// still serves I/O. It returns early only if the loop terminates, and then gives false.
  bool run_until(TimePoint deadline);

  /// Takes turns until `condition` holds or the loop terminates, and says whether it holds.
  bool run_until(const std::function<bool()>& condition);

  /// Takes turns until `future` is done, and gives its value or throws its error.
  template <class T>
  T run_until(const Future<T>& future) {
    if (!future.is_done()) future.add_listener([wake = waker()](const Result<T>&) { wake(); });
    if (!run_until([&] { return future.is_done(); })) Error(Errc::loop_shut_down).raise();
    return future.get();
  }

 private:
  ManualLoop(const LoopOptions& options, std::unique_ptr<OffloadPool> offload);

  [[nodiscard]] std::function<void()> waker() const;

  std::unique_ptr<OffloadPool> offload_;
};

}  // namespace seine
