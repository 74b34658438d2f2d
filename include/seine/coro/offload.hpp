#pragma once

#include <memory>
#include <utility>

#include "seine/coro/detail/root.hpp"
#include "seine/coro/moved.hpp"
#include "seine/loop/offload_pool.hpp"

namespace seine {

namespace detail {

/// Each returns only when the work has ended, and passes on what it threw. If their frame is
/// destroyed first, that blocks until the work can no longer touch the caller's frames.
Task<Result<void>> run_in_pool(const OffloadPool* pool, Runnable work);
Task<Result<void>> run_elsewhere(Spawned& task);

template <class F, class T = typename ValueOf<std::decay_t<std::invoke_result_t<F&>>>::type>
Task<Result<T>> offload_to(const OffloadPool* pool, F work) {
  Slot<T> slot;
  Runnable job = [&] {
    if constexpr (std::is_void_v<std::invoke_result_t<F&>>) {
      work();
      slot.emplace();
    } else {
      slot.emplace(work());
    }
  };
  const Result<void> ran = co_await run_in_pool(pool, std::move(job));
  if (!ran) co_return failure(ran.error());
  co_return std::move(*slot);
}

template <class T>
Task<Result<T>> visit(std::shared_ptr<SpawnedAs<T>> task) {
  const Result<void> ended = co_await run_elsewhere(*task);
  if (!ended) co_return failure(ended.error());
  co_return std::move(task->result());
}

}  // namespace detail

/// Runs `work`, which may block, on a thread of the loop's `OffloadPool`.
///
///     Result<std::string> text = co_await offload([&] { return read_file(path); });
///
/// For work that gives a `T` or a `Result<T>`, it gives a `Result<T>`, and passes on a throw. It
/// fails if the pool is full. A cancel stops work that has not begun, and waits for work that has.
/// So the work may refer to the task's variables.
template <class F>
auto offload(F&& work) {
  return detail::offload_to(nullptr, detail::vetted(std::forward<F>(work)));
}

/// The same in another pool, which must outlive the wait.
template <class F>
auto offload(const OffloadPool& pool, F&& work) {
  return detail::offload_to(&pool, detail::vetted(std::forward<F>(work)));
}

/// Runs the task that `function(arguments...)` gives on another loop, and comes back.
///
///     Result<int> count = co_await run_on(loops[shard], count_users);
///
/// For a `Task<T>` or a `Task<Result<T>>`, it gives a `Result<T>`, and passes on a throw. It fails
/// if that loop shuts down. A cancel is passed on, and waits for the task to end. So that task may
/// refer to this one's variables.
template <class F, class... Args>
auto run_on(const EventLoop& loop, F&& function, Args&&... arguments) {
  return detail::visit(detail::prepare(loop, detail::vetted(std::forward<F>(function)),
                                       detail::vetted(std::forward<Args>(arguments))...));
}

}  // namespace seine
