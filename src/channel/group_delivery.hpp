#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "base/ordinal.hpp"
#include "channel/channel_core.hpp"
#include "channel/group_flow.hpp"
#include "channel/progress_watch.hpp"

namespace seine::detail {

/// Gathers the outcomes of a broadcast, and gives the report when it is dropped. Any thread.
class BroadcastTally {
 public:
  explicit BroadcastTally(Promise<BroadcastReport> promise) : promise_(std::move(promise)) {}
  ~BroadcastTally() { promise_.try_set(std::move(report_)); }

  void record(const Channel& member, const Result<void>& outcome);
  void fail(const Error& error) { promise_.try_set(failure(error)); }

 private:
  std::mutex mutex_;
  BroadcastReport report_;
  Promise<BroadcastReport> promise_;
};

/// One broadcast, which the loops share and only read. It counts against its group while it lives.
struct Broadcast {
  Broadcast() = default;
  Broadcast(const Broadcast&) = delete;
  Broadcast& operator=(const Broadcast&) = delete;
  ~Broadcast() {
    if (flow) flow->release(reserved);
  }

  Message message;
  Message (*copy)(const Message&) = nullptr;
  BroadcastOptions options;
  /// Null if nobody wants a report.
  std::shared_ptr<BroadcastTally> tally;
  /// Its place among the group's broadcasts, from 1.
  std::uint64_t number = 0;
  std::shared_ptr<GroupFlow> flow;
  std::size_t reserved = 0;
};

/// How a broadcast gets to a member's pipeline.
enum class Route {
  /// From the member's own loop: as any call on `Channel`, behind those that are on their way.
  channel,
  /// From another thread: its task has waited its turn, and later calls must not overtake it.
  pipeline,
};

/// A channel's membership of one group. Loop-only, but for its constants and `last_broadcast`.
class GroupMember : public std::enable_shared_from_this<GroupMember> {
 public:
  static constexpr std::uint64_t still_member = UINT64_MAX;

  GroupMember(Channel member, std::shared_ptr<GroupFlow> flow, std::uint64_t first_broadcast);

  void deliver(const Broadcast& broadcast, Route route);

  /// Lets the group's senders go on, as far as this member goes.
  void stop_holding_back() noexcept;

  const Channel channel;
  const std::uint64_t ordinal = next_ordinal();
  std::atomic<std::uint64_t> last_broadcast{still_member};
  /// Its index in its shard.
  std::size_t position = 0;

 private:
  enum class Pace { keeping_up, behind, slow };

  [[nodiscard]] bool is_addressed(const Broadcast& broadcast) const;
  [[nodiscard]] bool is_skipped(const Broadcast& broadcast);
  void write(const Broadcast& broadcast, Route route);
  void fall_behind(Completion& done);
  void give_up();

  std::shared_ptr<GroupFlow> flow_;
  std::uint64_t first_broadcast_;
  ProgressWatch progress_;
  Pace pace_ = Pace::keeping_up;
  bool is_listener_;
};

/// The members of a group that are on one loop. Loop-only, but for `loop` and `add`.
class GroupShard {
 public:
  explicit GroupShard(EventLoop members_loop) : loop(std::move(members_loop)) {}

  void add(std::shared_ptr<GroupMember> member);

  /// Call it from a task of its own, so that no delivery is under way.
  void remove(GroupMember& member);

  void deliver(std::shared_ptr<const Broadcast> broadcast, Route route);

  const EventLoop loop;
  /// Under the group's mutex.
  std::size_t member_count = 0;

 private:
  void admit_joiners();
  void deliver_to_all(const Broadcast& broadcast, Route route);

  std::vector<std::shared_ptr<GroupMember>> members_;
  /// Broadcasts that were made during a delivery. They wait, so that all members see one order.
  std::vector<std::shared_ptr<const Broadcast>> nested_;
  bool delivering_ = false;

  std::mutex mutex_;
  std::vector<std::shared_ptr<GroupMember>> joiners_;
  std::atomic<bool> has_joiners_{false};
};

}  // namespace seine::detail
