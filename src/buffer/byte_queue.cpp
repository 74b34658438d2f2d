#include "seine/buffer/byte_queue.hpp"

#include <memory>

namespace seine {

ByteQueue& ByteQueue::operator=(ByteQueue&& other) noexcept {
  ByteQueue(std::move(other)).swap(*this);
  return *this;
}

void ByteQueue::push(Bytes bytes) {
  if (bytes.empty()) return;
  if (empty()) {
    size_ = bytes.size();
    single_ = std::move(bytes);
    last_ = 1;
    return;
  }
  if (!block_ || (last_ + std::size_t{1}) * sizeof(Bytes) > block_->capacity) make_room();
  size_ += bytes.size();
  std::construct_at(slots() + last_++, std::move(bytes));
}

Bytes ByteQueue::pop(std::size_t limit) {
  if (empty()) return {};
  Bytes& first = slots()[first_];
  const bool whole = first.size() <= limit;
  Bytes piece = whole ? std::move(first) : first.take(limit);
  size_ -= piece.size();
  if (whole) drop_first();
  return piece;
}

void ByteQueue::skip(std::size_t length) {
  detail::check_bounds(0, length, size_);
  size_ -= length;
  while (length > 0) {
    Bytes& first = slots()[first_];
    if (length < first.size()) return first.skip(length);
    length -= first.size();
    drop_first();
  }
}

void ByteQueue::clear() noexcept {
  size_ = 0;
  while (last_ > 0) drop_first();
}

void ByteQueue::make_room() {
  const std::uint32_t count = last_ - first_;
  detail::Block* block = detail::allocate_block((count + std::size_t{1}) * 2 * sizeof(Bytes));
  std::uninitialized_move_n(slots() + first_, count, reinterpret_cast<Bytes*>(block->begin()));
  if (block_) {
    std::destroy_n(slots() + first_, count);
    detail::free_block(block_);
  }
  block_ = block;
  first_ = 0;
  last_ = count;
}

void ByteQueue::drop_first() noexcept {
  if (block_) {
    std::destroy_at(slots() + first_);
    if (++first_ < last_) return;
    detail::free_block(std::exchange(block_, nullptr));
  } else {
    single_ = {};
  }
  first_ = last_ = 0;
}

void ByteQueue::swap(ByteQueue& other) noexcept {
  std::swap(single_, other.single_);
  std::swap(block_, other.block_);
  std::swap(size_, other.size_);
  std::swap(first_, other.first_);
  std::swap(last_, other.last_);
}

}  // namespace seine
