#include "seine/coro/sleep.hpp"

#include "coro/alarm.hpp"

namespace seine {
namespace {

using detail::running_strand;

struct NextTurn : detail::Operation, std::suspend_always {
  using Awaiter = NextTurn;
  static void await_suspend(std::coroutine_handle<> /*self*/) noexcept { running_strand->yield(); }
};

}  // namespace

Task<Result<void>> sleep_for(Duration delay) {
  co_return co_await sleep_until(deadline_after(running_strand->loop().now(), delay));
}

Task<Result<void>> sleep_until(TimePoint deadline) {
  detail::Strand& self = *running_strand;
  const detail::Alarm alarm(deadline);
  while (!alarm.has_rung()) {
    if (self.is_cancelled()) co_return self.interruption();
    co_await detail::Park();
  }
  co_return {};
}

Task<Result<void>> yield() {
  co_await NextTurn();
  if (running_strand->is_cancelled()) co_return running_strand->interruption();
  co_return {};
}

}  // namespace seine
