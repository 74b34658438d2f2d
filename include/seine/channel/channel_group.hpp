#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "seine/channel/channel.hpp"

namespace seine {

namespace detail {
class GroupState;
}

/// What a `ChannelGroup` does about a member that is slow.
enum class SlowPolicy {
  close,  ///< Abort it with `Errc::slow_member`.
  skip,   ///< Leave it out of broadcasts until it is writable again.
};

/// The options of a `ChannelGroup`.
///
/// A member falls behind when a broadcast finds it unwritable, and has caught up once that
/// broadcast is sent. It is slow if, while it is behind, its peer takes less than `min_progress`
/// bytes in a `grace_period`.
struct ChannelGroupOptions {
  /// What happens to a member that is slow.
  SlowPolicy on_slow = SlowPolicy::close;
  /// The time over which the progress of a member that is behind is judged. Above zero.
  Duration grace_period = std::chrono::seconds(2);
  /// The bytes that such a member's peer must take in each `grace_period`. At least 1.
  std::size_t min_progress = std::size_t{64} << 10;

  /// The group is unwritable while broadcasts of more than this wait for a loop.
  std::size_t high_water_mark = std::size_t{256} << 10;
  /// Broadcasts are refused while more than this waits.
  std::size_t max_pending_bytes = std::size_t{16} << 20;
};

/// Whom one broadcast is from, and for.
struct BroadcastOptions {
  /// The channel that the message came from. It reads nothing while the group is unwritable, and
  /// does not get the message unless `include_sender` is set. By default no channel is held back.
  std::optional<Channel> sender = {};
  /// The sender gets the message too, if it is a member.
  bool include_sender = false;
  /// Picks the members that get it. It runs on each member's loop, so on several at once. By
  /// default all get it.
  std::function<bool(const Channel&)> filter = {};
};

/// What became of a broadcast.
struct BroadcastReport {
  /// A member that did not get it.
  struct Failure {
    /// Which one.
    Channel member;
    /// `Errc::slow_member` if it was skipped, or why the write failed.
    Error error;
  };

  /// For how many members the kernel took all of it.
  std::size_t sent = 0;
  /// One for each of the others that it was meant for.
  std::vector<Failure> failures = {};
};

/// A set of open channels, on any loops, to write to or close together.
///
///     room.add(ctx.channel());                                   // in channel_active
///     room.broadcast(std::move(line), {.sender = ctx.channel()});  // in channel_read
///
/// Members leave when they close. The group is unwritable while a member is behind but not yet
/// slow, or a loop has many broadcasts to get through. A producer that waits then loses no message
/// and no healthy member, however fast it is; naming the `sender` does that.
///
/// A counted handle, which handlers may keep. Dropping the last one closes nothing. Any thread. The
/// listeners of its futures run on the caller's loop, or without one, on the thread that completes
/// them. A write that fails for one member does not fail the broadcast.
class ChannelGroup {
 public:
  /// An empty group. Throws `Errc::invalid_option`.
  explicit ChannelGroup(const ChannelGroupOptions& options = {});

  /// Makes `channel` a member. False if it is a member already or has closed. Also false if the
  /// group has been closed, and then the channel is closed in the same way. A listener may join,
  /// and gets no broadcasts.
  bool add(const Channel& channel) const;

  /// Takes `channel` out, and leaves it open. False if it is no member. It still gets the
  /// broadcasts that were made before.
  bool remove(const Channel& channel) const;

  /// Whether `channel` is a member at this moment.
  [[nodiscard]] bool contains(const Channel& channel) const;
  /// How many members it has at this moment.
  [[nodiscard]] std::size_t size() const;

  /// The members at this moment, in no order.
  [[nodiscard]] std::vector<Channel> members() const;

  /// Writes a copy of `message` to each that is a member now; copies of `Bytes` share their memory.
  /// That happens at once on the caller's own loop, and in one task on each of the others. What one
  /// thread broadcasts, writes to members and closes keeps its order.
  ///
  /// Past the option `max_pending_bytes` it throws `Errc::write_queue_full`, and no member gets it.
  template <class T>
  void broadcast(T message, BroadcastOptions options = {}) const {
    send(std::move(message), &copy_message<T>, std::move(options));
  }

  /// The same, with a future that is done when every write is. It fails only in place of the throw.
  // In a `co_await`, GCC 12 would destroy a default of `{}` twice.
  template <class T>
  [[nodiscard]] Future<BroadcastReport> broadcast_and_report(
      T message, BroadcastOptions options = BroadcastOptions()) const {
    return send_and_report(std::move(message), &copy_message<T>, std::move(options));
  }

  /// For a producer that is not a channel: broadcast while this holds, then wait for the next.
  [[nodiscard]] bool is_writable() const noexcept;
  /// Succeeds once `is_writable` holds, which may be at once.
  [[nodiscard]] Future<void> when_writable() const;

  /// Each does the same as on `Channel` to every member, and closes the group for good. The future
  /// succeeds when they all have closed, for whatever reason.
  ///@{
  Future<void> close() const;
  Future<void> abort() const;
  Future<void> drain(Duration timeout) const;
  ///@}

 private:
  using Copy = Message (*)(const Message&);

  template <class T>
  static Message copy_message(const Message& message) {
    using Value = std::conditional_t<std::is_same_v<T, Buffer>, Bytes, T>;
    static_assert(std::is_copy_constructible_v<Value>, "a broadcast needs a copyable message");
    return Value(*message.get_if<Value>());
  }

  void send(Message message, Copy copy, BroadcastOptions options) const;
  Future<BroadcastReport> send_and_report(Message message, Copy copy,
                                          BroadcastOptions options) const;

  std::shared_ptr<detail::GroupState> state_;
};

}  // namespace seine
