#pragma once

#include <functional>

#include "seine/loop/event_loop.hpp"
#include "seine/loop/offload_pool.hpp"

namespace seine {

/// A loop without a thread of its own: the thread that makes it drives it.
///
///     ManualLoop loop;
///     loop.run_until(ServerBootstrap{}.group(loop).child_handler(init).bind(address));
///     while (draw_frame()) loop.poll();
///
/// That thread is in the loop at all times, so between turns it may use pipelines, and may not wait
/// for this loop's futures but through `run_until`. It alone may drive and destroy the loop. The
/// destructor shuts down gracefully. Other threads use it as any `EventLoop`.
class ManualLoop : public EventLoop {
 public:
  explicit ManualLoop(const LoopOptions& options = {}, OffloadOptions offload = {});
  ManualLoop(const ManualLoop&) = delete;
  ManualLoop& operator=(const ManualLoop&) = delete;
  ~ManualLoop();

  /// Takes turns until the loop terminates.
  void run();

  /// Takes one turn, in which it waits at most `timeout` for something to do. What was
  /// written before or during the turn is sent, as far as the sockets take it.
  void poll(Duration timeout = {});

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
