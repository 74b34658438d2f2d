#include "seine/coro/task_group.hpp"

#include "base/report.hpp"
#include "coro/scheduler.hpp"

namespace seine {
namespace {

using detail::Ending;
using detail::running_strand;

void log_unseen(const Ending& ending) {
  if (!ending.has_failed()) return;
  detail::log_composed(LogLevel::warning, [&] {
    return "a task of a group failed and nobody looked: " + ending.outcome.error().message();
  });
}

}  // namespace

TaskGroup::TaskGroup() : loop_(detail::require_strand("TaskGroup").loop().handle()) {
  enter(*running_strand);
}

TaskGroup::~TaskGroup() {
  if (running_strand && running_strand->is_within(*this)) {
    detail::stop_program("a TaskGroup was destroyed by one of its own tasks");
  }
  if (!loop_.is_terminated()) detail::core_of(loop_)->require_in_loop("TaskGroup::~TaskGroup");
  destroy(Errc::cancelled);
  log_unseen(failure_);
}

void TaskGroup::destroy(const Error& reason) noexcept {
  destroy_inner(reason);
  leave();
}

void TaskGroup::launch(detail::Spawned& task) {
  detail::core_of(loop_)->require_in_loop("TaskGroup::spawn");
  task.future().mark_observed();
  ++running_;
  task.launch_in(detail::Scheduler::of(*detail::core_of(loop_)), *this,
                 [this, place = spawned_++](const Ending& ending) { note_end(place, ending); });
}

void TaskGroup::note_end(std::size_t place, const Ending& ending) {
  if (ending.has_failed()) {
    failure_.has_failed() ? log_unseen(ending) : void(failure_ = ending);
    Scope::cancel();
  }
  const bool is_first = !first_ && !ending.is_cancellation;
  if (is_first) {
    first_ = place;
    first_has_failed_ = ending.has_failed();
  }
  if (--running_ == 0 || is_first) wake_all(joiners_);
}

void TaskGroup::cancel() noexcept {
  detail::core_of(loop_)->require_in_loop("TaskGroup::cancel");
  Scope::cancel();
}

Task<Result<std::optional<std::size_t>>> TaskGroup::wait(bool stops_at_first) {
  detail::core_of(loop_)->require_in_loop("TaskGroup::join");
  detail::Strand& self = *running_strand;
  if (self.is_within(*this)) {
    Error(Errc::would_deadlock, "a task cannot join the group that it is in").raise();
  }
  while (running_ > 0) {
    if (self.is_cancelled() || (stops_at_first && first_)) Scope::cancel();
    co_await detail::Park(joiners_);
  }
  renew();
  spawned_ = 0;
  const std::optional<std::size_t> first = std::exchange(first_, {});
  const Ending ending = std::exchange(failure_, {});
  if (stops_at_first && !first_has_failed_) {
    log_unseen(ending);
    co_return first;
  }
  const Result<void> outcome = ending.pass_on();
  if (!outcome) co_return failure(outcome.error());
  co_return first;
}

Task<Result<void>> TaskGroup::join() {
  const auto ended = co_await wait(/*stops_at_first=*/false);
  if (!ended) co_return failure(ended.error());
  if (running_strand->is_cancelled()) co_return running_strand->interruption();
  co_return {};
}

Task<Result<std::size_t>> TaskGroup::join_first() {
  if (spawned_ == 0) Error(Errc::illegal_state, "join_first: the group has no task").raise();
  const auto first = co_await wait(/*stops_at_first=*/true);
  if (!first) co_return failure(first.error());
  if (*first) co_return **first;
  if (running_strand->is_cancelled()) co_return running_strand->interruption();
  co_return failure({Errc::cancelled, "join_first: all the group's tasks were cancelled"});
}

}  // namespace seine
