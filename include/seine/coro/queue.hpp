#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "seine/buffer/detail/pooled_queue.hpp"
#include "seine/coro/moved.hpp"
#include "seine/coro/task.hpp"

namespace seine {

namespace detail {

/// A `Queue` without its items. Any thread.
class QueueCore {
 public:
  enum class Side { push, pop };

  explicit QueueCore(std::size_t capacity);

  /// Runs `move`, which adds or takes one item, if the queue allows that now. Gives
  /// `std::errc::operation_would_block` if it has to wait.
  Result<void> attempt(Side side, Runnable& move);

  /// The same, and waits.
  Task<Result<void>> perform(Side side, Runnable& move);

  void close();
  [[nodiscard]] std::size_t size() const;

 private:
  class Waiter;

  Result<void> attempt_locked(Side side, Runnable& move);
  [[nodiscard]] bool allows(Side side) const noexcept;
  IntrusiveList<Waiter>& waiters(Side side) noexcept;
  void wake_one(Side side);

  mutable std::mutex mutex_;
  const std::size_t capacity_;
  std::size_t size_ = 0;
  bool closed_ = false;
  IntrusiveList<Waiter> pushers_;
  IntrusiveList<Waiter> poppers_;
};

}  // namespace detail

/// A bounded, first-in, first-out queue between any number of tasks, on any loops.
///
///     Queue<Job> jobs(64);
///     co_await jobs.push(job);                          // In one task.
///     while (auto job = co_await jobs.pop()) run(*job); // In another.
///
/// An operation fails through its `Result`. A counted handle: copies refer to the same queue, and
/// dropping one closes nothing. Any thread.
template <class T>
class Queue {
 public:
  /// Throws `Errc::invalid_argument` if `capacity` is zero.
  explicit Queue(std::size_t capacity) : state_(std::make_shared<State>(capacity)) {}

  /// Moving copies, so that no handle is ever empty.
  Queue(Queue&& other) noexcept { *this = other; }
  Queue(const Queue&) = default;
  Queue& operator=(const Queue&) = default;

  /// Waits while the queue is full. Gives `Errc::closed_channel` once it is closed. A push that
  /// fails or is cancelled has queued nothing.
  template <class U>
  Task<Result<void>> push(U&& item) const {
    return push_to(state_, detail::vetted(std::forward<U>(item)));
  }

  /// Waits while the queue is empty. Gives `Errc::end_of_stream` once it is also closed. A
  /// cancelled pop has taken nothing.
  Task<Result<T>> pop() const { return pop_from(state_); }

  /// For handlers and plain threads. Where `push` would wait, it gives
  /// `std::errc::operation_would_block`. `item` is moved from only on success.
  [[nodiscard]] Result<void> try_push(T&& item) const {
    Runnable move = state_->pusher(item);
    return state_->attempt(Side::push, move);
  }

  /// As `try_push`, for `pop`.
  [[nodiscard]] Result<T> try_pop() const {
    std::optional<T> item;
    Runnable move = state_->popper(item);
    return with_item(state_->attempt(Side::pop, move), item);
  }

  /// Refuses pushes from now on, also those that wait. What is queued can still be popped.
  void close() const { state_->close(); }

  /// How many items are queued.
  [[nodiscard]] std::size_t size() const { return state_->size(); }

 private:
  using Side = detail::QueueCore::Side;

  struct State : detail::QueueCore {
    using QueueCore::QueueCore;

    Runnable pusher(T& item) {
      return [this, &item] { items.push_back(std::move(item)); };
    }
    Runnable popper(std::optional<T>& item) {
      return [this, &item] { item.emplace(items.pop_front()); };
    }

    detail::PooledQueue<T> items;
  };

  static Task<Result<void>> push_to(std::shared_ptr<State> state, T item) {
    Runnable move = state->pusher(item);
    co_return co_await state->perform(Side::push, move);
  }

  static Task<Result<T>> pop_from(std::shared_ptr<State> state) {
    std::optional<T> item;
    Runnable move = state->popper(item);
    const Result<void> popped = co_await state->perform(Side::pop, move);
    co_return with_item(popped, item);
  }

  static Result<T> with_item(const Result<void>& popped, std::optional<T>& item) {
    if (!popped) return failure(popped.error());
    return std::move(*item);
  }

  std::shared_ptr<State> state_;
};

}  // namespace seine
