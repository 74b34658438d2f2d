#include "handler/traffic_meter.hpp"

#include <algorithm>
#include <utility>

namespace seine::detail {

bool TrafficMeter::try_take(TimePoint now, std::uint64_t bytes) {
  if (!own_.has(now, bytes)) return false;
  if (is_shared()) {
    const std::scoped_lock lock(shared_->mutex);
    if (!shared_->bucket.has(now, bytes)) return false;
    shared_->bucket.take(now, bytes);
  }
  own_.take(now, bytes);
  return true;
}

TrafficMeter::Answer TrafficMeter::request(TimePoint now, std::uint64_t wanted,
                                           std::uint64_t least) {
  if (!claim_ || (claim_->due > now && is_outdated(*claim_))) {
    claim_ = open_claim(now, wanted, least);
  }
  Claim& claim = *claim_;
  if (claim.due <= now && !claim.waits_for_shared && is_shared()) {
    const std::scoped_lock lock(shared_->mutex);
    claim.due = shared_->bucket.take(now, claim.bytes);
    claim.changes = shared_->bucket.changes();
    claim.waits_for_shared = true;
  }
  if (claim.due > now) return {.wait = std::min<Duration>(claim.due - now, TokenBucket::horizon)};
  return {.granted = std::exchange(claim_, std::nullopt)->bytes, .wait = {}};
}

TrafficMeter::Claim TrafficMeter::open_claim(TimePoint now, std::uint64_t wanted,
                                             std::uint64_t least) {
  std::uint64_t bytes = std::min(wanted, own_.offer(now));
  if (is_shared()) {
    const std::scoped_lock lock(shared_->mutex);
    bytes = std::min(bytes, shared_->bucket.offer(now));
  }
  bytes = std::max(bytes, least);
  return {.bytes = bytes, .due = own_.take(now, bytes), .changes = own_.changes()};
}

bool TrafficMeter::is_outdated(const Claim& claim) const {
  if (!claim.waits_for_shared) return claim.changes != own_.changes();
  const std::scoped_lock lock(shared_->mutex);
  return claim.changes != shared_->bucket.changes();
}

void TrafficMeter::bequeath(TimePoint now, std::uint64_t debt) {
  if (!is_shared()) return;
  const std::scoped_lock lock(shared_->mutex);
  shared_->bucket.take(now, debt - (claim_ && claim_->waits_for_shared ? claim_->bytes : 0));
}

}  // namespace seine::detail
