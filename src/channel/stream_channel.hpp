#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "channel/channel_core.hpp"
#include "channel/outbound_queue.hpp"
#include "channel/stream_inserts.hpp"
#include "io/socket.hpp"
#include "seine/channel/channel_factory.hpp"
#include "seine/channel/events.hpp"

namespace seine::detail {

/// A TCP or Unix connection.
///
/// Inline code appends to the queue's tail through the write window, so everything here reaches the
/// queue through `queue()`, which first takes in what the window got, and closes it.
class StreamChannel final : public ChannelCore, private io::SocketEvents {
 public:
  /// A client, which opens its socket when it binds or connects.
  StreamChannel(EventLoop loop, std::shared_ptr<const ChannelOptions> options, SocketSource source);

  /// A listener's child, which is active from the start.
  StreamChannel(EventLoop loop, std::shared_ptr<const ChannelOptions> options, ChannelCore& parent,
                IncomingConnection& connection);

  [[nodiscard]] ChannelCore* parent() const noexcept override { return parent_.get(); }

  void bind(const Address& local, Completion& done) override;
  void connect(const Address& remote, Completion& done) override;
  void write(MessageRef message, Completion& done) override;
  void shutdown_output(Completion& done) override;
  [[nodiscard]] std::uint64_t bytes_sent() const noexcept override {
    return queue_.sent() + (extras_ ? extras_->inserts.sent_correction() : 0);
  }
  [[nodiscard]] std::optional<std::size_t> bytes_in_flight() const override {
    return socket_ && was_active() ? socket_->unacknowledged() : 0;
  }
  [[nodiscard]] Result<PeerCredentials> peer_credentials() const override;

  /// If a connect is waiting for its answer, lets others start beside it, and says so. The first
  /// that succeeds cancels the rest.
  bool allow_race() noexcept;

 private:
  class Attempt;

  /// What a client needs until it is connected.
  struct Connecting {
    explicit Connecting(SocketSource socket_source);
    ~Connecting();

    SocketSource source;
    std::vector<std::unique_ptr<Attempt>> attempts;
    bool may_race = false;
  };

  /// A `Channel` that can be absent, in half the room of an optional one.
  struct Release {
    void operator()(ChannelCore* channel) const noexcept { channel->release(); }
  };

  /// What few connections need.
  struct Extras {
    StreamInserts inserts;
    std::vector<Completion> output_shut;
    /// From an early send. The kernel reports a reset only once.
    std::error_code send_error;
    EssentialTimer send_again;
  };

  [[nodiscard]] const MessageType* inbound_type() const noexcept override {
    return options().max_received_descriptors > 0 ? nullptr : message_type<Bytes>;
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
  [[nodiscard]] std::uint64_t unsent_bytes() const noexcept override;
  Result<void> apply_options(const ChannelOptions& changed) override;

  bool on_received(Bytes data) override;
  bool on_received_with(std::vector<Descriptor>&& descriptors, Bytes data) override;
  void on_burst_end() override;
  void on_input_end(std::error_code error) override;
  void on_sent(std::size_t count, std::error_code error) override;
  void on_broken(std::error_code error) override;

  Result<io::SocketPtr> open(const Address& address);
  void end_attempt(Attempt& attempt, const Result<void>& outcome);
  void fail_attempts(const Error& error);
  void set_read_limits(const ChannelOptions& options);
  [[nodiscard]] bool is_unix() const noexcept {
    return local_address().family() == Address::Family::unix_socket;
  }

  OutboundQueue& queue() noexcept;
  bool enqueue(MessageRef message, Completion& done);
  bool enqueue_descriptors(Descriptors descriptors, Completion& done);
  void open_window(std::size_t most);
  void send_early();
  [[nodiscard]] bool can_send() noexcept { return !send_waiting_ && queue().sendable() > 0; }
  std::error_code send(io::SendTiming timing);
  bool wait_out(std::error_code error);
  void settle();
  void fail_send(std::error_code error);
  void fail_queue(const Error& error) noexcept;
  void finish_draining();
  void end_output();
  Extras& extras();

  io::SocketPtr socket_;
  [[no_unique_address]] OutboundQueue queue_;
  /// The socket is sending, or waiting for room, and `on_sent` will follow.
  bool send_waiting_ = false;
  /// Completions are running, so a flush from one only marks its bytes.
  bool settling_ = false;
  std::unique_ptr<Connecting> connecting_;
  std::unique_ptr<Extras> extras_;
  const std::unique_ptr<ChannelCore, Release> parent_;
};

}  // namespace seine::detail
