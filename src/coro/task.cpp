#include "seine/coro/task.hpp"

#include "coro/waker.hpp"
#include "loop/loop_core.hpp"

namespace seine {

EventLoop this_task::loop() { return detail::require_strand("this_task::loop").loop().handle(); }

bool this_task::is_cancelled() {
  detail::Strand& self = detail::require_strand("this_task::is_cancelled");
  // Whoever asks is going to stop short.
  if (self.is_cancelled()) (void)self.interruption();
  return self.is_cancelled();
}

namespace detail {
namespace {

/// Cancels a future that is still pending when its waiter goes, however that goes.
struct CancelOnExit {
  ~CancelOnExit() {
    if (future) future->cancel();
  }
  FutureCore* future;
};

}  // namespace

void refuse_empty_task() {
  Error(Errc::illegal_state, "the task is empty: it was moved from or awaited before").raise();
}

void refuse_missing_value() {
  Error(Errc::illegal_state, "a task that gives a value has ended without co_return").raise();
}

Task<Result<void>> wait_until_done(FutureCore& future, OnCancel policy) {
  Strand& self = *running_strand;
  const CancelOnExit guard{policy == OnCancel::leave ? nullptr : &future};
  const Waker waker;
  // With an owner, or a future that is awaited again and again would collect listeners.
  future.add_listener(
      [weak = std::weak_ptr(waker.handle())] {
        if (const auto handle = weak.lock()) handle->wake();
      },
      waker.handle());
  while (!future.is_done()) {
    if (self.is_cancelled()) {
      const bool stopped = policy != OnCancel::leave && future.cancel();
      if (stopped || (policy != OnCancel::cancel_and_wait && !future.is_done())) {
        co_return self.interruption();
      }
      if (future.is_done()) break;
    }
    co_await Park();
  }
  co_return {};
}

}  // namespace detail
}  // namespace seine
