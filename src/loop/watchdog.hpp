#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "loop/loop_counters.hpp"
#include "loop/stall.hpp"

namespace seine::detail {

/// A group's thread that looks at each loop four times a threshold, and reports one that stays in
/// a turn without making a step.
///
/// - It counts its own looks and not the clock, so the time for which the whole process was stopped
///   adds one look at most.
/// - While no loop takes turns it rests, until one wakes it. It says so a whole look before it
///   does, so that the loops need no fence: either they see that, or it sees their turn.
/// - It only reads what the loops publish, and sends no signal, so no user's call is interrupted.
///
/// Any thread.
class Watchdog : public std::enable_shared_from_this<Watchdog> {
 public:
  /// Throws if an option is invalid.
  explicit Watchdog(WatchdogOptions options);

  /// Calls `serve`, and watches the calling thread meanwhile. The first call starts the watchdog.
  void watch(const std::string& name, LoopCounters& counters, const std::function<void()>& serve);

  /// For a loop to call once a turn has begun.
  void note_turn() noexcept {
    if (resting_.load(std::memory_order_relaxed)) wake();
  }

  /// Has it make its last reports and end. Call it once every loop has terminated.
  void stop() noexcept;

  /// Gives its thread, which may be empty, to be joined after `stop`.
  std::thread release_thread();

 private:
  struct Subject {
    /// On the loop's thread.
    Subject(std::string loop, LoopCounters& own) : name(std::move(loop)), counters(&own) {}

    std::string name;
    /// Both are null once the loop has ended.
    LoopCounters* counters;
    const Activity* activity = &this_activity;
    /// See `wait_for_inspection`.
    std::mutex inspection;
    std::uint64_t progress = 0;
    Duration stuck_for;
    std::optional<Sighting> stall;
  };

  Result<void> start();
  void wake() noexcept;
  void run();

  /// Says whether the loop has been idle since the last look.
  bool look_at(Subject& subject, std::vector<Sighting>& reports);
  void report(const Sighting& sighting) const noexcept;

  const WatchdogOptions options_;
  const Duration interval_;
  const std::vector<unsigned> cpus_;
  std::atomic<bool> resting_{false};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Subject> subjects_;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace seine::detail
