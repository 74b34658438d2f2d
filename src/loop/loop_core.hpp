#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <typeinfo>
#include <vector>

#include "io/backend.hpp"
#include "loop/coroutines.hpp"
#include "loop/loop_counters.hpp"
#include "loop/task_queue.hpp"
#include "loop/timer_heap.hpp"
#include "seine/base/detail/intrusive_list.hpp"
#include "seine/base/detail/thread_token.hpp"
#include "seine/loop/event_loop.hpp"

namespace seine::detail {

class OffloadCore;
class Watchdog;

/// Something open on a loop, which keeps it from terminating. It unlinks itself when it has closed.
class LoopMember : public ListNode {
 public:
  /// The shutdown is waiting for coroutines, so it must take on no more work.
  virtual void loop_winding_down() noexcept {}
  /// Asks it to close, which may take several turns.
  virtual void loop_closing() noexcept = 0;
  /// The time is up: it must have closed when this returns.
  virtual void loop_aborting() noexcept = 0;
  /// See `LoopCore::at_end_of_turn`.
  virtual void end_of_turn() noexcept {}
  /// See `LoopCore::tear_down_soon`.
  virtual void tear_down() noexcept {}

 protected:
  ~LoopMember() = default;
};

/// A timer that shutdown leaves armed, for the deadlines that it relies on.
class EssentialTimer final : public Timer {
 public:
  using Timer::Timer;

 private:
  [[nodiscard]] bool survives_shutdown() const noexcept override { return true; }
};

/// An event loop. A turn is: wait, serve I/O, run tasks and due timers, run tail tasks, resume
/// coroutines, let the members flush, and advance the shutdown.
///
/// No wake-up is lost: the loop publishes `sleeps_until_` and then checks the queue, while a
/// producer pushes and then checks `sleeps_until_`. All four steps are sequentially consistent, so
/// one side sees the other.
class LoopCore : public std::enable_shared_from_this<LoopCore> {
 public:
  /// Throws if an option is invalid, or if there is no `backend` and none can be made.
  LoopCore(const LoopOptions& options, std::shared_ptr<OffloadCore> offload,
           std::unique_ptr<io::Backend> backend = nullptr);

  /// The loop that is in the middle of a turn on this thread.
  static LoopCore* current() noexcept;

  // Any thread.

  [[nodiscard]] bool in_loop() const noexcept {
    return thread_.load(std::memory_order_relaxed) == thread_token();
  }
  void require_in_loop(const char* call) const noexcept {
    if (!in_loop()) wrong_thread(call);
  }

  [[nodiscard]] EventLoop handle() { return wrap<EventLoop>(shared_from_this()); }

  /// On the loop it also dates the timers, so that whoever goes by this clock sees them in order.
  [[nodiscard]] TimePoint now() const noexcept {
    const TimePoint time = backend_->now();
    if (in_loop() && timers_.has_undated()) timers_.date(time);
    return time;
  }

  [[nodiscard]] io::Backend& backend() const noexcept { return *backend_; }
  [[nodiscard]] const LoopOptions& options() const noexcept { return options_; }
  [[nodiscard]] OffloadCore& offload() const noexcept { return *offload_; }
  [[nodiscard]] LoopStats stats() const noexcept;

  /// Queues one of Seine's own tasks, which no cap refuses. Once the loop has shut down, gives
  /// false and leaves `task` alone. A sleeping loop is woken only if it would sleep past
  /// `needed_by`.
  ///
  /// If the queue cannot grow, it stops the program, since a close or a wake-up must not get lost.
  bool post(Runnable&& task, TimePoint needed_by = TimePoint::min()) noexcept;

  /// The same for work that its caller can do without, and that may come in any amount. It throws
  /// `std::bad_alloc` instead.
  bool post_or_throw(Runnable&& task, TimePoint needed_by = TimePoint::min()) {
    return enqueue(task, false, needed_by);
  }

  enum class Lane { ordinary, tail };
  enum class Admission { queued, full, shut_down };

  /// Queues a user's task, or leaves it alone.
  Admission admit(Runnable& task, Lane lane);

  void request_shutdown(ShutdownOptions options);
  [[nodiscard]] bool is_shutting_down() const noexcept { return shutdown_requested_.load(); }
  [[nodiscard]] Future<void> termination() const { return wrap<Future<void>>(termination_); }

  // For the loop's owner.

  /// `start_thread` is called with the first task, and must lead to `attach` on some thread.
  void start_lazily(Runnable start_thread);

  /// Makes the calling thread the loop's. If that fails, the loop terminates with the error.
  Result<void> attach();

  /// Takes a turn in which it sleeps no later than `limit`. False once it has terminated.
  bool take_turn(TimePoint limit = TimePoint::max());

  /// Takes turns until it terminates, and keeps `watchdog` awake meanwhile.
  void run(Watchdog& watchdog);

  [[nodiscard]] bool is_in_turn() const noexcept { return in_turn_; }

  // For a simulator, whose loops share one thread.

  /// Makes the calling thread the loop's, or that of no loop.
  void set_running(bool running) noexcept;

  /// Takes a turn that does not wait. Gives when the next is due, unless the back end is woken.
  TimePoint take_shared_turn();

  /// Makes its next turn the last, even if a shutdown is under way.
  void end_shutdown_now();

  // Loop-only.

  [[nodiscard]] bool has_work() const noexcept {
    return !queue_.empty() || !tail_tasks_.empty() || !turn_enders_.empty() ||
           !early_turn_enders_.empty() || has_ready_coroutines();
  }

  /// Numbers that seldom meet those of another loop.
  std::uint32_t next_serial() noexcept { return ++serial_; }

  TimerHeap& timers() noexcept { return timers_; }
  LoopCounters& counters() noexcept { return counters_; }

  /// Null until the loop's first coroutine.
  std::unique_ptr<Coroutines>& coroutines() noexcept { return coroutines_; }

  /// Whether the shutdown has got to where coroutines are cancelled, new ones too.
  [[nodiscard]] bool cancels_coroutines() const noexcept { return cancels_coroutines_; }

  /// Whether the loop is past its last turn, so that no timer can fire any more.
  [[nodiscard]] bool has_stopped() const noexcept { return queue_closed_; }

  /// Shutdown closes the channels before it runs its hooks, and waits for the background last.
  IntrusiveList<LoopMember>& channels() noexcept { return channels_; }
  IntrusiveList<LoopMember>& background() noexcept { return background_; }

  /// Calls `member.end_of_turn()` once, before the loop sleeps. It must stay alive until then.
  void at_end_of_turn(LoopMember& member) { turn_enders_.push_back(&member); }

  /// The same, ahead of those members, so that they can still flush what this one gives them.
  /// Gives its place, at which it can be struck off until the turn begins to end.
  std::size_t early_at_end_of_turn(LoopMember& member) {
    early_turn_enders_.push_back(&member);
    return early_turn_enders_.size() - 1;
  }
  void strike_off_early(std::size_t place) noexcept { early_turn_enders_[place] = nullptr; }

  /// For a member that has closed: calls its `tear_down` behind the tasks that are queued. If there
  /// are none, that may be in `tear_down_closed`.
  void tear_down_soon(LoopMember& member);

  /// Call it only where no handler is running. The next channels then get memory that is still in
  /// the cache, which matters when a turn sees hundreds of them.
  void tear_down_closed() noexcept {
    if (!closed_members_.empty()) closed_members_.for_each(&tear_down_member);
  }

  void add_shutdown_hook(Runnable hook) { shutdown_hooks_.push_back(std::move(hook)); }
  void* find_local(const std::type_info& type, std::shared_ptr<void> (*make)());

 private:
  /// The timers that were due when a task pass began. They queue behind the tasks of that moment.
  struct DueTimers {
    TimePoint at;
    std::uint64_t arrived_before;
    std::uint64_t queue_position;
  };

  struct Shutdown {
    ShutdownOptions options;
    TimePoint deadline;
    /// Cancelled coroutines may still write, so the channels wait for them, but no longer than
    /// this.
    TimePoint close_by;
    TimePoint last_task;
    /// The channels close once the tasks up to here have run, since those may write to them.
    std::optional<std::uint64_t> close_at_position;
  };

  class PoolTrimmer final : public TimerNode {
   public:
    explicit PoolTrimmer(LoopCore& loop) noexcept : loop_(loop) {}

   private:
    void expire() noexcept override;
    LoopCore& loop_;
  };

  static constexpr TimePoint awake = TimePoint::min();

  bool enqueue(Runnable& task, bool counted, TimePoint needed_by);
  bool start_thread();
  void wake() noexcept;

  bool select(TimePoint limit);
  bool sleep(TimePoint until);
  bool wait(Duration timeout);
  void recover_poller(const Error& reason) noexcept;

  /// Says whether any ran.
  bool run_tasks(TimePoint deadline);
  bool run_one_task() noexcept;
  bool run_one_timer() noexcept;
  void date_timers() const noexcept {
    if (timers_.has_undated()) (void)now();
  }
  void add_tail_task(Runnable&& task);
  bool run_tail_tasks();
  bool run_coroutines() noexcept;
  [[nodiscard]] bool has_ready_coroutines() const noexcept {
    return coroutines_ && coroutines_->has_ready();
  }
  [[nodiscard]] bool has_coroutines() const noexcept {
    return coroutines_ && coroutines_->has_any();
  }
  void end_turn();
  static void tear_down_member(LoopMember& member) noexcept;

  /// Says whether the loop may terminate.
  bool advance_shutdown(bool ran_tasks);
  [[nodiscard]] TimePoint shutdown_check_time() const noexcept;
  void cancel_coroutines() noexcept;
  void cancel_timers();
  bool run_shutdown_hooks();
  void terminate(Result<void> outcome);

  TaskQueue queue_;

  // Shared with other threads.
  alignas(64) std::atomic<TimePoint> sleeps_until_{awake};
  std::atomic<unsigned> wakers_{0};
  alignas(64) std::atomic<const void*> thread_{nullptr};
  std::atomic<bool> needs_thread_{false};
  std::atomic<bool> shutdown_requested_{false};
  const LoopOptions options_;
  const std::unique_ptr<io::Backend> backend_;
  const std::shared_ptr<OffloadCore> offload_;
  const std::shared_ptr<FutureState<void>> termination_;
  std::recursive_mutex start_mutex_;  // A thread factory may give the loop a task.
  Runnable start_thread_;
  std::mutex shutdown_mutex_;
  ShutdownOptions requested_shutdown_;
  alignas(64) std::atomic<std::size_t> counted_tasks_{0};

  // Written by the loop, and read by any thread.
  alignas(64) LoopCounters counters_;

  // The loop's own.
  alignas(64) mutable TimerHeap timers_;
  std::optional<DueTimers> due_timers_;
  std::vector<Runnable> tail_tasks_;
  std::vector<Runnable> running_tail_tasks_;
  std::unique_ptr<Coroutines> coroutines_;
  IntrusiveList<LoopMember> closed_members_;
  bool has_teardown_task_ = false;
  std::vector<LoopMember*> early_turn_enders_;
  std::vector<LoopMember*> turn_enders_;
  std::vector<LoopMember*> running_turn_enders_;
  IntrusiveList<LoopMember> channels_;
  IntrusiveList<LoopMember> background_;
  std::vector<Runnable> shutdown_hooks_;
  std::vector<std::pair<const std::type_info*, std::shared_ptr<void>>> locals_;
  std::optional<Shutdown> shutdown_;
  PoolTrimmer pool_trimmer_{*this};
  /// Set during `run`, where each turn follows the last at once.
  Watchdog* watchdog_ = nullptr;
  unsigned spins_ = 0;
  std::uint32_t serial_;
  bool in_turn_ = false;
  bool cancels_coroutines_ = false;
  bool queue_closed_ = false;
};

}  // namespace seine::detail
