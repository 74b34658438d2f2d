#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/socket_type.hpp"
#include "seine/base/address.hpp"
#include "seine/base/callback.hpp"
#include "seine/base/socket_options.hpp"
#include "seine/base/time.hpp"

namespace seine::detail::simulation {

class Kernel;
class Network;

[[nodiscard]] bool is_loopback(const Address& address) noexcept;

/// A socket as its host's kernel has it. It may outlive its program's interest in it, and its
/// addresses are never IPv4-mapped.
class KernelSocket : public std::enable_shared_from_this<KernelSocket> {
 public:
  KernelSocket(Kernel& owner, io::SocketType socket_type, Address::Family socket_family) noexcept;
  KernelSocket(const KernelSocket&) = delete;
  KernelSocket& operator=(const KernelSocket&) = delete;
  virtual ~KernelSocket() = default;

  /// Its program has finished with it.
  virtual void close() = 0;

  /// Its kernel has forgotten it, so it sends nothing more.
  virtual void forget() noexcept = 0;

  /// Whether what is sent to `address` is for a socket that is bound as this one is.
  [[nodiscard]] bool serves(const Address& address) const noexcept;

  /// Binds it, if it is not, and gives it its peer and the address from which it reaches that.
  Result<void> aim_at(const Address& peer);

  /// The error that is pending, once.
  std::error_code take_error() noexcept { return std::exchange(error_, {}); }

  void record(std::string_view text, std::optional<std::size_t> bytes = {}) const;

  Kernel& kernel;
  Network& network;
  const io::SocketType type;
  const Address::Family family;
  SocketOptions options;
  Address local;
  Address remote;
  /// Called when it may have turned ready for something.
  Runnable on_change;
  /// A program holds it, and has yet to close it.
  bool is_held = false;

 protected:
  void notify() {
    if (on_change) on_change();
  }
  [[nodiscard]] std::size_t capacity(const std::optional<int>& option) const noexcept;

  std::error_code error_;

 private:
  friend class Kernel;

  std::uint64_t number_ = 0;
};

/// The one of `takers` that gets what `sender` sends: a connected one before others, and one with
/// an address before a wildcard. Null if there are none.
[[nodiscard]] KernelSocket* choose_taker(std::vector<KernelSocket*> takers, const Address& sender);

/// One host's sockets and ports.
class Kernel {
 public:
  Kernel(Network& owner, std::string host_name, std::vector<Address> own_addresses);

  [[nodiscard]] bool is_up() const noexcept { return is_up_; }
  void come_up();
  void go_down() noexcept;

  /// When a packet will have left, and in which of the kernel's lives.
  struct Departure {
    std::size_t life;
    TimePoint time;
  };

  /// For a packet of `size` bytes for which `Network::arrival` has just been asked.
  [[nodiscard]] Departure departure(std::size_t size) const noexcept;
  [[nodiscard]] bool has_sent(Departure departure) const noexcept;

  template <class Socket>
  std::shared_ptr<Socket> open(Address::Family family) {
    auto socket = std::make_shared<Socket>(*this, family);
    sockets_.emplace(socket->number_ = ++sockets_opened_, socket);
    return socket;
  }

  /// Frees its port, and forgets it. The caller must hold it.
  void remove(KernelSocket& socket) noexcept;

  /// In the order in which they were opened.
  [[nodiscard]] const auto& sockets() const noexcept { return sockets_; }

  Result<void> bind(KernelSocket& socket, const Address& address);

  /// The sockets of `type` that are bound so as to take what is sent to `address`.
  [[nodiscard]] std::vector<KernelSocket*> bound_to(io::SocketType type,
                                                    const Address& address) const;

  /// Fails if a packet from `source`, an address of its own, cannot go to `peer`.
  [[nodiscard]] Result<void> check_route(const Address& source, const Address& peer);

  /// Its own address for packets to `peer`.
  [[nodiscard]] Result<Address> source_for(const Address& peer) const;

  Network& network;
  const std::string name;
  const std::vector<Address> addresses;
  /// When it will have sent all that it has begun to.
  TimePoint link_free_at;

 private:
  [[nodiscard]] bool is_taken(const KernelSocket& socket) const;

  bool is_up_ = false;
  std::vector<TimePoint> crash_times_;
  std::uint64_t sockets_opened_ = 0;
  std::uint64_t next_port_ = 0;
  std::map<std::uint64_t, std::shared_ptr<KernelSocket>> sockets_;
  std::multimap<std::uint16_t, KernelSocket*> by_port_;
};

}  // namespace seine::detail::simulation
