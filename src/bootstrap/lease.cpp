#include "seine/bootstrap/lease.hpp"

#include <string>

#include "bootstrap/loop_resident.hpp"
#include "bootstrap/pool_bucket.hpp"
#include "loop/loop_core.hpp"

namespace seine {
namespace {

using detail::LeaseEnd;
using detail::PoolMember;

bool was_used(const PoolMember& member) noexcept {
  return member.input.load(std::memory_order_relaxed) == PoolMember::Input::expected;
}

void end_lease(std::shared_ptr<PoolMember>& held, LeaseEnd end) {
  const std::shared_ptr<PoolMember> member = std::move(held);
  if (end != LeaseEnd::discarded) {
    // At once, since input may get to the loop before the task does.
    member->input.store(PoolMember::Input::unsolicited, std::memory_order_relaxed);
  }
  const EventLoop& loop = member->channel->loop();
  // The copy keeps the channel, and so `loop`, alive for the whole call.
  detail::run_or_drop(loop, [member, end] {
    if (member->bucket) member->bucket->take_back(*member, end);
  });
}

}  // namespace

Lease& Lease::operator=(Lease&& other) noexcept {
  Lease replaced(std::move(other));
  std::swap(member_, replaced.member_);
  std::swap(reused_, replaced.reused_);
  return *this;
}

Lease::~Lease() {
  if (!member_) return;
  const LeaseEnd end = was_used(*member_) ? LeaseEnd::discarded : LeaseEnd::unused;
  end_lease(member_, end);
}

const Channel& Lease::channel() const {
  require_member("Lease::channel");
  member_->input.store(PoolMember::Input::expected, std::memory_order_relaxed);
  return *member_->channel;
}

bool Lease::is_current() const {
  require_member("Lease::is_current");
  const EventLoop& loop = member_->channel->loop();
  if (loop.is_terminated()) return false;
  detail::core_of(loop)->require_in_loop("Lease::is_current");
  return member_->bucket && member_->bucket->takes_acquires() && member_->is_sound(loop.now());
}

void Lease::release() {
  require_member("Lease::release");
  const LeaseEnd end = was_used(*member_) ? LeaseEnd::released : LeaseEnd::unused;
  end_lease(member_, end);
}

void Lease::discard() {
  require_member("Lease::discard");
  end_lease(member_, LeaseEnd::discarded);
}

void Lease::require_member(const char* call) const {
  if (member_) return;
  Error(Errc::illegal_state, std::string(call) + ": the lease is empty; was it released or moved?")
      .raise();
}

}  // namespace seine
