#pragma once

#include <deque>
#include <optional>

#include "channel/channel_core.hpp"

namespace seine::detail {

/// The channel behind an `EmbeddedChannel`: queues in place of a socket.
class EmbeddedCore final : public ChannelCore {
 public:
  EmbeddedCore(EventLoop loop, const ChannelOptions& options);

  /// Queues input. An empty message stands for its end.
  void feed(Message message);

  /// Passes on one piece of queued input if the channel wants it, and says whether it did.
  bool read_once();

  void set_blocked(bool blocked);

  void write(MessageRef message, Completion& done) override;
  void shutdown_output(Completion& done) override;
  void take_unhandled(MessageRef message) override { at_tail.emplace_back(message); }
  void fail(const Error& error) override;
  [[nodiscard]] std::uint64_t bytes_sent() const noexcept override { return bytes_sent_; }

  std::deque<Message> at_tail;
  std::deque<Message> sent;
  /// The first that reached the tail and has not been thrown yet.
  std::optional<Error> unhandled_error;

 private:
  /// Without a message, it is only a place in the order of completions.
  struct Write {
    Message message;
    Completion done;
  };

  [[nodiscard]] const MessageType* inbound_type() const noexcept override { return nullptr; }
  void update_reading() override {}
  void flush_queue() override;
  void resume_output() override;
  void drain_queue(Duration timeout) override;
  void close_transport(bool graceful) noexcept override;
  void fail_pending(const Error& error) noexcept override;
  [[nodiscard]] std::size_t queued_bytes() noexcept override {
    return unsent_bytes_ + unsent_.size() * entry_overhead;
  }
  [[nodiscard]] std::size_t largest_queued() noexcept override;

  void limit_drain(Duration timeout);

  std::deque<Message> input_;
  std::deque<Write> unsent_;
  std::size_t flushed_ = 0;
  std::size_t unsent_bytes_ = 0;
  std::uint64_t bytes_sent_ = 0;
  Timer drain_deadline_;
  TimePoint drain_ends_ = TimePoint::max();
  bool end_fed_ = false;
  bool blocked_ = false;
  bool sending_ = false;
};

}  // namespace seine::detail
