// How a broadcast gets to the members on one loop, and what happens to those that fall behind.

#include "channel/group_delivery.hpp"

#include "base/report.hpp"
#include "base/text.hpp"
#include "channel/listener.hpp"

namespace seine::detail {

void BroadcastTally::record(const Channel& member, const Result<void>& outcome) {
  const std::scoped_lock lock(mutex_);
  if (outcome) {
    ++report_.sent;
  } else {
    report_.failures.push_back({.member = member, .error = outcome.error()});
  }
}

GroupMember::GroupMember(Channel member, std::shared_ptr<GroupFlow> flow,
                         std::uint64_t first_broadcast)
    : channel(std::move(member)),
      flow_(std::move(flow)),
      first_broadcast_(first_broadcast),
      progress_(
          core_of(channel), [this] { give_up(); }, [this] { stop_holding_back(); }),
      is_listener_(dynamic_cast<Listener*>(&core_of(channel)) != nullptr) {}

void GroupMember::deliver(const Broadcast& broadcast, Route route) {
  const auto leave_out = [&](const Error& error) {
    if (broadcast.tally) broadcast.tally->record(channel, failure(error));
  };
  try {
    if (!is_addressed(broadcast)) return;
    if (core_of(channel).closing) return leave_out(Errc::closed_channel);
    if (is_skipped(broadcast)) return leave_out(Errc::slow_member);
    write(broadcast, route);
  } catch (...) {
    if (!broadcast.tally) log_exception("a broadcast's filter or the copying of its message");
    leave_out(Error::from_current_exception());
  }
}

bool GroupMember::is_addressed(const Broadcast& broadcast) const {
  if (is_listener_ || broadcast.number < first_broadcast_ ||
      broadcast.number > last_broadcast.load(std::memory_order_relaxed)) {
    return false;
  }
  const BroadcastOptions& options = broadcast.options;
  if (!options.include_sender && options.sender == channel) return false;
  // A filter may count on attributes, which a closed channel loses.
  return !options.filter || (channel.is_open() && options.filter(channel));
}

bool GroupMember::is_skipped(const Broadcast& broadcast) {
  if (channel.is_writable()) {
    if (pace_ == Pace::slow) pace_ = Pace::keeping_up;
    return false;
  }
  if (pace_ == Pace::slow) return true;
  // A producer that does not wait would have the channel close for its own cap.
  ChannelCore& core = core_of(channel);
  const std::size_t size = broadcast.message.payload_size();
  // The broadcast's overhead leaves room for what encoders add.
  return flow_->options().on_slow == SlowPolicy::skip &&
         core.exceeds_cap(size, core.posted_bytes() + broadcast.reserved - size);
}

void GroupMember::write(const Broadcast& broadcast, Route route) {
  const auto write_as = [&](auto message) {
    Completion done;
    if (broadcast.tally) {
      done = [tally = broadcast.tally, member = channel](const Result<void>& outcome) {
        tally->record(member, outcome);
      };
    }
    if (pace_ == Pace::keeping_up && !channel.is_writable()) fall_behind(done);
    const bool needs_flush = !core_of(channel).options().auto_flush;
    const auto write_to = [&](auto& target) {
      target.write(std::move(message), std::move(done));
      if (needs_flush) target.flush();
    };
    route == Route::channel ? write_to(channel) : write_to(core_of(channel).pipeline());
  };
  const auto* bytes = broadcast.message.get_if<Bytes>();
  bytes ? write_as(*bytes) : write_as(broadcast.copy(broadcast.message));
}

void GroupMember::fall_behind(Completion& done) {
  done.tap([self = shared_from_this()](const Result<void>&) { self->stop_holding_back(); });
  pace_ = Pace::behind;
  flow_->note_behind();
  progress_.start(flow_->options().grace_period, flow_->options().min_progress);
}

void GroupMember::stop_holding_back() noexcept {
  if (pace_ != Pace::behind) return;
  pace_ = Pace::keeping_up;
  progress_.stop();
  flow_->note_caught_up();
}

void GroupMember::give_up() {
  const std::shared_ptr<GroupMember> self = shared_from_this();
  const ChannelGroupOptions& options = flow_->options();
  ChannelCore& core = core_of(channel);
  pace_ = Pace::slow;
  // One that has left, or is closing, is not the group's to close.
  if (options.on_slow == SlowPolicy::close && last_broadcast == still_member && !core.closing) {
    const Error error(Errc::slow_member,
                      "too slow for its group: the peer took less than option min_progress (" +
                          std::to_string(options.min_progress) + " bytes) in grace_period (" +
                          describe(options.grace_period) + ')');
    log_limited(LogLevel::warning, core.describe() + ": " + error.message());
    core.begin_abort(error);
    core.pipeline().abort();
  }
  flow_->note_caught_up();
}

void GroupShard::add(std::shared_ptr<GroupMember> member) {
  const std::scoped_lock lock(mutex_);
  joiners_.push_back(std::move(member));
  has_joiners_ = true;
}

void GroupShard::admit_joiners() {
  if (!has_joiners_) return;
  const std::scoped_lock lock(mutex_);
  has_joiners_ = false;
  for (std::shared_ptr<GroupMember>& member : std::exchange(joiners_, {})) {
    member->position = members_.size();
    members_.push_back(std::move(member));
  }
}

void GroupShard::remove(GroupMember& member) {
  admit_joiners();
  members_.back()->position = member.position;
  members_[member.position].swap(members_.back());
  members_.pop_back();
}

void GroupShard::deliver(std::shared_ptr<const Broadcast> broadcast, Route route) {
  if (std::exchange(delivering_, true)) return nested_.push_back(std::move(broadcast));
  deliver_to_all(*broadcast, route);
  while (!nested_.empty()) {
    for (const auto& next : std::exchange(nested_, {})) deliver_to_all(*next, Route::channel);
  }
  delivering_ = false;
}

void GroupShard::deliver_to_all(const Broadcast& broadcast, Route route) {
  admit_joiners();
  // The loops would otherwise contend for the count of references, twice for each member.
  std::optional<SliceBatch> batch;
  if (const auto* bytes = broadcast.message.get_if<Bytes>()) batch.emplace(*bytes);
  for (const std::shared_ptr<GroupMember>& member : members_) member->deliver(broadcast, route);
}

}  // namespace seine::detail
