#include "io/epoll/epoll_socket.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "io/posix/native_address.hpp"
#include "io/posix/system_error.hpp"
#include "io/received.hpp"

namespace seine::io {
namespace {

constexpr std::size_t receive_block_size = std::size_t{64} << 10;

}  // namespace

Sent EpollSocket::send(const ByteQueue& queue, std::size_t limit, SendTiming /*timing*/) {
  return send_now(queue, limit);
}

void EpollSocket::close(ByteQueue /*unsent*/) noexcept {
  set_.retire(*this);
  descriptor_ = {};
  events_ = nullptr;
  reading_ = false;
}

std::error_code EpollSocket::await_writable() {
  awaiting_writable_ = true;
  set_.update(*this);
  return {};
}

std::uint32_t EpollSocket::wanted_events() const noexcept {
  return (reading_ ? EPOLLIN : 0U) | (awaiting_writable_ ? EPOLLOUT : 0U);
}

bool EpollSocket::serve(Readiness ready) {
  // Writing first frees memory before reading takes more.
  if (ready.write && std::exchange(awaiting_writable_, false)) {
    set_.update(*this);
    report_writable();
  }
  if (ready.read && reading_) listening_ ? accept_burst() : receive_burst();
  return true;
}

void EpollSocket::receive_burst() {
  for (unsigned reads = 0; reads < max_burst && reading_; ++reads) {
    std::byte* room = receive_block_.prepare(receive_block_size).data();
    const std::size_t offered = std::min<std::size_t>(receive_block_size, read_limit_);
    const ssize_t result =
        retry_interrupted([&] { return ::recv(descriptor(), room, offered, 0); });
    if (result < 0 && errno == EAGAIN) break;
    if (result <= 0) return events_->on_input_end(result < 0 ? system_code() : std::error_code());

    const auto count = static_cast<std::size_t>(result);
    // A short read has emptied the socket, so another would only fail.
    if (!events_->on_received(take_received(receive_block_, count)) || count < offered) break;
  }
  if (events_) events_->on_burst_end();
}

void EpollSocket::accept_burst() {
  for (unsigned accepts = 0; accepts < max_burst && reading_; ++accepts) {
    NativeAddress peer;
    Descriptor socket(
        ::accept4(descriptor(), peer.get(), &peer.length, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
      if (!events_->on_accepted(std::move(socket), to_address(peer.get()))) break;
    } else if (errno == EAGAIN) {
      break;
    } else if (!is_passing_accept_error(errno)) {
      return events_->on_input_end(system_code());
    }
  }
  if (events_) events_->on_burst_end();
}

}  // namespace seine::io
