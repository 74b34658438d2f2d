#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "seine/loop/event_loop.hpp"
#include "seine/loop/offload_pool.hpp"
#include "seine/loop/watchdog.hpp"

namespace seine {

/// Gives the index of the loop for the next channel. Several threads may call it at once.
using Chooser = std::function<std::size_t(std::span<const EventLoop> loops)>;

/// Starts the thread of the loop at `index`, which must call `body`. If the thread is not the
/// group's to join, it gives an empty one. Several threads may call it at once. If it throws, that
/// loop terminates with the error.
using ThreadFactory = std::function<std::thread(std::size_t index, Runnable body)>;

/// The options of an `EventLoopGroup`.
struct LoopGroupOptions {
  /// The number of loops. Zero means one for each CPU that the process may use, within its cgroup's
  /// quota.
  std::size_t size = 0;
  /// The threads are named `NAME-0`, `NAME-1` and so on.
  std::string name = "seine";
  /// If there are any, the thread of loop `i` is pinned to `cpus[i % cpus.size()]`. Not on macOS.
  std::vector<unsigned> cpus = {};
  /// Picks the loop of each new channel. By default: round robin.
  Chooser chooser = {};
  /// Starts each loop's thread. By default: a plain `std::thread`.
  ThreadFactory thread_factory = {};
  /// For each of the loops.
  LoopOptions loop = {};
  /// For the pool that the loops share.
  OffloadOptions offload = {};
  /// For the thread that reports stalled loops.
  WatchdogOptions watchdog = {};
};

namespace detail {

/// Loops, and the way to choose among them. Bootstraps share it, so they may outlive their group.
class LoopSet {
 public:
  explicit LoopSet(std::vector<EventLoop> loops, Chooser chooser = {});

  [[nodiscard]] std::span<const EventLoop> loops() const noexcept { return loops_; }
  const EventLoop& next();

  /// The caller's loop, or null if that is not one of these.
  [[nodiscard]] const EventLoop* callers() const;

 private:
  std::vector<EventLoop> loops_;
  Chooser chooser_;
  std::atomic<std::size_t> turn_{0};
};

}  // namespace detail

/// Owns a number of event loops and their threads. Each thread starts with its loop's first task.
///
///     EventLoopGroup boss{1};
///     EventLoopGroup workers({.name = "io", .loop = {.io_ratio = 70}});
///
/// The constructor throws if an option is invalid or a loop cannot be made. The destructor shuts
/// the loops down gracefully and waits for them. Any thread.
class EventLoopGroup {
 public:
  /// Makes the loops, but starts no thread yet.
  explicit EventLoopGroup(LoopGroupOptions options = {});
  /// So many loops, with the default options.
  explicit EventLoopGroup(std::size_t size) : EventLoopGroup(LoopGroupOptions{.size = size}) {}
  EventLoopGroup(const EventLoopGroup&) = delete;
  EventLoopGroup& operator=(const EventLoopGroup&) = delete;
  ~EventLoopGroup();

  /// How many loops it has.
  [[nodiscard]] std::size_t size() const noexcept { return set_->loops().size(); }
  /// The first of the loops.
  [[nodiscard]] auto begin() const noexcept { return set_->loops().begin(); }
  /// Past the last of the loops.
  [[nodiscard]] auto end() const noexcept { return set_->loops().end(); }

  /// Throws `Errc::out_of_bounds` if there is no such loop.
  const EventLoop& operator[](std::size_t index) const;

  /// The loop that the chooser picks.
  [[nodiscard]] const EventLoop& next() const { return set_->next(); }

  /// The sum of the loops' counters.
  [[nodiscard]] LoopStats stats() const noexcept;

  /// Shuts every loop down; see `EventLoop::shutdown_gracefully`. Gives the `termination_future`.
  Future<void> shutdown_gracefully(ShutdownOptions options = {});

  /// Completes when the last loop has terminated.
  [[nodiscard]] Future<void> termination_future() const;

 private:
  friend struct detail::Internals;

  [[nodiscard]] const std::shared_ptr<detail::LoopSet>& core() const noexcept { return set_; }

  struct Threads;

  OffloadPool offload_;
  std::shared_ptr<Threads> threads_;
  std::shared_ptr<detail::LoopSet> set_;
};

}  // namespace seine
