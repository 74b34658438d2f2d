#include "io/epoll/epoll_socket.hpp"

namespace seine::io {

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
  if (ready.read && reading_) read_now(receive_block_);
  return true;
}

}  // namespace seine::io
