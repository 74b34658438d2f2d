#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include "seine/coro/detail/root.hpp"

namespace seine {

/// Tasks that run side by side on the loop of the task that makes the group.
///
///     TaskGroup group;
///     Future<Page> left = group.spawn(fetch, first_url);
///     Future<Page> right = group.spawn(fetch, second_url);
///     if (co_await group.join()) compare(left.get(), right.get());
///
/// The first child that throws or gives a failed `Result` cancels the others. So does a cancel of
/// the task that made the group.
///
/// No child outlives it: the destructor destroys those that are left, without resuming them. So
/// declare it after what they use. Loop-only.
class TaskGroup final : private detail::Scope {
 public:
  /// Throws `Errc::illegal_state` outside a task.
  TaskGroup();
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  ~TaskGroup() override;

  /// As `seine::spawn`. The future is done when `join` has returned, and may be dropped.
  template <class F, class... Args>
  Future<detail::TaskValue<F, Args...>> spawn(F function, Args... arguments) {
    auto task = detail::prepare(loop_, std::move(function), std::move(arguments)...);
    launch(*task);
    return detail::future_of(std::move(task));
  }

  /// Waits until no child is left. It throws what the first to fail threw, or gives its error.
  /// If the caller is cancelled, it cancels the children, and still waits. Afterwards the group is
  /// as new.
  Task<Result<void>> join();

  /// The same, but the first child to finish cancels the others. It gives that child's place in
  /// the order of spawning, from 0, and only logs a later failure. Without any child, it throws
  /// `Errc::illegal_state`.
  Task<Result<std::size_t>> join_first();

  /// Cancels the children, and any that are spawned before the next `join` has returned.
  void cancel() noexcept;

  /// How many children have not ended.
  [[nodiscard]] std::size_t size() const noexcept { return running_; }

 private:
  void launch(detail::Spawned& task);
  void note_end(std::size_t place, const detail::Ending& ending);
  /// Gives the place of the first child that has finished, if any has.
  Task<Result<std::optional<std::size_t>>> wait(bool stops_at_first);
  void destroy(const Error& reason) noexcept override;

  EventLoop loop_;
  detail::StrandList joiners_;
  std::size_t running_ = 0;
  std::size_t spawned_ = 0;
  std::optional<std::size_t> first_;
  bool first_has_failed_ = false;
  detail::Ending failure_;
};

}  // namespace seine
