#pragma once

#include <vector>

#include "channel/channel_core.hpp"
#include "seine/buffer/detail/pooled_queue.hpp"

namespace seine::detail {

/// The output side of a connection that sends whole messages of any type, and not through a socket.
class MessageChannel : public ChannelCore {
 public:
  using ChannelCore::ChannelCore;

  void write(MessageRef message, Completion& done) final;
  void shutdown_output(Completion& done) final;
  [[nodiscard]] std::uint64_t bytes_sent() const noexcept final { return bytes_sent_; }

  /// Messages count as they do in the queue, since some have no size.
  [[nodiscard]] std::uint64_t output_progress() const final {
    return bytes_sent_ + messages_sent_ * entry_overhead;
  }

 protected:
  /// As `ChannelDriver`'s `send`, `flush` and `shutdown_output`. Any may close the channel.
  virtual bool transmit(Message& message, Completion& done) = 0;
  virtual void end_batch() {}
  virtual void end_transport_output() {}

  void resume_output() final;
  void fail_pending(const Error& error) noexcept override;

  /// Fails what is queued and all later writes, and leaves the input alone.
  void fail_output(const Error& error);

  [[nodiscard]] bool is_sending() const noexcept { return sending_; }

 private:
  struct Write {
    Message message;
    Completion done;
  };

  void flush_queue() final;
  void drain_queue(Duration timeout) final;
  [[nodiscard]] std::size_t queued_bytes() noexcept final {
    return queued_bytes_ + queue_.size() * entry_overhead;
  }
  [[nodiscard]] std::size_t largest_queued() noexcept final;
  [[nodiscard]] std::uint64_t unsent_bytes() const noexcept final {
    return flushed_bytes_ > 0 ? flushed_bytes_ : flushed_ * entry_overhead;
  }

  void count_until_finished(Completion& done);
  bool send_first();
  void fail_queue(const Error& error) noexcept;
  void finish_draining();

  PooledQueue<Write> queue_;
  std::size_t queued_bytes_ = 0;
  /// The part of the queue that may be sent.
  std::size_t flushed_ = 0;
  std::size_t flushed_bytes_ = 0;
  /// Zero when it has to be looked for again.
  std::size_t largest_ = 0;
  std::uint64_t bytes_sent_ = 0;
  std::uint64_t messages_sent_ = 0;
  std::size_t unfinished_writes_ = 0;
  std::vector<Completion> output_shut_;
  bool sending_ = false;
};

}  // namespace seine::detail
