#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "seine/base/callback.hpp"
#include "seine/base/time.hpp"
#include "seine/base/transport.hpp"

namespace seine {

class EventLoop;

/// How a loop looks for I/O at the start of a turn.
enum class Select {
  block,      ///< Sleep until there is I/O, a task or a due timer.
  poll,       ///< Take what is ready, without sleeping.
  restart,    ///< Ask the strategy again.
  busy_wait,  ///< As `block`, but spin on the CPU. It saves the time that waking takes.
};

/// Chooses the `Select` of each turn, on the loop's thread.
using SelectStrategy = std::function<Select(bool has_tasks)>;

/// The strategy that never sleeps.
inline Select busy_wait(bool has_tasks) noexcept {
  return has_tasks ? Select::poll : Select::busy_wait;
}

/// Takes a task that a full loop refused, on the thread that called `EventLoop::execute`.
using RejectionHandler = std::function<void(const EventLoop& loop, Runnable task)>;

/// A rejection handler that tries `retries` more times, `pause` apart, and then throws
/// `Errc::rejected`. On a loop's thread it throws at once.
RejectionHandler retry_rejected(int retries, Duration pause);

/// The options of each loop.
struct LoopOptions {
  /// The back end. By default: what `SEINE_TRANSPORT` names, or else the best that works.
  Transport transport = Transport::automatic;
  /// The percentage of a busy turn that goes to I/O and not to tasks, from 1 to 100.
  /// At 100, each turn runs every task.
  int io_ratio = 50;
  /// How each turn looks for I/O. By default: poll when tasks wait, and otherwise block.
  SelectStrategy select_strategy = {};
  /// The most tasks from `execute`, `execute_tail` and `submit` that may wait.
  std::size_t max_pending_tasks = SIZE_MAX;
  /// Takes a task that `execute` cannot queue on a full loop. By default: throw `Errc::rejected`.
  RejectionHandler rejection_handler = {};
  /// After this many waits in a row that end early with nothing to do, the poller is rebuilt.
  /// Zero turns that off.
  unsigned rebuild_after_spins = 512;
};

/// How a loop shuts down.
struct ShutdownOptions {
  /// The loop goes on until no task has run for this long.
  Duration quiet_period = {};
  /// Then it aborts what is still open, and stops. No shorter than the quiet period.
  Duration timeout = std::chrono::seconds(15);
};

}  // namespace seine
