#include "seine/coro/serve.hpp"

#include "channel/channel_core.hpp"
#include "coro/scheduler.hpp"

namespace seine::detail {

void Served::start(std::unique_ptr<Served> task) {
  Scheduler& scheduler = Scheduler::of(task->stream_->channel().core().loop());
  Served& self = *task.release();
  self.place(scheduler, scheduler);
  self.stream_->serve_with(self);
}

void Served::on_end(const Ending& ending) noexcept {
  const std::unique_ptr<Served> self(this);
  stream_->forget_task();
  if (ending.has_failed()) stream_->channel().core().fail(ending.outcome.error());
}

}  // namespace seine::detail
