#include "coro/scheduler.hpp"

namespace seine::detail {
namespace {

/// Tasks that keep waking each other get about this many resumptions a turn.
constexpr std::size_t resumptions_per_turn = 512;

}  // namespace

Scheduler::Scheduler(LoopCore& loop) noexcept : loop_(loop) {
  if (loop.cancels_coroutines()) cancel();
}

Scheduler& Scheduler::of(LoopCore& loop) {
  std::unique_ptr<Coroutines>& coroutines = loop.coroutines();
  if (!coroutines) coroutines = std::make_unique<Scheduler>(loop);
  return static_cast<Scheduler&>(*coroutines);
}

void Scheduler::make_ready(StrandLink& strand) noexcept {
  ready_.push_back(strand);
  has_ready_ = true;
}

void Scheduler::postpone(StrandLink& strand) noexcept {
  postponed_.push_back(strand);
  has_ready_ = true;
}

void Scheduler::run_ready() noexcept {
  for (std::size_t count = 0; !ready_.empty() && count < resumptions_per_turn;) {
    ready_.for_each([&count](StrandLink& link) {
      ++count;
      link.unlink();
      static_cast<Strand&>(link).run();
    });
  }
  while (!postponed_.empty()) ready_.push_back(postponed_.front());
  has_ready_ = !ready_.empty();
}

}  // namespace seine::detail
