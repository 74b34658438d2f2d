#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "seine/buffer/bytes.hpp"

namespace seine {

/// A first-in, first-out sequence of `Bytes`, which it neither joins nor copies.
///
///     queue.push(std::move(data));
///     while (!queue.empty()) send(queue.pop(1400));
///
/// It keeps the memory of its pieces alive. An empty queue holds no memory, and a single piece
/// needs none. Only `skip` fails, or a lack of memory. Move-only; one thread at a time.
class ByteQueue {
 public:
  /// An empty queue.
  ByteQueue() noexcept = default;
  ByteQueue(ByteQueue&& other) noexcept { swap(other); }
  ByteQueue& operator=(ByteQueue&& other) noexcept;
  ~ByteQueue() {
    if (block_) clear();
  }

  /// The number of bytes in all the pieces.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Whether it has no piece.
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  /// The pieces, oldest first. Any change to the queue invalidates the span, but not their bytes.
  [[nodiscard]] std::span<const Bytes> pieces() const noexcept {
    return {const_cast<ByteQueue*>(this)->slots() + first_, last_ - first_};
  }

  /// Appends a piece, unless it is empty.
  void push(Bytes bytes);

  /// Removes the first piece, or its first `limit` bytes. An empty queue gives empty bytes.
  Bytes pop(std::size_t limit = SIZE_MAX);

  /// Drops the first `length` bytes. Throws `Errc::out_of_bounds` if there are fewer.
  void skip(std::size_t length);

  /// Drops all the pieces, and frees its own memory.
  void clear() noexcept;

 private:
  [[nodiscard]] Bytes* slots() noexcept {
    return block_ ? reinterpret_cast<Bytes*>(block_->begin()) : &single_;
  }

  void make_room();
  void drop_first() noexcept;
  void swap(ByteQueue& other) noexcept;

  /// The only slot while there is no block of them.
  Bytes single_;
  detail::Block* block_ = nullptr;
  std::size_t size_ = 0;
  std::uint32_t first_ = 0;
  std::uint32_t last_ = 0;
};

}  // namespace seine
