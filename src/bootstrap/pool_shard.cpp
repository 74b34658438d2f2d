#include "bootstrap/pool_shard.hpp"

#include <algorithm>

#include "base/report.hpp"
#include "base/text.hpp"

namespace seine::detail {

Error acquire_error(const PoolKey& key, const Error& cause) noexcept try {
  return cause.with_context("acquire " + escape(key.endpoint.to_string()));
} catch (const std::bad_alloc&) {
  return cause;
}

Error closed_pool_error() noexcept {
  return explained(Errc::rejected, [] { return "the pool is closed"; });
}

PoolShard::PoolShard(const EventLoop& loop, std::shared_ptr<const PoolSettings> settings)
    : loop_(loop),
      settings_(std::move(settings)),
      drain_timer_(loop, [this] { enter(Phase::aborting); }) {}

void PoolShard::add_stats_to(PoolStats& total) const noexcept {
  const auto in = [this](PoolStage stage) {
    return counters_.members[std::to_underlying(stage)].get();
  };
  total.keys += counters_.keys.get();
  total.waiters += counters_.waiters.get();
  total.connecting += in(PoolStage::connecting) + in(PoolStage::overdue);
  total.idle += in(PoolStage::idle);
  total.checking += in(PoolStage::checking) + in(PoolStage::passed);
  total.leased += in(PoolStage::leased);
  total.closing += in(PoolStage::closing);
  total.opened += counters_.opened.get();
  total.reused += counters_.reused.get();
}

Lease PoolShard::try_acquire(const PoolKey& key) {
  if (!takes_acquires()) return {};
  const auto found = buckets_.find(key);
  return found == buckets_.end() ? Lease() : found->second.try_lend();
}

void PoolShard::acquire(const PoolKey& key, Promise<Lease> promise) try {
  if (promise.is_done()) return;
  if (!takes_acquires()) {
    promise.try_set(failure(acquire_error(key, refusal())));
    return;
  }
  if (!is_resident()) move_in(loop_, shared_from_this());
  const auto [found, is_new] = buckets_.try_emplace(key, *this, key);
  if (is_new) counters_.keys.add(1);
  if (Lease lease = found->second.try_lend()) {
    promise.try_set(std::move(lease));
  } else {
    found->second.enqueue(promise);
  }
} catch (const std::bad_alloc&) {
  promise.try_set(failure(acquire_error(key, Error::from_current_exception())));
}

void PoolShard::close(std::optional<Duration> timeout, std::shared_ptr<void> until_closed) {
  enter(timeout ? Phase::draining : Phase::closing);
  if (buckets_.empty()) return finish();
  if (until_closed) until_closed_.push_back(std::move(until_closed));
  if (!timeout) return;
  drain_deadline_ = std::min(drain_deadline_, deadline_after(loop_.now(), *timeout));
  drain_timer_.arm_at(drain_deadline_);
}

bool PoolShard::takes_acquires() const noexcept {
  return phase_ == Phase::open && !loop_.is_shutting_down();
}

bool PoolShard::serves_waiters() const noexcept {
  return phase_ <= Phase::draining && !loop_.is_shutting_down();
}

Error PoolShard::refusal() const {
  return loop_.is_shutting_down() ? Errc::loop_shut_down : closed_pool_error();
}

void PoolShard::note_entry(PoolMember& member) noexcept {
  counters_.members[std::to_underlying(member.stage)].add(1);
  if (member.stage == PoolStage::idle) idle_order_.splice(idle_order_.end(), member.parked);
}

void PoolShard::note_exit(PoolMember& member) noexcept {
  counters_.members[std::to_underlying(member.stage)].subtract(1);
  if (member.stage == PoolStage::idle) {
    member.parked.splice(member.parked.end(), idle_order_, member.idle_place);
  }
}

void PoolShard::trim_idle() {
  while (idle_order_.size() > settings_->options.max_idle) {
    PoolMember& oldest = *idle_order_.front();
    oldest.bucket->retire(oldest);
  }
}

bool PoolShard::holds(const PoolBucket* bucket) const noexcept {
  return std::ranges::any_of(buckets_, [=](const auto& entry) { return &entry.second == bucket; });
}

void PoolShard::forget(PoolBucket& bucket) {
  buckets_.erase(buckets_.find(bucket.key()));
  counters_.keys.subtract(1);
  if (phase_ != Phase::open && buckets_.empty()) finish();
}

void PoolShard::enter(Phase phase) {
  if (phase <= phase_) return;
  phase_ = phase;
  for (auto& [key, bucket] : buckets_) bucket.wake();
}

void PoolShard::loop_shut_down() {
  for (auto& [key, bucket] : buckets_) bucket.clear_for_shutdown();
  counters_.keys.subtract(buckets_.size());
  buckets_.clear();
  finish();
}

void PoolShard::finish() {
  drain_timer_.cancel();
  // Dropping these runs listeners, so it comes last.
  const std::vector<std::shared_ptr<void>> waiting = std::exchange(until_closed_, {});
  move_out();
}

std::size_t PoolShard::KeyHash::operator()(const PoolKey& key) const noexcept {
  const Address& address = key.endpoint.address();
  const std::string_view ip(reinterpret_cast<const char*>(address.ip().data()),
                            address.ip().size());
  std::size_t hash = key.endpoint.port();
  for (const std::string_view part : {std::string_view(key.endpoint.host_name()), ip,
                                      address.name(), std::string_view(key.identity)}) {
    if (!part.empty()) hash = hash * 31 + std::hash<std::string_view>()(part);
  }
  return hash;
}

}  // namespace seine::detail
