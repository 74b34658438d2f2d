// Who is in a group.
//
// - The mutex orders joins, leaves and broadcasts. Broadcasts are numbered, and a member knows the
//   first and the last that are meant for it, so none needs a list of its own.
// - No user code runs under the mutex.
// - A group refers to its members, and they refer to it only weakly. Their handlers may own it:
//   that cycle ends when they close.

#include "seine/channel/channel_group.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "channel/group_delivery.hpp"

namespace seine {
namespace detail {

class GroupState : public std::enable_shared_from_this<GroupState> {
 public:
  using Closer = std::function<Future<void>(const Channel&)>;

  explicit GroupState(const ChannelGroupOptions& options)
      : flow(std::make_shared<GroupFlow>(options)) {}
  ~GroupState();

  bool add(const Channel& channel);
  bool remove(const Channel& channel);
  bool contains(const Channel& channel);
  std::size_t size();
  std::vector<Channel> members();
  Result<void> broadcast(Message message, Message (*copy)(const Message&), BroadcastOptions options,
                         std::shared_ptr<BroadcastTally> tally);
  Future<void> close_all(const Closer& closer);

  const std::shared_ptr<GroupFlow> flow;

 private:
  using Shards = std::vector<std::shared_ptr<GroupShard>>;

  struct Entry {
    std::shared_ptr<GroupMember> member;
    std::shared_ptr<GroupShard> shard;
  };

  std::shared_ptr<GroupShard> shard_for(const EventLoop& loop);
  static void dismiss(Entry entry);

  std::mutex mutex_;
  std::unordered_map<Channel, Entry> entries_;
  /// The loops that have members. It is replaced and never changed, so a broadcast can keep it.
  std::shared_ptr<const Shards> shards_ = std::make_shared<Shards>();
  std::uint64_t broadcasts_ = 0;
  /// Set once the group is closed.
  Closer closer_;
};

namespace {

/// What a broadcast counts besides its message: itself and its tasks.
constexpr std::size_t broadcast_overhead = 256;

/// The groups of one channel. They share one listener on its close, since a listener cannot be
/// taken back, and a channel may join and leave any number of times.
using Memberships = std::map<std::uint64_t, std::weak_ptr<GroupState>>;
constexpr AttributeKey<std::shared_ptr<Memberships>> memberships_key;

Memberships& memberships_of(const Channel& channel) {
  if (const auto* known = channel.attribute(memberships_key)) return **known;
  const auto memberships = std::make_shared<Memberships>();
  channel.set_attribute(memberships_key, memberships);
  channel.close_future().add_listener([channel, memberships](const Result<void>&) {
    for (const auto& [member, weak] : std::exchange(*memberships, {})) {
      if (const std::shared_ptr<GroupState> group = weak.lock()) group->remove(channel);
    }
  });
  return *memberships;
}

void leave_on_close(const std::shared_ptr<GroupMember>& member, std::weak_ptr<GroupState> weak) {
  const EventLoop& loop = member->channel.loop();
  Runnable task = [member, weak = std::move(weak)] {
    const Channel& channel = member->channel;
    if (member->last_broadcast != GroupMember::still_member) return;
    if (channel.loop().in_event_loop() && channel.is_open()) {
      memberships_of(channel).emplace(member->ordinal, weak);
    } else if (const std::shared_ptr<GroupState> group = weak.lock()) {
      group->remove(channel);
    }
  };
  // NOLINTNEXTLINE(bugprone-use-after-move): a failed post leaves it alone
  if (loop.in_event_loop() || !core_of(loop)->post(std::move(task))) task();
}

}  // namespace

GroupState::~GroupState() {
  for (auto& [channel, entry] : entries_) {
    entry.member->last_broadcast = broadcasts_;
    dismiss(std::move(entry));
  }
}

bool GroupState::add(const Channel& channel) {
  if (!channel.is_open()) return false;
  std::unique_lock lock(mutex_);
  if (entries_.contains(channel)) return false;
  if (const Closer closer = closer_) {
    lock.unlock();
    closer(channel).add_listener([](const Result<void>&) {});
    return false;
  }
  const auto member = std::make_shared<GroupMember>(channel, flow, broadcasts_ + 1);
  const std::shared_ptr<GroupShard> shard = shard_for(channel.loop());
  entries_.emplace(channel, Entry{.member = member, .shard = shard});
  shard->add(member);
  ++shard->member_count;
  lock.unlock();
  leave_on_close(member, weak_from_this());
  return true;
}

std::shared_ptr<GroupShard> GroupState::shard_for(const EventLoop& loop) {
  for (const std::shared_ptr<GroupShard>& shard : *shards_) {
    if (shard->loop == loop) return shard;
  }
  const auto more = std::make_shared<Shards>(*shards_);
  more->push_back(std::make_shared<GroupShard>(loop));
  shards_ = more;
  return more->back();
}

bool GroupState::remove(const Channel& channel) {
  std::unique_lock lock(mutex_);
  auto node = entries_.extract(channel);
  if (!node) return false;
  Entry& entry = node.mapped();
  entry.member->last_broadcast = broadcasts_;
  if (--entry.shard->member_count == 0) {
    const auto fewer = std::make_shared<Shards>(*shards_);
    std::erase(*fewer, entry.shard);
    shards_ = fewer;
  }
  lock.unlock();
  dismiss(std::move(entry));
  return true;
}

/// As a task, behind the broadcasts that the member has yet to get. A loop that takes no more tasks
/// has closed its channels, and then there is nothing to undo.
void GroupState::dismiss(Entry entry) {
  const EventLoop loop = entry.shard->loop;
  core_of(loop)->post([entry = std::move(entry)] {
    GroupMember& member = *entry.member;
    if (const auto* memberships = member.channel.attribute(memberships_key)) {
      (*memberships)->erase(member.ordinal);
    }
    entry.shard->remove(member);
    member.stop_holding_back();
  });
}

bool GroupState::contains(const Channel& channel) {
  const std::scoped_lock lock(mutex_);
  return entries_.contains(channel);
}

std::size_t GroupState::size() {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

std::vector<Channel> GroupState::members() {
  const std::scoped_lock lock(mutex_);
  std::vector<Channel> channels;
  channels.reserve(entries_.size());
  for (const auto& [channel, entry] : entries_) channels.push_back(channel);
  return channels;
}

Result<void> GroupState::broadcast(Message message, Message (*copy)(const Message&),
                                   BroadcastOptions options,
                                   std::shared_ptr<BroadcastTally> tally) {
  // A member's handler may drop the caller's handle, so nothing here uses the group after a write.
  const std::shared_ptr<GroupFlow> own_flow = flow;
  const std::optional<Channel> sender = options.sender;
  // Once for all, or a short slice would pin its block while it waits, and be copied for each.
  message.compact();

  auto shared = std::allocate_shared<Broadcast>(detail::PoolAllocator<Broadcast>());
  shared->reserved = message.payload_size() + broadcast_overhead;
  if (Result<void> reserved = flow->reserve(shared->reserved); !reserved) return reserved;
  shared->flow = flow;
  shared->message = std::move(message);
  shared->copy = copy;
  shared->options = std::move(options);
  shared->tally = std::move(tally);

  std::unique_lock lock(mutex_);
  shared->number = ++broadcasts_;
  const std::shared_ptr<const Shards> shards = shards_;
  lock.unlock();

  // The other loops first, so that they are ahead of whatever a write on this one sets off.
  const auto is_here = [](const auto& shard) { return shard->loop.in_event_loop(); };
  for (const std::shared_ptr<GroupShard>& shard : *shards) {
    if (is_here(shard)) continue;
    core_of(shard->loop)->post([shard, shared]() mutable {
      shard->deliver(std::move(shared), Route::pipeline);
    });
  }
  for (const std::shared_ptr<GroupShard>& shard : *shards) {
    if (is_here(shard)) shard->deliver(shared, Route::channel);
  }
  shared.reset();
  if (sender) own_flow->pause_until_writable(*sender);
  return {};
}

Future<void> GroupState::close_all(const Closer& closer) {
  struct AllClosed {
    ~AllClosed() { promise.try_set(); }
    Promise<void> promise = promise_for_caller<void>();
  };

  {
    const std::scoped_lock lock(mutex_);
    closer_ = closer;
  }
  const auto all = std::make_shared<AllClosed>();
  for (const Channel& channel : members()) {
    // A drain of a listener ends after its close, and a close that a handler ends may come before.
    closer(channel).add_listener([all, channel](const Result<void>&) {
      channel.close_future().add_listener([all](const Result<void>&) {});
    });
  }
  return all->promise.future();
}

}  // namespace detail

ChannelGroup::ChannelGroup(const ChannelGroupOptions& options)
    : state_(std::make_shared<detail::GroupState>(options)) {}

bool ChannelGroup::add(const Channel& channel) const { return state_->add(channel); }

bool ChannelGroup::remove(const Channel& channel) const { return state_->remove(channel); }

bool ChannelGroup::contains(const Channel& channel) const { return state_->contains(channel); }

std::size_t ChannelGroup::size() const { return state_->size(); }

std::vector<Channel> ChannelGroup::members() const { return state_->members(); }

void ChannelGroup::send(Message message, Copy copy, BroadcastOptions options) const {
  const Result<void> sent = state_->broadcast(std::move(message), copy, std::move(options), {});
  if (!sent) sent.error().raise();
}

Future<BroadcastReport> ChannelGroup::send_and_report(Message message, Copy copy,
                                                      BroadcastOptions options) const {
  Promise<BroadcastReport> promise = detail::promise_for_caller<BroadcastReport>();
  Future<BroadcastReport> report = promise.future();
  const auto tally = std::make_shared<detail::BroadcastTally>(std::move(promise));
  const Result<void> sent = state_->broadcast(std::move(message), copy, std::move(options), tally);
  if (!sent) tally->fail(sent.error());
  return report;
}

bool ChannelGroup::is_writable() const noexcept { return state_->flow->is_writable(); }

Future<void> ChannelGroup::when_writable() const { return state_->flow->when_writable(); }

Future<void> ChannelGroup::close() const { return state_->close_all(&Channel::close); }

Future<void> ChannelGroup::abort() const { return state_->close_all(&Channel::abort); }

Future<void> ChannelGroup::drain(Duration timeout) const {
  return state_->close_all([timeout](const Channel& channel) { return channel.drain(timeout); });
}

}  // namespace seine
