#include "channel/outbound_queue.hpp"

#include <algorithm>

#include "seine/channel/channel_state.hpp"

namespace seine::detail {
namespace {

constexpr std::size_t max_tail = std::size_t{64} << 10;

}  // namespace

void OutboundQueue::add(Bytes bytes, Completion& done) {
  if (bytes.size() <= max_copied_write || (bytes.is_sparse() && bytes.size() <= max_tail)) {
    copy_in(bytes.span());
  } else {
    seal_tail();
    bytes.compact();
    if (largest_ > 0) largest_ = std::max(largest_, bytes.size());
    pieces_.push(std::move(bytes));
  }
  if (!done) return;
  CompletionNode* node = std::exchange(done.node_, nullptr);
  node->end = end();
  (first_ ? last_->next : first_) = node;
  last_ = node;
  ++waiting_;
}

void OutboundQueue::copy_in(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  if (tail_.size() + bytes.size() > max_tail) seal_tail();
  // One byte more, since the write window never fills the tail to its end.
  if (tail_.capacity() == 0) tail_.reserve(std::min(tail_hint_ + std::size_t{1}, max_tail));
  tail_.write(bytes);
}

void OutboundQueue::seal_tail() {
  if (tail_.empty()) return;
  tail_hint_ = static_cast<std::uint32_t>(tail_.size());
  pieces_.push(tail_.freeze());
}

std::size_t OutboundQueue::largest() noexcept {
  if (largest_ == 0) {
    for (const Bytes& piece : pieces_.pieces()) largest_ = std::max(largest_, piece.size());
  }
  return largest_;
}

const ByteQueue& OutboundQueue::pieces_to_send() {
  if (sendable() > pieces_.size()) seal_tail();
  return pieces_;
}

void OutboundQueue::consume(std::size_t count) {
  if (count == 0) return;
  pieces_.skip(count);
  sent_ += count;
  largest_ = 0;
}

Completion OutboundQueue::pop() noexcept {
  Completion completion;
  completion.node_ = std::exchange(first_, first_->next);
  --waiting_;
  return completion;
}

Completion OutboundQueue::pop_due() noexcept {
  if (!first_ || first_->end > sent_) return {};
  settled_ = std::max(settled_, first_->end);
  return pop();
}

ByteQueue OutboundQueue::discard() noexcept {
  std::uint64_t observed_up_to = sent_;
  for (const CompletionNode* node = first_; node; node = node->next) {
    if (node->observed) observed_up_to = std::max(observed_up_to, node->end);
  }
  lost_unobserved_ |= end() > observed_up_to;
  tail_ = {};
  settled_ = flushed_ = sent_;
  largest_ = 0;
  return std::move(pieces_);
}

bool OutboundQueue::fail_all(const Error& error) noexcept {
  const bool unobserved = std::exchange(lost_unobserved_, false);
  // A completion may write again, and that write is not among these.
  CompletionNode* node = std::exchange(first_, nullptr);
  waiting_ = 0;
  for (const std::uint64_t sent = sent_; node;) {
    Completion completion;
    completion.node_ = std::exchange(node, node->next);
    completion.finish(completion.node_->end <= sent ? Result<void>() : failure(error));
  }
  return unobserved;
}

}  // namespace seine::detail
