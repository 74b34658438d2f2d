#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "seine/base/detail/internals.hpp"
#include "seine/loop/detail/future_state.hpp"

namespace seine {

template <class T = void>
class Future;
template <class T = void>
class Promise;

namespace detail {

/// The `T` of a function that gives a `T`, a `Result<T>` or a `Future<T>`.
template <class T>
struct ValueOf : std::type_identity<T> {};
template <class T>
struct ValueOf<Result<T>> : std::type_identity<T> {};
template <class T>
struct ValueOf<Future<T>> : std::type_identity<T> {};

template <class F>
using ValueFrom = typename ValueOf<std::decay_t<std::invoke_result_t<F&>>>::type;

/// A standard container claims to be copyable whatever it holds.
template <class T>
constexpr bool is_copyable = std::is_copy_constructible_v<T>;
template <class T>
  requires(!std::is_same_v<typename T::value_type, T>)
constexpr bool is_copyable<T> =
    std::is_copy_constructible_v<T> && is_copyable<typename T::value_type>;

/// Hands a future's value on: a copy where there can be one, so that others may still read it.
template <class T>
Result<T> extract(Result<T>& result) {
  if constexpr (std::is_void_v<T> || is_copyable<T>) {
    return result;
  } else {
    if (!result) return failure(result.error());
    return std::move(*result);
  }
}

template <class T, class F>
void fulfil(Promise<T>& promise, F& function) noexcept;

}  // namespace detail

/// The outcome of something that may not have finished.
///
///     bootstrap.connect("localhost", 8007).add_listener([](const Result<Channel>& channel) {
///       if (channel) channel->write(Bytes::from_static("hello"));
///     });
///
/// Listeners run once, in the order added, on the promise's loop; after that loop has terminated,
/// on the thread that completes the future or adds the listener. A failure that nobody looks at is
/// logged. Copies refer to the same outcome. Using one that was moved from stops the program. Any
/// thread.
template <class T>
class Future {
 public:
  /// Whether it has its value or its error.
  [[nodiscard]] bool is_done() const noexcept { return state().is_done(); }

  /// Blocks until it is done. If it is pending and this is a loop's thread, throws
  /// `Errc::would_deadlock` at once, as `wait_for`, `result` and `get` do.
  void wait() const { state().wait_for(Duration::max()); }

  /// Blocks for at most `timeout`, and says whether it is done.
  [[nodiscard]] bool wait_for(Duration timeout) const { return state().wait_for(timeout); }

  /// Waits, and gives the value or the error. One that cannot be copied is moved out.
  [[nodiscard]] Result<T> result() const {
    wait();
    state().mark_observed();
    return detail::extract(state().result());
  }

  /// Waits, and gives the value or throws the error.
  T get() const {
    Result<T> outcome = result();
    if (!outcome) outcome.error().raise();
    if constexpr (!std::is_void_v<T>) return std::move(*outcome);
  }

  /// Calls `listener(const Result<T>&)` when it is done. A throw from it is logged.
  template <std::invocable<const Result<T>&> F>
  void add_listener(F listener) const {
    detail::refuse_task<std::invoke_result_t<F&, const Result<T>&>>();
    state().add_listener([done = &state(), listener = std::move(listener)]() mutable {
      const detail::RunningCallback running(detail::Role::listener, listener);
      listener(std::as_const(done->result()));
    });
  }

  /// A future for what `next(value)` gives, be that a value, a `Result` or a `Future`.
  /// A failure skips `next`, and a throw from it fails the new future.
  ///
  /// Cancelling the new future skips `next`, or cancels the future that `next` gave. It leaves this
  /// one alone, since it has a name.
  template <class F>
  auto then(F next) const& {
    return chain(std::move(next), /*passes_cancel=*/false);
  }

  /// The same for a temporary, which is cancelled along with the new future, as when it is awaited.
  template <class F>
  auto then(F next) && {
    return chain(std::move(next), /*passes_cancel=*/true);
  }

  /// Fails it with `Errc::cancelled`, unless it is done or its work can no longer be stopped.
  bool cancel() const { return state().cancel(); }

 private:
  friend struct detail::Internals;

  explicit Future(std::shared_ptr<detail::FutureState<T>> state) noexcept
      : state_(std::move(state)) {}
  [[nodiscard]] detail::FutureCore& core() const noexcept { return state(); }

  [[nodiscard]] detail::FutureState<T>& state() const noexcept {
    if (!state_) detail::stop_for_empty("Future");
    return *state_;
  }

  template <class F>
  auto chain(F next, bool passes_cancel) const {
    const auto call = [](F& function, Result<T>& result) {
      if constexpr (std::is_void_v<T>) {
        return function();
      } else {
        return function(*detail::extract(result));
      }
    };
    using Value = typename detail::ValueOf<decltype(call(next, state().result()))>::type;
    auto promise =
        detail::wrap<Promise<Value>>(std::make_shared<detail::FutureState<Value>>(state().loop()));
    Future<Value> future = promise.future();
    if (passes_cancel) detail::core_of(future).pass_cancel_to(state());
    state().add_listener(
        [done = &state(), call, next = std::move(next), promise = std::move(promise)]() mutable {
          const detail::RunningCallback running(detail::Role::listener, next);
          Result<T>& result = done->result();
          auto bound = [&] { return call(next, result); };
          if (!result) {
            promise.try_set(failure(result.error()));
          } else if (!promise.is_done()) {
            detail::fulfil(promise, bound);
          }
        });
    return future;
  }

  std::shared_ptr<detail::FutureState<T>> state_;
};

/// The side of a `Future` that completes it.
///
///     Promise<int> promise(loop);
///     Future<int> answer = promise.future();
///     promise.set(42);  // or promise.set(failure(error))
///
/// Dropping a pending promise fails its future with `Errc::abandoned`. Move-only: using one that
/// was moved from stops the program. Any thread.
template <class T>
class Promise {
 public:
  /// A promise whose listeners run on `loop`.
  explicit Promise(const EventLoop& loop)
      : state_(std::make_shared<detail::FutureState<T>>(loop)) {}

  Promise(Promise&&) noexcept = default;

  Promise& operator=(Promise&& other) noexcept {
    Promise(std::move(other)).state_.swap(state_);
    return *this;
  }

  ~Promise() {
    if (state_ && !state_->is_done()) state_->try_fail(Errc::abandoned);
  }

  /// The other side. Each call gives a copy.
  [[nodiscard]] Future<T> future() const noexcept { return detail::wrap<Future<T>>(state()); }

  /// Whether it was set or cancelled.
  [[nodiscard]] bool is_done() const noexcept { return state()->is_done(); }

  /// Completes the future, and says whether it was still pending.
  bool try_set(Result<T> result = {}) { return state()->try_set(std::move(result)); }

  /// Completes the future, and throws `Errc::illegal_state` if it was set or cancelled before.
  /// A waiter may cancel it, as at a deadline, so use `try_set` unless you know that none has.
  void set(Result<T> result = {}) {
    if (try_set(std::move(result))) return;
    Error(Errc::illegal_state, "the promise was already set or cancelled; see try_set").raise();
  }

  /// Makes `Future::cancel` fail from now on. False if it is done, as when it was cancelled first.
  bool set_uncancellable() noexcept { return state()->set_uncancellable(); }

 private:
  friend struct detail::Internals;

  explicit Promise(std::shared_ptr<detail::FutureState<T>> state) noexcept
      : state_(std::move(state)) {}

  [[nodiscard]] const std::shared_ptr<detail::FutureState<T>>& state() const noexcept {
    if (!state_) detail::stop_for_empty("Promise");
    return state_;
  }

  std::shared_ptr<detail::FutureState<T>> state_;
};

/// Completes `promise` with what `function` gives or throws.
template <class T, class F>
void detail::fulfil(Promise<T>& promise, F& function) noexcept {
  using Given = std::decay_t<std::invoke_result_t<F&>>;
  refuse_task<Given>();
  try {
    if constexpr (std::is_void_v<Given>) {
      function();
      promise.try_set();
    } else if constexpr (std::is_same_v<Given, Future<T>>) {
      const Future<T> inner = function();
      core_of(promise.future()).pass_cancel_to(core_of(inner));
      // Shared, so that it is still here if there is no memory for the listener.
      const auto outer = std::make_shared<Promise<T>>(std::move(promise));
      try {
        inner.add_listener([inner, outer](const Result<T>&) { outer->try_set(inner.result()); });
      } catch (...) {
        promise = std::move(*outer);
        throw;
      }
    } else {
      promise.try_set(function());
    }
  } catch (...) {
    promise.try_set(failure(Error::from_current_exception()));
  }
}

}  // namespace seine
