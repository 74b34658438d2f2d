#include "io/uring/uring_backend.hpp"

#include <poll.h>

#include <new>

#include "io/makers.hpp"
#include "io/native/system_error.hpp"
#include "io/uring/uring_socket.hpp"

namespace seine::io {
namespace {

// A key is an entry's address, or null for the back end's own polls, with one of these in its low
// bits. Only input is ever cancelled, so a cancel's key tells its target.
constexpr std::uint64_t request_mask = 3;
constexpr std::uint64_t cancel_bits = 3;
constexpr auto watches_key = static_cast<std::uint64_t>(Request::input);
constexpr auto waker_key = static_cast<std::uint64_t>(Request::send);

/// How many waits may fail before `stop` gives up on the last completions.
constexpr unsigned most_failures_in_stop = 16;

std::unexpected<Error> unavailable(const Error& cause) {
  return failure({Errc::transport_unavailable, "io_uring is not available: " + cause.message()});
}

}  // namespace

Result<std::unique_ptr<Backend>> UringBackend::create() {
  Result<std::unique_ptr<Ring>> ring = Ring::create();
  if (!ring) return unavailable(ring.error());
  Result<std::unique_ptr<BufferRing>> buffers = BufferRing::create(**ring);
  if (!buffers) return unavailable(buffers.error());
  Result<Notifier> waker = Notifier::open();
  if (!waker) return failure(waker.error());
  auto watches = std::make_unique<EpollSet>();
  if (const Result<void> opened = watches->open(); !opened) return failure(opened.error());
  return std::unique_ptr<Backend>(new UringBackend(std::move(*waker), std::move(*buffers),
                                                   std::move(*ring), std::move(watches)));
}

template <>
Result<std::unique_ptr<Backend>> make<Transport::io_uring>() {
  return UringBackend::create();
}

Result<void> UringBackend::start() { return ring_->enable(); }

void UringBackend::stop() noexcept {
  is_stopping_ = true;
  // The kernel may write to the receive blocks until each request's last completion.
  unsigned failures = 0;
  for (apply_changes(); entry_count_ > 0 && failures < most_failures_in_stop; apply_changes()) {
    const std::error_code error = ring_->enter(Duration::max());
    dispatch();
    if (std::exchange(own_error_, {}) || (error && error != std::errc::interrupted)) ++failures;
  }
  // It does its deferred work only for this thread's calls, so none follows the ring's end.
  ring_.reset();
  for (const UringEntry* entry : std::exchange(changed_, {})) delete entry;
  buffers_.reset();
  watches_.reset();
  waker_ = {};
}

Result<bool> UringBackend::wait(Duration timeout) {
  if (own_error_) return failure(std::exchange(own_error_, {}));
  apply_changes();
  const std::error_code error = ring_->enter(has_work() ? Duration() : timeout);
  const bool ready = ring_->completions_ready() > 0 || has_work();
  if (error && !ready) return failure(error);
  return ready;
}

template <class Call>
void UringBackend::serve(UringEntry& entry, Call call) {
  try {
    call();
  } catch (const std::bad_alloc&) {
    if (!entry.retired_) entry.report_no_memory();
  }
}

bool UringBackend::dispatch() {
  bool served = !resumed_.empty();
  // By index, since an upcall may make room for another entry.
  for (std::size_t i = 0; i < resumed_.size(); ++i) {
    UringEntry& entry = *resumed_[i];
    if (!entry.retired_) serve(entry, [&] { entry.deliver_held(); });
  }
  resumed_.clear();
  if (watches_->has_broken()) served |= watches_->dispatch();

  // Upcalls can add completions by submitting. Those wait for the next turn.
  for (undispatched_ = ring_->completions_ready(); undispatched_ > 0;) {
    const io_uring_cqe completion = ring_->peek();
    ring_->pop();
    --undispatched_;
    if ((completion.user_data & request_mask) == cancel_bits) {
      // After these two, the target has ended or is about to.
      if (completion.res >= 0 || completion.res == -ENOENT || completion.res == -EALREADY) continue;
      note_outcome(completion.res);
      submit_cancel((completion.user_data & ~request_mask) | std::to_underlying(Request::input));
    } else if (completion.user_data == waker_key) {
      polls_waker_ = (completion.flags & IORING_CQE_F_MORE) != 0;
      note_outcome(completion.res);
    } else if (completion.user_data == watches_key) {
      polled_watches_ = 0;
      note_outcome(completion.res);
      served |= serve_watches();
    } else {
      complete(completion);
      served = true;
    }
  }
  return served;
}

void UringBackend::note_outcome(int result) noexcept {
  if (result < 0 && result != -ECANCELED) own_error_ = system_code(-result);
}

bool UringBackend::serve_watches() {
  const Result<bool> ready = watches_->wait({});
  if (!ready) own_error_ = ready.error().code();
  return ready.value_or(false) && watches_->dispatch();
}

void UringBackend::complete(const io_uring_cqe& completion) {
  auto& entry = *reinterpret_cast<UringEntry*>(completion.user_data & ~request_mask);
  const auto request = static_cast<std::uint8_t>(completion.user_data & request_mask);
  if ((completion.flags & IORING_CQE_F_MORE) == 0) {
    entry.pending_ &= static_cast<std::uint8_t>(~request);
    entry.cancelled_ &= static_cast<std::uint8_t>(~request);
  }
  serve(entry, [&] { entry.complete(static_cast<Request>(request), completion); });
}

bool UringBackend::more_input_follows(const UringEntry& entry) const noexcept {
  return undispatched_ > 0 && ring_->peek().user_data == key_of(entry, Request::input) &&
         ring_->peek().res > 0;
}

void UringBackend::submit_now() {
  for (UringEntry* entry : changed_) let_go_if_due(*entry);
  (void)ring_->enter(Duration::zero());
}

/// At the end, nothing may be left to a request that might never be submitted.
void UringBackend::let_go_if_due(UringEntry& entry) const {
  if (entry.retired_ && entry.pending_ == 0 && !is_stopping_) entry.let_go();
}

void UringBackend::wake() noexcept { waker_.raise(); }

void UringBackend::arm_own_polls() {
  if (!std::exchange(polls_waker_, true)) {
    // A multishot poll completes for each write, so the counter never has to be read.
    io_uring_sqe& submission = ring_->next_submission();
    io_uring_prep_poll_multishot(&submission, waker_.descriptor(), POLLIN);
    submission.user_data = waker_key;
  }
  const unsigned polled = std::exchange(polled_watches_, watches_->generation());
  if (polled == polled_watches_) return;
  // The poll of a set that has been replaced has to end first.
  if (polled != 0) return submit_cancel(watches_key);
  io_uring_sqe& submission = ring_->next_submission();
  io_uring_prep_poll_add(&submission, watches_->descriptor(), POLLIN);
  submission.user_data = watches_key;
}

SocketPtr UringBackend::adopt(Descriptor socket, SocketEvents& events) {
  for (std::vector<UringEntry*>* list : {&changed_, &resumed_}) {
    if (list->capacity() <= entry_count_) list->reserve(2 * entry_count_ + 1);
  }
  SocketPtr entry(new UringSocket(*this, std::move(socket), events));
  ++entry_count_;
  return entry;
}

Result<WatcherPtr> UringBackend::watch(NativeHandle descriptor, Readiness interest,
                                       WatchEvents& events) {
  return watches_->watch(descriptor, interest, events);
}

void UringBackend::cancel_input(UringEntry& entry) {
  constexpr auto bit = static_cast<std::uint8_t>(Request::input);
  if ((entry.pending_ & ~entry.cancelled_ & bit) == 0) return;
  entry.cancelled_ |= bit;
  submit_cancel(key_of(entry, Request::input));
}

void UringBackend::submit_cancel(std::uint64_t key) {
  io_uring_sqe& submission = ring_->next_submission();
  io_uring_prep_cancel64(&submission, key, 0);
  submission.flags = IOSQE_CQE_SKIP_SUCCESS;
  submission.user_data = key | cancel_bits;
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

void UringBackend::update(UringEntry& entry) noexcept {
  if (!std::exchange(entry.changed_, true)) changed_.push_back(&entry);
}

void UringBackend::retire(UringEntry& entry) noexcept {
  cancel_input(entry);
  entry.retired_ = true;
  update(entry);
}

void UringBackend::apply_changes() {
  std::size_t kept = 0;
  for (UringEntry* entry : changed_) {
    if (!entry->retired_) {
      entry->changed_ = false;
      entry->reconcile();
      continue;
    }
    let_go_if_due(*entry);
    if (entry->pending_ != 0) {
      changed_[kept++] = entry;
    } else {
      delete entry;
      --entry_count_;
    }
  }
  changed_.resize(kept);
  watches_->apply_changes();
  arm_own_polls();
}

}  // namespace seine::io
