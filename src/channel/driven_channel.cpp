#include "channel/driven_channel.hpp"

#include "base/report.hpp"

namespace seine::detail {

DrivenChannel::DrivenChannel(EventLoop loop, std::shared_ptr<const ChannelOptions> options,
                             std::optional<Channel> parent, Relation relation)
    : MessageChannel(std::move(loop), std::move(options)), parent_(std::move(parent)) {
  accepted_ = relation == Relation::accepted_by_parent;
  if (relation == Relation::carried_by_parent) join_parent(*this->parent(), link_);
}

Result<void> DrivenChannel::check_unused(const ChannelDriver* driver) {
  if (!driver) return failure({Errc::invalid_argument, "the driver is null"});
  if (driver->channel_)
    return failure({Errc::illegal_state, "the driver has had a channel already"});
  return {};
}

void DrivenChannel::attach(std::shared_ptr<ChannelDriver> driver, const Address& local,
                           const Address& remote) {
  driver_ = std::move(driver);
  driver_->channel_ = wrap<Channel>(*this);
  set_addresses(local, remote);
  // A carried channel's bytes are counted on its parent.
  if (!link_.is_linked()) loop().counters().connection_opened();
  defer_input();
}

template <class Call>
void DrivenChannel::call_driver(Call call) {
  try {
    if (driver_) call(*driver_);
  } catch (...) {
    abort_for_failure(Error::from_current_exception().with_context("channel driver"));
  }
}

void DrivenChannel::receive(Message& message) {
  if (!message) Error(Errc::invalid_argument, "the message is empty; was it moved from?").raise();
  if (closing || end_) return;
  const std::size_t size = message.payload_size();
  if (!link_.is_linked()) loop().counters().received(size);
  // A handler must not be entered from the middle of its own read or write.
  if (held_.empty() && wants_input() && !delivering_ && !is_sending()) {
    pass_up(message);
    return;
  }
  if (held_size_ > options().max_pending_bytes) {
    return abort_for_failure(
        {Errc::rejected, "too much input is waiting to be read: option max_pending_bytes is " +
                             std::to_string(options().max_pending_bytes)});
  }
  held_size_ += size + entry_overhead;
  message.compact();
  held_.push_back(std::move(message));
  update_reading();
}

bool DrivenChannel::pass_up(Message& message) {
  if (!std::exchange(burst_open_, true)) defer_input();
  delivering_ = true;
  const bool more = deliver(std::move(message));
  delivering_ = false;
  return more;
}

void DrivenChannel::receive_end(const Error& reason) {
  if (end_) return;
  end_ = reason;
  defer_input();
}

void DrivenChannel::disconnect(const Error& reason) {
  fail_output(reason);
  receive_end(reason);
  close_if_finished();
}

void DrivenChannel::lose_parent(const Error& reason) {
  // Never a clean end: the peer did not finish this channel's stream.
  survive([&] {
    disconnect({Errc::closed_channel, "the parent channel has closed: " + reason.message()});
  });
}

/// While it drains, input is discarded: the peer may not read until it has written.
bool DrivenChannel::wants_more_from_driver() const noexcept {
  return closing || (wants_input() && held_.empty());
}

void DrivenChannel::update_reading() {
  if (!wants_more_from_driver()) set_driver_reading(false);
  if (closing || wants_input()) {
    if (!driver_reading_ || !held_.empty() || end_) defer_input();
  }
}

void DrivenChannel::set_driver_reading(bool on) {
  if (std::exchange(driver_reading_, on) == on) return;
  call_driver([on](ChannelDriver& driver) { driver.set_reading(on); });
}

void DrivenChannel::end_burst() {
  if (!delivering_ && !resuming_ && !is_sending() && write_depth == 0) catch_up();
}

void DrivenChannel::resume_input() {
  if (!was_active()) return;
  resuming_ = true;
  pass_held_up();
  resuming_ = false;
}

void DrivenChannel::pass_held_up() {
  // What arrives meanwhile waits for the next turn.
  for (std::size_t left = held_.size(); left > 0 && !closing && wants_input(); --left) {
    Message message = held_.pop_front();
    held_size_ -= message.payload_size() + entry_overhead;
    if (!pass_up(message)) break;
  }
  if (!end_) set_driver_reading(wants_more_from_driver());
  if (closing) return;
  if (end_ && held_.empty() && wants_input()) {
    burst_open_ = false;
    return end_input(*end_);
  }
  if (std::exchange(burst_open_, false)) pipeline().fire_channel_read_complete();
  update_reading();
}

bool DrivenChannel::transmit(Message& message, Completion& done) {
  const std::size_t size = message.payload_size();
  bool taken = false;
  call_driver([&](ChannelDriver& driver) { taken = driver.send(message, done); });
  if (!taken && !message && is_open()) {
    abort_for_failure({Errc::illegal_state, "a channel driver moved a message out and gave false"});
  }
  if (!link_.is_linked() && is_open()) {
    loop().counters().sent(taken ? size : size - std::min(size, message.payload_size()));
  }
  return taken;
}

void DrivenChannel::end_batch() {
  call_driver([](ChannelDriver& driver) { driver.flush(); });
}

void DrivenChannel::end_transport_output() {
  call_driver([](ChannelDriver& driver) { driver.shutdown_output(); });
}

void DrivenChannel::close_transport(bool graceful) noexcept {
  drained_ = graceful;
  driver_reading_ = false;
  if (was_active() && !link_.is_linked()) loop().counters().connection_closed();
  leave_parent(link_);
}

void DrivenChannel::fail_pending(const Error& error) noexcept {
  held_.clear();
  if (driver_) {
    retired_driver_ = std::move(driver_);
    const bool is_clean =
        drained_ && !is_output_broken() && (!end_ || *end_ == Errc::end_of_stream);
    run_logged("a channel driver", [&] {
      retired_driver_->close(is_clean ? Result<void>() : failure(close_reason().value_or(error)));
    });
  }
  MessageChannel::fail_pending(error);
}

}  // namespace seine::detail
