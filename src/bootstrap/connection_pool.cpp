#include "seine/bootstrap/connection_pool.hpp"

#include <atomic>

#include "bootstrap/pool_shard.hpp"

namespace seine {
namespace {

void check_settings(const detail::PoolSettings& settings) {
  if (!settings.connector) {
    Error(Errc::invalid_argument, "ConnectionPool: the connector is empty").raise();
  }
  const auto require = [](bool holds, const char* name, const char* rule) {
    if (!holds) Error(Errc::invalid_option, std::string("option ") + name + rule).raise();
  };
  const PoolOptions& options = settings.options;
  require(options.max_connections > 0, "max_connections", " must be at least 1");
  require(options.max_idle > 0, "max_idle", " must be at least 1");
  for (const auto& [name, span] :
       {std::pair("acquire_timeout", options.acquire_timeout),
        std::pair("connect_timeout", options.connect_timeout),
        std::pair("idle_timeout", options.idle_timeout),
        std::pair("max_lifetime", options.max_lifetime),
        std::pair("health_check_after", options.health_check_after),
        std::pair("health_check_timeout", options.health_check_timeout)}) {
    require(span >= Duration::zero(), name, " must not be negative");
  }
}

/// Succeeds when the last loop lets go of it.
struct CloseLatch {
  explicit CloseLatch(const EventLoop& loop) : promise(loop) { promise.set_uncancellable(); }
  ~CloseLatch() { promise.try_set(); }

  Promise<void> promise;
};

}  // namespace

namespace detail {

/// What a pool's handles share. The shards outlive it for as long as they have members. Any thread.
class PoolCore {
 public:
  PoolCore(const Loops& loops, PoolSettings settings) : loops_(core_of(loops)) {
    check_settings(settings);
    const auto shared = std::make_shared<const PoolSettings>(std::move(settings));
    for (const EventLoop& loop : loops_->loops()) {
      shards_.push_back(std::make_shared<PoolShard>(loop, shared));
    }
  }

  PoolCore(const PoolCore&) = delete;
  PoolCore& operator=(const PoolCore&) = delete;

  ~PoolCore() {
    if (closed_) return;
    for (const auto& shard : shards_) {
      run_or_drop(shard->loop(), [shard] { shard->close(std::nullopt, nullptr); });
    }
  }

  Future<Lease> acquire(const PoolKey& key) {
    PoolShard* const own = callers_shard();
    PoolShard& shard = own ? *own : shard_of(loops_->next());
    Promise<Lease> promise(shard.loop());
    Future<Lease> future = promise.future();
    if (closed_) {
      promise.set(failure(acquire_error(key, closed_pool_error())));
    } else if (own) {
      shard.acquire(key, std::move(promise));
    } else {
      run_on(shard.loop(), [self = shard.shared_from_this(), key,
                            promise = std::move(promise)](bool on_loop) mutable {
        if (on_loop) return self->acquire(key, std::move(promise));
        promise.try_set(failure(acquire_error(key, Errc::loop_shut_down)));
      });
    }
    return future;
  }

  Lease try_acquire(const PoolKey& key) {
    PoolShard* const own = callers_shard();
    return own && !closed_ ? own->try_acquire(key) : Lease();
  }

  Future<void> close(std::optional<Duration> timeout) {
    const PoolShard* const own = callers_shard();
    const auto latch = std::make_shared<CloseLatch>((own ? *own : *shards_.front()).loop());
    closed_ = true;
    for (const auto& shard : shards_) {
      run_or_drop(shard->loop(), [shard = shard, timeout, latch = latch] {
        try {
          shard->close(timeout, latch);
        } catch (const std::bad_alloc&) {
          latch->promise.try_set(failure(Error::from_current_exception()));
        }
      });
    }
    return latch->promise.future();
  }

  [[nodiscard]] PoolStats stats() const noexcept {
    PoolStats total;
    for (const auto& shard : shards_) shard->add_stats_to(total);
    return total;
  }

 private:
  [[nodiscard]] PoolShard& shard_of(const EventLoop& loop) const {
    return *shards_[static_cast<std::size_t>(&loop - loops_->loops().data())];
  }

  /// Looks through the loops, and not the shards, whose memory other threads keep writing.
  [[nodiscard]] PoolShard* callers_shard() const {
    const EventLoop* const own = loops_->callers();
    return own ? &shard_of(*own) : nullptr;
  }

  const std::shared_ptr<LoopSet> loops_;
  std::vector<std::shared_ptr<PoolShard>> shards_;
  std::atomic<bool> closed_{false};
};

}  // namespace detail

ConnectionPool::ConnectionPool(const Loops& loops, Connector connector, PoolOptions options)
    : core_(std::make_shared<detail::PoolCore>(
          loops, detail::PoolSettings{.connector = std::move(connector),
                                      .unwanted = detail::Unwanted::abort_when_done,
                                      .options = std::move(options)})) {}

ConnectionPool::ConnectionPool(const Loops& loops, const Bootstrap& bootstrap,
                               PoolOptions options) {
  Connector connector = [bootstrap](const EventLoop& loop, const PoolKey& key) {
    return Bootstrap(bootstrap).group(loop).connect(key.endpoint);
  };
  core_ = std::make_shared<detail::PoolCore>(
      loops, detail::PoolSettings{.connector = std::move(connector),
                                  .unwanted = detail::Unwanted::cancel,
                                  .options = std::move(options)});
}

Future<Lease> ConnectionPool::acquire(const PoolKey& key) const { return core_->acquire(key); }

Lease ConnectionPool::try_acquire(const PoolKey& key) const { return core_->try_acquire(key); }

Future<void> ConnectionPool::close() const { return core_->close(std::nullopt); }

Future<void> ConnectionPool::drain(Duration timeout) const { return core_->close(timeout); }

PoolStats ConnectionPool::stats() const noexcept { return core_->stats(); }

}  // namespace seine
