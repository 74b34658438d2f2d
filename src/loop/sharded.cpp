#include "seine/loop/sharded.hpp"

#include <string>

#include "base/report.hpp"
#include "loop/loop_core.hpp"

namespace seine::detail {

class ShardSet : public std::enable_shared_from_this<ShardSet> {
 public:
  using Call = std::unique_ptr<ShardCall>;
  using Batch = std::vector<Call, PoolAllocator<Call>>;

  struct Shard {
    EventLoop loop;
    std::shared_ptr<void> state;
    /// What this shard's loop has yet to send to each shard. Only that loop touches them.
    std::vector<Batch> outboxes;
  };

  Shard& at(std::size_t index) {
    if (index >= shards.size()) [[unlikely]] {
      refuse_index(index);
    }
    return shards[index];
  }

  void call(std::size_t to, Call call) {
    if (const Shard& target = at(to); target.loop.in_event_loop()) {
      call->run(target.state.get());
      return finish(*call);
    }
    const std::size_t from = callers_index();
    Batch& outbox = shards[from].outboxes[to];
    outbox.push_back(std::move(call));
    if (outbox.size() > 1) return;
    // Tasks run after the turn's reads, so the batch has the calls of every channel.
    if (!post(from, [self = shared_from_this(), from, to] { self->send(from, to); })) {
      for (const Call& unsent : std::exchange(outbox, {})) finish(*unsent);
    }
  }

  std::vector<Shard> shards;

 private:
  /// A batch on its way. Whoever drops it sends it home, so that its listeners hear also if the
  /// shard's loop never runs it.
  struct Trip {
    Trip(std::shared_ptr<ShardSet> owner, std::size_t origin, Batch batch) noexcept
        : set(std::move(owner)), from(origin), calls(std::move(batch)) {}
    Trip(Trip&&) noexcept = default;
    Trip& operator=(Trip&&) = delete;

    ~Trip() {
      if (!set) return;
      set->post(from, [batch = std::move(calls)] {
        for (const Call& call : batch) finish(*call);
      });
    }

    std::shared_ptr<ShardSet> set;
    std::size_t from;
    Batch calls;
  };

  static void finish(ShardCall& call) noexcept {
    run_logged("the listener of a call to a shard", [&] { call.finish(); });
  }

  bool post(std::size_t index, Runnable task) const noexcept {
    return core_of(shards[index].loop)->post(std::move(task));
  }

  void send(std::size_t from, std::size_t to) {
    Trip trip(shared_from_this(), from, std::exchange(shards[from].outboxes[to], {}));
    post(to, [trip = std::move(trip)]() mutable {
      const Trip arrived = std::move(trip);
      void* const state = arrived.set->shards[arrived.set->callers_index()].state.get();
      for (const Call& call : arrived.calls) call->run(state);
    });
  }

  [[nodiscard]] std::size_t callers_index() const {
    // A thread mostly has one loop, at the same index of every set.
    static constinit thread_local std::size_t last = 0;
    if (last < shards.size() && shards[last].loop.in_event_loop()) return last;
    for (last = 0; last < shards.size(); ++last) {
      if (shards[last].loop.in_event_loop()) return last;
    }
    Error(Errc::illegal_state, "Sharded::call: the caller is not on a loop of the shards' group")
        .raise();
  }

  [[noreturn, gnu::cold]] void refuse_index(std::size_t index) const {
    Error(Errc::out_of_bounds,
          "there is no shard " + std::to_string(index) + " among " + std::to_string(shards.size()))
        .raise();
  }
};

Shards::Shards(const EventLoopGroup& loops, std::vector<std::shared_ptr<void>> states)
    : size_(loops.size()), set_(std::make_shared<ShardSet>()) {
  for (std::size_t i = 0; i < size_; ++i) {
    set_->shards.push_back({.loop = loops[i],
                            .state = std::move(states[i]),
                            .outboxes = std::vector<ShardSet::Batch>(size_)});
  }
}

void* Shards::local(std::size_t index) const {
  const ShardSet::Shard& shard = set_->at(index);
  return shard.loop.in_event_loop() ? shard.state.get() : nullptr;
}

void Shards::call(std::size_t index, std::unique_ptr<ShardCall> call) const {
  set_->call(index, std::move(call));
}

}  // namespace seine::detail
