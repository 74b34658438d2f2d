// When a channel reads, and what the end of its input does.

#include "channel/channel_core.hpp"
#include "seine/channel/events.hpp"

namespace seine::detail {
namespace {

/// Tokens end in a task, so that dropping one never runs a handler, and so that the count reaches
/// zero only together with what follows from that.
void end_token(ChannelState* state, void (ChannelCore::*end)(), bool even_if_closed) noexcept {
  auto& core = static_cast<ChannelCore&>(*state);
  if (even_if_closed || core.is_open()) {
    core.loop().post([self = wrap<Channel>(core), end] {
      core_of(self).survive([&] { (core_of(self).*end)(); });
    });
  }
  core.release();
}

}  // namespace

void end_pause(ChannelState* channel) noexcept {
  end_token(channel, &ChannelCore::end_pause, /*even_if_closed=*/false);
}

void end_hold(ChannelState* channel) noexcept {
  // A driver may ask for the holds also after the close.
  end_token(channel, &ChannelCore::end_hold, /*even_if_closed=*/true);
}

void ChannelCore::request_read() {
  if (!std::exchange(read_requested_, true)) update_reading();
}

void ChannelCore::set_auto_read(bool on) {
  if (auto_read_.exchange(on, std::memory_order_relaxed) == on) return;
  if (on) return pipeline_.read();
  read_requested_ = false;
  update_reading();
}

bool ChannelCore::after_delivery() {
  if (closing) {
    // The transport's own end of the burst no longer gets here.
    pipeline_.fire_channel_read_complete();
    return false;
  }
  if (!wants_input()) update_reading();
  return auto_read();
}

ReadPause ChannelCore::pause_reading() {
  if (pauses.fetch_add(1, std::memory_order_relaxed) == 0) {
    const auto begin = [](ChannelCore& core) {
      core.update_reading();
      // That gets to `review_slow_peer`, which a peer that takes nothing would never cause.
      if (!core.writable.load(std::memory_order_relaxed)) core.defer_output(true);
    };
    if (loop().in_loop()) {
      begin(*this);
    } else {
      loop().post([self = wrap<Channel>(*this), begin] { begin(core_of(self)); });
    }
  } else if (loop().in_loop()) {
    // The first may have come from another thread, and still be on its way.
    update_reading();
  }
  return ReadPause(*this);
}

void ChannelCore::end_pause() {
  // A pause that was live at the close stays, so that what it held back is never let through.
  if (closing || pauses.fetch_sub(1, std::memory_order_relaxed) > 1) return;
  rare().reading_since = loop().now();
  pipeline_.fire_channel_reading_resumed();
  update_reading();
  close_if_finished();
}

std::optional<TimePoint> ChannelCore::reading_since() const noexcept {
  if (pauses.load(std::memory_order_relaxed) > 0) return std::nullopt;
  return rare_ ? rare_->reading_since : TimePoint();
}

OpenHold ChannelCore::hold_open() {
  ++rare().holds;
  return OpenHold(*this);
}

void ChannelCore::end_hold() {
  --rare().holds;
  if (close_when_released_ && !closing) close_when_released();
  close_if_finished();
}

void ChannelCore::end_input(const Error& reason) {
  transport_ended_ = true;
  update_reading();
  if (closing) return finish_input(reason);
  pipeline_.fire_channel_input_ended(reason == Errc::end_of_stream ? Result<void>()
                                                                   : failure(reason));
}

void ChannelCore::finish_input(const Error& reason) {
  if (std::exchange(input_ended_, true)) return;
  input_broken_ = reason != Errc::end_of_stream;
  update_reading();
  if (closing) return;
  close_reason_ = reason;
  pipeline_.fire_channel_read_complete();
  if (input_broken_) pipeline_.fire_exception_caught(reason);
  if (closing) return;

  const bool half_open = options().allow_half_closure;
  if (half_open || is_held_open()) pipeline_.fire_user_event_triggered(InputShutdown{});
  if (half_open && !closing) pipeline_.fire_user_event_triggered(InputShutdownReadComplete{});
  close_if_finished();
}

bool ChannelCore::is_finished() const noexcept {
  if (!input_ended_ || closing || is_held_open()) return false;
  if (options().allow_half_closure && !output_ended_) return false;
  // A decoder may still hold messages that the pause keeps back.
  return pauses.load(std::memory_order_relaxed) == 0;
}

void ChannelCore::close_if_finished() {
  if (!is_finished()) return;
  // Writes that are on their way are part of the reply.
  run_in_order([](ChannelCore& core, bool /*on_loop*/) {
    if (!core.is_finished()) return;
    core.closes_for_end_ = !core.input_broken_;
    core.close_for(Error(core.close_reason_), core.options().close_timeout);
  });
}

}  // namespace seine::detail
