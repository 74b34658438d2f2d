#pragma once

#include <utility>

#include "seine/handler/detail/idle_timer.hpp"

namespace seine {

/// Raises `Errc::read_timeout` once and closes the channel, when nothing was read for a period.
///
///     pipeline.add_last<ReadTimeoutHandler>(30s);
///
/// It counts as `IdleStateOptions::reader_idle` does. Behind a decoder only whole messages count,
/// which also ends a peer that drips its bytes. Loop-only. Its pipeline owns it.
class ReadTimeoutHandler final : public detail::ReadWatcher<Types<>> {
 public:
  /// A period of zero or less is off, and one under 1 ms counts as 1 ms.
  explicit ReadTimeoutHandler(Duration period) : timer_(period, /*watches_reads=*/true) {}

 private:
  void start(Context& ctx) override;
  void stop() noexcept override { timer_.stop(); }
  void note_read(TimePoint now) noexcept override { timer_.note_activity(now); }
  void time_out(Context& ctx);

  detail::IdleTimer timer_;
};

/// Raises `Errc::write_timeout` once and aborts the channel, when a write that passed it is still
/// unfinished after a period.
///
///     pipeline.add_last<WriteTimeoutHandler>(30s);
///
/// It goes on timing while a close sends what is queued. Loop-only. Its pipeline owns it.
class WriteTimeoutHandler final : public OutboundHandler<Bytes, Message> {
 public:
  using Emits = Types<>;  ///< No message of its own.

  /// A period of zero or less is off, and one under 1 ms counts as 1 ms.
  explicit WriteTimeoutHandler(Duration period) : period_(detail::effective_period(period)) {}

  void handler_added(Context& ctx) override;
  void handler_removed(Context& /*ctx*/) override { timer_.cancel(); }

  void write(Context& ctx, Bytes data, Completion&& done) override {
    watch(ctx, done);
    ctx.write(std::move(data), std::move(done));
  }

  void write(Context& ctx, Message message, Completion&& done) override {
    watch(ctx, done);
    ctx.write(std::move(message), std::move(done));
  }

 private:
  /// A link in the ring of unfinished writes, oldest first. It lives in its write's completion, so
  /// it needs no memory of its own, and writes may finish in any order or after the handler.
  struct Unfinished {
    Unfinished() noexcept = default;
    /// Joins the ring before `successor`.
    Unfinished(Unfinished& successor, TimePoint due) noexcept;
    Unfinished(Unfinished&& other) noexcept : Unfinished(other, other.deadline) { other.leave(); }
    Unfinished& operator=(Unfinished&&) = delete;
    ~Unfinished() { leave(); }

    void leave() noexcept;

    Unfinished* previous = this;
    Unfinished* next = this;
    TimePoint deadline;
  };

  void watch(Context& ctx, Completion& done);
  void expire(Context& ctx);

  Duration period_;
  Timer timer_;
  Unfinished ring_;
};

}  // namespace seine
