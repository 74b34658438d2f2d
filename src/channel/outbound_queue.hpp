#pragma once

#include <cstdint>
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
  OutboundQueue() noexcept = default;
  OutboundQueue(const OutboundQueue&) = delete;
  OutboundQueue& operator=(const OutboundQueue&) = delete;

  void add(Bytes bytes, Completion& done);

  /// Room in the tail buffer, and the way to add what was put there.
  [[nodiscard]] std::span<std::byte> room() { return tail_.prepare(0); }
  void commit_up_to(const std::byte* end) {
    tail_.commit(static_cast<std::size_t>(end - room().data()));
  }

  void flush() noexcept { flushed_ = end(); }

  [[nodiscard]] std::size_t sendable() const noexcept { return flushed_ - sent_; }
  [[nodiscard]] std::size_t unflushed() const noexcept { return end() - flushed_; }
  [[nodiscard]] std::uint64_t sent() const noexcept { return sent_; }
  [[nodiscard]] std::uint64_t end() const noexcept { return sent_ + pieces_.size() + tail_.size(); }
  [[nodiscard]] std::size_t completions() const noexcept { return waiting_; }
  [[nodiscard]] bool empty() const noexcept { return end() == sent_ && !first_; }

  /// The bytes that are not settled, and the pieces and completions that hold them.
  [[nodiscard]] std::size_t unsettled() const noexcept { return end() - settled_; }
  [[nodiscard]] std::size_t entries() const noexcept { return pieces_.pieces().size() + waiting_; }

  /// The bytes that are sent and not settled.
  [[nodiscard]] std::size_t settling() const noexcept { return sent_ - settled_; }

  /// The size of the largest piece.
  std::size_t largest() noexcept;

  /// The pieces, with all of `sendable` in them. They stay in place until `consume`.
  const ByteQueue& pieces_to_send();
  void consume(std::size_t count);

  /// The next completion that is due, or an empty one. The bytes before it are then settled.
  Completion pop_due() noexcept;
  void settle_sent() noexcept { settled_ = sent_; }

  /// Gives up the bytes. Those of a send in progress must be kept alive.
  ByteQueue discard() noexcept;

  /// After `discard`: ends every completion, with `error` unless its bytes were sent. Says whether
  /// bytes were lost without any completion hearing of it.
  bool fail_all(const Error& error) noexcept;

 private:
  void copy_in(std::span<const std::byte> bytes);
  void seal_tail();
  Completion pop() noexcept;

  Buffer tail_;
  ByteQueue pieces_;
  std::uint64_t settled_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t flushed_ = 0;
  CompletionNode* first_ = nullptr;
  CompletionNode* last_ = nullptr;
  std::uint32_t waiting_ = 0;
  /// The last tail's size. The next starts that large, so that it seldom has to grow.
  std::uint32_t tail_hint_ = 0;
  /// Zero when it has to be looked for again.
  std::size_t largest_ = 0;
  bool lost_unobserved_ = false;
};

}  // namespace seine::detail
