#pragma once

#include <poll.h>

#include <string>
#include <string_view>
#include <system_error>

#include "io/posix/native_address.hpp"
#include "support/peer.hpp"

namespace seine::test {

inline Address ip(std::string_view host, std::uint16_t port = 0) {
  return Address::parse(host, port).value();
}

/// A plain UDP socket on loopback. `receive` throws when `patience` runs out. Given a `ManualLoop`,
/// it drives that meanwhile.
class UdpPeer {
 public:
  explicit UdpPeer(ManualLoop* loop = nullptr, const Address& local = loopback())
      : socket_(::socket(local.family() == Address::Family::ipv6 ? AF_INET6 : AF_INET,
                         SOCK_DGRAM | SOCK_CLOEXEC, 0)),
        loop_(loop) {
    io::NativeAddress native(local);
    check(::bind(socket_.get(), native.get(), native.length));
  }

  static bool has_ipv6() try {
    return UdpPeer(nullptr, ip("::1")).address().is_ip();
  } catch (const std::system_error&) {
    return false;
  }

  /// It keeps its port, and the kernel refuses what anyone but `remote` sends there.
  void connect(const Address& remote) {
    io::NativeAddress native(remote);
    check(::connect(socket_.get(), native.get(), native.length));
  }

  void send(const Address& to, std::string_view data) {
    io::NativeAddress native(to);
    check(::sendto(socket_.get(), data.data(), data.size(), 0, native.get(), native.length));
  }

  [[nodiscard]] bool has_input(std::chrono::milliseconds wait = {}) const {
    pollfd entry{.fd = socket_.get(), .events = POLLIN, .revents = 0};
    return ::poll(&entry, 1, static_cast<int>(wait.count())) > 0;
  }

  /// The next datagram. Its sender is then in `sender`.
  std::string receive() {
    if (loop_) drive_until(*loop_, [this] { return has_input(); });
    if (!has_input(patience)) throw std::runtime_error("no datagram arrived");
    std::string data(65536, '\0');
    io::NativeAddress native;
    data.resize(check(
        ::recvfrom(socket_.get(), data.data(), data.size(), 0, native.get(), &native.length)));
    sender = native.to_address();
    return data;
  }

  [[nodiscard]] Address address() const {
    io::NativeAddress native;
    check(::getsockname(socket_.get(), native.get(), &native.length));
    return native.to_address();
  }

  Descriptor release() { return std::move(socket_); }

  Address sender;

 private:
  static std::size_t check(ssize_t result) {
    if (result < 0) throw std::system_error(errno, std::system_category());
    return static_cast<std::size_t>(result);
  }

  Descriptor socket_;
  ManualLoop* loop_;
};

}  // namespace seine::test
