// Each item and each free place wakes one waiter. That one may lose it to a task that never waited,
// and then waits again. Or it may leave without trying, and then wakes the next in its stead.

#include "seine/coro/queue.hpp"

#include "coro/waker.hpp"

namespace seine::detail {

class QueueCore::Waiter : public ListNode {
 public:
  Waiter(QueueCore& queue, Side side) : queue_(queue), side_(side) {}

  ~Waiter() {
    const std::scoped_lock lock(queue_.mutex_);
    unlink();
    if (is_owed_a_try) queue_.wake_one(side_);
  }

  const Waker waker;
  /// It has been woken for something, and has not tried since.
  bool is_owed_a_try = false;

 private:
  QueueCore& queue_;
  Side side_;
};

QueueCore::QueueCore(std::size_t capacity) : capacity_(capacity) {
  if (capacity == 0) Error(Errc::invalid_argument, "a queue's capacity must be at least 1").raise();
}

Result<void> QueueCore::attempt(Side side, Runnable& move) {
  const std::scoped_lock lock(mutex_);
  return attempt_locked(side, move);
}

Task<Result<void>> QueueCore::perform(Side side, Runnable& move) {
  Strand& self = *running_strand;
  std::optional<Waiter> waiter;
  while (!self.is_cancelled()) {
    {
      const std::scoped_lock lock(mutex_);
      if (waiter) waiter->is_owed_a_try = false;
      if (closed_ || allows(side)) {
        if (waiter) waiter->unlink();
        co_return attempt_locked(side, move);
      }
      if (!waiter) waiter.emplace(*this, side);
      if (!waiter->is_linked()) waiters(side).push_back(*waiter);
    }
    co_await Park();
  }
  co_return self.interruption();
}

Result<void> QueueCore::attempt_locked(Side side, Runnable& move) {
  const bool pushes = side == Side::push;
  if (closed_ && pushes) return failure({Errc::closed_channel, "the queue is closed"});
  if (closed_ && size_ == 0) return failure(Errc::end_of_stream);
  if (!allows(side)) return failure(std::errc::operation_would_block);
  move();
  pushes ? ++size_ : --size_;
  wake_one(pushes ? Side::pop : Side::push);
  return {};
}

void QueueCore::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  for (const Side side : {Side::push, Side::pop}) {
    while (!waiters(side).empty()) wake_one(side);
  }
}

std::size_t QueueCore::size() const {
  const std::scoped_lock lock(mutex_);
  return size_;
}

bool QueueCore::allows(Side side) const noexcept {
  return side == Side::push ? size_ < capacity_ : size_ > 0;
}

IntrusiveList<QueueCore::Waiter>& QueueCore::waiters(Side side) noexcept {
  return side == Side::push ? pushers_ : poppers_;
}

void QueueCore::wake_one(Side side) {
  if (waiters(side).empty()) return;
  Waiter& waiter = waiters(side).front();
  waiter.unlink();
  waiter.is_owed_a_try = true;
  waiter.waker.handle()->wake();
}

}  // namespace seine::detail
