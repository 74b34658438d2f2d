#include "testing/embedded_core.hpp"

namespace seine::detail {

EmbeddedCore::EmbeddedCore(EventLoop loop, const ChannelOptions& options)
    : MessageChannel(std::move(loop), std::make_shared<const ChannelOptions>(options)) {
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

void EmbeddedCore::fail(const Error& error) {
  if (!unhandled_error) unhandled_error = error;
  close_for_failure(error);
}

bool EmbeddedCore::transmit(Message& message, Completion& /*done*/) {
  if (!blocked_) sent.push_back(std::move(message));
  return !blocked_;
}

}  // namespace seine::detail
