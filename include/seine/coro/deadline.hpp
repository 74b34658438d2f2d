#pragma once

#include <utility>
#include <variant>

#include "seine/base/time.hpp"
#include "seine/coro/detail/root.hpp"

namespace seine {

namespace detail {

struct Shielded {};

/// What cancels a branch: its parent or a time, or else nothing at all.
using BranchRule = std::variant<Duration, TimePoint, Shielded>;

/// Runs `root` as a strand of its own inside the caller's, and waits for its end.
Task<Result<void>> run_branch(Task<Result<void>> root, BranchRule rule);

template <class Given, class T = typename ValueOf<Given>::type>
Task<Result<T>> in_branch(Task<Given> work, BranchRule rule) {
  Slot<T> slot;
  Task<Result<void>> root = run_into(&slot, [](Task<Given> task) { return task; }, std::move(work));
  const Result<void> ended = co_await run_branch(std::move(root), rule);
  if (!ended) co_return failure(ended.error());
  co_return std::move(*slot);
}

}  // namespace detail

/// Awaits `work`, which is anything that a task may await. After `limit`, it cancels the work,
/// waits for it to end, and gives `Errc::deadline_passed`.
///
///     Result<Bytes> reply = co_await with_deadline(2s, peer.read());
///
/// For work that gives a `T` or a `Result<T>`, it gives a `Result<T>`, and passes on a throw. Work
/// that finishes in spite of the deadline keeps its outcome, so no message is lost to one. If the
/// deadline is in the past, the work starts cancelled. With a `limit` of zero, it runs until it
/// would have to wait.
template <detail::Awaitable A>
auto with_deadline(Duration limit, A&& work) {
  return detail::in_branch(detail::as_task(std::forward<A>(work)), limit);
}

/// The same for a time of the loop's clock.
template <detail::Awaitable A>
auto with_deadline(TimePoint deadline, A&& work) {
  return detail::in_branch(detail::as_task(std::forward<A>(work)), deadline);
}

/// As `with_deadline`, but nothing cancels `work` from outside. For cleaning up after a cancel:
///
///     co_await shielded(with_deadline(1s, roll_back(database)));
template <detail::Awaitable A>
auto shielded(A&& work) {
  return detail::in_branch(detail::as_task(std::forward<A>(work)), detail::Shielded());
}

}  // namespace seine
