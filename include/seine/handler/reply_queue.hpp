#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "seine/channel/context.hpp"

namespace seine {

namespace detail {
class ReplyOrder;
}

/// The options of a `ReplyQueue`. At either limit it pauses reading, until half is left.
struct ReplyQueueOptions {
  /// How many replies may be unfinished or wait for their turn.
  std::size_t max_replies = 1024;
  /// How many bytes those may count. Replies also wait while the channel has this many unsent,
  /// so keep it below half of the channel's `max_pending_bytes`.
  std::size_t max_bytes = std::size_t{1} << 20;
};

/// A place in a `ReplyQueue`, for a reply that is not ready. It is a listener for a `Result`.
///
///     ctx.offload(look_up, replies_.reserve(ctx));
///
/// Only the first call counts. Dropping it before that fails it with `Errc::abandoned`. It may
/// outlive its queue and its channel. Move-only; any thread, one at a time.
class PendingReply {
 public:
  PendingReply(PendingReply&&) noexcept = default;
  PendingReply& operator=(PendingReply&& other) noexcept;
  ~PendingReply() {
    if (order_) abandon();
  }

  /// Gives the reply, or says why there is none.
  template <class T>
  void operator()(Result<T> reply) {
    reply ? set(std::move(*reply)) : fail(reply.error());
  }

  /// Gives the reply, which is written once those before it are.
  void set(Message reply);

  /// Says why there is no reply. When its turn comes, the handler's `exception_caught` gets `error`
  /// and may write a last message. Then the channel closes, since the peer would take the next
  /// reply for this one.
  void fail(const Error& error);

 private:
  friend class ReplyQueue;

  PendingReply(std::shared_ptr<detail::ReplyOrder> order, std::uint64_t number) noexcept
      : order_(std::move(order)), number_(number) {}

  void abandon() noexcept;

  std::shared_ptr<detail::ReplyOrder> order_;
  std::uint64_t number_;
};

/// Writes the replies to pipelined requests in the requests' order, whenever each is ready.
///
///     void channel_read(Context& ctx, Bytes key) override {
///       if (const Bytes* known = cache_.find(key)) return replies_.write(ctx, *known);
///       ctx.offload([key] { return load(key); }, replies_.reserve(ctx));
///     }
///
/// While replies are owed, it keeps the channel open past the end of the peer's stream and through
/// a drain. It pauses reading when many are, so a peer that asks faster than it is answered, or
/// than it reads, waits. Once the channel is closing, replies are dropped. Without `auto_flush`, it
/// flushes what had to wait, and the handler flushes the rest.
///
/// A reply that fails closes the channel; see `PendingReply::fail`. A member of a handler, whose
/// context each call takes. Loop-only.
class ReplyQueue {
 public:
  /// Throws `Errc::invalid_option`.
  explicit ReplyQueue(const ReplyQueueOptions& options = {});
  ReplyQueue(const ReplyQueue&) = delete;
  ReplyQueue& operator=(const ReplyQueue&) = delete;
  ~ReplyQueue();

  /// Writes a reply that is ready: at once, unless others come first.
  template <class T>
  void write(Context& ctx, T&& reply) {
    if (is_idle_ && size_of(reply) < options_.max_bytes && ctx.is_writable()) [[likely]] {
      return ctx.write(std::forward<T>(reply));
    }
    add(ctx, Message(std::forward<T>(reply)));
  }

  /// Keeps the next place for a reply that is not ready. Until it is, it counts `request_size`
  /// against `max_bytes`, for the memory that the work on it holds.
  [[nodiscard]] PendingReply reserve(Context& ctx, std::size_t request_size = 0);

  /// Runs `action` once all the replies so far are written, or at once if they are. Reading is
  /// paused until then. It is for a request that must not overtake others, such as one that closes
  /// the channel. `action` writes through `ctx`, and a throw from it counts as
  /// `PendingReply::fail`.
  void when_written(Context& ctx, Runnable action);

 private:
  friend class detail::ReplyOrder;

  static std::size_t size_of(const Message& reply) noexcept { return reply.payload_size(); }
  template <class T>
  static std::size_t size_of(const T& reply) noexcept {
    return detail::MessageModel<T>::payload_size(&reply);
  }

  void add(Context& ctx, Message reply);
  detail::ReplyOrder& order(Context& ctx);

  ReplyQueueOptions options_;
  bool is_idle_ = true;
  /// Made when it is first needed.
  std::shared_ptr<detail::ReplyOrder> order_;
};

}  // namespace seine
