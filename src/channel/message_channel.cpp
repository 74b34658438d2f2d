#include "channel/message_channel.hpp"

#include <algorithm>

#include "seine/channel/events.hpp"

namespace seine::detail {

void MessageChannel::write(MessageRef message, Completion& done) {
  if (closing || output_closing_) return complete(done, failure(Errc::closed_channel));
  const std::size_t size = message.type->payload_size(message.value);
  if (refuses(size)) {
    overflow(done);
    return;
  }
  Message owned(message);
  // A short slice would pin a large block, which no limit counts.
  owned.compact();
  if (done && is_carried) count_until_finished(done);
  queue_.push_back({.message = std::move(owned), .done = std::move(done)});
  queued_bytes_ += size;
  if (largest_ > 0) largest_ = std::max(largest_, size);
  mark_unflushed();
  check_high_mark();
}

/// Its driver passes the completion on to the parent. As on a socket, it runs before the close.
void MessageChannel::count_until_finished(Completion& done) {
  ++unfinished_writes_;
  done.tap([this, self = wrap<Channel>(*this)](const Result<void>& /*outcome*/) {
    if (is_open() && --unfinished_writes_ == 0 && closing) defer_output(true);
  });
}

std::size_t MessageChannel::largest_queued() noexcept {
  if (largest_ == 0) {
    largest_ = 1;
    queue_.for_each([this](const Write& write) {
      largest_ = std::max(largest_, write.message.payload_size());
    });
  }
  return queue_.empty() ? 0 : largest_;
}

void MessageChannel::flush_queue() {
  if (!was_active()) {
    fail_queue(Errc::not_connected);
    return update_writability();
  }
  flushed_ = queue_.size();
  flushed_bytes_ = queued_bytes_;
  resume_output();
}

void MessageChannel::resume_output() {
  if (!is_open()) return;
  if (sending_ || write_depth > 0) return defer_output(sending_);
  sending_ = true;
  // What completions add meanwhile waits for the end of the turn, or a chain could hold the loop.
  const std::size_t batch = flushed_;
  for (std::size_t sent = 0; sent < batch && flushed_ > 0 && send_first(); ++sent) {
    update_writability();
  }
  if (batch > 0 && is_open() && !output_ended_) end_batch();
  update_writability();
  sending_ = false;
  if (!is_open()) return;
  update_slow_peer(flushed_bytes_ + flushed_ * entry_overhead);
  if (closing || output_closing_) finish_draining();
}

bool MessageChannel::send_first() {
  // Out of the queue, which the transport may cause to fail.
  Write write = queue_.pop_front();
  const std::size_t size = write.message.payload_size();
  --flushed_;
  flushed_bytes_ -= size;
  queued_bytes_ -= size;
  largest_ = 0;

  const bool taken = transmit(write.message, write.done);
  const std::size_t left = taken ? 0 : write.message.payload_size();
  bytes_sent_ += size - std::min(size, left);
  if (taken) {
    ++messages_sent_;
    write.done.finish();
  } else if (!is_open() || output_ended_) {
    complete(write.done, failure(close_reason().value_or(Errc::closed_channel)));
  } else {
    ++flushed_;
    flushed_bytes_ += left;
    queued_bytes_ += left;
    queue_.push_front(std::move(write));
  }
  return taken;
}

void MessageChannel::shutdown_output(Completion& done) {
  if (closing) return complete(done, failure(Errc::closed_channel));
  if (!was_active()) return complete(done, failure(Errc::not_connected));
  if (output_ended_) return complete(done, {});
  if (done) output_shut_.push_back(std::move(done));
  close_output();
  flush_queue();
  if (!output_ended_ && options().close_timeout > Duration::zero()) {
    limit_drain(options().close_timeout);
  }
}

void MessageChannel::drain_queue(Duration timeout) {
  if (!was_active()) return finish_close({});
  if (queue_.empty() && unfinished_writes_ == 0 && !sending_ && write_depth == 0) {
    return finish_draining();
  }
  flush_queue();
  if (!is_open()) return;
  update_reading();
  limit_drain(timeout);
}

void MessageChannel::finish_draining() {
  if (!queue_.empty()) return;
  if (output_closing_ && !std::exchange(output_ended_, true)) {
    lift_drain_limit();
    end_transport_output();
    for (Completion& waiter : std::exchange(output_shut_, {})) waiter.finish();
    if (!closing) pipeline().fire_user_event_triggered(OutputShutdown{});
    close_if_finished();
  }
  if (closing && unfinished_writes_ == 0) finish_close({});
}

void MessageChannel::fail_output(const Error& error) {
  if (closing) return abort(error);
  close_output();
  output_ended_ = true;
  lift_drain_limit();
  MessageChannel::fail_pending(error);
  if (is_open()) update_slow_peer(0);
}

void MessageChannel::fail_pending(const Error& error) noexcept {
  if (!queue_.empty()) fail_queue(error);
  if (output_shut_.empty()) return;
  for (Completion& waiter : std::exchange(output_shut_, {})) waiter.finish(failure(error));
}

void MessageChannel::fail_queue(const Error& error) noexcept {
  PooledQueue<Write> failed_writes(std::move(queue_));
  flushed_ = flushed_bytes_ = queued_bytes_ = largest_ = 0;
  fail_writes(failed_writes, error);
}

}  // namespace seine::detail
