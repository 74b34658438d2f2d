#pragma once

#include <liburing.h>

#include <deque>
#include <memory>

#include "seine/base/error.hpp"
#include "seine/base/time.hpp"

namespace seine::io {

/// An io_uring whose submission queue is never full, and whose completions are never dropped.
///
/// With `DEFER_TASKRUN` the kernel posts completions only inside `enter` or a submit, on the
/// ring's one thread.
class Ring {
 public:
  /// Makes the ring disabled, since its thread may not exist yet.
  static Result<std::unique_ptr<Ring>> create();

  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  /// Ties the ring to the calling thread.
  Result<void> enable();

  /// The next submission, to be filled in at once. Submissions keep their order.
  io_uring_sqe& next_submission() {
    io_uring_sqe* submission = backlog_.empty() ? io_uring_get_sqe(&ring_) : nullptr;
    return submission ? *submission : make_room();
  }

  /// Submits everything, and waits at most `timeout` for a completion.
  std::error_code enter(Duration timeout);

  [[nodiscard]] unsigned completions_ready() const noexcept { return io_uring_cq_ready(&ring_); }

  /// The oldest completion, or the one `index` places behind it; it must be there.
  [[nodiscard]] const io_uring_cqe& peek(unsigned index = 0) const noexcept {
    return ring_.cq.cqes[(*ring_.cq.khead + index) & ring_.cq.ring_mask];
  }

  void pop() noexcept { io_uring_cq_advance(&ring_, 1); }

  io_uring* native() noexcept { return &ring_; }

 private:
  Ring() = default;

  io_uring_sqe& make_room() noexcept;
  void submit_backlog();

  io_uring ring_{};
  bool is_open_ = false;
  unsigned idle_refusals_ = 0;
  /// What the kernel could not take yet.
  std::deque<io_uring_sqe> backlog_;
};

}  // namespace seine::io
