#pragma once

#include <concepts>
#include <coroutine>
#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "seine/buffer/detail/block.hpp"
#include "seine/coro/detail/strand.hpp"
#include "seine/loop/event_loop.hpp"

namespace seine {

namespace detail {
template <class T>
class TaskAwaiter;
template <class T>
class TaskPromise;

template <class T>
inline constexpr bool is_task<Task<T>> = true;
}  // namespace detail

/// A coroutine that gives a `T`, or throws.
///
///     Task<int> answer() {
///       co_await sleep_for(1s);
///       co_return 42;
///     }
///     int value = spawn(loop, answer).get();  // In a task: co_await answer()
///
/// It does nothing until it is awaited, and then runs on the loop of the task that awaits it. It
/// may await tasks, futures and a `Stream`'s reads and writes. A `Future<T>` gives a `Result<T>`.
///
/// Cancellation is sticky and inherited: from then on, operations give `Errc::cancelled` and do not
/// wait. A future that is awaited as a temporary is cancelled too, and one with a name is not.
///
/// Take arguments by value, unless the task is awaited in the expression that makes it. Its frame
/// is pooled. With GCC 12, keep `&&`, `||`, `?:`, `throw`, and temporary aggregates and lambdas out
/// of a statement that awaits; see docs/coroutines.md. Move-only; one thread at a time.
template <class T>
class [[nodiscard]] Task {
  static_assert(!std::is_reference_v<T>, "a Task cannot give a reference: give a pointer");

 public:
  /// For the compiler.
  using promise_type = detail::TaskPromise<T>;

  Task(Task&& other) noexcept : promise_(other.release()) {}

  Task& operator=(Task&& other) noexcept {
    Task replaced(std::move(other));
    std::swap(promise_, replaced.promise_);
    return *this;
  }

  ~Task() {
    if (promise_) promise_->destroy();
  }

  /// False once it has been moved from or awaited.
  explicit operator bool() const noexcept { return promise_ != nullptr; }

 private:
  friend class detail::Strand;
  friend class detail::TaskAwaiter<T>;
  friend promise_type;

  explicit Task(promise_type* promise) noexcept : promise_(promise) {}
  promise_type* release() noexcept { return std::exchange(promise_, nullptr); }

  promise_type* promise_;
};

/// About the task that is calling. Both throw `Errc::illegal_state` outside a task.
namespace this_task {

/// The loop that it runs on.
[[nodiscard]] EventLoop loop();

/// For a long computation, which meets no operation that would tell. Once it has given true, the
/// task counts as cut short.
[[nodiscard]] bool is_cancelled();

}  // namespace this_task

namespace detail {

template <class T>
constexpr bool never = false;

/// What a cancelled task does with the future that it waits for.
enum class OnCancel { leave, cancel, cancel_and_wait };

Task<Result<void>> wait_until_done(FutureCore& future, OnCancel policy);

template <class T>
Task<Result<T>> outcome_of(Future<T> future, OnCancel policy) {
  if (!future.is_done()) {
    const Result<void> done = co_await wait_until_done(core_of(future), policy);
    if (!done) co_return failure(done.error());
  }
  co_return future.result();
}

/// Makes a task of anything that a task may await.
template <class T>
Task<T> as_task(Task<T>&& task) noexcept {
  return std::move(task);
}

template <class T>
Task<Result<T>> as_task(Future<T>&& future) {
  return outcome_of(std::move(future), OnCancel::cancel);
}

template <class T>
Task<Result<T>> as_task(const Future<T>& future) {
  return outcome_of(future, OnCancel::leave);
}

template <class O, class Subject>
Task<decltype(std::declval<typename O::Awaiter&>().await_resume())> perform(
    O operation, [[maybe_unused]] Subject kept_alive) {
  co_return co_await operation;
}

template <std::derived_from<Operation> O>
auto as_task(O operation) {
  return perform(operation, operation.subject());
}

template <class A>
concept Awaitable = requires(A&& awaitable) { detail::as_task(std::forward<A>(awaitable)); };

template <class T>
T given_by(const Task<T>&);

/// What `co_await` gives for an `A`.
template <Awaitable A>
using Awaited = decltype(given_by(detail::as_task(std::declval<A>())));

[[noreturn]] void refuse_empty_task();
[[noreturn]] void refuse_missing_value();

template <class T>
class TaskAwaiter {
 public:
  explicit TaskAwaiter(Task<T> task) : task_(std::move(task)) {
    if (!task_) refuse_empty_task();
  }

  static bool await_ready() noexcept { return false; }

  void await_suspend(std::coroutine_handle<> /*self*/) noexcept {
    callee_ = task_.release();
    running_strand->call(*callee_);
  }

  T await_resume() {
    const Task<T> finished(callee_);
    if (callee_->thrown) std::rethrow_exception(callee_->thrown);
    if constexpr (!std::is_void_v<T>) {
      if (!callee_->value) refuse_missing_value();
      return std::move(*callee_->value);
    }
  }

 private:
  Task<T> task_;
  TaskPromise<T>* callee_ = nullptr;
};

class PromiseBase : public Frame {
 public:
  static void* operator new(std::size_t size) { return Pooled::operator new(size); }
  static void operator delete(void* frame) noexcept { Pooled::operator delete(frame); }

  auto initial_suspend() noexcept { return Start(*this); }
  static auto final_suspend() noexcept { return Return(); }
  void unhandled_exception() noexcept { thrown = std::current_exception(); }

  template <class A>
  static auto await_transform(A&& awaitable) {
    if constexpr (std::derived_from<std::remove_cvref_t<A>, Operation>) {
      return typename std::remove_cvref_t<A>::Awaiter(awaitable);
    } else if constexpr (Awaitable<A>) {
      return TaskAwaiter(as_task(std::forward<A>(awaitable)));
    } else if constexpr (Awaitable<std::remove_cvref_t<A>>) {
      static_assert(never<A>, "this can be awaited only once: write co_await std::move(name)");
    } else {
      static_assert(never<A>,
                    "a Task can await a Task, a Future, or a Stream's read or write: have anything "
                    "else complete a Promise");
    }
  }

 private:
  struct Start : std::suspend_always {
    explicit Start(Frame& own) noexcept : frame(own) {}
    void await_suspend(std::coroutine_handle<> self) const noexcept {
      frame.start = self.address();
    }

    Frame& frame;
  };

  struct Return : std::suspend_always {
    static void await_suspend(std::coroutine_handle<> /*self*/) noexcept {
      running_strand->return_to_caller();
    }
  };
};

/// Holds a value out of line.
template <class T>
class Boxed : public std::unique_ptr<T> {
 public:
  template <class U>
  void emplace(U&& given) {
    this->reset(new T(std::forward<U>(given)));
  }
};

template <class T>
class Returns {
  static_assert(alignof(T) <= alignof(std::max_align_t),
                "a coroutine's frame cannot hold a value with this alignment: give a pointer");

 public:
  template <std::convertible_to<T> U = T>
  void return_value(U&& given) {
    value.emplace(std::forward<U>(given));
  }

  /// Padding ahead of the promise would hide the entry points of a misplaced `Frame`.
  std::conditional_t<alignof(T) <= alignof(void*), std::optional<T>, Boxed<T>> value;
};

template <>
class Returns<void> {
 public:
  static void return_void() noexcept {}
};

template <class T>
class TaskPromise final : public PromiseBase, public Returns<T> {
 public:
  /// Keeps it from being an aggregate, which would be made from the coroutine's arguments.
  TaskPromise() noexcept { handle = std::coroutine_handle<TaskPromise>::from_promise(*this); }

  Task<T> get_return_object() noexcept { return Task<T>(this); }
};

}  // namespace detail
}  // namespace seine
