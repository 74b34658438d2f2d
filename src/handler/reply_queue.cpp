#include "seine/handler/reply_queue.hpp"

#include <deque>
#include <variant>

#include "base/report.hpp"
#include "loop/loop_core.hpp"

namespace seine {
namespace detail {

/// What a `ReplyQueue` shares with its `PendingReply`s. Other threads use only `loop_`.
class ReplyOrder : public std::enable_shared_from_this<ReplyOrder> {
 public:
  /// Not ready, a reply, a failure or an action.
  using Content = std::variant<std::monostate, Message, Error, Runnable>;

  ReplyOrder(ReplyQueue& queue, Context& ctx) : queue_(&queue), ctx_(&ctx), loop_(ctx.loop()) {}

  /// Gives the number of its place.
  std::uint64_t add(Content content, std::size_t size) {
    const std::uint64_t number = first_ + entries_.size();
    const bool is_action = std::holds_alternative<Runnable>(content);
    entries_.push_back({std::move(content), size});
    queue_->is_idle_ = false;
    bytes_ += size;
    actions_ += is_action ? 1 : 0;
    release();
    return number;
  }

  [[nodiscard]] bool is_giving_up() const noexcept { return is_giving_up_; }

  /// Any thread.
  static void settle(std::shared_ptr<ReplyOrder> order, std::uint64_t number, Content content) {
    if (order->loop_.in_event_loop()) return order->fill(number, std::move(content));
    const EventLoop loop = order->loop_;
    try {
      core_of(loop)->post([order, number, content = std::move(content)]() mutable {
        order->fill(number, std::move(content));
      });
    } catch (const std::bad_alloc&) {
      // This task needs no allocation. Without it, the channel would wait for ever.
      core_of(loop)->post([order = std::move(order), number] {
        order->fill(number, Error(std::errc::not_enough_memory));
      });
    }
  }

  /// As a task, since a destructor may run in the middle of anything. Any thread.
  static void abandon(std::shared_ptr<ReplyOrder> order, std::uint64_t number) noexcept {
    const EventLoop loop = order->loop_;
    core_of(loop)->post([order = std::move(order), number] {
      order->fill(number, explained(Errc::abandoned, [] { return "a PendingReply was dropped"; }));
    });
  }

  /// The handler is going.
  void detach() noexcept {
    queue_ = nullptr;
    drop_all();
    pause_.reset();
    hold_.reset();
  }

 private:
  struct Entry {
    Content content;
    std::size_t size;
  };

  void fill(std::uint64_t number, Content content) {
    if (!queue_ || number < first_) return;
    Entry& entry = entries_[static_cast<std::size_t>(number - first_)];
    const auto* reply = std::get_if<Message>(&content);
    bytes_ -= std::exchange(entry.size, reply ? reply->payload_size() : 0);
    bytes_ += entry.size;
    entry.content = std::move(content);
    release();
  }

  [[nodiscard]] bool may_go_on() const noexcept {
    return !entries_.empty() && !awaits_peer_ && !ctx_->is_closing() &&
           !std::holds_alternative<std::monostate>(entries_.front().content);
  }

  /// Writes what has its turn. A write or an action may call back into the queue.
  void release() {
    if (std::exchange(is_releasing_, true)) return;
    while (may_go_on()) {
      Content content = std::move(entries_.front().content);
      bytes_ -= entries_.front().size;
      entries_.pop_front();
      ++first_;
      carry_out(content);
      // The handler does not learn when a reply has had its turn, so it could not flush it.
      if (!may_go_on() && !ctx_->is_closing() && !ctx_->channel().options().auto_flush) {
        ctx_->flush();
      }
    }
    is_releasing_ = false;
    if (ctx_->is_closing()) drop_all();
    review();
  }

  void carry_out(Content& content) noexcept {
    try {
      if (auto* reply = std::get_if<Message>(&content)) return write(std::move(*reply));
      if (const auto* error = std::get_if<Error>(&content)) return give_up(*error);
      --actions_;
      std::get<Runnable>(content)();
    } catch (...) {
      give_up(Error::from_current_exception());
    }
  }

  void write(Message reply) {
    // Only a write can be waited for, and a channel's cap excuses just one large message.
    const std::size_t max_bytes = queue_->options_.max_bytes;
    if (reply.payload_size() < max_bytes &&
        (ctx_->is_writable() || ctx_->channel().pending_bytes() < max_bytes)) {
      return ctx_->write(std::move(reply));
    }
    // The completion keeps the handler, and so this, alive.
    Completion done = [this](const Result<void>& outcome) {
      awaits_peer_ = false;
      if (!outcome && !ctx_->is_closing()) return give_up(outcome.error());
      release();
    };
    awaits_peer_ = true;
    ctx_->write(std::move(reply), std::move(done));
  }

  void give_up(const Error& error) noexcept {
    drop_all();
    is_giving_up_ = true;
    run_logged("the failure of a reply", [&] { ctx_->guard([&] { error.raise(); })(); });
    is_giving_up_ = false;
    if (!ctx_->is_closing()) ctx_->close();
  }

  void drop_all() noexcept {
    first_ += entries_.size();
    bytes_ = actions_ = 0;
    entries_.clear();
  }

  void review() {
    queue_->is_idle_ = entries_.empty() && !awaits_peer_;
    if (entries_.empty()) {
      hold_.reset();
    } else if (!hold_) {
      hold_ = ctx_->hold_open();
    }
    const auto& [max_replies, max_bytes] = queue_->options_;
    if (actions_ > 0 || entries_.size() >= max_replies || bytes_ >= max_bytes) {
      if (!pause_) pause_ = ctx_->pause_reading();
    } else if (entries_.size() <= max_replies / 2 && bytes_ <= max_bytes / 2) {
      pause_.reset();
    }
  }

  ReplyQueue* queue_;
  Context* ctx_;
  const EventLoop loop_;
  std::deque<Entry, PoolAllocator<Entry>> entries_;
  /// The number of the first entry.
  std::uint64_t first_ = 0;
  std::size_t bytes_ = 0;
  std::size_t actions_ = 0;
  ReadPause pause_;
  OpenHold hold_;
  bool is_releasing_ = false;
  /// The channel has to send what it holds before it gets more.
  bool awaits_peer_ = false;
  bool is_giving_up_ = false;
};

}  // namespace detail

PendingReply& PendingReply::operator=(PendingReply&& other) noexcept {
  PendingReply replaced(std::move(other));
  std::swap(order_, replaced.order_);
  std::swap(number_, replaced.number_);
  return *this;
}

void PendingReply::set(Message reply) {
  if (!order_) return;
  reply.compact();
  detail::ReplyOrder::settle(
      std::move(order_), number_,
      detail::ReplyOrder::Content(std::in_place_type<Message>, std::move(reply)));
}

void PendingReply::fail(const Error& error) {
  if (!order_) return;
  detail::ReplyOrder::settle(std::move(order_), number_,
                             detail::ReplyOrder::Content(std::in_place_type<Error>, error));
}

void PendingReply::abandon() noexcept { detail::ReplyOrder::abandon(std::move(order_), number_); }

ReplyQueue::ReplyQueue(const ReplyQueueOptions& options) : options_(options) {
  if (options.max_replies == 0 || options.max_bytes == 0) {
    Error(Errc::invalid_option, "options max_replies and max_bytes must be at least 1").raise();
  }
}

ReplyQueue::~ReplyQueue() {
  if (order_) order_->detach();
}

detail::ReplyOrder& ReplyQueue::order(Context& ctx) {
  if (!order_) order_ = std::make_shared<detail::ReplyOrder>(*this, ctx);
  return *order_;
}

void ReplyQueue::add(Context& ctx, Message reply) {
  // The handler's last message has to go out before the close.
  if (order_ && order_->is_giving_up()) return ctx.write(std::move(reply));
  reply.compact();
  const std::size_t size = reply.payload_size();
  order(ctx).add(detail::ReplyOrder::Content(std::in_place_type<Message>, std::move(reply)), size);
}

PendingReply ReplyQueue::reserve(Context& ctx, std::size_t request_size) {
  const std::uint64_t number = order(ctx).add({}, request_size);
  return {order_, number};
}

void ReplyQueue::when_written(Context& ctx, Runnable action) {
  order(ctx).add(detail::ReplyOrder::Content(std::in_place_type<Runnable>, std::move(action)), 0);
}

}  // namespace seine
