#pragma once

#include <utility>

#include "seine/channel/context.hpp"
#include "seine/coro/detail/root.hpp"

namespace seine {

namespace detail {
void launch_for_handler(Spawned& task, Context& ctx);
}

/// Starts `function(arguments...)`, which gives a `Task<T>` or a `Task<Result<T>>`, on `loop`.
///
///     Future<int> count = spawn(loops.next(), count_lines, std::string("example.com"));
///
/// It never runs inline. The function and the arguments are kept until the task has ended, and are
/// destroyed before the future is done. Pass a reference as `std::ref`.
///
/// Cancelling the future cancels the task, and does not wait for it. Dropping it leaves the task
/// running. The loop's shutdown cancels the task and waits. Any thread.
template <class F, class... Args>
Future<detail::TaskValue<F, Args...>> spawn(const EventLoop& loop, F function, Args... arguments) {
  auto task = detail::prepare(loop, std::move(function), std::move(arguments)...);
  task->launch();
  return detail::future_of(std::move(task));
}

/// The same, for a task that belongs to a handler, and so may use `this` and `ctx`.
///
///     spawn(ctx, [this, &ctx, query]() -> Task<> { ctx.write(co_await answer(query)); });
///
/// Removing the handler cancels the task, and the handler lives until that has ended. If the task
/// fails and the future has no listener, the error goes to the handler's `exception_caught`. To
/// reply to a peer that has finished sending, capture a `ctx.hold_open()`. Loop-only.
template <class F, class... Args>
Future<detail::TaskValue<F, Args...>> spawn(Context& ctx, F function, Args... arguments) {
  auto task = detail::prepare(ctx.loop(), std::move(function), std::move(arguments)...);
  detail::launch_for_handler(*task, ctx);
  return detail::future_of(std::move(task));
}

}  // namespace seine
