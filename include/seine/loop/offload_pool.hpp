#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "seine/loop/event_loop.hpp"

namespace seine {

namespace detail {
class OffloadCore;
}

/// The limits of an `OffloadPool`.
struct OffloadOptions {
  /// Threads start as work needs them, up to this many.
  std::size_t max_threads = 16;
  /// The most jobs that may wait for a thread. One more fails with `Errc::rejected`.
  std::size_t max_waiting = 65536;
};

/// Threads for work that blocks, which must not run on a loop.
///
///     OffloadPool disk({.max_threads = 4});
///     Future<std::string> text = disk.submit(loop, [] { return read_file("motd"); });
///
/// Each group has one, behind `EventLoop::offload` and `Context::offload`. Make another to keep
/// slow work apart. A job's throw, or its refusal, fails its future. It owns its threads: the
/// destructor waits for the jobs that are running, and abandons the others. Any thread.
class OffloadPool {
 public:
  /// Starts no thread yet. Throws `Errc::invalid_option`.
  explicit OffloadPool(OffloadOptions options = {});
  OffloadPool(const OffloadPool&) = delete;
  OffloadPool& operator=(const OffloadPool&) = delete;
  ~OffloadPool();

  /// A future on `loop` for what `function` gives. It can be cancelled until it starts.
  template <class F>
  auto submit(const EventLoop& loop, F function) const {
    return loop.start(std::move(function),
                      [this](const EventLoop&, Runnable& job) { return try_execute(job); });
  }

 private:
  friend struct detail::Internals;

  [[nodiscard]] const std::shared_ptr<detail::OffloadCore>& core() const noexcept { return core_; }

  Result<void> try_execute(Runnable& job) const;

  std::shared_ptr<detail::OffloadCore> core_;
};

}  // namespace seine
