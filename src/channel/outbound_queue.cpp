#include "channel/outbound_queue.hpp"

#include <algorithm>

#include "seine/channel/detail/channel_state.hpp"

namespace seine::detail {
namespace {

constexpr std::size_t max_tail = std::size_t{64} << 10;

}  // namespace

void OutboundQueue::add(Bytes&& bytes, Completion& done) {
  // The release of adopted memory may use the channel, so it must wait until `done` is in place.
  const Bytes kept = done ? bytes : Bytes();
  if (!backlog_) backlog_ = std::make_unique<Backlog>(sent_);
  Backlog& backlog = *backlog_;
  if (bytes.size() <= max_copied_write || (bytes.is_sparse() && bytes.size() <= max_tail)) {
    copy_in(bytes);
  } else {
    seal_tail();
    bytes.compact();
    if (backlog.largest > 0) backlog.largest = std::max(backlog.largest, bytes.size());
    backlog.pieces.push(std::move(bytes));
  }
  if (!done) return;
  CompletionNode* node = std::exchange(done.node_, nullptr);
  node->end = end();
  (backlog.first ? backlog.last->next : backlog.first) = node;
  backlog.last = node;
  ++backlog.waiting;
}

void OutboundQueue::copy_in(Bytes& bytes) {
  Buffer& tail = backlog_->tail;
  if (bytes.empty()) return;
  if (tail.size() + bytes.size() > max_tail) seal_tail();
  if (tail.capacity() == 0) {
    // It is likely to stay alone, so its memory will do.
    if (tail_hint_ <= bytes.size() && !bytes.is_sparse()) {
      tail = Buffer(std::move(bytes));
      return;
    }
    // One byte more, since the write window never fills the tail to its end.
    tail = Buffer(std::max(std::min(tail_hint_ + std::size_t{1}, max_tail), bytes.size()));
  }
  tail.write(bytes);
  bytes = {};
}

void OutboundQueue::seal_tail() {
  Buffer& tail = backlog_->tail;
  if (tail.empty()) return;
  tail_hint_ = static_cast<std::uint32_t>(tail.size());
  backlog_->pieces.push(tail.freeze());
}

std::size_t OutboundQueue::largest() noexcept {
  if (!backlog_) return 0;
  std::size_t& known = backlog_->largest;
  if (known == 0) {
    for (const Bytes& piece : backlog_->pieces.pieces()) known = std::max(known, piece.size());
  }
  return known;
}

const ByteQueue& OutboundQueue::pieces_to_send() {
  if (sendable() > backlog_->pieces.size()) seal_tail();
  return backlog_->pieces;
}

void OutboundQueue::consume(std::size_t count) {
  if (count == 0) return;
  backlog_->pieces.skip(count);
  backlog_->largest = 0;
  sent_ += count;
}

Completion OutboundQueue::pop_due() noexcept {
  Completion due;
  if (!backlog_ || !backlog_->first || backlog_->first->end > sent_) return due;
  Backlog& backlog = *backlog_;
  backlog.settled = std::max(backlog.settled, backlog.first->end);
  due.node_ = std::exchange(backlog.first, backlog.first->next);
  --backlog.waiting;
  return due;
}

void OutboundQueue::settle_sent() noexcept {
  if (!backlog_) return;
  backlog_->settled = sent_;
  if (empty() && !backlog_->lost_unobserved) backlog_.reset();
}

ByteQueue OutboundQueue::discard() noexcept {
  if (!backlog_) return {};
  Backlog& backlog = *backlog_;
  std::uint64_t observed_up_to = sent_;
  for (const CompletionNode* node = backlog.first; node; node = node->next) {
    if (node->observed) observed_up_to = std::max(observed_up_to, node->end);
  }
  backlog.lost_unobserved |= end() > observed_up_to;
  backlog.tail = {};
  backlog.settled = backlog.flushed = sent_;
  backlog.largest = 0;
  return std::move(backlog.pieces);
}

bool OutboundQueue::fail_all(const Error& error) noexcept {
  if (!backlog_) return false;
  const bool unobserved = std::exchange(backlog_->lost_unobserved, false);
  // A completion may write again, and that write is not among these.
  CompletionNode* node = std::exchange(backlog_->first, nullptr);
  backlog_->waiting = 0;
  settle_sent();
  for (const std::uint64_t sent = sent_; node;) {
    Completion completion;
    completion.node_ = std::exchange(node, node->next);
    completion.finish(completion.node_->end <= sent ? Result<void>() : failure(error));
  }
  return unobserved;
}

}  // namespace seine::detail
