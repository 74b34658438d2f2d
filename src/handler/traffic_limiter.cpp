#include "seine/handler/traffic_limiter.hpp"

#include "handler/token_bucket.hpp"

namespace seine {

TrafficLimiter::TrafficLimiter(const TrafficLimits& limits)
    : buckets_(std::make_shared<detail::SharedBuckets>()) {
  set_limits(limits);
}

void TrafficLimiter::set_limits(const TrafficLimits& limits) const {
  detail::check_limits(limits);
  auto& [read, write] = *buckets_;
  const std::scoped_lock lock(read.mutex, write.mutex);
  read.bucket.set_rate(limits.read);
  read.is_limited.store(read.bucket.is_limited(), std::memory_order_relaxed);
  write.bucket.set_rate(limits.write);
  write.is_limited.store(write.bucket.is_limited(), std::memory_order_relaxed);
}

TrafficLimits TrafficLimiter::limits() const {
  auto& [read, write] = *buckets_;
  const std::scoped_lock lock(read.mutex, write.mutex);
  return {.read = read.bucket.rate(), .write = write.bucket.rate()};
}

}  // namespace seine
