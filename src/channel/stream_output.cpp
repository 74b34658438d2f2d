// How a connection sends, drains, and copes with a peer that does not read.

#include <algorithm>

#include "base/text.hpp"
#include "channel/stream_channel.hpp"

namespace seine::detail {
namespace {

/// This much goes to the kernel without waiting for the end of the turn.
constexpr std::size_t early_send_bytes = std::size_t{256} << 10;
constexpr std::size_t default_stop_reading_above = std::size_t{1} << 20;
constexpr int stall_checks_per_timeout = 4;

std::size_t left_below(std::size_t limit, std::size_t used) {
  return limit - std::min(used, limit);
}

}  // namespace

OutboundQueue& StreamChannel::queue() noexcept {
  if (window_begin) {
    queue_.commit_up_to(window_begin);
    window_begin = window_end = nullptr;
  }
  return queue_;
}

std::size_t StreamChannel::queued_bytes() noexcept {
  return queue().unsettled() + queue_.entries() * entry_overhead;
}

void StreamChannel::write(MessageRef message, Completion& done) {
  if (closing || output_closing_) return complete(done, failure(Errc::closed_channel));
  if (message.type != message_type<Bytes>) return refuse_type(message, done);
  Bytes& bytes = *static_cast<Bytes*>(message.value);
  if (refuses(bytes.size())) {
    overflow(done);
    return;
  }
  queue().add(std::move(bytes), done);
  mark_unflushed();
  check_high_mark();
  // The event may have closed or flushed the channel.
  if (closing || output_closing_ || !is_flush_due()) return;
  if (queue().unflushed() >= early_send_bytes && options().auto_flush && was_active()) send_early();
  open_window();
}

void StreamChannel::open_window() {
  const std::size_t pending = pending_bytes();
  const std::size_t mark = writable.load(std::memory_order_relaxed) ? options().high_water_mark
                                                                    : options().max_pending_bytes;
  const std::span<std::byte> room = queue_.room();
  window_begin = room.data();
  window_end = room.data() + std::min(room.size(), left_below(mark, pending));
}

/// Only sends. Completions and events wait, since the writer may be in the middle of a message.
void StreamChannel::send_early() {
  queue_.flush();
  // After a failure the next send fails too, at a time when that can be dealt with.
  (void)send(io::SendTiming::at_once);
  queue_.settle_sent();
  update_slow_peer();
  defer_output(true);
}

void StreamChannel::flush_queue() {
  if (!was_active()) {
    (void)queue().discard();
    fail_queue(Errc::not_connected);
    return update_writability();
  }
  queue().flush();
  resume_output();
}

std::error_code StreamChannel::send(io::SendTiming timing) {
  while (!send_waiting_ && queue().sendable() > 0) {
    const io::Sent sent = socket_->send(queue_.pieces_to_send(), queue_.sendable(), timing);
    queue_.consume(sent.count);
    loop().counters().sent(sent.count);
    send_waiting_ = sent.waiting;
    if (sent.error) return sent.error;
  }
  return {};
}

void StreamChannel::resume_output() {
  if (!is_open()) return;
  if (settling_) return defer_output(true);
  if (write_depth > 0) return defer_output(false);
  const std::error_code error = send(io::SendTiming::batched);
  settle();
  if (!is_open()) return;
  if (error) return fail_send(error);
  update_slow_peer();
  if (closing || output_closing_) finish_draining();
}

void StreamChannel::settle() {
  settling_ = true;
  // One at a time, so that the channel turns writable right after the write that makes it so.
  // Those that are added meanwhile wait for their own flush, or a chain could hold the loop.
  for (std::size_t left = queue().completions(); left > 0; --left) {
    Completion due = queue().pop_due();
    if (!due) break;
    due.finish();
    update_writability();
  }
  queue().settle_sent();
  update_writability();
  settling_ = false;
}

void StreamChannel::on_sent(std::size_t count, std::error_code error) {
  send_waiting_ = false;
  queue().consume(count);
  loop().counters().sent(count);
  if (error) return fail_send(error);
  resume_output();
}

void StreamChannel::fail_send(std::error_code error) {
  const Error cause = error_of("write", error);
  if (options().auto_close || closing) return abort(cause);
  close_output();
  (void)queue().discard();
  fail_queue(cause);
  if (!is_open()) return;
  for (Completion& waiter : std::exchange(waits().output_shut, {})) waiter.finish(failure(cause));
  if (!is_open()) return;
  update_slow_peer();
  finish_draining();
}

void StreamChannel::fail_queue(const Error& error) noexcept {
  if (queue().fail_all(error)) raise_unobserved(error);
}

void StreamChannel::shutdown_output(Completion& done) {
  if (closing) return complete(done, failure(Errc::closed_channel));
  if (!was_active()) return complete(done, failure(Errc::not_connected));
  if (output_ended_) return complete(done, {});
  if (done) waits().output_shut.push_back(std::move(done));
  close_output();
  flush_queue();
  if (is_open() && !output_ended_ && options().close_timeout > Duration::zero()) {
    arm_drain_deadline(options().close_timeout);
  }
}

void StreamChannel::drain_queue(Duration timeout) {
  if (!was_active()) return finish_close({});
  flush_queue();
  if (!is_open()) return;
  update_reading();
  arm_drain_deadline(timeout);
}

void StreamChannel::arm_drain_deadline(Duration timeout) {
  Waits& state = waits();
  const TimePoint deadline = deadline_after(loop().now(), timeout);
  if (deadline >= state.drain_deadline) return;
  state.drain_deadline = deadline;
  state.deadline = EssentialTimer(event_loop(), [this, timeout] {
    abort(
        error_of("close", {Errc::close_timeout,
                           std::to_string(queue().sendable()) + " bytes were still unsent after " +
                               detail::describe(timeout) + "; see option close_timeout"}));
  });
  state.deadline.arm_at(deadline);
}

void StreamChannel::finish_draining() {
  if (!queue().empty() || send_waiting_) return;
  if (output_closing_ && !output_ended_) end_output();
  if (closing) finish_close({});
}

void StreamChannel::end_output() {
  output_ended_ = true;
  const std::error_code error = socket_->shutdown_output();
  Waits& state = waits();
  state.deadline.cancel();
  state.drain_deadline = TimePoint::max();
  for (Completion& waiter : std::exchange(state.output_shut, {})) {
    waiter.finish(error ? failure(error_of("shut down output to", error)) : Result<void>());
  }
  if (!closing) pipeline().fire_user_event_triggered(OutputShutdown{});
  close_if_finished();
}

void StreamChannel::update_slow_peer() {
  const std::size_t unsent = queue().sendable();
  if (unsent == 0 && !is_reading_stopped()) return;
  const std::size_t high = std::min(options().high_water_mark, SIZE_MAX / 4);
  const std::size_t usual = parent_ ? std::max(default_stop_reading_above, 4 * high) : SIZE_MAX;
  const bool stop = !closing && unsent > options().stop_reading_above.value_or(usual);
  if (stop != is_reading_stopped()) set_reading_stopped(stop);

  if (!stop || options().stall_timeout == Duration::zero()) {
    if (waits_) waits_->stall_check.cancel();
  } else if (Waits& state = waits(); !state.stall_check.is_armed()) {
    state.stall_check = EssentialTimer(event_loop(), [this] { check_stall(); });
    state.last_progress = loop().now();
    state.acknowledged = queue_.sent() - socket_->unacknowledged();
    state.stall_check.arm(options().stall_timeout / stall_checks_per_timeout);
  }
}

/// Progress is what the peer has acknowledged. The socket turns writable only when a third of its
/// buffer is free, which a slow but steady reader may take minutes to reach.
void StreamChannel::check_stall() {
  Waits& state = waits();
  const Duration timeout = options().stall_timeout;
  const std::uint64_t acknowledged = queue_.sent() - socket_->unacknowledged();
  if (std::exchange(state.acknowledged, acknowledged) != acknowledged) {
    state.last_progress = loop().now();
  }
  if (loop().now() < deadline_after(state.last_progress, timeout)) {
    return state.stall_check.arm(timeout / stall_checks_per_timeout);
  }
  abort_for_failure(error_of(
      "write", {Errc::write_stalled, "the peer has stopped reading: option stall_timeout is " +
                                         detail::describe(timeout)}));
}

}  // namespace seine::detail
