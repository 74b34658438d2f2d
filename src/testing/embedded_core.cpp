#include "testing/embedded_core.hpp"

#include <algorithm>

#include "seine/channel/events.hpp"

namespace seine::detail {
namespace {

std::size_t size_of(const Message& message) noexcept {
  const auto* bytes = message.get_if<Bytes>();
  return bytes ? bytes->size() : 0;
}

}  // namespace

EmbeddedCore::EmbeddedCore(EventLoop loop, const ChannelOptions& options)
    : ChannelCore(std::move(loop), std::make_shared<const ChannelOptions>(options)),
      drain_deadline_(event_loop(), [this] { abort(Errc::close_timeout); }) {
  set_addresses({}, {});
}

void EmbeddedCore::feed(Message message) {
  if (closing || end_fed_)
    Error(Errc::closed_channel).with_context("feed an EmbeddedChannel").raise();
  end_fed_ = !message;
  input_.push_back(std::move(message));
}

bool EmbeddedCore::read_once() {
  if (input_.empty() || closing || !wants_input()) return false;
  Message message = std::move(input_.front());
  input_.pop_front();
  if (!message) {
    end_input(Errc::end_of_stream);
  } else {
    deliver(std::move(message));
    if (!closing) pipeline().fire_channel_read_complete();
  }
  return true;
}

void EmbeddedCore::set_blocked(bool blocked) {
  blocked_ = blocked;
  resume_output();
}

void EmbeddedCore::write(MessageRef message, Completion& done) {
  if (closing || output_closing_) return complete(done, failure(Errc::closed_channel));
  Message owned(message);
  if (refuses(size_of(owned))) {
    overflow(done);
    return;
  }
  unsent_bytes_ += size_of(owned);
  unsent_.push_back({.message = std::move(owned), .done = std::move(done)});
  mark_unflushed();
  check_high_mark();
}

void EmbeddedCore::shutdown_output(Completion& done) {
  if (closing) return complete(done, failure(Errc::closed_channel));
  close_output();
  if (options().close_timeout > Duration::zero()) limit_drain(options().close_timeout);
  Completion end_output = [this, done = std::move(done)](const Result<void>& sent_all) mutable {
    const bool ends_now = sent_all && !std::exchange(output_ended_, true);
    drain_deadline_.cancel();
    drain_ends_ = TimePoint::max();
    done.finish(sent_all);
    if (ends_now && !closing) pipeline().fire_user_event_triggered(OutputShutdown{});
    close_if_finished();
  };
  unsent_.push_back({.message = {}, .done = std::move(end_output)});
  flush_queue();
}

void EmbeddedCore::fail(const Error& error) {
  if (!unhandled_error) unhandled_error = error;
  close_for_failure(error);
}

void EmbeddedCore::flush_queue() {
  flushed_ = unsent_.size();
  resume_output();
}

void EmbeddedCore::resume_output() {
  if (sending_ || write_depth > 0) return defer_output(sending_);
  sending_ = true;
  for (std::size_t left = blocked_ ? 0 : flushed_; left > 0 && is_open(); --left) {
    Write write = std::move(unsent_.front());
    unsent_.pop_front();
    --flushed_;
    unsent_bytes_ -= size_of(write.message);
    bytes_sent_ += size_of(write.message);
    if (write.message) sent.push_back(std::move(write.message));
    write.done.finish();
    update_writability();
  }
  update_writability();
  sending_ = false;
  if (closing && unsent_.empty()) finish_close({});
}

void EmbeddedCore::drain_queue(Duration timeout) {
  limit_drain(timeout);
  flush_queue();
}

void EmbeddedCore::limit_drain(Duration timeout) {
  const TimePoint deadline = deadline_after(loop().now(), timeout);
  if (deadline < drain_ends_) drain_deadline_.arm_at(drain_ends_ = deadline);
}

void EmbeddedCore::close_transport(bool /*graceful*/) noexcept {
  drain_deadline_.cancel();
  input_.clear();
}

void EmbeddedCore::fail_pending(const Error& error) noexcept {
  flushed_ = unsent_bytes_ = 0;
  bool unobserved = false;
  for (Write& write : std::exchange(unsent_, {})) unobserved = !write.done.finish(failure(error));
  if (unobserved) raise_unobserved(error);
}

std::size_t EmbeddedCore::largest_queued() noexcept {
  std::size_t largest = 0;
  for (const Write& write : unsent_) largest = std::max(largest, size_of(write.message));
  return largest;
}

}  // namespace seine::detail
