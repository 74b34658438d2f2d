#include "bootstrap/pool_bucket.hpp"

#include <algorithm>
#include <ranges>

#include "base/report.hpp"
#include "base/text.hpp"
#include "bootstrap/pool_shard.hpp"
#include "channel/channel_core.hpp"

namespace seine::detail {
namespace {

using enum PoolStage;

/// Listeners may acquire again without end, and must not keep the loop from its other work.
constexpr int steps_per_advance = 256;

TimePoint limit_after(TimePoint start, Duration limit) noexcept {
  return limit > Duration::zero() ? deadline_after(start, limit) : TimePoint::max();
}

}  // namespace

struct PoolBucket::Waiter {
  Promise<Lease> promise;
  std::uint64_t number;
  Timer deadline = {};
  std::list<std::shared_ptr<Waiter>>::iterator place = {};
};

PoolBucket::PoolBucket(PoolShard& shard, PoolKey key)
    : shard_(shard),
      options_(shard.settings().options),
      key_(std::move(key)),
      advance_timer_(shard.loop(), [this] { advance(); }) {}

bool PoolBucket::takes_acquires() const noexcept { return shard_.takes_acquires(); }

Lease PoolBucket::try_lend() {
  if (!waiters_.empty()) return {};
  const TimePoint now = shard_.loop().now();
  for (const auto& member : std::views::reverse(in(idle))) {
    if (needs_check(*member, now)) break;
    if (member->is_sound(now) && member->is_quiet()) return lend(*member);
  }
  return {};
}

void PoolBucket::enqueue(Promise<Lease>& promise) {
  wake();
  const std::size_t unleased = options_.max_connections - count(leased);
  if (waiters_.size() >= unleased && waiters_.size() - unleased >= options_.max_waiting) {
    const Error full = explained(Errc::rejected, [this] {
      return "too many are waiting for a connection: option max_waiting is " +
             std::to_string(options_.max_waiting) + ", and max_connections is " +
             std::to_string(options_.max_connections);
    });
    promise.try_set(failure(acquire_error(key_, full)));
    return;
  }
  // The node first, so that nothing can throw once the promise has been taken.
  std::list<std::shared_ptr<Waiter>> node(1);
  const auto waiter = std::make_shared<Waiter>(std::move(promise), ++waiters_so_far_);
  node.front() = waiter;
  waiter->place = node.begin();
  waiters_.splice(waiters_.end(), node);
  shard_.counters().waiters.add(1);
  waiter->deadline = Timer(shard_.loop(), [this, &late = *waiter] {
    const Error error =
        acquire_error(key_, explained(Errc::acquire_timeout, [this] { return time_out_text(); }));
    dismiss_unserved(late).try_set(failure(error));
  });
  try {
    if (options_.acquire_timeout > Duration::zero()) waiter->deadline.arm(options_.acquire_timeout);
    // A waiter that is still there when its future is done was cancelled.
    waiter->promise.future().add_listener(
        [this, weak = std::weak_ptr(waiter)](const Result<Lease>&) {
          if (const auto cancelled = weak.lock()) dismiss_unserved(*cancelled);
        });
  } catch (const std::bad_alloc&) {
    fail(*waiter, Error::from_current_exception());
  }
}

void PoolBucket::take_back(PoolMember& member, LeaseEnd end) {
  if (member.stage != leased) return;
  if (end == LeaseEnd::discarded) return retire(member);
  const TimePoint now = shard_.loop().now();
  if (end == LeaseEnd::released) member.idle_since = now;
  rest(member, idle, now);
}

void PoolBucket::retire(PoolMember& member) {
  if (member.stage == closing) return;
  move(member, closing);
  const Channel channel = *member.channel;
  core_of(channel).survive([&] { channel.close(); });
}

void PoolBucket::evict(PoolMember& member, std::string_view why, const Error* cause) {
  if (member.stage == closing) return;
  move(member, closing);
  const Channel channel = *member.channel;
  log_composed(LogLevel::debug, [&] {
    return "pool for " + key_.endpoint.to_string() + ": evicted a connection: " + std::string(why) +
           (cause ? ": " + cause->message() : "");
  });
  core_of(channel).survive([&] { channel.abort(); });
}

void PoolBucket::remove(PoolMember& member) {
  const std::shared_ptr<PoolMember> last = *member.place;
  if (member.stage == checking) ++failed_checks_;
  leave_stage(member);
  in(member.stage).erase(member.place);
  member.bucket = nullptr;
  wake();
  if (const auto connect = std::exchange(member.connect, {})) connect->cancel();
  if (const auto check = std::exchange(member.check, {})) check->cancel();
}

void PoolBucket::wake() noexcept try {
  if (!advance_timer_.is_armed() && !is_advance_posted_) advance_timer_.arm({});
} catch (const std::bad_alloc&) {
  is_advance_posted_ = core_of(shard_.loop())->post([this, shard = shard_.shared_from_this()] {
    if (!shard->holds(this)) return;
    is_advance_posted_ = false;
    advance();
  });
}

void PoolBucket::clear_for_shutdown() {
  while (!waiters_.empty()) fail(*waiters_.front(), Errc::loop_shut_down);
  // The last stage is last, so a member that a listener retires meanwhile is still found.
  for (Members& members : members_) {
    while (!members.empty()) remove(*members.front());
  }
}

void PoolBucket::advance() {
  for (int steps = 0; !waiters_.empty() && shard_.serves_waiters() && serve(); ++steps) {
    if (steps == steps_per_advance) return wake();
  }
  while (!waiters_.empty() && !shard_.serves_waiters()) fail(*waiters_.front(), shard_.refusal());
  shard_.trim_idle();
  if (!waiters_.empty()) return;
  failed_checks_ = 0;
  while (!in(passed).empty()) rest(*in(passed).front(), idle, shard_.loop().now());
  if (!shard_.takes_acquires()) wind_down();
  // What ran above may have acquired.
  if (waiters_.empty() && member_count() == 0) shard_.forget(*this);
}

bool PoolBucket::serve() {
  Members& ready = in(passed).empty() ? in(idle) : in(passed);
  PoolMember* const newest = ready.empty() ? nullptr : ready.back().get();
  const TimePoint now = shard_.loop().now();
  const bool may_connect = is_short() && member_count() < options_.max_connections;
  if (newest && !(newest->is_sound(now) && newest->is_quiet())) {
    retire(*newest);
  } else if (newest && !needs_check(*newest, now)) {
    Promise<Lease> oldest = dismiss(*waiters_.front());
    oldest.try_set(lend(*newest));
  } else if (may_connect && (!newest || failed_checks_ > 0)) {
    if (failed_checks_ > 0) --failed_checks_;
    start_connect();
  } else if (newest && waiters_.size() > count(checking)) {
    // Also beside a connect, which may take much longer.
    start_check(*newest);
  } else {
    return false;
  }
  return true;
}

void PoolBucket::wind_down() {
  for (const PoolStage stage : {connecting, overdue}) {
    while (!in(stage).empty()) remove(*in(stage).front());
  }
  for (const PoolStage stage : {idle, checking}) {
    while (!in(stage).empty()) retire(*in(stage).front());
  }
  if (!shard_.is_out_of_time()) return;
  // An abort may remove any member, or none as yet, so each goes to the back first.
  for (Members& members : members_) {
    for (std::size_t left = members.size(); left > 0 && !members.empty(); --left) {
      members.splice(members.end(), members, members.begin());
      const Channel channel = *members.back()->channel;
      core_of(channel).survive([&] { channel.abort(); });
    }
  }
}

void PoolBucket::start_connect() {
  std::shared_ptr<PoolMember> member;
  try {
    member = std::make_shared<PoolMember>();
    member->timer = Timer(shard_.loop(), [this, &late = *member] { expire(late); });
    member->place = in(connecting).insert(in(connecting).end(), member);
    member->bucket = this;
    member->last_waiter = waiters_so_far_;
    shard_.note_entry(*member);

    const PoolSettings& settings = shard_.settings();
    const Future<Channel> connect = attempt_connect(
        shard_.loop(), [&] { return settings.connector(shard_.loop(), key_); }, settings.unwanted,
        options_.connect_timeout);
    member->connect = connect;
    connect.add_listener([member](const Result<Channel>& channel) {
      if (member->bucket) return member->bucket->finish_connect(*member, channel);
      if (channel) abort_unwanted(*channel);
    });
  } catch (const std::bad_alloc&) {
    if (member && member->connect) abandon_connect(*member->connect);
    if (member && member->bucket) remove(*member);
    if (!waiters_.empty()) fail(*waiters_.front(), Error::from_current_exception());
  }
}

void PoolBucket::finish_connect(PoolMember& member, Result<Channel> channel) {
  member.connect.reset();
  if (channel && !channel->is_open()) channel = failure(*channel->close_reason());
  if (const Result<void> adopted = channel ? member.adopt(*channel) : failure(channel.error());
      !adopted) {
    remove(member);
    // One that came later gets an attempt of its own.
    if (is_short() && waiters_.front()->number <= member.last_waiter) {
      fail(*waiters_.front(), adopted.error());
    }
    return;
  }
  shard_.counters().opened.add(1);
  const TimePoint now = shard_.loop().now();
  member.idle_since = now;
  member.retire_at = limit_after(now, options_.max_lifetime);
  if (waiters_.empty() || !shard_.serves_waiters()) return rest(member, idle, now);
  // Not through `advance`: a greeting that came first would evict it.
  Promise<Lease> oldest = dismiss(*waiters_.front());
  oldest.try_set(lend(member));
}

void PoolBucket::start_check(PoolMember& member) {
  const std::shared_ptr<PoolMember> self = *member.place;
  move(member, checking);
  member.input.store(PoolMember::Input::expected, std::memory_order_relaxed);
  member.stop_watching();
  try {
    if (options_.health_check_timeout > Duration::zero()) {
      member.timer.arm(options_.health_check_timeout);
    }
    const Future<void> check = options_.health_check(*member.channel);
    if (member.bucket) {
      member.check = check;
    } else {
      check.cancel();
    }
    check.add_listener([self](const Result<void>&) {
      run_or_drop(self->channel->loop(), [self = self] {
        if (self->bucket) self->bucket->finish_check(*self, self->check->result());
      });
    });
  } catch (...) {
    log_exception("a pool's health check");
    if (member.bucket) finish_check(member, failure(Error::from_current_exception()));
  }
}

void PoolBucket::finish_check(PoolMember& member, const Result<void>& outcome) {
  if (member.stage != checking) return;
  if (!outcome) {
    ++failed_checks_;
    return evict(member, "its health check failed", &outcome.error());
  }
  member.check.reset();
  member.idle_since = shard_.loop().now();
  rest(member, passed, member.idle_since);
}

void PoolBucket::expire(PoolMember& member) {
  if (member.stage != checking) return retire(member);
  finish_check(member, failure(explained(make_error_code(std::errc::timed_out), [this] {
                 return "option health_check_timeout is " + describe(options_.health_check_timeout);
               })));
}

void PoolBucket::rest(PoolMember& member, PoolStage stage, TimePoint now) {
  if (!member.is_sound(now)) return retire(member);
  move(member, stage);
  const TimePoint end =
      std::min(member.retire_at, limit_after(member.idle_since, options_.idle_timeout));
  if (end != TimePoint::max()) core_of(*member.channel).survive([&] { member.timer.arm_at(end); });
  if (stage == passed || !waiters_.empty() || !shard_.takes_acquires()) wake();
  member.start_watching();
  // Otherwise `advance` does, after the waiters have taken theirs.
  if (waiters_.empty()) shard_.trim_idle();
}

Lease PoolBucket::lend(PoolMember& member) {
  const bool reused = member.stage != connecting && member.stage != overdue;
  if (reused) shard_.counters().reused.add(1);
  move(member, leased);
  member.stop_watching();
  return wrap<Lease>(*member.place, reused);
}

void PoolBucket::move(PoolMember& member, PoolStage stage) {
  leave_stage(member);
  in(stage).splice(in(stage).end(), in(member.stage), member.place);
  member.stage = stage;
  shard_.note_entry(member);
}

void PoolBucket::leave_stage(PoolMember& member) {
  member.timer.cancel();
  shard_.note_exit(member);
}

Promise<Lease> PoolBucket::dismiss(Waiter& waiter) {
  Promise<Lease> promise = std::move(waiter.promise);
  waiters_.erase(waiter.place);
  shard_.counters().waiters.subtract(1);
  if (waiters_.empty()) wake();
  return promise;
}

Promise<Lease> PoolBucket::dismiss_unserved(Waiter& waiter) {
  if (count(connecting) >= waiters_.size()) move(*in(connecting).front(), overdue);
  return dismiss(waiter);
}

void PoolBucket::fail(Waiter& waiter, const Error& error) {
  dismiss(waiter).try_set(failure(acquire_error(key_, error)));
}

std::string PoolBucket::time_out_text() const {
  return "no connection in time: option acquire_timeout is " + describe(options_.acquire_timeout) +
         "; of max_connections (" + std::to_string(options_.max_connections) + "), " +
         std::to_string(count(leased)) + " leased, " +
         std::to_string(count(connecting) + count(overdue)) + " connecting, " +
         std::to_string(count(checking)) + " checking, " + std::to_string(count(closing)) +
         " closing";
}

bool PoolBucket::needs_check(const PoolMember& member, TimePoint now) const noexcept {
  return options_.health_check && member.stage == idle &&
         now - member.idle_since >= options_.health_check_after;
}

PoolBucket::Members& PoolBucket::in(PoolStage stage) noexcept {
  return members_[std::to_underlying(stage)];
}

std::size_t PoolBucket::count(PoolStage stage) const noexcept {
  return members_[std::to_underlying(stage)].size();
}

std::size_t PoolBucket::member_count() const noexcept {
  std::size_t total = 0;
  for (const Members& members : members_) total += members.size();
  return total;
}

bool PoolBucket::is_short() const noexcept {
  return waiters_.size() > count(connecting) + count(checking) + count(passed);
}

}  // namespace seine::detail
