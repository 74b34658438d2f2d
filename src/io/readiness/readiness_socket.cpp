#include "io/readiness/readiness_socket.hpp"

namespace seine::io {

// Both are flat, since each frame above a system call costs a stall on the way back.
[[gnu::flatten]] Sent ReadinessSocket::send(const ByteQueue& queue, std::size_t limit,
                                            SendTiming /*timing*/) {
  return send_now(queue, limit);
}

void ReadinessSocket::close(ByteQueue /*unsent*/) noexcept {
  set_.retire(*this);
  descriptor_ = {};
  events_ = nullptr;
  reading_ = false;
}

std::error_code ReadinessSocket::await_writable() {
  awaiting_writable_ = true;
  set_.update(*this);
  return {};
}

Readiness ReadinessSocket::wanted() const noexcept {
  return {.read = reading_, .write = awaiting_writable_};
}

[[gnu::flatten]] bool ReadinessSocket::serve(Readiness ready, int error) {
  if (error != 0) note_error(error);
  // Writing first frees memory before reading takes more.
  if (ready.write && std::exchange(awaiting_writable_, false)) {
    set_.update(*this);
    report_writable();
  }
  if (ready.read && reading_) read_now(set_.receive_block);
  return true;
}

}  // namespace seine::io
