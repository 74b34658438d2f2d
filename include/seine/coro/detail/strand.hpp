#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include "seine/base/detail/activity.hpp"
#include "seine/base/detail/intrusive_list.hpp"
#include "seine/base/error.hpp"

#pragma GCC visibility push(default)

namespace seine {

template <class T = void>
class Task;

/// How tasks run. All of it is loop-only.
///
/// - A frame never resumes another. It returns to `Strand::run`, which resumes the next, so the
///   stack does not grow with the number of awaits, whatever the compiler makes of a transfer.
/// - No task is resumed while another is running on the thread. So nothing else touches a loop's
///   state between two `co_await`s.
/// - Cancelling and waking only mark a strand. Neither runs a user's code.
namespace detail {

class LoopCore;
class Scheduler;
class Strand;

inline constinit thread_local Strand* running_strand = nullptr;

/// What a strand needs of a task's promise.
class Frame {
 public:
  void resume() const noexcept {
    if (is_misplaced()) [[unlikely]] {
      return call_misplaced(Entry::resume);
    }
    handle.resume();
  }

  void destroy() const noexcept {
    is_misplaced() ? call_misplaced(Entry::destroy) : handle.destroy();
  }

  /// As the promise gives it, and the address that the coroutine gives for itself.
  std::coroutine_handle<> handle;
  void* start = nullptr;

  Frame* caller = nullptr;
  std::exception_ptr thrown;

 private:
  enum class Entry { resume, destroy };

  /// In a function with a `co_await` in a condition and no variable, GCC 12 puts the condition
  /// ahead of the frame's entry points. No handle can then resume it.
  [[nodiscard]] bool is_misplaced() const noexcept { return handle.address() != start; }
  void call_misplaced(Entry entry) const noexcept;
};

// These two are the running strand's. Here, a message's path reaches them without a pointer.

/// The frame to resume when the present one has suspended, if any.
inline constinit thread_local Frame* next_frame = nullptr;
inline constinit thread_local int awaits_left = 0;

/// Whether an await that is ready may go on at once. If not, its strand has to `yield`.
inline bool spend_await() noexcept { return --awaits_left > 0; }

/// The strand of the caller, which `call` needs to be a task. Throws `Errc::illegal_state`.
Strand& require_strand(const char* call);

/// How a strand has ended.
struct Ending {
  /// What it threw is here too.
  Result<void> outcome = {};
  std::exception_ptr thrown = {};
  /// The outcome is a failure only because the strand was cancelled.
  bool is_cancellation = false;

  [[nodiscard]] bool has_failed() const noexcept { return !outcome && !is_cancellation; }

  /// The outcome for a task that has waited for it, unless this throws what was thrown.
  [[nodiscard]] Result<void> pass_on() const;
};

/// A node in the tree along which cancellation is inherited: a loop, a group or a strand.
class Scope : public ListNode {
 public:
  [[nodiscard]] bool is_cancelled() const noexcept { return cancelled_; }

  /// For good, and with all that is or comes inside it.
  void cancel() noexcept;

  [[nodiscard]] bool is_within(const Scope& scope) const noexcept;

 protected:
  Scope() = default;
  virtual ~Scope() = default;

  void enter(Scope& outer) noexcept;

  /// What is still inside it moves to the outer scope.
  void leave() noexcept;

  /// Lifts a cancellation that was not inherited.
  void renew() noexcept { cancelled_ = outer_ && outer_->cancelled_; }

  [[nodiscard]] bool has_inner() const noexcept { return !inner_.empty(); }
  void destroy_inner(const Error& reason) noexcept;

  /// It inherits no cancellation.
  bool is_shielded_ = false;

 private:
  virtual void on_cancel() noexcept {}

  /// Ends its tasks without resuming them, and leaves.
  virtual void destroy(const Error& reason) noexcept = 0;

  bool cancelled_ = false;
  Scope* outer_ = nullptr;
  IntrusiveList<Scope> inner_;
};

/// A strand's place among those that are ready, or among those that wait for one thing.
struct StrandLink : ListNode {};
using StrandList = IntrusiveList<StrandLink>;

void wake_all(StrandList& waiting) noexcept;

/// A thread of control: a task, and the stack of tasks that it is awaiting. It owns their frames.
class Strand : public Scope, public StrandLink {
 public:
  [[nodiscard]] LoopCore& loop() const noexcept;
  [[nodiscard]] Scheduler& scheduler() const noexcept { return *scheduler_; }

  /// What a cancelled operation gives. The strand's work then counts as cut short.
  [[nodiscard]] std::unexpected<Error> interruption() noexcept {
    interrupted_ = true;
    return failure(Errc::cancelled);
  }
  [[nodiscard]] bool was_interrupted() const noexcept { return interrupted_; }

  // For awaiters, on the running strand.

  /// Each is the last step of an `await_suspend`. Besides a `wake`, a cancel ends the parking.
  void yield() noexcept;
  void park() noexcept { parked_ = true; }
  void park_in(StrandList& waiting) noexcept {
    waiting.push_back(static_cast<StrandLink&>(*this));
    park();
  }

  void call(Frame& callee) noexcept {
    callee.caller = top_;
    top_ = &callee;
    if (!spend_await()) return yield();
    next_frame = &callee;
  }

  void return_to_caller() noexcept {
    top_ = top_->caller;
    next_frame = top_;
  }

  /// Has it run next, in place of the running strand, which has suspended or ended.
  void take_over() noexcept;

  [[nodiscard]] Frame& top() const noexcept { return *top_; }

  // For others.

  /// Makes it ready, if it is parked.
  void wake() noexcept;

  [[nodiscard]] bool is_parked() const noexcept { return parked_; }

  /// Resumes it here and now, where no other is running. It must be in no list, and may have gone
  /// afterwards.
  void run() noexcept;

  /// The same inside a handler, which knows that the strand is suspended in `frame`.
  void run_from(Frame& frame) noexcept {
    const Origin outer = this_activity.callback();
    this_activity.set_callback(origin_);
    resume(frame, nullptr);
    this_activity.set_callback(outer);
  }

  /// Takes the task that it is going to run. Any one thread, before it starts.
  void adopt(Task<Result<void>> root, Origin origin) noexcept;

  /// Parks it in `outer`, so that it starts with a `wake` or a `run`.
  void place(Scheduler& scheduler, Scope& outer) noexcept;

  /// Does nothing if it has ended.
  void destroy(const Error& reason) noexcept final;

  [[nodiscard]] bool has_started() const noexcept { return started_; }
  [[nodiscard]] bool has_ended() const noexcept { return !root_; }

  /// Whether its code or a destructor in its frames is further up this thread's stack.
  [[nodiscard]] bool is_busy() const noexcept;

 protected:
  Strand() = default;
  ~Strand() override;

 private:
  /// How many awaits may finish at once before it lets the loop take a turn.
  static constexpr int awaits_per_turn = 256;

  /// Its frames have gone. This may delete it.
  virtual void on_end(const Ending& ending) noexcept = 0;

  /// The strand that is suspended until this one ends, and then takes over.
  [[nodiscard]] virtual Strand* successor() const noexcept { return nullptr; }

  void on_cancel() noexcept final { wake(); }

  void resume(Frame& frame, Strand* outer) noexcept {
    running_strand = this;
    awaits_left = awaits_per_turn;
    parked_ = false;
    resume_frames(&frame);
    if (running_strand->top_) [[likely]] {
      running_strand = outer;
    } else {
      end_running(outer);
    }
  }

  static void resume_frames(Frame* frame) noexcept {
    do {
      frame->resume();
    } while ((frame = std::exchange(next_frame, nullptr)));
  }

  static void end_running(Strand* outer) noexcept;
  void end(Strand* outer) noexcept;
  void retire(const Ending& ending) noexcept;
  Ending take_ending() noexcept;
  void destroy_frames() noexcept;

  Scheduler* scheduler_ = nullptr;
  Frame* root_ = nullptr;
  Frame* top_ = nullptr;
  Origin origin_;
  bool started_ = false;
  bool parked_ = false;
  bool interrupted_ = false;
  bool dying_ = false;
};

/// The base of what a task may await, besides tasks and futures. Each names an `Awaiter` that is
/// made from it.
struct Operation {};

/// Suspends until the strand is woken, which may be for any reason: await it in a loop.
class Park : public Operation {
 public:
  using Awaiter = Park;

  Park() noexcept = default;
  explicit Park(StrandList& waiting) noexcept : waiting_(&waiting) {}

  static bool await_ready() noexcept { return false; }
  void await_suspend(std::coroutine_handle<> /*self*/) const noexcept {
    waiting_ ? running_strand->park_in(*waiting_) : running_strand->park();
  }
  static void await_resume() noexcept {}

 private:
  StrandList* waiting_ = nullptr;
};

}  // namespace detail
}  // namespace seine

#pragma GCC visibility pop
