#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <system_error>
#include <vector>

#include "io/packet.hpp"
#include "io/socket_type.hpp"
#include "io/system.hpp"
#include "seine/base/address.hpp"
#include "seine/base/datagram_options.hpp"
#include "seine/base/descriptor.hpp"
#include "seine/base/error.hpp"
#include "seine/base/peer_credentials.hpp"
#include "seine/base/socket_options.hpp"
#include "seine/buffer/byte_queue.hpp"

namespace seine::io {

/// The most reads or accepts that one socket gets before the others have their turn.
constexpr unsigned max_burst = 16;

/// The most descriptors that go with one send: Linux's `SCM_MAX_FD`, the lowest of its kind.
constexpr std::size_t max_passed_descriptors = 253;

/// What to assume of a socket that is already bound, whose `ipv6_only` can no longer be set.
constexpr SocketOptions bound_socket_defaults{.no_delay = false};

/// What a socket reports. These come only from `Backend::dispatch`, never from inside a call on the
/// socket, and none follows `Socket::close`. Any of them may call the socket, `close` included.
class SocketEvents {
 public:
  virtual void on_connected(std::error_code /*error*/) {}

  /// These three say whether the burst may go on.
  virtual bool on_accepted(Descriptor /*socket*/, const Address& /*peer*/) { return false; }
  virtual bool on_received(Bytes /*data*/) { return false; }
  virtual bool on_received_with(std::vector<Descriptor>&& /*descriptors*/, Bytes data) {
    return on_received(std::move(data));
  }

  /// A whole burst of datagrams, to move from. No `on_burst_end` follows.
  virtual void on_packets(std::span<Packet> /*packets*/) {}

  /// A burst of reads or accepts is over. After `on_input_end`, only a connection reads no more.
  virtual void on_burst_end() {}
  virtual void on_input_end(std::error_code error) = 0;

  /// Answers a `Sent` that was `waiting`: `count` more bytes went, and `send` may be called again.
  virtual void on_sent(std::size_t /*count*/, std::error_code /*error*/) {}

  /// The back end can serve the socket no longer.
  virtual void on_broken(std::error_code error) = 0;

 protected:
  ~SocketEvents() = default;
};

/// What a `send` has done by the time that it returns.
struct Sent {
  std::size_t count = 0;
  /// `on_sent` will follow. Until then, send nothing more and keep the rest of the bytes alive.
  bool waiting = false;
  std::error_code error = {};
};

/// Whether a send may wait to go with the others at the end of the loop's turn.
enum class SendTiming { batched, at_once };

/// A socket as operations, so that readiness and completion back ends fit equally well.
class Socket {
 public:
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  /// Applies what differs from `current`, or from a new socket's defaults if that is null.
  virtual Result<void> configure(const SocketOptions& wanted, const SocketOptions* current,
                                 Address::Family family) = 0;

  /// Whether a socket like this one would take `options`. This one stays as it is.
  [[nodiscard]] virtual Result<void> try_options(const SocketOptions& options) const {
    return check_options(options, local_address().family());
  }

  virtual Result<void> bind(const Address& local) = 0;
  virtual Result<void> listen(std::optional<int> backlog) = 0;

  /// On success `on_connected` follows. An empty address stands for a socket that is connected.
  virtual Result<void> connect(const Address& remote) = 0;

  [[nodiscard]] virtual NativeHandle descriptor() const noexcept = 0;
  [[nodiscard]] virtual Address local_address() const = 0;
  [[nodiscard]] virtual Address remote_address() const = 0;
  [[nodiscard]] virtual Result<PeerCredentials> peer_credentials() const = 0;

  /// Starts or pauses reading or accepting. The pause is exact: bytes that the kernel hands over
  /// meanwhile are held, and connections stay in its backlog, where another process that shares the
  /// socket can take them. Changing it back and forth within a turn costs nothing.
  void set_reading(bool reading) {
    if (std::exchange(reading_, reading) != reading) reading_changed();
  }

  /// The most bytes in one `on_received`.
  void set_read_limit(std::uint32_t limit) noexcept { read_limit_ = limit; }

  /// The most descriptors in one `on_received_with`. More end the input with `EMSGSIZE`.
  void set_descriptor_limit(std::uint8_t limit) {
    if (std::exchange(descriptor_limit_, limit) != limit) reading_changed();
  }

  /// Sends from the first `limit` bytes of `queue`, which the caller then trims.
  virtual Sent send(const ByteQueue& queue, std::size_t limit, SendTiming timing) = 0;

  /// The same, at once. The descriptors go with the first byte, so not if the count is zero.
  virtual Sent send_with(std::span<const Descriptor> descriptors, const ByteQueue& queue,
                         std::size_t limit) = 0;

  /// Sends from a file, at once. Its end gives `Errc::file_truncated`.
  virtual Sent send_file(const Descriptor& file, std::uint64_t offset, std::uint64_t length) = 0;

  /// For a datagram socket, as are the next four: the most packets in one `on_packets`. The read
  /// limit is then for each. Call it before reading starts.
  void set_packet_limit(std::uint8_t limit) noexcept { packet_limit_ = limit; }

  /// As `configure`.
  virtual Result<void> configure_datagrams(const DatagramOptions& wanted,
                                           const DatagramOptions* current,
                                           Address::Family family) = 0;

  /// Has `Packet::local` filled in.
  virtual Result<void> report_destinations(Address::Family family) = 0;

  /// An empty `source` stands for any, and an empty interface for the routing table's choice.
  virtual Result<void> change_membership(MembershipChange change, const Address& group,
                                         const Address& source,
                                         std::string_view network_interface) = 0;

  /// Sends some of up to `max_packet_batch` packets, in order. A back end that sends later takes
  /// its own copies.
  virtual PacketsSent send_packets(std::span<const Packet* const> packets) = 0;

  virtual std::error_code shutdown_output() = 0;

  /// The bytes that the kernel has taken and the peer has not acknowledged, if it tells.
  [[nodiscard]] virtual std::optional<std::size_t> unacknowledged() const = 0;

  /// For a listener: whether what it accepts has its own `no_delay`.
  [[nodiscard]] virtual bool passes_no_delay_on() const noexcept { return false; }

  /// For a listener that gets a duplicate. From now on, it takes no connection ahead of its turn.
  virtual void prepare_to_share() noexcept {}

  void set_events(SocketEvents& events) noexcept { events_ = &events; }

  /// Hands the socket back to the back end, which frees it, and `unsent` with it, once the kernel
  /// has finished with both. The port of a listener or a datagram socket is free when this returns.
  virtual void close(ByteQueue unsent) noexcept = 0;

 protected:
  explicit Socket(SocketEvents& events) noexcept : events_(&events) {}
  virtual ~Socket() = default;

  virtual void reading_changed() = 0;

  /// Null once closed.
  SocketEvents* events_;
  std::uint32_t read_limit_ = UINT32_MAX;
  std::uint8_t descriptor_limit_ = 0;
  /// Zero for a stream socket.
  std::uint8_t packet_limit_ = 0;
  bool reading_ = false;
};

struct CloseSocket {
  void operator()(Socket* socket) const noexcept { socket->close({}); }
};

using SocketPtr = std::unique_ptr<Socket, CloseSocket>;

}  // namespace seine::io
