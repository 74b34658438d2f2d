#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "seine/coro/task.hpp"

/// What stands between a user's callable and the strand that runs it.
namespace seine::detail {

template <class F, class... Args>
struct CallOf {
  static_assert(!Awaitable<F>,
                "pass a function and its arguments, not the Task that it gives: Seine then keeps "
                "both alive");
  static_assert(std::is_invocable_v<F&, Args...>,
                "the function cannot be called with these arguments; pass a reference as std::ref");
  static_assert(Awaitable<std::invoke_result_t<F&, Args...>>,
                "the function must give a Task; EventLoop::submit runs a plain one");

  using Given = Awaited<std::invoke_result_t<F&, Args...>>;
  using Value = typename ValueOf<Given>::type;
};

/// The `T` of a function that gives a `Task<T>` or a `Task<Result<T>>`.
template <class F, class... Args>
using TaskValue = typename CallOf<F, Args...>::Value;

/// Where a strand leaves its value. The value counts only if the strand has succeeded.
template <class T>
using Slot = std::optional<Result<T>>;

/// The `C` that `held` is, or points or refers to.
template <class C, class Object>
auto& object_of(Object& held) {
  std::unwrap_reference_t<Object>& target = held;
  if constexpr (std::is_base_of_v<C, std::remove_cvref_t<decltype(target)>>) {
    return target;
  } else {
    return *target;
  }
}

/// The first frame of a strand. It keeps the callable and the arguments alive, and also what those
/// are converted to, which would not outlast a call through `std::invoke`.
template <class T, class F, class... Args>
Task<Result<void>> run_into(Slot<T>* slot, F function, Args... arguments) {
  using Given = typename CallOf<F, Args...>::Given;
  std::unwrap_reference_t<F>& target = function;
  if constexpr (std::is_void_v<Given>) {
    co_await target(std::move(arguments)...);
    slot->emplace();
  } else {
    slot->emplace(co_await target(std::move(arguments)...));
  }
  if (!**slot) co_return failure((*slot)->error());
  // Without a `Result`, it has had no way to say that its work was cut short.
  if (!std::is_same_v<Given, Result<T>> && running_strand->was_interrupted()) {
    co_return failure(Errc::cancelled);
  }
  co_return {};
}

/// The same for a member function.
template <class T, class M, class C, class Object, class... Args>
Task<Result<void>> run_into(Slot<T>* slot, M C::* member, Object object, Args... arguments) {
  using Given = typename CallOf<M C::*, Object, Args...>::Given;
  const auto call = [member](Object&& held, Args&&... rest) -> Task<Given> {
    co_return co_await (object_of<C>(held).*member)(std::move(rest)...);
  };
  return run_into(slot, call, std::move(object), std::move(arguments)...);
}

/// A strand that completes a future, and owns itself until then.
class Spawned : public Strand {
 public:
  /// Hears of the end before the future does.
  using Observer = Callback<void(const Ending&)>;

  /// Starts it as a task of the future's loop. Any thread, as is `request_cancel`.
  void launch(Observer observer = {});
  void request_cancel();

  /// Starts it inside `outer`.
  void launch_in(Scheduler& scheduler, Scope& outer, Observer observer);

  virtual FutureCore& future() noexcept = 0;

 protected:
  ~Spawned() override = default;

 private:
  virtual void complete(const Result<void>& outcome) = 0;
  void on_end(const Ending& ending) noexcept final;

  Observer observer_;
  std::shared_ptr<FutureCore> self_;
};

template <class T>
class SpawnedAs final : public FutureState<T>, public Spawned {
 public:
  using FutureState<T>::FutureState;

  FutureCore& future() noexcept override { return *this; }

  Slot<T> slot;

 private:
  void complete(const Result<void>& outcome) override {
    outcome ? this->try_set(std::move(*slot)) : this->try_fail(outcome.error());
    slot.reset();
  }

  void on_cancelled() override { request_cancel(); }
};

/// A strand for `loop` that has yet to be launched.
template <class F, class... Args>
auto prepare(const EventLoop& loop, F function, Args... arguments) {
  using State = SpawnedAs<TaskValue<F, Args...>>;
  auto state = std::allocate_shared<State>(PoolAllocator<State>(), loop);
  const Origin origin = Origin::of(function);
  state->adopt(run_into(&state->slot, std::move(function), std::move(arguments)...), origin);
  return state;
}

template <class T>
Future<T> future_of(std::shared_ptr<SpawnedAs<T>> state) noexcept {
  return wrap<Future<T>>(std::move(state));
}

}  // namespace seine::detail
