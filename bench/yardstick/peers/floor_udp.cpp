// The floor for UDP: an echo loop on recvmmsg and sendmmsg, with no framework.
//
//     floor_udp udp PORT

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

constexpr unsigned batch_size = 64;

struct Slot {
  sockaddr_in sender;
  iovec piece;
  std::array<char, 65536> bytes;
};

// Only the pages that datagrams reach are ever touched.
std::array<Slot, batch_size> slots;
std::array<mmsghdr, batch_size> messages;

[[noreturn]] void fail(const char* call) {
  std::perror(call);
  std::exit(1);
}

/// Gives 0 if `text` is no port.
std::uint16_t parse_port(std::string_view text) {
  std::uint16_t port = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, port).ptr == end ? port : std::uint16_t{0};
}

int bind_to_loopback(std::uint16_t port) {
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  if (fd < 0) fail("socket");
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (bind(fd, reinterpret_cast<sockaddr*>(&address), sizeof address) < 0) fail("bind");
  return fd;
}

void echo_batch(int fd) {
  const int received = recvmmsg(fd, messages.data(), batch_size, MSG_WAITFORONE, nullptr);
  if (received < 0 && errno == EINTR) return;
  if (received < 0) fail("recvmmsg");

  const auto count = static_cast<unsigned>(received);
  for (unsigned i = 0; i < count; ++i) slots[i].piece.iov_len = messages[i].msg_len;
  for (unsigned done = 0; done < count;) {
    const int sent = sendmmsg(fd, &messages[done], count - done, 0);
    if (sent < 0 && errno != EINTR) fail("sendmmsg");
    if (sent > 0) done += static_cast<unsigned>(sent);
  }
  for (unsigned i = 0; i < count; ++i) slots[i].piece.iov_len = slots[i].bytes.size();
}

}  // namespace

int main(int argc, char** argv) {
  const bool is_udp = argc == 3 && std::string_view(argv[1]) == "udp";
  const std::uint16_t port = is_udp ? parse_port(argv[2]) : std::uint16_t{0};
  if (port == 0) {
    std::fputs("usage: floor_udp udp PORT\n", stderr);
    return 1;
  }
  const int fd = bind_to_loopback(port);
  for (unsigned i = 0; i < batch_size; ++i) {
    Slot& slot = slots[i];
    slot.piece = {.iov_base = slot.bytes.data(), .iov_len = slot.bytes.size()};
    msghdr& header = messages[i].msg_hdr;
    header.msg_name = &slot.sender;
    header.msg_namelen = sizeof slot.sender;
    header.msg_iov = &slot.piece;
    header.msg_iovlen = 1;
  }
  for (;;) echo_batch(fd);
}
