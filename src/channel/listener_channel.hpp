#pragma once

#include <memory>

#include "channel/channel_core.hpp"
#include "io/socket.hpp"
#include "seine/channel/channel_factory.hpp"
#include "seine/channel/events.hpp"
#include "seine/loop/event_loop_group.hpp"

namespace seine::detail {

/// A listening TCP socket. Its pipeline reads `IncomingConnection`s, and errors leave it open.
class ListenerChannel final : public ChannelCore, private io::SocketEvents {
 public:
  /// `child_socket` is tried at `bind`, so that a bad option fails there and not in each child.
  ListenerChannel(EventLoop loop, std::shared_ptr<const ChannelOptions> options,
                  SocketSource source, std::shared_ptr<LoopSet> child_loops,
                  const SocketOptions& child_socket);

  void bind(const Address& local, Completion& done) override;
  void write(MessageRef message, Completion& done) override;
  void fail(const Error& error) override { log_failure(error); }
  void drain(Duration timeout, Completion done) override;

 private:
  [[nodiscard]] const MessageType* inbound_type() const noexcept override {
    return message_type<IncomingConnection>;
  }
  void update_reading() override;
  void close_transport(bool graceful) noexcept override;
  Result<void> apply_options(const ChannelOptions& changed) override;

  bool on_accepted(Descriptor socket, const Address& peer) override;
  void on_burst_end() override;
  void on_input_end(std::error_code error) override;
  void on_broken(std::error_code error) override;

  Result<void> listen(const Address& local);

  SocketSource source_;
  const std::shared_ptr<LoopSet> child_loops_;
  const SocketOptions child_socket_;
  io::SocketPtr socket_;
  Timer back_off_;
};

}  // namespace seine::detail
