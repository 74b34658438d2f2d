#pragma once

#include <memory>
#include <optional>

#include "io/native/native_socket.hpp"
#include "io/uring/uring_backend.hpp"

namespace seine::io {

/// A socket served by multishot receives, with one send in the kernel at a time.
///
/// Cancelling takes effect only at the next wait, so input can arrive during a pause. It is held,
/// in order, and no new request starts until all of it is delivered. That caps it at what one wait
/// can bring: the size of the buffer ring. A socket that has been paused or that floods changes to
/// single receives until it has been read empty. A full one is followed by a burst of plain reads.
///
/// A listener is polled and then accepts by itself. The kernel's own accepts would run ahead of a
/// pause or a close, and take connections that a successor process should have got. A datagram
/// socket is polled for the same reason, and then reads a batch with one call.
class UringSocket final : public NativeSocket, public UringEntry {
 public:
  UringSocket(UringBackend& backend, Descriptor socket, SocketEvents& events) noexcept
      : NativeSocket(std::move(socket), events), backend_(backend) {}

  Sent send(const ByteQueue& queue, std::size_t limit, SendTiming timing) override;
  void close(ByteQueue unsent) noexcept override;

 private:
  enum class Input : std::uint8_t { multishot, single_shot, poll };

  struct Held : detail::Pooled {
    ByteQueue bytes;
    std::optional<std::error_code> end;
  };

  /// What a send needs that is not one piece which goes at once.
  struct SlowSend final : detail::Pooled, WatchEvents {
    struct FreeBlock {
      void operator()(detail::Block* block) const noexcept { detail::free_block(block); }
    };

    explicit SlowSend(UringSocket& owner) noexcept : socket(owner) {}

    void on_ready(Readiness ready) override;
    void on_broken(std::error_code error) override;

    UringSocket& socket;
    WatcherPtr writable_watch;
    /// The header and the vectors of a gathered send.
    std::unique_ptr<detail::Block, FreeBlock> gathered;
    /// What a send that has not completed refers to, after `close`.
    ByteQueue unsent;
  };

  void reading_changed() override { backend_.update(*this); }
  std::error_code await_writable() override;

  void reconcile() override;
  void complete(Request request, const io_uring_cqe& completion) override;
  void let_go() override;
  void deliver_held() override;
  void report_no_memory() override;

  void keep_until_sent(ByteQueue unsent) noexcept;
  void start_input();
  void complete_receive(const io_uring_cqe& completion);
  void complete_poll(int result);
  void complete_input_end(std::error_code error);
  void continue_burst(bool more);
  void end_burst();

  [[nodiscard]] bool can_deliver() const noexcept { return reading_ && !held_; }
  [[nodiscard]] bool needs_poll() const noexcept { return has_own_port() || descriptor_limit_ > 0; }
  [[nodiscard]] bool has_own_port() const noexcept { return listening_ || packet_limit_ > 0; }
  Held& held();
  SlowSend& slow_send();

  std::uint8_t burst_length_ = 0;
  Input pending_input_ = Input::multishot;
  bool single_shot_ : 1 = false;
  bool input_ended_ : 1 = false;
  /// A receive could not start, which the next `dispatch` reports.
  bool lacks_blocks_ : 1 = false;
  UringBackend& backend_;
  std::unique_ptr<Held> held_;
  std::unique_ptr<SlowSend> slow_send_;
};

}  // namespace seine::io
