#include "io/posix/posix_socket.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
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

std::span<iovec> gather(const ByteQueue& queue, std::size_t limit, std::span<iovec> vectors) {
  // The kernel cuts a send at 2 GiB, which would look like a full socket.
  limit = std::min<std::size_t>(limit, 1U << 30);
  std::size_t count = 0;
  for (const Bytes& piece : queue.pieces()) {
    if (limit == 0 || count == vectors.size()) break;
    const std::size_t length = std::min(piece.size(), limit);
    vectors[count++] = {.iov_base = const_cast<std::byte*>(piece.data()), .iov_len = length};
    limit -= length;
  }
  return vectors.first(count);
}

Result<Descriptor> open_tcp_socket(Address::Family family) {
  const int domain = family == Address::Family::ipv6 ? AF_INET6 : AF_INET;
  Descriptor socket(::socket(domain, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return failure(system_code());
  return socket;
}

Result<SocketPtr> Backend::open(Address::Family family, SocketEvents& events) {
  Result<Descriptor> socket = open_tcp_socket(family);
  if (!socket) return failure(socket.error());
  return adopt(std::move(*socket), events);
}

Result<void> prepare_for_adoption(const Descriptor& socket) {
  const Result<int> protocol = get_option(socket.get(), SO_PROTOCOL);
  if (!protocol) return failure(protocol.error().with_context("the channel factory's descriptor"));
  if (*protocol != IPPROTO_TCP) {
    return failure({Errc::invalid_argument, "the channel factory's socket is not a TCP socket"});
  }
  int enable = 1;
  if (::ioctl(socket.get(), FIONBIO, &enable) < 0 ||
      ::fcntl(socket.get(), F_SETFD, FD_CLOEXEC) < 0) {
    return failure(system_code());
  }
  return {};
}

Address peer_address(int socket) noexcept {
  NativeAddress native;
  ::getpeername(socket, native.get(), &native.length);
  return to_address(native.get());
}

bool is_passing_accept_error(int number) noexcept {
  // accept(2): Linux passes on network errors that are already pending on the new socket.
  constexpr std::array passing{ECONNABORTED, EINTR,  ENETDOWN,     EPROTO,     ENOPROTOOPT,
                               EHOSTDOWN,    ENONET, EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH};
  return std::ranges::find(passing, number) != passing.end();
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
  return to_address(native.get());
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
  return remote == local_address() ? system_code(ECONNREFUSED) : std::error_code();
}

Sent PosixSocket::send_now(const ByteQueue& queue, std::size_t limit) {
  std::array<iovec, max_gathered> storage;
  const std::span<iovec> vectors = gather(queue, limit, storage);
  msghdr message{};
  message.msg_iov = vectors.data();
  message.msg_iovlen = vectors.size();
  const ssize_t result = retry_interrupted([&] {
    return vectors.size() == 1
               ? ::send(descriptor_.get(), vectors[0].iov_base, vectors[0].iov_len, MSG_NOSIGNAL)
               : ::sendmsg(descriptor_.get(), &message, MSG_NOSIGNAL);
  });
  if (result < 0 && errno != EAGAIN) return {.error = system_code()};

  const auto count = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  std::size_t offered = 0;
  for (const iovec& vector : vectors) offered += vector.iov_len;
  if (count == offered) return {.count = count};
  const std::error_code error = await_writable();
  return {.count = count, .waiting = !error, .error = error};
}

}  // namespace seine::io
