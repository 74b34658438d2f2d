#include "io/uring/uring_socket.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <new>

#include "io/posix/calls.hpp"

namespace seine::io {

/// Null without a sanitizer. ThreadSanitizer cannot see a close in the ring, and may then take the
/// number's next use for a race.
[[gnu::weak]] void tell_sanitizer_of_close(long descriptor) __asm__(
    "__sanitizer_syscall_pre_impl_close");

Sent UringSocket::send(const ByteQueue& queue, std::size_t limit, SendTiming timing) {
  if (timing == SendTiming::at_once) return send_now(queue, limit);

  constexpr int flags = MSG_NOSIGNAL | MSG_DONTWAIT;
  const std::span<const Bytes> pieces = queue.pieces();
  if (pieces.front().size() >= limit) {
    backend_.submit(*this, Request::send, [&](io_uring_sqe* submission) {
      io_uring_prep_send(submission, descriptor_.get(), pieces.front().data(),
                         std::min<std::size_t>(limit, INT32_MAX), flags);
    });
    return {.waiting = true};
  }

  const std::size_t count = std::min(pieces.size(), max_gathered);
  auto& gathered = slow_send().gathered;
  gathered.reset(detail::allocate_block(sizeof(msghdr) + count * sizeof(iovec)));
  auto* message = ::new (gathered->begin()) msghdr{};
  message->msg_iov = reinterpret_cast<iovec*>(message + 1);
  message->msg_iovlen = gather(queue, limit, {message->msg_iov, count}).size();
  backend_.submit(*this, Request::send, [&](io_uring_sqe* submission) {
    io_uring_prep_sendmsg(submission, descriptor_.get(), message, flags);
  });
  return {.waiting = true};
}

void UringSocket::close(ByteQueue unsent) noexcept {
  events_ = nullptr;
  reading_ = false;
  held_.reset();
  if (slow_send_) slow_send_->writable_watch.reset();
  if (is_pending(Request::send)) keep_until_sent(std::move(unsent));
  backend_.retire(*this);
  if (has_own_port()) {
    // A pending poll would keep the port open after the descriptor is closed.
    backend_.finish_cancel(*this, Request::input);
    descriptor_ = {};
  } else if (!input_ended_ && !is_pending(Request::input) && !is_pending(Request::send)) {
    // A connect ends here, and a peer that still waits need not wait for the turn's end.
    descriptor_ = {};
  }
}

void UringSocket::let_go() {
  if (!descriptor_) return;
  backend_.submit(*this, Request::send, [this](io_uring_sqe* submission) {
    if (tell_sanitizer_of_close) tell_sanitizer_of_close(descriptor_.get());
    io_uring_prep_close(submission, descriptor_.release());
  });
}

void UringSocket::keep_until_sent(ByteQueue unsent) noexcept try {
  slow_send().unsent = std::move(unsent);
} catch (const std::bad_alloc&) {
  // The send then fails before it looks at its bytes.
  (void)shutdown_output();
}

std::error_code UringSocket::await_writable() {
  SlowSend& send = slow_send();
  if (send.writable_watch) return {};
  Result<WatcherPtr> watch = backend_.watch(descriptor_.get(), {.write = true}, send);
  if (!watch) return watch.error().code();
  send.writable_watch = std::move(*watch);
  return {};
}

void UringSocket::SlowSend::on_ready(Readiness /*ready*/) {
  UringSocket& owner = socket;
  owner.slow_send_.reset();
  // The set cannot tell a watch that has ended.
  try {
    owner.report_writable();
  } catch (const std::bad_alloc&) {
    if (owner.events_) owner.report_no_memory();
  }
}

void UringSocket::SlowSend::on_broken(std::error_code error) {
  writable_watch.reset();
  socket.events_->on_broken(error);
}

void UringSocket::reconcile() {
  if (is_pending(Request::input)) {
    if (!can_deliver()) single_shot_ = true;
    const bool is_outdated = needs_poll() ? pending_input_ != Input::poll
                                          : single_shot_ && pending_input_ == Input::multishot;
    if (is_outdated) backend_.cancel_input(*this);
  } else if (can_deliver() && !input_ended_) {
    start_input();
  }
  if (lacks_blocks_ || (reading_ && held_)) backend_.resume(*this);
}

void UringSocket::start_input() {
  pending_input_ = single_shot_ ? Input::single_shot : Input::multishot;
  if (needs_poll()) {
    pending_input_ = Input::poll;
  } else if (!backend_.buffers().fill()) {
    lacks_blocks_ = true;
    return;
  }
  backend_.submit(*this, Request::input, [this](io_uring_sqe* submission) {
    if (pending_input_ == Input::poll) {
      return io_uring_prep_poll_add(submission, descriptor_.get(), POLLIN);
    }
    io_uring_prep_recv(submission, descriptor_.get(), nullptr, 0, 0);
    submission->ioprio = pending_input_ == Input::multishot ? IORING_RECV_MULTISHOT : 0;
    submission->flags = IOSQE_BUFFER_SELECT;
    submission->buf_group = BufferRing::group;
  });
}

void UringSocket::complete(Request request, const io_uring_cqe& completion) {
  const int result = completion.res;
  if (request == Request::input) {
    if (!is_pending(Request::input)) backend_.update(*this);
    return pending_input_ == Input::poll ? complete_poll(result) : complete_receive(completion);
  }
  slow_send_.reset();
  if (!events_) return;
  if (result >= 0) return events_->on_sent(static_cast<std::size_t>(result), {});
  const bool full = result == -EAGAIN || result == -EINTR;
  if (const std::error_code error = full ? await_writable() : system_code(-result)) {
    events_->on_sent(0, error);
  }
}

void UringSocket::complete_receive(const io_uring_cqe& completion) {
  const int result = completion.res;
  const auto count = static_cast<std::size_t>(std::max(result, 0));
  Bytes data;
  if ((completion.flags & IORING_CQE_F_BUFFER) != 0)
    data = backend_.buffers().take(completion, count);
  if (!events_) return;

  if (result <= 0) {
    if (result == -ENOBUFS) backend_.buffers().grow();
    // These only end the request. `reconcile` starts another, and by then the ring is full again.
    if (result == -ENOBUFS || result == -ECANCELED || result == -EINTR || result == -EAGAIN) return;
    input_ended_ = true;
    return complete_input_end(result < 0 ? system_code(-result) : std::error_code());
  }

  const bool full = count == BufferRing::slot_size;
  if (!full && pending_input_ == Input::single_shot) single_shot_ = false;
  if (can_deliver() && count <= read_limit_) {
    continue_burst(events_->on_received(std::move(data)) && full);
  } else {
    held().bytes.push(std::move(data));
    backend_.update(*this);
  }
}

void UringSocket::complete_poll(int result) {
  if (!can_deliver() || result == -ECANCELED || result == -EINTR) return;
  if (result < 0) return events_->on_broken(system_code(-result));
  read_now(backend_.receive_block());
}

void UringSocket::complete_input_end(std::error_code error) {
  if (can_deliver()) {
    events_->on_input_end(error);
  } else {
    held().end = error;
  }
}

void UringSocket::continue_burst(bool more) {
  if (!events_) return;
  more = more && can_deliver();
  // No request is pending, so plain reads keep the order. What they gather leaves in larger sends.
  if (more && pending_input_ == Input::single_shot) {
    return receive_burst(backend_.receive_block(), max_burst - 1);
  }
  more = more && backend_.more_input_follows(*this);
  if (more && ++burst_length_ < max_burst) return;
  if (more) {
    // It floods: the rest waits for later turns, so that other sockets get theirs.
    held();
    backend_.update(*this);
  }
  end_burst();
}

void UringSocket::end_burst() {
  burst_length_ = 0;
  if (events_) events_->on_burst_end();
}

void UringSocket::deliver_held() {
  if (lacks_blocks_) {
    lacks_blocks_ = false;
    return report_no_memory();
  }
  backend_.update(*this);
  unsigned delivered = 0;
  for (bool more = true; more && reading_ && delivered < max_burst; ++delivered) {
    if (!held_->bytes.empty()) {
      Bytes data = held_->bytes.pop(read_limit_);
      const bool full = data.size() == std::min(read_limit_, BufferRing::slot_size);
      more = events_->on_received(std::move(data)) && full;
    } else {
      const std::optional<std::error_code> end = std::exchange(held_, nullptr)->end;
      if (end) return events_->on_input_end(*end);
      break;
    }
  }
  if (delivered > 0) end_burst();
}

void UringSocket::report_no_memory() { events_->on_broken(system_code(ENOMEM)); }

UringSocket::Held& UringSocket::held() {
  if (!held_) held_ = std::make_unique<Held>();
  return *held_;
}

UringSocket::SlowSend& UringSocket::slow_send() {
  if (!slow_send_) slow_send_ = std::make_unique<SlowSend>(*this);
  return *slow_send_;
}

}  // namespace seine::io
