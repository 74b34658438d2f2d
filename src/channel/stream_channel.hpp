#pragma once

#include <memory>
#include <optional>

#include "channel/channel_core.hpp"
#include "channel/outbound_queue.hpp"
#include "io/socket.hpp"
#include "seine/channel/channel_factory.hpp"
#include "seine/channel/events.hpp"

namespace seine::detail {

/// A TCP connection.
///
/// Inline code appends to the queue's tail through the write window, so everything here reaches the
/// queue through `queue()`, which first takes in what the window got, and closes it.
class StreamChannel final : public ChannelCore, private io::SocketEvents {
 public:
  /// A client, which opens its socket when it binds or connects.
  StreamChannel(EventLoop loop, std::shared_ptr<const ChannelOptions> options, SocketSource source);

  /// A listener's child, which is active from the start.
  StreamChannel(EventLoop loop, std::shared_ptr<const ChannelOptions> options, Channel parent,
                IncomingConnection connection);

  [[nodiscard]] ChannelCore* parent() const noexcept override {
    return parent_ ? &parent_->core() : nullptr;
  }

  void bind(const Address& local, Completion& done) override;
  void connect(const Address& remote, Completion& done) override;
  void write(MessageRef message, Completion& done) override;
  void shutdown_output(Completion& done) override;
  [[nodiscard]] std::uint64_t bytes_sent() const noexcept override { return queue_.sent(); }
  [[nodiscard]] std::size_t bytes_in_flight() const override {
    return socket_ && was_active() ? socket_->unacknowledged() : 0;
  }

 private:
  /// What a connection needs only at its start, at its end, or with a slow peer.
  struct Waits {
    SocketSource source;
    Address connecting_to;
    Completion connected;
    bool connecting = false;

    std::vector<Completion> output_shut;
    /// For the connect or the drain.
    EssentialTimer deadline;
    TimePoint drain_deadline = TimePoint::max();

    EssentialTimer stall_check;
    std::uint64_t acknowledged = 0;
    TimePoint last_progress;
  };

  [[nodiscard]] const MessageType* inbound_type() const noexcept override {
    return message_type<Bytes>;
  }
  void update_reading() override;
  void flush_queue() override;
  void drain_queue(Duration timeout) override;
  void close_transport(bool graceful) noexcept override;
  void fail_pending(const Error& error) noexcept override;
  [[nodiscard]] std::size_t queued_bytes() noexcept override;
  [[nodiscard]] std::size_t largest_queued() noexcept override { return queue().largest(); }
  [[nodiscard]] std::size_t settling_bytes() const noexcept override { return queue_.settling(); }
  void resume_output() override;
  Result<void> apply_options(const ChannelOptions& changed) override;

  void on_connected(std::error_code error) override;
  bool on_received(Bytes data) override;
  void on_burst_end() override;
  void on_input_end(std::error_code error) override;
  void on_sent(std::size_t count, std::error_code error) override;
  void on_broken(std::error_code error) override;

  Result<void> open(const Address& address);
  void set_read_limit(const ChannelOptions& options);
  void fail_connect(const Error& error);

  OutboundQueue& queue() noexcept;
  void open_window();
  void send_early();
  std::error_code send(io::SendTiming timing);
  void settle();
  void fail_send(std::error_code error);
  void fail_queue(const Error& error) noexcept;
  void finish_draining();
  void arm_drain_deadline(Duration timeout);
  void end_output();

  void update_slow_peer();
  void check_stall();

  [[nodiscard]] Error error_of(const char* operation, const Error& cause) const;
  Waits& waits();

  /// The socket is sending, or waiting for room, and `on_sent` will follow.
  bool send_waiting_ = false;
  /// Completions are running, so a flush from one only marks its bytes.
  bool settling_ = false;
  io::SocketPtr socket_;
  OutboundQueue queue_;
  std::unique_ptr<Waits> waits_;
  const std::optional<Channel> parent_;
};

}  // namespace seine::detail
