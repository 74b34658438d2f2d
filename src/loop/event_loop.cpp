#include "seine/loop/event_loop.hpp"

#include <string>
#include <thread>

#include "base/simulator.hpp"
#include "loop/loop_core.hpp"
#include "loop/offload_core.hpp"

namespace seine {
namespace {

using detail::LoopCore;

Error rejection(const LoopCore& loop, LoopCore::Admission admission) {
  if (admission != LoopCore::Admission::full)
    return {Errc::rejected, "the event loop has shut down"};
  return {Errc::rejected, "the event loop is full: option max_pending_tasks is " +
                              std::to_string(loop.options().max_pending_tasks)};
}

void sleep(Duration span) {
  if (auto* simulator = detail::Simulator::current) {
    simulator->wait([] { return false; }, span);
  } else {
    std::this_thread::sleep_for(span);
  }
}

void require_task(const Runnable& task) {
  if (!task) Error(Errc::invalid_argument, "the task is empty").raise();
}

void execute_in(const EventLoop& loop, LoopCore::Lane lane, Runnable& task) {
  require_task(task);
  LoopCore& core = *detail::core_of(loop);
  const LoopCore::Admission admission = core.admit(task, lane);
  if (admission == LoopCore::Admission::queued) return;
  if (admission == LoopCore::Admission::full && core.options().rejection_handler) {
    return core.options().rejection_handler(loop, std::move(task));
  }
  rejection(core, admission).raise();
}

}  // namespace

RejectionHandler retry_rejected(int retries, Duration pause) {
  return [retries, pause](const EventLoop& loop, Runnable task) {
    const bool may_sleep = !LoopCore::current() && !loop.in_event_loop();
    LoopCore::Admission admission = LoopCore::Admission::full;
    for (int i = 0; may_sleep && i < retries && admission == LoopCore::Admission::full; ++i) {
      sleep(pause);
      admission = detail::core_of(loop)->admit(task, LoopCore::Lane::ordinary);
    }
    if (admission != LoopCore::Admission::queued)
      rejection(*detail::core_of(loop), admission).raise();
  };
}

std::optional<EventLoop> EventLoop::current() {
  LoopCore* core = LoopCore::current();
  return core ? std::optional(core->handle()) : std::nullopt;
}

bool EventLoop::in_event_loop() const noexcept { return core_->in_loop(); }

Transport EventLoop::transport() const noexcept { return core_->backend().transport(); }

TimePoint EventLoop::now() const noexcept { return core_->now(); }

LoopStats EventLoop::stats() const noexcept { return core_->stats(); }

void EventLoop::execute(Runnable task) const { execute_in(*this, LoopCore::Lane::ordinary, task); }

void EventLoop::execute_tail(Runnable task) const { execute_in(*this, LoopCore::Lane::tail, task); }

Result<void> EventLoop::try_execute(Runnable& task) const {
  require_task(task);
  const LoopCore::Admission admission = core_->admit(task, LoopCore::Lane::ordinary);
  if (admission != LoopCore::Admission::queued) return failure(rejection(*core_, admission));
  return {};
}

Result<void> EventLoop::try_offload(Runnable& task) const {
  if (is_terminated()) return failure(rejection(*core_, LoopCore::Admission::shut_down));
  return core_->offload().try_execute(task);
}

Future<void> EventLoop::rebuild_poller() const {
  const auto enqueue = [](const EventLoop& loop, Runnable& task) -> Result<void> {
    if (loop.core_->post(std::move(task))) return {};
    return failure(rejection(*loop.core_, LoopCore::Admission::shut_down));
  };
  return start([core = core_.get()] { return core->backend().rebuild(); }, enqueue);
}

Future<void> EventLoop::shutdown_gracefully(ShutdownOptions options) const {
  core_->request_shutdown(options);
  return termination_future();
}

Future<void> EventLoop::termination_future() const { return core_->termination(); }

bool EventLoop::is_shutting_down() const noexcept { return core_->is_shutting_down(); }

bool EventLoop::is_terminated() const noexcept { return core_->termination().is_done(); }

void EventLoop::add_shutdown_hook(Runnable hook) const {
  require_task(hook);
  if (core_->in_loop()) return core_->add_shutdown_hook(std::move(hook));
  if (!core_->post([core = core_.get(), hook = std::move(hook)]() mutable {
        core->add_shutdown_hook(std::move(hook));
      })) {
    rejection(*core_, LoopCore::Admission::shut_down).raise();
  }
}

void* EventLoop::find_local(const std::type_info& type, std::shared_ptr<void> (*make)()) const {
  core_->require_in_loop("EventLoop::local");
  return core_->find_local(type, make);
}

}  // namespace seine
