#include "io/posix/posix_socket.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <climits>

#include "io/backend.hpp"
#include "io/posix/native_address.hpp"
#include "io/posix/system_error.hpp"
#include "io/system.hpp"

namespace seine::io {
namespace {

Result<int> get_option(int socket, int name) {
  int value = 0;
  socklen_t length = sizeof value;
  if (::getsockopt(socket, SOL_SOCKET, name, &value, &length) < 0) return failure(system_code());
  return value;
}

}  // namespace

Result<Descriptor> open_native_socket(Address::Family family, SocketType type) {
  if (family == Address::Family::local) return failure(std::errc::address_family_not_supported);
  int domain = family == Address::Family::ipv6 ? AF_INET6 : AF_INET;
  if (family == Address::Family::unix_socket) domain = AF_UNIX;
  const int kind = type == SocketType::stream ? SOCK_STREAM : SOCK_DGRAM;
  Descriptor socket(::socket(domain, kind | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return failure(system_code());
  return socket;
}

Result<SocketPtr> Backend::open(Address::Family family, SocketType type, SocketEvents& events) {
  Result<Descriptor> socket = open_native_socket(family, type);
  if (!socket) return failure(socket.error());
  return adopt(std::move(*socket), events);
}

Result<void> prepare_for_adoption(const Descriptor& socket, SocketType wanted) {
  const Result<int> type = get_option(socket.get(), SO_TYPE);
  const Result<int> family = type ? get_option(socket.get(), SO_DOMAIN) : type;
  if (!family) return failure(family.error().with_context("the descriptor to adopt"));
  const int domain = *family;
  if (wanted == SocketType::datagram) {
    if (*type != SOCK_DGRAM || (domain != AF_INET && domain != AF_INET6))
      return failure({Errc::invalid_argument, "the socket to adopt is not a UDP socket"});
  } else if (*type != SOCK_STREAM ||
             (domain != AF_INET && domain != AF_INET6 && domain != AF_UNIX)) {
    return failure(
        {Errc::invalid_argument, "the socket to adopt is not a TCP or Unix stream socket"});
  }
  int enable = 1;
  if (::ioctl(socket.get(), FIONBIO, &enable) < 0 ||
      ::fcntl(socket.get(), F_SETFD, FD_CLOEXEC) < 0) {
    return failure(system_code());
  }
  return {};
}

Result<void> PosixSocket::configure(const SocketOptions& wanted, const SocketOptions* current,
                                    Address::Family family) {
  return apply_options(descriptor_.get(), wanted, current, family);
}

Result<void> PosixSocket::bind(const Address& local) {
  NativeAddress native(local);
  if (::bind(descriptor_.get(), native.get(), native.length) < 0) return failure(system_code());
  return {};
}

Result<void> PosixSocket::listen(std::optional<int> backlog) {
  // The kernel lowers the backlog to its own limit.
  if (::listen(descriptor_.get(), backlog.value_or(INT_MAX)) < 0) return failure(system_code());
  listening_ = true;
  return {};
}

Result<void> PosixSocket::connect(const Address& remote) {
  if (remote.family() != Address::Family::none) {
    NativeAddress native(remote);
    // An interrupted connect goes on in the background, like one in progress.
    if (::connect(descriptor_.get(), native.get(), native.length) < 0 && errno != EINPROGRESS &&
        errno != EINTR) {
      return failure(system_code());
    }
  } else if (get_option(descriptor_.get(), SO_ACCEPTCONN).value_or(0) != 0) {
    // A listening socket never turns writable.
    return failure(system_code(ENOTCONN));
  }
  if (const std::error_code error = await_writable()) return failure(error);
  connecting_ = true;
  return {};
}

Address PosixSocket::local_address() const {
  NativeAddress native;
  ::getsockname(descriptor_.get(), native.get(), &native.length);
  return native.to_address();
}

Address PosixSocket::remote_address() const {
  NativeAddress native;
  ::getpeername(descriptor_.get(), native.get(), &native.length);
  return native.to_address();
}

Result<PeerCredentials> PosixSocket::peer_credentials() const {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (::getsockopt(descriptor_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0) {
    return system_failure("SO_PEERCRED");
  }
  return PeerCredentials{.process_id = peer.pid, .user_id = peer.uid, .group_id = peer.gid};
}

std::error_code PosixSocket::shutdown_output() {
  return ::shutdown(descriptor_.get(), SHUT_WR) < 0 ? system_code() : std::error_code();
}

std::size_t PosixSocket::unacknowledged() const {
  int count = 0;
  ::ioctl(descriptor_.get(), SIOCOUTQ, &count);
  return static_cast<std::size_t>(count);
}

void PosixSocket::report_writable() {
  if (std::exchange(connecting_, false)) return events_->on_connected(connect_outcome());
  events_->on_sent(0, {});
}

std::error_code PosixSocket::connect_outcome() const {
  const Result<int> number = get_option(descriptor_.get(), SO_ERROR);
  if (!number) return number.error().code();
  if (*number != 0) return system_code(*number);
  const Address remote = remote_address();
  if (remote.family() == Address::Family::none) return system_code(ENOTCONN);
  // With no listener there, the kernel may pick the target port as the source, and the socket
  // connects to itself.
  const bool is_itself = remote.is_ip() && remote == local_address();
  return is_itself ? system_code(ECONNREFUSED) : std::error_code();
}

}  // namespace seine::io
