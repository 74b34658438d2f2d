#pragma once

#include <utility>

#include "seine/channel/context.hpp"

namespace seine::detail {

/// Calls back after each period without activity. Activity only notes the time, and the timer
/// catches up when it expires.
class IdleTimer {
 public:
  /// One that `watches_reads` rests while the channel is kept from reading.
  IdleTimer(Duration period, bool watches_reads) noexcept;

  [[nodiscard]] Duration period() const noexcept { return period_; }
  [[nodiscard]] bool is_running() const noexcept { return timer_.is_armed(); }

  /// `on_idle` gets the context, and whether this is the first period since activity. Does nothing
  /// if it is off or running.
  template <class F>
  void start(Context& ctx, F on_idle) {
    if (period_ == Duration::zero() || is_running()) return;
    timer_ = ctx.timer([this, &ctx, on_idle] {
      if (expire(ctx)) on_idle(ctx, std::exchange(first_, false));
    });
    note_activity(ctx.loop().now());
    timer_.arm(period_);
  }

  void stop() noexcept { timer_.cancel(); }

  void note_activity(TimePoint now) noexcept {
    last_activity_ = now;
    first_ = true;
  }

 private:
  /// Arms the timer again, and says whether a whole period was idle.
  bool expire(Context& ctx);

  Timer timer_;
  Duration period_;
  TimePoint last_activity_;
  bool watches_reads_;
  bool first_ = true;
};

/// The base of handlers that time a channel's input for as long as it is active. `Out` is what they
/// take on the way out.
template <class Out>
class ReadWatcher : public DuplexHandler<Types<Bytes, Message>, Out> {
 public:
  using Emits = Types<>;

  void handler_added(Context& ctx) final {
    if (ctx.channel().is_active()) start(ctx);
  }

  void handler_removed(Context& /*ctx*/) final { stop(); }

  void channel_active(Context& ctx) final {
    start(ctx);
    ctx.fire_channel_active();
  }

  void channel_inactive(Context& ctx) final {
    stop();
    ctx.fire_channel_inactive();
  }

  // `Bytes` has its own overload, so that it is not wrapped in a `Message`.
  void channel_read(Context& ctx, Bytes data) final { pass_on(ctx, std::move(data)); }
  void channel_read(Context& ctx, Message message) final { pass_on(ctx, std::move(message)); }

  void channel_read_complete(Context& ctx) final {
    if (std::exchange(burst_has_data_, false)) note_read(ctx.loop().now());
    ctx.fire_channel_read_complete();
  }

 private:
  virtual void start(Context& ctx) = 0;
  virtual void stop() noexcept = 0;
  virtual void note_read(TimePoint now) noexcept = 0;

  template <class T>
  void pass_on(Context& ctx, T&& message) {
    burst_has_data_ = true;
    ctx.fire_channel_read(std::forward<T>(message));
  }

  bool burst_has_data_ = false;
};

/// Zero for a period that is off, and else at least 1 ms.
Duration effective_period(Duration period) noexcept;

}  // namespace seine::detail
