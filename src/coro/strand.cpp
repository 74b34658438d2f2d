#include "seine/coro/detail/strand.hpp"

#include <string>
#include <utility>

#include "coro/scheduler.hpp"
#include "seine/coro/task.hpp"

namespace seine::detail {

void Frame::call_misplaced(Entry entry) const noexcept {
  using Function = void (*)(void*);
  static_cast<Function*>(handle.address())[std::to_underlying(entry)](start);
}

Result<void> Ending::pass_on() const {
  if (thrown) std::rethrow_exception(thrown);
  return outcome;
}

Strand& require_strand(const char* call) {
  if (!running_strand) {
    Error(Errc::illegal_state, std::string(call) + " needs a task to call it; see seine::spawn")
        .raise();
  }
  return *running_strand;
}

void wake_all(StrandList& waiting) noexcept {
  while (!waiting.empty()) static_cast<Strand&>(waiting.front()).wake();
}

Strand::~Strand() { destroy_frames(); }

LoopCore& Strand::loop() const noexcept { return scheduler_->loop(); }

void Strand::adopt(Task<Result<void>> root, Origin origin) noexcept {
  top_ = root_ = root.release();
  origin_ = origin.as(Role::coroutine);
}

void Strand::place(Scheduler& scheduler, Scope& outer) noexcept {
  scheduler_ = &scheduler;
  ++scheduler.strands;
  if (!origin_.address() && running_strand) origin_ = running_strand->origin_;
  park();
  enter(outer);
}

void Strand::yield() noexcept { scheduler_->postpone(*this); }

void Strand::wake() noexcept {
  if (std::exchange(parked_, false)) scheduler_->make_ready(*this);
}

void Strand::run() noexcept {
  const RunningCallback running(origin_, this_activity.handler.load(std::memory_order_relaxed));
  started_ = true;
  // One is running only where a task drives a loop of its own.
  resume(*top_, running_strand);
}

void Strand::take_over() noexcept {
  StrandLink::unlink();
  parked_ = false;
  started_ = true;
  running_strand = this;
  next_frame = top_;
}

void Strand::end_running(Strand* outer) noexcept {
  while (!running_strand->top_) {
    Strand* const next = running_strand->successor();
    running_strand->end(outer);
    if (!next) return;
    next->take_over();
    resume_frames(std::exchange(next_frame, nullptr));
  }
  running_strand = outer;
}

void Strand::end(Strand* outer) noexcept {
  const Ending ending = take_ending();
  top_ = root_;
  destroy_frames();
  running_strand = outer;
  retire(ending);
}

void Strand::retire(const Ending& ending) noexcept {
  if (scheduler_) --scheduler_->strands;
  leave();
  on_end(ending);
}

Ending Strand::take_ending() noexcept {
  auto& root = static_cast<TaskPromise<Result<void>>&>(*root_);
  Ending ending{.thrown = root.thrown};
  try {
    if (root.thrown) std::rethrow_exception(root.thrown);
    ending.outcome = std::move(*root.value);
  } catch (...) {
    ending.outcome = failure(Error::from_current_exception());
  }
  ending.is_cancellation =
      is_cancelled() && !ending.outcome && ending.outcome.error() == Errc::cancelled;
  return ending;
}

void Strand::destroy(const Error& reason) noexcept {
  if (has_ended()) return;
  parked_ = false;
  StrandLink::unlink();
  destroy_frames();
  retire({.outcome = failure(reason), .is_cancellation = true});
}

/// From the innermost outwards, so that a deep chain needs no stack.
void Strand::destroy_frames() noexcept {
  dying_ = true;
  while (top_) std::exchange(top_, top_->caller)->destroy();
  root_ = nullptr;
}

bool Strand::is_busy() const noexcept {
  return (dying_ && root_) || (running_strand && running_strand->is_within(*this));
}

}  // namespace seine::detail
