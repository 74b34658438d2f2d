// Each side's socket is set to reset on close from the start, and that is undone only when both its
// streams have ended. So no way of ending, not even the death of the process, looks like a clean
// one. What the sides tell each other travels in order with their writes.

#include "seine/channel/relay.hpp"

#include <array>
#include <mutex>

#include "base/report.hpp"
#include "channel/channel_core.hpp"
#include "channel/progress_watch.hpp"
#include "seine/buffer/byte_queue.hpp"
#include "seine/channel/channel_link.hpp"
#include "seine/channel/events.hpp"

namespace seine {
namespace {

using detail::ChannelCore;

/// A reset drops what is unsent, such as the error reply of a server that then hung up. So that
/// gets this long to arrive. An acknowledgement raises no event, and has to be polled for.
constexpr Duration reset_delay = std::chrono::seconds(1);
constexpr Duration reset_check_interval = std::chrono::milliseconds(5);

class RelaySide;

/// Where the two sides meet. Any thread.
class Junction : public std::enable_shared_from_this<Junction> {
 public:
  /// Gives the side's index.
  std::size_t claim_side(const Channel& channel);
  void report_active(std::size_t index, RelaySide& side);
  void report_gone(std::size_t index);

  /// Resets the sides that are attached, and any that comes later.
  void break_off();
  void break_off_if_incomplete();

  [[nodiscard]] bool is_broken() {
    const std::scoped_lock lock(mutex_);
    return broken_;
  }

  /// Runs `call` with a side on its loop, unless it has gone by then.
  template <class Call>
  void tell(std::size_t index, const Channel& channel, Call call) {
    detail::core_of(channel).run_in_order(
        [self = shared_from_this(), index, call = std::move(call)](ChannelCore&, bool on_loop) {
          if (on_loop && self->sides[index]) call(*self->sides[index]);
        });
  }

  /// Each is touched on its own loop alone.
  std::array<RelaySide*, 2> sides{};

 private:
  std::mutex mutex_;
  std::array<std::optional<Channel>, 2> channels_;
  std::size_t attached_ = 0;
  std::size_t active_ = 0;
  bool broken_ = false;
};

class RelaySide final : public InboundHandler<Bytes> {
 public:
  using Emits = Types<>;

  RelaySide(std::shared_ptr<Junction> junction, Channel channel)
      : junction_(std::move(junction)),
        channel_(std::move(channel)),
        index_(junction_->claim_side(channel_)),
        progress_(detail::core_of(channel_), [this] { give_up_on_peer(); }) {}

  void handler_added(Context& ctx) override {
    ctx_ = &ctx;
    junction_->sides[index_] = this;
    pause_ = ctx.pause_reading();
    hold_ = ctx.hold_open();
    ChannelOptions options = detail::core_of(channel_).options();
    options.auto_read = options.auto_flush = options.socket.reset_on_close = true;
    // Only a socket that is already dying refuses this.
    (void)detail::core_of(channel_).configure(options);
    if (channel_.is_active()) report_active();
  }

  void handler_removed(Context& /*ctx*/) override {
    progress_.stop();
    link_.reset();
    junction_->sides[index_] = nullptr;
    junction_->report_gone(index_);
    if (!ended_cleanly_) junction_->break_off();
  }

  void channel_active(Context& ctx) override {
    report_active();
    ctx.fire_channel_active();
  }

  void channel_read(Context& /*ctx*/, Bytes data) override {
    if (other_) return other_->write(std::move(data));
    early_.push(std::move(data));
  }

  void channel_writability_changed(Context& ctx) override {
    if (!ctx.is_writable()) watch_progress();
    ctx.fire_channel_writability_changed();
  }

  void user_event_triggered(Context& ctx, Message event) override {
    // At the tail it would close the channel, and cut both streams short.
    if (event.is<Draining>()) return;
    if (event.is<InputShutdown>() && !std::exchange(input_ended_, true)) {
      if (other_) pass_on_end();
      close_if_finished();
    }
    ctx.fire_user_event_triggered(std::move(event));
  }

  void exception_caught(Context& ctx, const Error& error) override {
    ctx.fire_exception_caught(error);
    ctx.abort();
  }

  void start(const Channel& other) {
    link_ = ChannelLink(channel_, other);
    // It may have turned unwritable before this handler was there to hear of it.
    if (!channel_.is_writable()) watch_progress();
    while (!early_.empty()) other.write(early_.pop());
    other_ = other;
    if (input_ended_) pass_on_end();
    pause_.reset();
    close_if_finished();
  }

  void reset_soon() {
    if (ended_cleanly_ || reset_check_.is_armed() || !channel_.is_open()) return;
    if (!channel_.is_active()) return ctx_->abort();
    pause_ = ctx_->pause_reading();
    reset_at_ = deadline_after(ctx_->loop().now(), reset_delay);
    reset_check_ = ctx_->timer([this] { reset_once_delivered(); });
    ctx_->flush();
    reset_once_delivered();
  }

 private:
  void report_active() {
    if (!std::exchange(reported_active_, true)) junction_->report_active(index_, *this);
  }

  void pass_on_end() {
    junction_->tell(1 - index_, *other_, [](RelaySide& side) { side.end_output(); });
  }

  void end_output() {
    // The watch on progress takes the place of the deadline.
    ChannelOptions options = options_as_set();
    options.close_timeout = {};
    (void)detail::core_of(channel_).configure(options);
    watch_progress();
    ctx_->shutdown_output([this](const Result<void>& sent) {
      if (!sent) return ctx_->abort();
      output_ended_ = true;
      close_if_finished();
    });
  }

  void close_if_finished() {
    // Before it has started, the other side has yet to hear of the end.
    if (!input_ended_ || !output_ended_ || !other_ || ctx_->is_closing()) return;
    if (!stop_resetting_on_close()) return reset_soon();
    ended_cleanly_ = true;
    ctx_->close();
  }

  Result<void> stop_resetting_on_close() {
    ChannelOptions options = options_as_set();
    options.socket.reset_on_close = false;
    return detail::core_of(channel_).configure(options);
  }

  [[nodiscard]] ChannelOptions options_as_set() const {
    ChannelOptions options = detail::core_of(channel_).options();
    options.auto_read = channel_.auto_read();
    return options;
  }

  [[nodiscard]] Duration stall_timeout() const {
    return detail::core_of(channel_).options().stall_timeout;
  }

  void watch_progress() {
    if (stall_timeout() > Duration::zero()) progress_.start(stall_timeout(), 1);
  }

  void give_up_on_peer() {
    exception_caught(*ctx_, detail::stall_error(stall_timeout()).with_context("relay"));
  }

  void reset_once_delivered() {
    const std::uint64_t in_flight = detail::core_of(channel_).bytes_in_flight().value_or(
        detail::core_of(channel_).bytes_sent());
    const bool delivered = channel_.pending_bytes() == 0 && in_flight == 0;
    if (delivered || ctx_->loop().now() >= reset_at_) return ctx_->abort();
    reset_check_.arm(reset_check_interval);
  }

  std::shared_ptr<Junction> junction_;
  Channel channel_;
  std::size_t index_;
  Context* ctx_ = nullptr;
  /// Empty until both sides are active.
  std::optional<Channel> other_;
  /// What came despite the pause, such as the rest from a decoder that was removed.
  ByteQueue early_;
  /// Held while there is no other side to write to.
  ReadPause pause_;
  /// Makes the end of the input an event, and not a close.
  OpenHold hold_;
  ChannelLink link_;
  detail::ProgressWatch progress_;
  Timer reset_check_;
  TimePoint reset_at_;
  bool reported_active_ = false;
  bool input_ended_ = false;
  bool output_ended_ = false;
  bool ended_cleanly_ = false;
};

std::size_t Junction::claim_side(const Channel& channel) {
  if (!channel.is_open()) Error(Errc::closed_channel).with_context("attach to a relay").raise();
  const std::scoped_lock lock(mutex_);
  if (attached_ == channels_.size()) {
    Error(Errc::illegal_state, "the relay already has two sides").raise();
  }
  if (channels_[0] == channel) {
    Error(Errc::illegal_state, "the channel is already a side of this relay").raise();
  }
  channels_[attached_] = channel;
  return attached_++;
}

void Junction::report_active(std::size_t index, RelaySide& side) {
  std::unique_lock lock(mutex_);
  if (broken_ || ++active_ < channels_.size()) return;
  const auto channels = channels_;
  lock.unlock();
  const std::size_t other = 1 - index;
  if (!channels[other]) return;
  // The other side is told first, so that it has started before it gets anything from this one.
  tell(other, *channels[other],
       [own = *channels[index]](RelaySide& other_side) { other_side.start(own); });
  side.start(*channels[other]);
}

void Junction::report_gone(std::size_t index) {
  const std::scoped_lock lock(mutex_);
  channels_[index].reset();
}

void Junction::break_off() try {
  std::unique_lock lock(mutex_);
  broken_ = true;
  const auto channels = channels_;
  lock.unlock();
  for (std::size_t index = 0; index < channels.size(); ++index) {
    if (channels[index]) tell(index, *channels[index], [](RelaySide& side) { side.reset_soon(); });
  }
} catch (const std::bad_alloc&) {
  // An idle side would stay open for ever.
  detail::stop_for_memory("an event loop's queue of tasks");
}

void Junction::break_off_if_incomplete() {
  std::unique_lock lock(mutex_);
  if (attached_ == channels_.size()) return;
  lock.unlock();
  break_off();
}

}  // namespace

struct Relay::Handle {
  ~Handle() { junction->break_off_if_incomplete(); }

  std::shared_ptr<Junction> junction = std::make_shared<Junction>();
};

Relay::Relay() : handle_(std::make_shared<Handle>()) {}

void Relay::attach(Pipeline& pipeline) const {
  pipeline.add_last<RelaySide>(handle_->junction, pipeline.channel());
  if (handle_->junction->is_broken()) handle_->junction->break_off();
}

}  // namespace seine
