#pragma once

#include <cstdint>
#include <vector>

#include "io/backend.hpp"
#include "io/epoll/epoll_set.hpp"
#include "io/native/notifier.hpp"
#include "io/uring/buffer_ring.hpp"
#include "io/uring/ring.hpp"

namespace seine::io {

/// Which of an entry's requests a completion belongs to. At most one of each is in the kernel.
enum class Request : std::uint8_t { input = 1, send = 2 };

/// An object that makes requests of the io_uring back end.
class UringEntry {
 public:
  virtual ~UringEntry() = default;

 protected:
  [[nodiscard]] bool is_pending(Request request) const noexcept {
    return (pending_ & static_cast<std::uint8_t>(request)) != 0;
  }

 private:
  friend class UringBackend;

  /// Called before each wait that follows an `update`, to start and cancel requests.
  virtual void reconcile() = 0;
  virtual void complete(Request request, const io_uring_cqe& completion) = 0;
  /// Called once it is retired and has no request pending. It may make a last one.
  virtual void let_go() = 0;
  /// Called in the `dispatch` that follows a `resume`.
  virtual void deliver_held() {}
  /// Called in `dispatch`, after one of those two has thrown `std::bad_alloc`.
  virtual void report_no_memory() = 0;

  std::uint8_t pending_ = 0;
  std::uint8_t cancelled_ = 0;
  bool changed_ = false;
  bool retired_ = false;
};

/// io_uring, with one system call a turn for all of the turn's sends and closes, and its wait.
///
/// - Completions name entries, not descriptors. A closed entry keeps its descriptor and its memory
///   until its last completion, so a late one cannot reach a new owner of either.
/// - Reads are started and cancelled just before each wait, so that only net changes cost anything.
/// - Sends never wait in the kernel, and readiness comes from an epoll set that the ring polls.
///   io_uring's own poll always includes the peer's half-close, so waiting there for room to write
///   to such a peer would spin, or take up a kernel thread.
class UringBackend final : public Backend {
 public:
  static Result<std::unique_ptr<Backend>> create();

  [[nodiscard]] Transport transport() const noexcept override { return Transport::io_uring; }
  Result<void> start() override;
  void stop() noexcept override;
  Result<bool> wait(Duration timeout) override;
  bool dispatch() override;
  void submit_now() override;
  void wake() noexcept override;
  [[nodiscard]] std::size_t ring_bytes() const noexcept override {
    return buffers_ ? buffers_->provided_bytes() : 0;
  }
  Result<void> rebuild() override { return watches_->open(); }
  SocketPtr adopt(Descriptor socket, SocketEvents& events) override;
  Result<WatcherPtr> watch(NativeHandle descriptor, Readiness interest,
                           WatchEvents& events) override;

  /// Queues the request that `prepare` fills in.
  template <class Prepare>
  void submit(UringEntry& entry, Request request, Prepare prepare) {
    io_uring_sqe& submission = ring_->next_submission();
    prepare(&submission);
    submission.user_data = key_of(entry, request);
    entry.pending_ |= static_cast<std::uint8_t>(request);
  }

  /// Asks once for pending input to end. Its last completion still follows.
  void cancel_input(UringEntry& entry);

  /// Has the kernel end a cancelled request now. Its completions wait for `dispatch`.
  void finish_cancel(const UringEntry& entry, Request request) noexcept;

  void update(UringEntry& entry) noexcept;

  /// Has the next `dispatch` call `deliver_held`. Only for use in `reconcile`.
  void resume(UringEntry& entry) noexcept { resumed_.push_back(&entry); }

  /// Cancels the entry's requests, and deletes it after the last has completed.
  void retire(UringEntry& entry) noexcept;

  /// Whether the completion after the current one brings more input for `entry`.
  [[nodiscard]] bool more_input_follows(const UringEntry& entry) const noexcept;

  BufferRing& buffers() noexcept { return *buffers_; }

  /// For sockets that are polled and then read.
  Buffer& receive_block() noexcept { return watches_->receive_block; }

 private:
  UringBackend(Notifier waker, std::unique_ptr<BufferRing> buffers, std::unique_ptr<Ring> ring,
               std::unique_ptr<EpollSet> watches)
      : waker_(std::move(waker)),
        buffers_(std::move(buffers)),
        ring_(std::move(ring)),
        watches_(std::move(watches)) {}

  static std::uint64_t key_of(const UringEntry& entry, Request request) noexcept {
    return reinterpret_cast<std::uintptr_t>(&entry) | static_cast<std::uint8_t>(request);
  }

  template <class Call>
  static void serve(UringEntry& entry, Call call);

  void arm_own_polls();
  void submit_cancel(std::uint64_t key);
  void apply_changes();
  void let_go_if_due(UringEntry& entry) const;
  [[nodiscard]] bool has_work() const noexcept {
    return !resumed_.empty() || watches_->has_broken();
  }
  void note_outcome(int result) noexcept;
  bool serve_watches();
  void complete(const io_uring_cqe& completion);

  Notifier waker_;
  std::unique_ptr<BufferRing> buffers_;
  std::unique_ptr<Ring> ring_;
  std::unique_ptr<EpollSet> watches_;
  /// Each of these two has room for every entry. A retired one stays in the first until it goes.
  std::vector<UringEntry*> changed_;
  std::vector<UringEntry*> resumed_;
  std::size_t entry_count_ = 0;
  unsigned undispatched_ = 0;
  bool polls_waker_ = false;
  bool is_stopping_ = false;
  /// The generation of `watches_` that is being polled, or zero.
  unsigned polled_watches_ = 0;
  /// From one of the back end's own requests. The next `wait` gives it, so that the loop rests.
  std::error_code own_error_;
};

}  // namespace seine::io
