#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>

#include "io/posix/calls.hpp"

namespace seine::io {
namespace {

#ifdef MSG_CMSG_CLOEXEC
constexpr int receive_flags = MSG_CMSG_CLOEXEC;
#else
constexpr int receive_flags = 0;
#endif

#ifdef __APPLE__
/// Even the descriptors that a receive has no room for are opened, and nobody would close them.
constexpr bool opens_every_descriptor = true;
#else
constexpr bool opens_every_descriptor = false;
#endif

/// As `recv`, and adds up to `limit` descriptors to `passed`. More give `EMSGSIZE`,
/// but for a limit of zero, which drops them.
[[gnu::noinline]] ssize_t receive_with(int socket, iovec room, std::size_t limit,
                                       std::vector<Descriptor>& passed) {
  DescriptorControl control;
  msghdr message{};
  message.msg_iov = &room;
  message.msg_iovlen = 1;
  message.msg_control = control.bytes.data();
  // Without the padding, which could take one more.
  message.msg_controllen = static_cast<socklen_t>(
      opens_every_descriptor ? sizeof control.bytes : CMSG_LEN(limit * sizeof(int)));
  const ssize_t result = ::recvmsg(socket, &message, receive_flags);
  const bool is_cut = (message.msg_flags & MSG_CTRUNC) != 0;
  if (result < 0 || (message.msg_controllen == 0 && !is_cut)) return result;

  // They need an owner before anything can throw.
  std::array<Descriptor, sizeof control.bytes / sizeof(int)> taken;
  std::size_t count = 0;
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header; header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) continue;
    const std::size_t size = std::min<std::size_t>(header->cmsg_len, message.msg_controllen);
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= size; at += sizeof(int)) {
      int handle = -1;
      std::memcpy(&handle, CMSG_DATA(header) + at, sizeof handle);
      taken[count++] = Descriptor(handle);
    }
  }
  if (limit == 0) return result;
  if (!is_cut && count <= limit) {
    for (std::size_t i = 0; i < count && receive_flags == 0; ++i)
      ::fcntl(taken[i].get(), F_SETFD, FD_CLOEXEC);
    std::ranges::move(std::span(taken).first(count), std::back_inserter(passed));
    return result;
  }
  taken = {};
  errno = EMSGSIZE;
  return -1;
}

}  // namespace

Transfer receive_now(NativeHandle socket, std::span<std::byte> room) noexcept {
  if constexpr (opens_every_descriptor) {
    std::vector<Descriptor> none;
    return receive_now(socket, room, 0, none);
  }
  return transfer_of(
      retry_interrupted([&] { return ::recv(socket, room.data(), room.size(), 0); }));
}

Transfer receive_now(NativeHandle socket, std::span<std::byte> room, std::size_t limit,
                     std::vector<Descriptor>& passed) {
  const iovec vector{.iov_base = room.data(), .iov_len = room.size()};
  return transfer_of(
      retry_interrupted([&] { return receive_with(socket, vector, limit, passed); }));
}

}  // namespace seine::io
