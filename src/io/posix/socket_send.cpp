// The sends that a POSIX socket makes at once.

#include <sys/sendfile.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "io/posix/posix_socket.hpp"
#include "io/posix/system_error.hpp"

namespace seine::io {
namespace {

/// A fast reader never fills its socket, so the loop's other channels get their turn after this.
constexpr std::uint64_t max_file_burst = std::uint64_t{2} << 20;

/// `sendfile` has no `MSG_NOSIGNAL`, and a library must leave the signal's action to its program.
ssize_t send_file_quietly(int socket, int file, off_t offset, std::size_t length) {
  sigset_t broken_pipe;
  sigset_t before;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t result =
      retry_interrupted([&] { return ::sendfile(socket, file, &offset, length); });
  const int number = errno;
  // A short send may have raised it too.
  if (std::cmp_less(result, length)) {
    const timespec no_wait{};
    ::sigtimedwait(&broken_pipe, nullptr, &no_wait);
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = number;
  return result;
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

Sent PosixSocket::send_now(const ByteQueue& queue, std::size_t limit,
                           std::span<std::byte> control) {
  std::array<iovec, max_gathered> storage;
  const std::span<iovec> vectors = gather(queue, limit, storage);
  msghdr message{};
  message.msg_iov = vectors.data();
  message.msg_iovlen = vectors.size();
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const ssize_t result = retry_interrupted([&] {
    return vectors.size() == 1 && control.empty()
               ? ::send(descriptor_.get(), vectors[0].iov_base, vectors[0].iov_len, MSG_NOSIGNAL)
               : ::sendmsg(descriptor_.get(), &message, MSG_NOSIGNAL);
  });
  if (result < 0 && errno != EAGAIN) return {.error = system_code()};

  const auto count = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  std::size_t offered = 0;
  for (const iovec& vector : vectors) offered += vector.iov_len;
  return count == offered ? Sent{.count = count} : wait_after(count);
}

Sent PosixSocket::send_with(std::span<const Descriptor> descriptors, const ByteQueue& queue,
                            std::size_t limit) {
  static_assert(sizeof(Descriptor) == sizeof(int));
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(max_passed_descriptors * sizeof(int))>
      control{};
  auto* header = ::new (control.data()) cmsghdr{};
  header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(control.data() + CMSG_LEN(0), std::as_bytes(descriptors).data(),
              descriptors.size_bytes());
  return send_now(queue, limit, std::span(control).first(CMSG_SPACE(descriptors.size_bytes())));
}

Sent PosixSocket::send_file(const Descriptor& file, std::uint64_t offset, std::uint64_t length) {
  const ssize_t result = send_file_quietly(
      descriptor_.get(), file.get(), static_cast<off_t>(offset), std::min(length, max_file_burst));
  if (result == 0) return {.error = Errc::file_truncated};
  if (result < 0 && errno != EAGAIN) return {.error = system_code()};
  const auto count = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  return count == length ? Sent{.count = count} : wait_after(count);
}

Sent PosixSocket::wait_after(std::size_t count) {
  const std::error_code error = await_writable();
  return {.count = count, .waiting = !error, .error = error};
}

}  // namespace seine::io
