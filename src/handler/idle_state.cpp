#include "seine/handler/idle_state.hpp"

namespace seine {

IdleStateHandler::IdleStateHandler(const IdleStateOptions& options)
    : reader_(options.reader_idle, /*watches_reads=*/true),
      writer_{.timer{options.writer_idle, /*watches_reads=*/false}},
      all_{.timer{options.all_idle, /*watches_reads=*/true}},
      observe_output_(options.observe_output) {}

void IdleStateHandler::start(Context& ctx) {
  reader_.start(ctx, [](Context& idle, bool first) {
    idle.fire_user_event_triggered(IdleEvent{IdleState::reader_idle, first});
  });
  writer_.timer.start(ctx, [this](Context& idle, bool first) {
    report(idle, writer_, {IdleState::writer_idle, first});
  });
  all_.timer.start(
      ctx, [this](Context& idle, bool first) { report(idle, all_, {IdleState::all_idle, first}); });
}

void IdleStateHandler::stop() noexcept {
  reader_.stop();
  writer_.timer.stop();
  all_.timer.stop();
}

void IdleStateHandler::note_read(TimePoint now) noexcept {
  reader_.note_activity(now);
  all_.timer.note_activity(now);
}

void IdleStateHandler::watch(Context& ctx, Completion& done) {
  // By the periods and not by the timers, since a write made before the connect finishes after it.
  if (writer_.timer.period() == Duration::zero() && all_.timer.period() == Duration::zero()) return;
  done.tap(ctx.guard([this, &ctx](const Result<void>&) {
    const TimePoint now = ctx.loop().now();
    writer_.timer.note_activity(now);
    all_.timer.note_activity(now);
  }));
}

void IdleStateHandler::report(Context& ctx, OutputPeriod& period, IdleEvent event) const {
  if (observe_output_) {
    const Channel channel = ctx.channel();
    const std::uint64_t sent = std::exchange(period.bytes_sent, channel.bytes_sent());
    const std::size_t pending = std::exchange(period.pending_bytes, channel.pending_bytes());
    // A queue that only grows is no progress.
    if (!event.is_first && (period.bytes_sent > sent || period.pending_bytes < pending)) return;
  }
  ctx.fire_user_event_triggered(event);
}

}  // namespace seine
