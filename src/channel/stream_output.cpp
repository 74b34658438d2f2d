// How a connection sends and drains.

#include <algorithm>

#include "channel/stream_channel.hpp"
#include "io/shortage.hpp"

namespace seine::detail {
namespace {

/// This much goes to the kernel without waiting for the end of the turn.
constexpr std::size_t early_send_bytes = std::size_t{256} << 10;

constexpr Duration shortage_pause = std::chrono::milliseconds(10);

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

[[gnu::flatten]] std::size_t StreamChannel::queued_bytes() noexcept {
  return queue().unsettled() + queue_.entries() * entry_overhead +
         (extras_ ? extras_->inserts.extra_weight() : 0);
}

void StreamChannel::write(MessageRef message, Completion& done) {
  if (closing || output_closing_) return complete(done, failure(Errc::closed_channel));
  if (message.type == message_type<Bytes> && queue_.is_idle() && !extras_ &&
      takes_any_lone_message()) {
    queue_.add(std::move(*static_cast<Bytes*>(message.value)), done);
  } else if (!enqueue(message, done)) {
    return;
  }
  mark_unflushed();
  const std::size_t queued = queued_bytes();
  if (const std::size_t room = publish_room(queued); room > 0 && queued < early_send_bytes) {
    return open_window(room);
  }
  check_high_mark();
  // The event may have closed or flushed the channel.
  if (closing || output_closing_ || !is_flush_due()) return;
  if (queue().unflushed() >= early_send_bytes && options().auto_flush && was_active()) send_early();
  const std::size_t mark = writable.load(std::memory_order_relaxed) ? options().high_water_mark
                                                                    : options().max_pending_bytes;
  open_window(left_below(mark, pending_bytes()));
}

/// If it gives false, it has failed the write.
bool StreamChannel::enqueue(MessageRef message, Completion& done) {
  const auto fits = [&](std::size_t size) {
    if (!refuses(size)) return true;
    overflow(done);
    return false;
  };
  if (message.type == message_type<Bytes>) {
    Bytes& bytes = *static_cast<Bytes*>(message.value);
    if (!fits(bytes.size())) return false;
    if (extras_ && extras_->inserts.is_holding() && !bytes.empty()) {
      extras_->inserts.attach(queue(), std::move(bytes), done);
    } else {
      queue().add(std::move(bytes), done);
    }
    return true;
  }
  if (message.type == message_type<FileRegion>) {
    FileRegion& region = *static_cast<FileRegion*>(message.value);
    if (!fits(StreamInserts::weight_of(region))) return false;
    extras().inserts.add(queue(), std::move(region), done);
    return true;
  }
  if (message.type == message_type<Descriptors>) {
    return fits(0) &&
           enqueue_descriptors(std::move(*static_cast<Descriptors*>(message.value)), done);
  }
  refuse_type(message, done);
  return false;
}

bool StreamChannel::enqueue_descriptors(Descriptors descriptors, Completion& done) {
  Result<void> held;
  if (!is_unix()) {
    held = failure(
        {Errc::unsupported_message, "only a Unix channel that is connected can pass descriptors"});
  } else {
    held = extras().inserts.hold(std::move(descriptors), done);
  }
  if (!held) complete(done, held);
  return held.has_value();
}

void StreamChannel::open_window(std::size_t most) {
  // The next bytes have descriptors to take along.
  if (extras_ && extras_->inserts.is_holding()) return;
  const std::span<std::byte> room = queue_.room();
  window_begin = room.data();
  window_end = room.data() + std::min(room.size(), most);
}

[[gnu::always_inline]] inline std::error_code StreamChannel::send(io::SendTiming timing) {
  while (can_send()) {
    if (extras_ && extras_->send_error) return extras_->send_error;
    const std::uint64_t before = bytes_sent();
    const io::Sent sent = extras_
                              ? extras_->inserts.send(*socket_, queue_, timing)
                              : socket_->send(queue_.pieces_to_send(), queue_.sendable(), timing);
    queue_.consume(sent.count);
    loop().counters().sent(bytes_sent() - before);
    send_waiting_ = sent.waiting;
    if (sent.error && !wait_out(sent.error)) return sent.error;
  }
  return {};
}

/// Only sends. Completions and events wait, since the writer may be in the middle of a message.
void StreamChannel::send_early() {
  queue_.flush();
  if (const std::error_code error = send(io::SendTiming::at_once)) extras().send_error = error;
  queue_.settle_sent();
  update_slow_peer(queue().sendable());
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

/// The socket stays writable through a shortage in the kernel, so only time can end the wait.
bool StreamChannel::wait_out(std::error_code error) {
  if (!io::is_shortage(error)) return false;
  EssentialTimer& timer = extras().send_again;
  timer = EssentialTimer(event_loop(), [this] { survive([this] { on_sent(0, {}); }); });
  timer.arm(shortage_pause);
  send_waiting_ = true;
  return true;
}

void StreamChannel::resume_output() {
  if (!is_open()) return;
  if (settling_) return defer_output(true);
  if (write_depth > 0) return defer_output(false);
  if (can_send()) {
    if (const std::error_code error = send(io::SendTiming::batched)) {
      settle();
      if (is_open()) fail_send(error);
      return;
    }
  }
  settle();
  if (!is_open()) return;
  update_slow_peer(queue().sendable());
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
  if (publish_room(queued_bytes()) == 0) update_writability();
  settling_ = false;
}

void StreamChannel::on_sent(std::size_t count, std::error_code error) {
  send_waiting_ = false;
  queue().consume(count);
  loop().counters().sent(count);
  if (error && !wait_out(error)) return fail_send(error);
  resume_output();
}

void StreamChannel::fail_send(std::error_code error) {
  const Error cause = error_of("write", error);
  if (options().auto_close || closing) return abort(cause);
  close_output();
  (void)queue().discard();
  fail_queue(cause);
  if (!is_open()) return;
  for (Completion& waiter : std::exchange(extras().output_shut, {})) waiter.finish(failure(cause));
  if (!is_open()) return;
  update_slow_peer(queue().sendable());
  finish_draining();
}

void StreamChannel::fail_queue(const Error& error) noexcept {
  std::vector<Completion> uncarried =
      extras_ ? extras_->inserts.discard() : std::vector<Completion>();
  if (queue().fail_all(error)) raise_unobserved(error);
  for (Completion& done : uncarried) {
    complete(done, failure(error.with_context("descriptors had no bytes to go with")));
  }
}

void StreamChannel::shutdown_output(Completion& done) {
  if (closing) return complete(done, failure(Errc::closed_channel));
  if (!was_active()) return complete(done, failure(Errc::not_connected));
  if (output_ended_) return complete(done, {});
  if (done) extras().output_shut.push_back(std::move(done));
  close_output();
  flush_queue();
  if (is_open() && !output_ended_ && options().close_timeout > Duration::zero()) {
    limit_drain(options().close_timeout);
  }
}

void StreamChannel::drain_queue(Duration timeout) {
  if (!was_active()) return finish_close({});
  flush_queue();
  if (!is_open()) return;
  update_reading();
  limit_drain(timeout);
}

void StreamChannel::finish_draining() {
  if (!queue().empty() || send_waiting_) return;
  if (output_closing_ && !output_ended_) end_output();
  if (closing) finish_close({});
}

void StreamChannel::end_output() {
  output_ended_ = true;
  const std::error_code error = socket_->shutdown_output();
  lift_drain_limit();
  for (Completion& waiter : std::exchange(extras().output_shut, {})) {
    waiter.finish(error ? failure(error_of("shut down output to", error)) : Result<void>());
  }
  if (!closing) pipeline().fire_user_event_triggered(OutputShutdown{});
  close_if_finished();
}

std::uint64_t StreamChannel::unsent_bytes() const noexcept {
  return queue_.sendable() + (extras_ ? extras_->inserts.unsent_correction() : 0);
}

}  // namespace seine::detail
