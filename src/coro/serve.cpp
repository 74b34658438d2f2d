#include "seine/coro/serve.hpp"

#include "channel/channel_core.hpp"
#include "coro/scheduler.hpp"

namespace seine::detail {

void Served::start(std::unique_ptr<Served> task) {
  Scheduler& scheduler = Scheduler::of(core_of(task->stream_->channel()).loop());
  Served& self = *task.release();
  self.place(scheduler, scheduler);
  self.stream_->serve_with(self);
}

void Served::on_end(const Ending& ending) noexcept {
  const std::unique_ptr<Served> self(this);
  stream_->forget_task();
  if (!ending.has_failed()) return;
  const Error& error = ending.outcome.error();
  if (ending.thrown || !stream_->was_told_of_orderly_end(error)) {
    core_of(stream_->channel()).fail(error);
  }
}

}  // namespace seine::detail
