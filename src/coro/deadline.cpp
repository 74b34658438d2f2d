#include "seine/coro/deadline.hpp"

#include <optional>

#include "coro/alarm.hpp"
#include "seine/base/text.hpp"

namespace seine::detail {
namespace {

/// A strand that lives in a frame of its parent's. The two take over from each other at once, so a
/// read with a deadline keeps its place between a decoder's messages.
class Branch final : public Strand {
 public:
  Branch(Task<Result<void>> root, bool is_shielded) {
    is_shielded_ = is_shielded;
    adopt(std::move(root), {});
    place(parent_.scheduler(), parent_);
  }

  ~Branch() override { destroy(Errc::cancelled); }

  Ending ending;

 private:
  void on_end(const Ending& how) noexcept override {
    ending = how;
    parent_.wake();
  }

  [[nodiscard]] Strand* successor() const noexcept override { return &parent_; }

  Strand& parent_ = *running_strand;
};

/// Parks the running strand and starts its branch.
struct Start : Operation, std::suspend_always {
  using Awaiter = Start;

  void await_suspend(std::coroutine_handle<> /*self*/) const noexcept {
    running_strand->park();
    branch->take_over();
  }

  Branch* branch;
};

}  // namespace

Task<Result<void>> run_branch(Task<Result<void>> root, BranchRule rule) {
  Strand& self = *running_strand;
  const Duration* const limit = std::get_if<Duration>(&rule);
  const TimePoint now = self.loop().now();
  std::optional<TimePoint> deadline;
  if (limit) deadline = deadline_after(now, *limit);
  if (const auto* given = std::get_if<TimePoint>(&rule)) deadline = *given;
  std::optional<Alarm> alarm;
  if (deadline) alarm.emplace(*deadline);

  Branch branch(std::move(root), /*is_shielded=*/!alarm);
  // Or a peer that always has a message ready would outlast any deadline.
  if (limit ? *limit < Duration() : deadline && *deadline < now) branch.cancel();
  co_await Start{{}, {}, &branch};
  while (!branch.has_ended()) {
    if (alarm && alarm->has_rung()) branch.cancel();
    co_await Park();
  }
  const Ending& ending = branch.ending;
  if (!ending.is_cancellation) co_return ending.pass_on();
  if (self.is_cancelled()) co_return self.interruption();
  if (!limit) co_return failure(Errc::deadline_passed);
  co_return failure({Errc::deadline_passed, "the deadline of " + describe(*limit) + " has passed"});
}

}  // namespace seine::detail
