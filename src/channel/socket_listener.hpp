#pragma once

#include <memory>
#include <optional>

#include "channel/listener.hpp"
#include "io/socket.hpp"
#include "io/socket_file.hpp"
#include "seine/channel/channel_factory.hpp"

namespace seine::detail {

/// A listening TCP or Unix socket.
class SocketListener final : public Listener, private io::SocketEvents {
 public:
  /// `child_socket` is tried at `bind`, so that a bad option fails there and not in each child.
  SocketListener(EventLoop loop, std::shared_ptr<const ChannelOptions> options, SocketSource source,
                 std::shared_ptr<LoopSet> child_loops, const SocketOptions& child_socket);

  Result<Descriptor> duplicate_socket() override;

 private:
  Result<Address> listen(const Address& local) override;
  void update_reading() override;
  void close_transport(bool graceful) noexcept override;
  Result<void> apply_options(const ChannelOptions& changed) override;

  bool on_accepted(Descriptor socket, const Address& peer) override;
  void on_burst_end() override;
  void on_input_end(std::error_code error) override;
  void on_broken(std::error_code error) override;

  [[nodiscard]] SocketOptions for_listener(SocketOptions options) const;
  void back_off(const Error& error);
  Result<void> bind_socket(io::Socket& socket, const Address& local);

  SocketSource source_;
  const SocketOptions child_socket_;
  std::optional<bool> inherited_no_delay_;
  io::SocketPtr socket_;
  std::optional<io::SocketFile> file_;
  Timer back_off_;
};

}  // namespace seine::detail
