#pragma once

#include <sys/uio.h>

#include <span>

#include "io/socket.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine::io {

/// The most pieces in one gathered send: `IOV_MAX`.
constexpr std::size_t max_gathered = 1024;

/// Fills `vectors` from the first `limit` bytes of `queue`, and gives the part that it filled.
std::span<iovec> gather(const ByteQueue& queue, std::size_t limit, std::span<iovec> vectors);

/// A non-blocking, close-on-exec TCP, UDP or Unix stream socket.
Result<Descriptor> open_native_socket(Address::Family family, SocketType type);

Result<void> apply_options(int socket, const SocketOptions& wanted, const SocketOptions* current,
                           Address::Family family);

/// Whether a failed accept concerns only the connection that it would have given.
bool is_passing_accept_error(int number) noexcept;

/// The calls on a socket that never wait, and so are the same on every POSIX back end.
class PosixSocket : public Socket {
 public:
  Result<void> configure(const SocketOptions& wanted, const SocketOptions* current,
                         Address::Family family) final;
  Result<void> bind(const Address& local) final;
  Result<void> listen(std::optional<int> backlog) final;
  Result<void> connect(const Address& remote) final;
  [[nodiscard]] int descriptor() const noexcept override { return descriptor_.get(); }
  [[nodiscard]] Address local_address() const final;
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
  [[nodiscard]] std::size_t unacknowledged() const final;

 protected:
  PosixSocket(Descriptor descriptor, SocketEvents& events) noexcept
      : Socket(events), descriptor_(std::move(descriptor)) {}

  /// Arranges for `report_writable` once the socket is writable.
  virtual std::error_code await_writable() = 0;

  /// Ends a connect, or a send that found no room.
  void report_writable();

  /// Sends what the kernel takes now, and waits for room if that is not all.
  Sent send_now(const ByteQueue& queue, std::size_t limit, std::span<std::byte> control = {});

  /// Reads into `block`, or accepts, for one burst.
  void read_now(Buffer& block);
  void receive_burst(Buffer& block, unsigned most_reads);

  bool listening_ = false;
  bool connecting_ = false;
  Descriptor descriptor_;

 private:
  [[nodiscard]] std::error_code connect_outcome() const;
  Sent wait_after(std::size_t count);
  void accept_burst();
  void receive_packets();
};

}  // namespace seine::io
