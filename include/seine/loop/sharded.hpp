#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "seine/buffer/detail/block.hpp"
#include "seine/loop/event_loop_group.hpp"

namespace seine {

namespace detail {

/// Work for a shard. It is made, finished and destroyed on its caller's loop.
struct ShardCall : Pooled {
  ShardCall() = default;
  ShardCall(const ShardCall&) = delete;
  ShardCall& operator=(const ShardCall&) = delete;
  virtual ~ShardCall() = default;

  /// On the shard's loop.
  virtual void run(void* state) noexcept = 0;
  /// Also if it has not run.
  virtual void finish() = 0;
};

template <class T>
struct AsResult : std::type_identity<Result<T>> {};
template <class T>
struct AsResult<Result<T>> : std::type_identity<Result<T>> {};

/// The `Result<T>` of work that gives a `T` or a `Result<T>`.
template <class Work, class State>
using ShardOutcome = typename AsResult<std::decay_t<std::invoke_result_t<Work&, State&>>>::type;

template <class State, class Work, class Listener>
struct ShardCallOf final : ShardCall {
  using Given = std::decay_t<std::invoke_result_t<Work&, State&>>;
  using Outcome = ShardOutcome<Work, State>;

  ShardCallOf(Work first, Listener second) : work(std::move(first)), listener(std::move(second)) {
    refuse_task<Given>();
    refuse_task<std::invoke_result_t<Listener&, Outcome>>();
  }

  void run(void* state) noexcept override {
    const RunningCallback running(Role::task, work);
    try {
      if constexpr (std::is_void_v<Given>) {
        work(*static_cast<State*>(state));
        outcome.emplace();
      } else {
        outcome.emplace(work(*static_cast<State*>(state)));
      }
    } catch (...) {
      outcome.emplace(failure(Error::from_current_exception()));
    }
  }

  void finish() override {
    const RunningCallback running(Role::listener, listener);
    if (!outcome) outcome.emplace(failure(Errc::loop_shut_down));
    listener(std::move(*outcome));
  }

  Work work;
  Listener listener;
  std::optional<Outcome> outcome;
};

class ShardSet;

/// What a `Sharded` does whatever its state is.
class Shards {
 public:
  Shards(const EventLoopGroup& loops, std::vector<std::shared_ptr<void>> states);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] void* local(std::size_t index) const;
  void call(std::size_t index, std::unique_ptr<ShardCall> call) const;

 private:
  std::size_t size_;
  std::shared_ptr<ShardSet> set_;
};

}  // namespace detail

/// A `State` for each loop of a group, which only that loop touches, and the way to reach another
/// loop's.
///
///     const Sharded<std::map<int, int>> visits(workers);
///     visits.call(page % visits.size(), [page](auto& counts) { return ++counts[page]; },
///                 [](Result<int> count) { std::cout << count.value(); });
///
/// The calls that a loop makes in one turn travel to each shard in one task, and their outcomes
/// come back in one. Nothing here limits how many are under way; a `ReplyQueue` does that.
///
/// What `work` throws goes to its listener. A counted handle, which any thread may copy or drop.
/// The states are made on the constructor's thread, and go with the last handle or call.
template <class State>
class Sharded {
 public:
  /// Makes each state of `arguments`.
  template <class... Args>
  explicit Sharded(const EventLoopGroup& loops, const Args&... arguments)
      : shards_(loops, make_states(loops.size(), arguments...)) {}

  /// The number of shards. Shard `i` belongs to loop `i` of the group.
  [[nodiscard]] std::size_t size() const noexcept { return shards_.size(); }

  /// The state of shard `index` if the caller is on its loop, or else null. Throws
  /// `Errc::out_of_bounds` if there is no such shard.
  [[nodiscard]] State* local(std::size_t index) const {
    return static_cast<State*>(shards_.local(index));
  }

  /// Runs `work(State&)` on the loop of shard `index`, and then `listener(Result<T>)` on the
  /// caller's, with the `T` or `Result<T>` that `work` gave, with what it threw, or with
  /// `Errc::loop_shut_down`. For the caller's own shard, both run at once. So what one loop asks of
  /// one shard keeps its order, also beside `local`. A throw from `listener` is logged.
  ///
  /// Throws `Errc::illegal_state` unless the caller is on a loop of the group, and
  /// `Errc::out_of_bounds` as `local` does.
  template <std::invocable<State&> Work, std::invocable<detail::ShardOutcome<Work, State>> Listener>
  void call(std::size_t index, Work work, Listener listener) const {
    shards_.call(index, std::make_unique<detail::ShardCallOf<State, Work, Listener>>(
                            std::move(work), std::move(listener)));
  }

 private:
  template <class... Args>
  static std::vector<std::shared_ptr<void>> make_states(std::size_t count,
                                                        const Args&... arguments) {
    std::vector<std::shared_ptr<void>> states(count);
    for (std::shared_ptr<void>& state : states) state = std::make_shared<State>(arguments...);
    return states;
  }

  detail::Shards shards_;
};

}  // namespace seine
