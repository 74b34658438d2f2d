#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "seine/channel/pipeline.hpp"
#include "seine/coro/detail/strand.hpp"
#include "seine/coro/stream_options.hpp"

namespace seine::detail {

/// Counts a reference to a `StreamCore`.
template <class Core>
class StreamRef {
 public:
  StreamRef() noexcept = default;
  explicit StreamRef(Core& core) noexcept : core_(&core) { ++core.references; }
  StreamRef(StreamRef&& other) noexcept : core_(std::exchange(other.core_, nullptr)) {}

  StreamRef& operator=(StreamRef&& other) noexcept {
    std::swap(core_, other.core_);
    return *this;
  }

  ~StreamRef() {
    if (core_ && --core_->references == 0) core_->dispose();
  }

  explicit operator bool() const noexcept { return core_ != nullptr; }
  Core* operator->() const noexcept { return core_; }
  Core& operator*() const noexcept { return *core_; }

 private:
  Core* core_ = nullptr;
};

class WriteAwaiter;

/// What a `Stream`, its handler and its operations share, but for the messages. Loop-only.
class StreamCore : public Pooled {
 public:
  /// Throws `Errc::invalid_option`.
  StreamCore(Pipeline& pipeline, const StreamOptions& options);
  StreamCore(const StreamCore&) = delete;
  StreamCore& operator=(const StreamCore&) = delete;
  virtual ~StreamCore();

  void dispose() noexcept;

  // For the stream.

  [[nodiscard]] const Channel& channel() const noexcept { return channel_; }

  void check_thread(const char* call) const noexcept {
    if (thread_ != thread_token()) wrong_thread(call);
  }

  /// Null once writes are refused.
  [[nodiscard]] Context* writer() const noexcept {
    return !failure_ && !state_.closing ? ctx_ : nullptr;
  }

  /// The stream has gone.
  void let_go() noexcept;

  void detach();
  [[nodiscard]] bool has_ended() const noexcept { return end_ && queued_ == 0 && !notice_; }

  /// Has `task` start when the channel is active. It calls `forget_task` as it ends.
  void serve_with(Strand& task);
  void forget_task() noexcept { task_ = nullptr; }

  /// Whether a read has given `error`, and that is the peer's clean end or a drain.
  [[nodiscard]] bool was_told_of_orderly_end(const Error& error) const noexcept;

  // For the handler.

  void on_added(Context& ctx);
  void on_active(Context& ctx);
  void on_writability(Context& ctx);
  void on_error(Context& ctx, const Error& raised);
  void on_removed();

  void on_event(Context& ctx, Message event);

  std::uint32_t references = 0;

 protected:
  /// Whether a task is suspended in a read and can take a message here and now.
  [[nodiscard]] bool can_hand_over() const noexcept {
    return reader_ && reader_->is_parked() && !running_strand;
  }

  [[nodiscard]] bool is_readable() const noexcept { return queued_ > 0 || end_ || notice_; }

  void note_queued(std::size_t bytes);
  void note_taken(std::size_t bytes) noexcept;

  /// What a read gives when no message is queued.
  [[nodiscard]] Error take_error();

  [[noreturn]] static void refuse_second_reader();

  /// Ends a read's wait. The result keeps this alive, if the stream has gone meanwhile.
  [[nodiscard]] StreamRef<StreamCore> forget_reader() noexcept {
    reader_ = nullptr;
    return std::move(kept_for_reader_);
  }

  Context* ctx_ = nullptr;
  Strand* reader_ = nullptr;
  std::size_t queued_ = 0;
  /// Once it is set, no more messages are queued.
  std::optional<Error> end_;

 private:
  friend class WriteAwaiter;

  /// Queues an event of a type that the stream reads, and says whether it was one.
  virtual bool take_event(Message& event) = 0;
  virtual void drop_messages() noexcept = 0;

  void end_input(const Error& reason) noexcept;
  void end_output(const Error& reason) noexcept;
  void discard_input() noexcept;
  void enforce_boundary(Context& ctx);
  [[nodiscard]] Error close_reason() const;

  const Channel channel_;
  const ChannelState& state_;
  const Activity* const thread_ = thread_token();
  const StreamOptions options_;
  std::size_t queued_bytes_ = 0;
  ReadPause pause_;
  OpenHold hold_;
  /// An error that has left the channel open, for the next read.
  std::optional<Error> notice_;
  std::error_code end_told_;
  /// Why writes are refused, if it is not just that the channel is closing.
  std::optional<Error> failure_;
  StrandList writers_;
  /// How often the channel has turned writable.
  std::uint32_t openings_ = 0;
  Strand* task_ = nullptr;
  StreamRef<StreamCore> kept_for_reader_;
};

/// The wait that follows a write.
struct [[nodiscard]] Write : Operation {
  using Awaiter = WriteAwaiter;

  [[nodiscard]] StreamRef<StreamCore> subject() const noexcept { return StreamRef(*core); }

  StreamCore* core;
  bool was_written;
};

class WriteAwaiter {
 public:
  explicit WriteAwaiter(const Write& write) noexcept
      : core_(*write.core), was_written_(write.was_written) {}

  bool await_ready() noexcept {
    if (was_written_ && core_.channel_.is_writable() && !core_.failure_ &&
        !running_strand->is_cancelled()) [[likely]] {
      is_clear_ = true;
      return spend_await();
    }
    return !must_wait() && spend_await();
  }

  [[gnu::cold]] void await_suspend(std::coroutine_handle<> self) noexcept;

  Result<void> await_resume() const {
    if (is_clear_) [[likely]] {
      return {};
    }
    return outcome();
  }

 private:
  [[nodiscard]] bool must_wait() const noexcept;
  [[nodiscard, gnu::cold]] Result<void> outcome() const;

  StreamCore& core_;
  /// While it is suspended, since another task may destroy the stream.
  StreamRef<StreamCore> kept_;
  /// The stream's `openings_`.
  std::optional<std::uint32_t> waited_since_;
  bool was_written_;
  /// It has succeeded without a wait.
  bool is_clear_ = false;
};

}  // namespace seine::detail
