// Reading and accepting on a POSIX socket that is ready for it.

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>

#include "io/posix/native_address.hpp"
#include "io/posix/posix_socket.hpp"
#include "io/posix/system_error.hpp"
#include "io/received.hpp"

namespace seine::io {
namespace {

constexpr std::size_t receive_block_size = std::size_t{64} << 10;

/// As `recv`, and adds up to `limit` descriptors to `passed`. More give `EMSGSIZE`.
ssize_t receive_with(int socket, iovec room, std::size_t limit, std::vector<Descriptor>& passed) {
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(max_passed_descriptors * sizeof(int))>
      control{};
  msghdr message{};
  message.msg_iov = &room;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  // Without the padding, which could take one more.
  message.msg_controllen = CMSG_LEN(limit * sizeof(int));
  const ssize_t result = ::recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  const bool is_cut = (message.msg_flags & MSG_CTRUNC) != 0;
  if (result < 0 || (message.msg_controllen == 0 && !is_cut)) return result;

  // They need an owner before anything can throw.
  std::array<Descriptor, max_passed_descriptors> taken;
  std::size_t count = 0;
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header; header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int handle = -1;
      std::memcpy(&handle, CMSG_DATA(header) + at, sizeof handle);
      taken[count++] = Descriptor(handle);
    }
  }
  if (!is_cut) {
    std::ranges::move(std::span(taken).first(count), std::back_inserter(passed));
    return result;
  }
  taken = {};
  errno = EMSGSIZE;
  return -1;
}

}  // namespace

bool is_passing_accept_error(int number) noexcept {
  // accept(2): Linux passes on network errors that are already pending on the new socket.
  constexpr std::array passing{ECONNABORTED, EINTR,  ENETDOWN,     EPROTO,     ENOPROTOOPT,
                               EHOSTDOWN,    ENONET, EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH};
  return std::ranges::find(passing, number) != passing.end();
}

void PosixSocket::read_now(Buffer& block) {
  if (packet_limit_ > 0) return receive_packets();
  listening_ ? accept_burst() : receive_burst(block, max_burst);
}

void PosixSocket::receive_burst(Buffer& block, unsigned most_reads) {
  const int socket = descriptor_.get();
  for (unsigned reads = 0; reads < most_reads && reading_; ++reads) {
    const iovec room{.iov_base = block.prepare(receive_block_size).data(),
                     .iov_len = std::min<std::size_t>(receive_block_size, read_limit_)};
    std::vector<Descriptor> passed;
    const ssize_t result = retry_interrupted([&] {
      return descriptor_limit_ == 0 ? ::recv(socket, room.iov_base, room.iov_len, 0)
                                    : receive_with(socket, room, descriptor_limit_, passed);
    });
    if (result < 0 && errno == EAGAIN) break;
    if (result <= 0) return events_->on_input_end(result < 0 ? system_code() : std::error_code());

    const auto count = static_cast<std::size_t>(result);
    const bool more =
        passed.empty() ? events_->on_received(take_received(block, count))
                       : events_->on_received_with(std::move(passed), take_received(block, count));
    // A short read has emptied the socket, so another would only fail.
    if (!more || count < room.iov_len) break;
  }
  if (events_) events_->on_burst_end();
}

void PosixSocket::accept_burst() {
  for (unsigned accepts = 0; accepts < max_burst && reading_; ++accepts) {
    NativeAddress peer;
    Descriptor socket(
        ::accept4(descriptor_.get(), peer.get(), &peer.length, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
      if (!events_->on_accepted(std::move(socket), peer.to_address())) break;
    } else if (errno == EAGAIN) {
      break;
    } else if (!is_passing_accept_error(errno)) {
      return events_->on_input_end(system_code());
    }
  }
  if (events_) events_->on_burst_end();
}

}  // namespace seine::io
