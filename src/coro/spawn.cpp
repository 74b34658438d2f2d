#include "seine/coro/spawn.hpp"

#include "coro/scheduler.hpp"

namespace seine::detail {

void Spawned::launch(Observer observer) {
  LoopCore& loop = *future().loop();
  if (loop.in_loop()) {
    Scheduler& scheduler = Scheduler::of(loop);
    return launch_in(scheduler, scheduler, std::move(observer));
  }
  observer_ = std::move(observer);
  if (!loop.post([this, self = future().shared_from_this()] { launch(std::move(observer_)); })) {
    destroy(Errc::loop_shut_down);
  }
}

void Spawned::launch_in(Scheduler& scheduler, Scope& outer, Observer observer) {
  if (has_ended()) return;
  observer_ = std::move(observer);
  if (scheduler.loop().has_stopped()) return destroy(Errc::loop_shut_down);
  self_ = future().shared_from_this();
  place(scheduler, outer);
  wake();
}

void Spawned::request_cancel() {
  LoopCore& loop = *future().loop();
  if (loop.in_loop()) return cancel();
  loop.post([this, self = future().shared_from_this()] { cancel(); });
}

void Spawned::on_end(const Ending& ending) noexcept {
  const std::shared_ptr<FutureCore> self = std::move(self_);
  if (Observer observer = std::move(observer_)) observer(ending);
  complete(ending.outcome);
}

void launch_for_handler(Spawned& task, Context& ctx) {
  task.launch(
      [&task, &ctx, kept = keep_handler(ctx, [&task] { task.cancel(); })](const Ending& ending) {
        if (!ending.has_failed() || task.future().is_observed() || ctx.is_removed()) return;
        task.future().mark_observed();
        ctx.guard([&ending] { ending.outcome.error().raise(); })();
      });
}

}  // namespace seine::detail
