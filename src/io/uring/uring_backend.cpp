#include "io/uring/uring_backend.hpp"

#include <poll.h>

#include "io/posix/event_descriptor.hpp"
#include "io/uring/uring_socket.hpp"

namespace seine::io {
namespace {

constexpr std::uint64_t request_mask = 3;
constexpr std::uint64_t cancel_key = 0;
constexpr std::uint64_t waker_key = 1;
constexpr std::uint64_t watches_key = 2;

std::unexpected<Error> unavailable(const Error& cause) {
  return failure({Errc::transport_unavailable, "io_uring is not available: " + cause.message()});
}

}  // namespace

Result<std::unique_ptr<Backend>> UringBackend::create() {
  Result<std::unique_ptr<Ring>> ring = Ring::create();
  if (!ring) return unavailable(ring.error());
  Result<std::unique_ptr<BufferRing>> buffers = BufferRing::create(**ring);
  if (!buffers) return unavailable(buffers.error());
  Result<Descriptor> waker = open_event_descriptor();
  if (!waker) return failure(waker.error());
  auto watches = std::make_unique<EpollSet>();
  if (const Result<void> opened = watches->open(); !opened) return failure(opened.error());
  return std::unique_ptr<Backend>(new UringBackend(std::move(*waker), std::move(*buffers),
                                                   std::move(*ring), std::move(watches)));
}

Result<void> UringBackend::start() {
  arm_waker();
  arm_watches();
  return ring_->enable();
}

void UringBackend::stop() noexcept {
  // The kernel may write to the receive blocks until each request's last completion.
  for (apply_changes(); retired_count_ > 0; apply_changes()) {
    const std::error_code error = ring_->enter(Duration::max());
    if (error && error != std::errc::interrupted) break;
    dispatch();
  }
  ring_.reset();
  buffers_.reset();
  watches_.reset();
  receive_block_ = {};
  waker_ = {};
}

Result<bool> UringBackend::wait(Duration timeout) {
  apply_changes();
  const std::error_code error = ring_->enter(resumed_.empty() ? timeout : Duration());
  const bool ready = ring_->completions_ready() > 0 || !resumed_.empty();
  if (error && !ready) return failure(error);
  return ready;
}

bool UringBackend::dispatch() {
  bool served = !resumed_.empty();
  for (UringEntry* entry : resumed_) {
    if (!entry->retired_) entry->deliver_held();
  }
  resumed_.clear();

  // Upcalls can add completions by submitting. Those wait for the next turn.
  for (undispatched_ = ring_->completions_ready(); undispatched_ > 0;) {
    const io_uring_cqe completion = ring_->peek();
    ring_->pop();
    --undispatched_;
    if (completion.user_data == waker_key) {
      if ((completion.flags & IORING_CQE_F_MORE) == 0) arm_waker();
    } else if (completion.user_data == watches_key) {
      arm_watches();
      if (watches_->wait({}).value_or(false)) served |= watches_->dispatch();
    } else if (completion.user_data != cancel_key) {
      complete(completion);
      served = true;
    }
  }
  return served;
}

void UringBackend::complete(const io_uring_cqe& completion) {
  auto& entry = *reinterpret_cast<UringEntry*>(completion.user_data & ~request_mask);
  const auto request = static_cast<std::uint8_t>(completion.user_data & request_mask);
  if ((completion.flags & IORING_CQE_F_MORE) == 0) {
    entry.pending_ &= static_cast<std::uint8_t>(~request);
    entry.cancelled_ &= static_cast<std::uint8_t>(~request);
    if (entry.retired_) update(entry);
  }
  entry.complete(static_cast<Request>(request), completion);
}

bool UringBackend::more_input_follows(const UringEntry& entry) const noexcept {
  return undispatched_ > 0 && ring_->peek().user_data == key_of(entry, Request::input) &&
         ring_->peek().res > 0;
}

void UringBackend::wake() noexcept { ::eventfd_write(waker_.get(), 1); }

void UringBackend::arm_waker() {
  // A multishot poll completes for each write, so the counter never has to be read.
  io_uring_sqe& submission = ring_->next_submission();
  io_uring_prep_poll_multishot(&submission, waker_.get(), POLLIN);
  submission.user_data = waker_key;
}

void UringBackend::arm_watches() {
  io_uring_sqe& submission = ring_->next_submission();
  io_uring_prep_poll_add(&submission, watches_->descriptor(), POLLIN);
  submission.user_data = watches_key;
}

SocketPtr UringBackend::adopt(Descriptor socket, SocketEvents& events) {
  return SocketPtr(new UringSocket(*this, std::move(socket), events));
}

Result<WatcherPtr> UringBackend::watch(int descriptor, Readiness interest, WatchEvents& events) {
  return watches_->watch(descriptor, interest, events);
}

void UringBackend::cancel(UringEntry& entry, Request request) {
  const auto bit = static_cast<std::uint8_t>(request);
  if ((entry.pending_ & ~entry.cancelled_ & bit) == 0) return;
  entry.cancelled_ |= bit;
  io_uring_sqe& submission = ring_->next_submission();
  io_uring_prep_cancel64(&submission, key_of(entry, request), 0);
  submission.flags = IOSQE_CQE_SKIP_SUCCESS;
  submission.user_data = cancel_key;
}

void UringBackend::finish_cancel(const UringEntry& entry, Request request) noexcept {
  if (!entry.is_pending(request)) return;
  // Newer kernels do only some of their deferred work in each call, the oldest first.
  unsigned seen = 0;
  for (submit_now(); seen < ring_->completions_ready(); submit_now()) {
    while (seen < ring_->completions_ready()) {
      const io_uring_cqe& completion = ring_->peek(seen++);
      const bool last = (completion.flags & IORING_CQE_F_MORE) == 0;
      if (last && completion.user_data == key_of(entry, request)) return;
    }
  }
}

void UringBackend::update(UringEntry& entry) {
  if (!std::exchange(entry.changed_, true)) changed_.push_back(&entry);
}

void UringBackend::retire(UringEntry& entry) noexcept {
  cancel(entry, Request::input);
  entry.retired_ = true;
  ++retired_count_;
  update(entry);
}

void UringBackend::apply_changes() {
  for (UringEntry* entry : changed_) {
    entry->changed_ = false;
    if (!entry->retired_) {
      entry->reconcile();
    } else if (entry->pending_ == 0) {
      delete entry;
      --retired_count_;
    }
  }
  changed_.clear();
  watches_->apply_changes();
}

}  // namespace seine::io
