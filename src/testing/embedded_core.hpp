#pragma once

#include <deque>
#include <optional>

#include "channel/message_channel.hpp"

namespace seine::detail {

/// The channel behind an `EmbeddedChannel`: queues in place of a socket.
class EmbeddedCore final : public MessageChannel {
 public:
  EmbeddedCore(EventLoop loop, const ChannelOptions& options);

  /// Queues input. An empty message stands for its end.
  void feed(Message message);

  /// Passes on one piece of queued input if the channel wants it, and says whether it did.
  bool read_once();

  void set_blocked(bool blocked);

  void take_unhandled(MessageRef message) override { at_tail.emplace_back(message); }
  void fail(const Error& error) override;

  std::deque<Message> at_tail;
  std::deque<Message> sent;
  /// The first that reached the tail and has not been thrown yet.
  std::optional<Error> unhandled_error;

 private:
  [[nodiscard]] const MessageType* inbound_type() const noexcept override { return nullptr; }
  void update_reading() override {}
  bool transmit(Message& message, Completion& done) override;
  void close_transport(bool /*graceful*/) noexcept override { input_.clear(); }

  std::deque<Message> input_;
  bool end_fed_ = false;
  bool blocked_ = false;
};

}  // namespace seine::detail
