#pragma once

#include <cstdint>
#include <span>

#include "io/socket.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine::io {

struct Transfer;

/// A non-blocking, close-on-exec TCP, UDP or Unix stream socket.
Result<Descriptor> open_native_socket(Address::Family family, SocketType type);

Result<void> apply_options(NativeHandle socket, const SocketOptions& wanted,
                           const SocketOptions* current, Address::Family family);

/// The calls on a socket that never wait, and so are the same on every back end.
class NativeSocket : public Socket {
 public:
  Result<void> configure(const SocketOptions& wanted, const SocketOptions* current,
                         Address::Family family) final;
  Result<void> bind(const Address& local) final;
  Result<void> listen(std::optional<int> backlog) override;
  Result<void> connect(const Address& remote) override;
  [[nodiscard]] NativeHandle descriptor() const noexcept override { return descriptor_.get(); }
  [[nodiscard]] Address local_address() const override;
  [[nodiscard]] Address remote_address() const final;
  [[nodiscard]] Result<PeerCredentials> peer_credentials() const final;
  Sent send_with(std::span<const Descriptor> descriptors, const ByteQueue& queue,
                 std::size_t limit) final;
  Sent send_file(const Descriptor& file, std::uint64_t offset, std::uint64_t length) final;
  Result<void> configure_datagrams(const DatagramOptions& wanted, const DatagramOptions* current,
                                   Address::Family family) final;
  Result<void> report_destinations(Address::Family family) final;
  Result<void> change_membership(MembershipChange change, const Address& group,
                                 const Address& source, std::string_view network_interface) final;
  PacketsSent send_packets(std::span<const Packet* const> packets) final;
  std::error_code shutdown_output() final;
  [[nodiscard]] std::optional<std::size_t> unacknowledged() const final;
  [[nodiscard]] bool passes_no_delay_on() const noexcept final;

 protected:
  NativeSocket(Descriptor descriptor, SocketEvents& events) noexcept
      : Socket(events), descriptor_(std::move(descriptor)) {}

  /// Arranges for `report_writable` once the socket is writable.
  virtual std::error_code await_writable() = 0;

  /// Ends a connect, or a send that found no room.
  void report_writable();

  /// Sends what the kernel takes now, and waits for room if that is not all.
  Sent send_now(const ByteQueue& queue, std::size_t limit, std::span<const Descriptor> passed = {});

  Sent finish_send(const Transfer& sent);

  /// Reads into `block`, or accepts, for one burst.
  void read_now(Buffer& block);
  void receive_burst(Buffer& block, unsigned most_reads);
  void accept_burst(unsigned most_accepts);

  /// For an error that the back end has heard of, which the socket may no longer have. The next
  /// call that finds nothing wrong, or only an end, gives it.
  void note_error(int number) noexcept {
    if (known_error_ == 0) known_error_ = static_cast<std::uint16_t>(number);
  }

  bool listening_ = false;
  bool connecting_ = false;
  /// Of a datagram socket.
  bool is_ipv6_ = false;
  std::uint16_t known_error_ = 0;
  Descriptor descriptor_;

 private:
  std::error_code take_known_error() noexcept;
  std::error_code connect_outcome();
  void receive_packets();
};

}  // namespace seine::io
