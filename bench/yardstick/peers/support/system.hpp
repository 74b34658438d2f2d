#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace peers {

/// Returns `result`, or exits if it is -1 or, as from liburing and libuv, a negated error number.
inline int check(int result, const char* call) {
  if (result >= 0) return result;
  std::fprintf(stderr, "%s: %s\n", call, std::strerror(result == -1 ? errno : -result));
  std::exit(1);
}

/// Accepted sockets inherit TCP_NODELAY, which saves a system call for each.
inline int listen_on_loopback(std::uint16_t port, int socket_flags) {
  const int fd = check(socket(AF_INET, SOCK_STREAM | socket_flags, 0), "socket");
  const int on = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  check(bind(fd, reinterpret_cast<sockaddr*>(&address), sizeof address), "bind");
  check(listen(fd, 4096), "listen");
  return fd;
}

}  // namespace peers
