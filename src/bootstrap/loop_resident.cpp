#include "bootstrap/loop_resident.hpp"

#include "loop/loop_core.hpp"

namespace seine::detail {
namespace {

/// One hook serves all of a loop's residents, since a hook cannot be taken back.
struct Residents {
  IntrusiveList<LoopResident> list;
  bool hooked = false;
};

}  // namespace

void run_on(const EventLoop& loop, Callback<void(bool)> task) {
  if (loop.in_event_loop()) return task(true);
  Promise<void> trigger(loop);
  trigger.future().add_listener(
      [loop, task = std::move(task)](const Result<void>&) mutable { task(loop.in_event_loop()); });
  trigger.set();
}

void run_or_drop(const EventLoop& loop, Runnable task) {
  if (loop.in_event_loop()) return task();
  core_of(loop)->post(std::move(task));
}

void LoopResident::move_in(const EventLoop& loop, std::shared_ptr<void> self) {
  auto& residents = loop.local<Residents>();
  if (!residents.hooked) {
    loop.add_shutdown_hook([&residents] {
      residents.list.for_each([](LoopResident& resident) { resident.loop_shut_down(); });
    });
    residents.hooked = true;
  }
  residents.list.push_back(*this);
  self_ = std::move(self);
}

void LoopResident::move_out() noexcept {
  unlink();
  const std::shared_ptr<void> last = std::move(self_);
}

}  // namespace seine::detail
