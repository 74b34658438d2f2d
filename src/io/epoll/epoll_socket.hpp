#pragma once

#include "io/epoll/epoll_set.hpp"
#include "io/posix/posix_socket.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine::io {

/// Turns a socket's readiness into the operations of `Socket`.
class EpollSocket final : public PosixSocket, public EpollEntry {
 public:
  EpollSocket(EpollSet& set, Buffer& receive_block, Descriptor socket,
              SocketEvents& events) noexcept
      : PosixSocket(std::move(socket), events), set_(set), receive_block_(receive_block) {}

  Sent send(const ByteQueue& queue, std::size_t limit, SendTiming timing) override;
  void close(ByteQueue unsent) noexcept override;

 private:
  void reading_changed() override { set_.update(*this); }
  std::error_code await_writable() override;

  [[nodiscard]] int descriptor() const noexcept override { return descriptor_.get(); }
  [[nodiscard]] std::uint32_t wanted_events() const noexcept override;
  bool serve(Readiness ready) override;
  void report_broken(std::error_code error) override { events_->on_broken(error); }

  bool awaiting_writable_ = false;
  EpollSet& set_;
  Buffer& receive_block_;
};

}  // namespace seine::io
