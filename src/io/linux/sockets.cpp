#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "io/native/dialect.hpp"
#include "io/posix/calls.hpp"

namespace seine::io {

constexpr Dialect dialect{.keep_alive_idle = TCP_KEEPIDLE,
                          .keep_alive_interval = TCP_KEEPINTVL,
                          .keep_alive_probes = TCP_KEEPCNT,
                          .user_timeout = TCP_USER_TIMEOUT,
                          .reuse_port = SO_REUSEPORT,
                          .report_destination = {IP_PKTINFO, IPV6_RECVPKTINFO},
                          .multicast_all = {{IP_MULTICAST_ALL, IPV6_MULTICAST_ALL}},
                          .has_abstract_names = true,
                          .passes_no_delay_on = true};

NativeHandle open_socket_handle(int domain, int type) noexcept {
  return ::socket(domain, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

NativeHandle accept_now(NativeHandle listener, NativeAddress& peer) noexcept {
  return ::accept4(listener, peer.get(), &peer.length, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

std::optional<unsigned> waiting_connections(NativeHandle listener) noexcept {
  // An accept makes its socket before it looks. For a listener, this field is the queue's length.
  const Result<tcp_info> info = get_option<tcp_info>(listener, IPPROTO_TCP, TCP_INFO);
  return info ? std::optional(info->tcpi_unacked) : std::nullopt;
}

bool is_passing_accept_error(int number) noexcept {
  // accept(2): Linux passes on network errors that are already pending on the new socket.
  constexpr std::array passing{ECONNABORTED, EINTR,  ENETDOWN,     EPROTO,     ENOPROTOOPT,
                               EHOSTDOWN,    ENONET, EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH};
  return std::ranges::find(passing, number) != passing.end();
}

Result<int> domain_of(NativeHandle socket) { return get_option(socket, SOL_SOCKET, SO_DOMAIN); }

Result<PeerCredentials> credentials_of_peer(NativeHandle socket) {
  const Result<ucred> peer = get_option<ucred>(socket, SOL_SOCKET, SO_PEERCRED);
  if (!peer) return failure(peer.error().with_context("SO_PEERCRED"));
  return PeerCredentials{.process_id = peer->pid, .user_id = peer->uid, .group_id = peer->gid};
}

std::optional<std::size_t> unacknowledged_bytes(NativeHandle socket) noexcept {
  int count = 0;
  ::ioctl(socket, SIOCOUTQ, &count);
  return static_cast<std::size_t>(count);
}

bool takes_ipv4_options(NativeHandle /*socket*/) noexcept { return true; }

/// `sendfile` has no `MSG_NOSIGNAL`, and a library must leave the signal's action to its program.
Transfer send_from_file(NativeHandle socket, const Descriptor& file, std::uint64_t offset,
                        std::size_t length) {
  sigset_t broken_pipe;
  sigset_t before;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  auto position = static_cast<off_t>(offset);
  const Transfer sent = transfer_of(
      retry_interrupted([&] { return ::sendfile(socket, file.get(), &position, length); }));
  // A short send may have raised it too.
  if (sent.count < length) {
    const timespec no_wait{};
    ::sigtimedwait(&broken_pipe, nullptr, &no_wait);
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return sent;
}

}  // namespace seine::io
