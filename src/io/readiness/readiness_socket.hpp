#pragma once

#include "io/native/native_socket.hpp"
#include "io/readiness/readiness_set.hpp"

namespace seine::io {

/// Turns a socket's readiness into the operations of `Socket`.
class ReadinessSocket final : public NativeSocket, public ReadinessEntry {
 public:
  ReadinessSocket(ReadinessSet& set, Descriptor socket, SocketEvents& events) noexcept
      : NativeSocket(std::move(socket), events), set_(set) {}

  Sent send(const ByteQueue& queue, std::size_t limit, SendTiming timing) override;
  void close(ByteQueue unsent) noexcept override;

 private:
  void reading_changed() override { set_.update(*this); }
  std::error_code await_writable() override;

  [[nodiscard]] int descriptor() const noexcept override { return descriptor_.get(); }
  [[nodiscard]] Readiness wanted() const noexcept override;
  bool serve(Readiness ready, int error) override;
  void report_broken(std::error_code error) override { events_->on_broken(error); }

  bool awaiting_writable_ = false;
  ReadinessSet& set_;
};

}  // namespace seine::io
