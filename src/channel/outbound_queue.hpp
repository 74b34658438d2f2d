#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "seine/buffer/buffer.hpp"
#include "seine/buffer/byte_queue.hpp"
#include "seine/channel/completion.hpp"

namespace seine::detail {

/// The bytes that a stream has yet to send, and the completions that wait for them.
///
/// Short and sparse writes are copied into a tail buffer, so that they go in one piece and pin no
/// larger block. Positions count from the start of the stream: settled <= sent <= flushed <= end.
/// A completion is due once the position at which it was added has been sent.
class OutboundQueue {
 public:
  void add(Bytes&& bytes, Completion& done);

  /// Room in the tail buffer, and the way to add what was put there.
  [[nodiscard]] std::span<std::byte> room() {
    return backlog_ ? backlog_->tail.prepare(0) : std::span<std::byte>();
  }
  void commit_up_to(const std::byte* end) {
    Buffer& tail = backlog_->tail;
    tail.commit(static_cast<std::size_t>(end - tail.prepare(0).data()));
  }

  void flush() noexcept {
    if (backlog_) backlog_->flushed = end();
  }

  /// All that was added has been sent and settled.
  [[nodiscard]] bool is_idle() const noexcept { return !backlog_; }

  [[nodiscard]] std::size_t sendable() const noexcept {
    return backlog_ ? backlog_->flushed - sent_ : 0;
  }
  [[nodiscard]] std::size_t unflushed() const noexcept { return unsent() - sendable(); }
  [[nodiscard]] std::uint64_t sent() const noexcept { return sent_; }
  [[nodiscard]] std::uint64_t end() const noexcept { return sent_ + unsent(); }
  [[nodiscard]] std::size_t completions() const noexcept {
    return backlog_ ? backlog_->waiting : 0;
  }
  [[nodiscard]] bool empty() const noexcept { return unsent() == 0 && completions() == 0; }

  /// The bytes that are sent and not settled.
  [[nodiscard]] std::size_t settling() const noexcept {
    return backlog_ ? sent_ - backlog_->settled : 0;
  }

  /// The bytes that are not settled, and the pieces and completions that hold them.
  [[nodiscard]] std::size_t unsettled() const noexcept { return settling() + unsent(); }
  [[nodiscard]] std::size_t entries() const noexcept {
    return backlog_ ? backlog_->pieces.pieces().size() + completions() : 0;
  }

  /// The size of the largest piece.
  std::size_t largest() noexcept;

  /// The pieces, with all of `sendable` in them, which must not be zero. They stay in place until
  /// `consume`.
  const ByteQueue& pieces_to_send();
  void consume(std::size_t count);

  /// The next completion that is due, or an empty one. The bytes before it are then settled.
  Completion pop_due() noexcept;
  void settle_sent() noexcept;

  /// Gives up the bytes. Those of a send in progress must be kept alive.
  ByteQueue discard() noexcept;

  /// After `discard`: ends every completion, with `error` unless its bytes were sent. Says whether
  /// bytes were lost without any completion hearing of it.
  bool fail_all(const Error& error) noexcept;

 private:
  /// All that an idle connection can do without.
  struct Backlog : Pooled {
    explicit Backlog(std::uint64_t position) noexcept : settled(position), flushed(position) {}

    Buffer tail;
    ByteQueue pieces;
    std::uint64_t settled;
    std::uint64_t flushed;
    CompletionNode* first = nullptr;
    CompletionNode* last = nullptr;
    /// Zero when it has to be looked for again.
    std::size_t largest = 0;
    std::uint32_t waiting = 0;
    bool lost_unobserved = false;
  };

  [[nodiscard]] std::size_t unsent() const noexcept {
    return backlog_ ? backlog_->pieces.size() + backlog_->tail.size() : 0;
  }

  void copy_in(Bytes& bytes);
  void seal_tail();

  std::unique_ptr<Backlog> backlog_;
  std::uint64_t sent_ = 0;
  /// The last tail's size. The next starts that large, so that it seldom has to grow.
  std::uint32_t tail_hint_ = 0;
};

}  // namespace seine::detail
