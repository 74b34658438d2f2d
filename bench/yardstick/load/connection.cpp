#include "connection.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include "failure.hpp"

namespace load {
namespace {

void set_option(int fd, int level, int name, int value, const char* what) {
  check(setsockopt(fd, level, name, &value, sizeof value), what);
}

void connect_to_loopback(int fd, std::uint16_t port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int result = connect(fd, reinterpret_cast<sockaddr*>(&address), sizeof address);
  if (result < 0 && errno != EINPROGRESS) fail("connect", errno);
}

}  // namespace

std::vector<Connection> make_connections(unsigned count) {
  std::vector<Connection> connections(count);
  for (unsigned id = 0; id < count; ++id) connections[id] = {.id = id, .turn = id};
  return connections;
}

int connect_tcp(std::uint16_t port, int flags) {
  const int fd = check(socket(AF_INET, SOCK_STREAM | flags, 0), "socket");
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1, "TCP_NODELAY");
  // The server still sees an orderly FIN, but this end skips TIME_WAIT, which would use up the
  // ephemeral ports within a second of churn.
  set_option(fd, IPPROTO_TCP, TCP_LINGER2, -1, "TCP_LINGER2");
  connect_to_loopback(fd, port);
  return fd;
}

int connect_udp(std::uint16_t port, std::size_t datagram_size) {
  const int fd = check(socket(AF_INET, SOCK_DGRAM, 0), "socket");
  set_option(fd, IPPROTO_UDP, UDP_SEGMENT, static_cast<int>(datagram_size), "UDP_SEGMENT");
  connect_to_loopback(fd, port);
  return fd;
}

}  // namespace load
