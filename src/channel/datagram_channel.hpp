#pragma once

#include <memory>

#include "channel/channel_core.hpp"
#include "io/socket.hpp"
#include "seine/buffer/detail/pooled_queue.hpp"
#include "seine/channel/channel_factory.hpp"
#include "seine/channel/datagram.hpp"

namespace seine::detail {

/// A UDP socket, bound or connected. No error that a peer can cause closes it.
///
/// The socket reads a batch at a time. What a pause keeps back of one is held here, and the socket
/// is not read again until all of that has gone up.
class DatagramChannel final : public ChannelCore, private io::SocketEvents {
 public:
  /// A client's `bind` only prepares its `connect`, and does not make it active.
  enum class Role { server, client };

  DatagramChannel(EventLoop loop, std::shared_ptr<const ChannelOptions> options,
                  SocketSource source, Role role);

  /// An empty address stands for a factory's socket that is bound or connected already.
  void bind(const Address& local, Completion& done) override;
  void connect(const Address& remote, Completion& done) override;
  void write(MessageRef message, Completion& done) override;
  void shutdown_output(Completion& done) override;
  void fail(const Error& error) override { log_failure(error); }
  void take_unhandled(MessageRef message) override;
  Result<Descriptor> duplicate_socket() override;
  [[nodiscard]] std::uint64_t bytes_sent() const noexcept override { return bytes_sent_; }

  Result<void> change_membership(io::MembershipChange change, const Membership& membership);

 private:
  struct Write {
    io::Packet packet;
    Completion done;
  };

  [[nodiscard]] const MessageType* inbound_type() const noexcept override;
  void update_reading() override;
  void resume_input() override;
  void flush_queue() override;
  void resume_output() override;
  void drain_queue(Duration timeout) override;
  void close_transport(bool graceful) noexcept override;
  void fail_pending(const Error& error) noexcept override;
  [[nodiscard]] std::size_t queued_bytes() noexcept override {
    return queued_bytes_ + queue_.size() * entry_overhead;
  }
  [[nodiscard]] std::uint64_t unsent_bytes() const noexcept override { return queued_bytes_; }
  Result<void> apply_options(const ChannelOptions& changed) override;

  void on_connected(std::error_code error) override;
  void on_packets(std::span<io::Packet> packets) override;
  void on_input_end(std::error_code error) override;
  void on_sent(std::size_t count, std::error_code error) override;
  void on_broken(std::error_code error) override;

  void rest(const Error& error);
  Result<void> open(const Address& address);
  Result<void> bind_socket(const Address& local);
  Result<void> connect_socket(const Address& remote);
  Result<void> learn_addresses();
  void activate(Completion& done);

  [[nodiscard]] bool is_connected() const noexcept { return remote_address().is_ip(); }
  [[nodiscard]] bool can_reach(Address::Family family) const noexcept;
  [[nodiscard]] bool may_deliver() const noexcept { return !closing && wants_input(); }
  void pass_up(io::Packet& packet);

  /// Leaves the packet with only the addresses that the socket needs, or says what is wrong.
  Result<void> prepare(io::Packet& packet) const;
  std::size_t send_batch(std::size_t limit);
  void settle(std::size_t count, std::error_code error);
  Write take_first() noexcept;
  void finish_sent() noexcept;
  void fail_first(const Error& cause);
  void fail_queue(const Error& error) noexcept;

  SocketSource source_;
  const Role role_;
  io::SocketPtr socket_;
  /// Ends the wait after a shortage of memory, during which the socket would stay ready.
  EssentialTimer rest_;
  Address connecting_to_;
  Completion connect_done_;
  PooledQueue<io::Packet> held_;
  PooledQueue<Write> queue_;
  std::size_t queued_bytes_ = 0;
  /// How many at the front of the queue may be sent, and how many of those have been.
  std::size_t flushed_ = 0;
  std::size_t sent_ = 0;
  std::uint64_t bytes_sent_ = 0;
  /// Completions may be running, so a flush only marks its datagrams.
  bool sending_ = false;
  /// `on_sent` will follow.
  bool send_waiting_ = false;
};

}  // namespace seine::detail
