#pragma once

#include "seine/base/time.hpp"
#include "seine/coro/task.hpp"

namespace seine {

/// Waits for at least `delay`, by the loop's clock. It fails only if the task is cancelled.
///
///     while (co_await sleep_for(5s)) send_heartbeat();
Task<Result<void>> sleep_for(Duration delay);
/// The same until `deadline`.
Task<Result<void>> sleep_until(TimePoint deadline);

/// Lets the loop take a turn, as in a long computation. It fails only if the task is cancelled.
Task<Result<void>> yield();

}  // namespace seine
