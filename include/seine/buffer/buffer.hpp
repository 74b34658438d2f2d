#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seine/buffer/bytes.hpp"

namespace seine {

/// Bytes being written, in pooled memory that grows as needed.
///
///     Buffer reply;
///     reply.write<std::uint16_t>(5).write("hello");
///     ctx.write(std::move(reply));
///
/// A size that cannot be represented throws `Errc::out_of_bounds`. It owns its memory. Move-only;
/// one thread at a time.
class Buffer {
 public:
  /// An empty buffer, which holds no memory yet.
  Buffer() noexcept = default;

  /// An empty buffer with room for at least `capacity` bytes.
  explicit Buffer(std::size_t capacity) {
    if (capacity == 0) return;
    block_ = detail::allocate_block(capacity);
    data_ = block_->begin();
    capacity_ = block_->capacity;
  }

  /// Continues after `bytes`, with room for `room` more. It takes over their memory if that has the
  /// room and nothing else refers to it, and otherwise copies. If it throws, they are unchanged.
  explicit Buffer(Bytes&& bytes, std::size_t room = 0);
  /// Continues after a copy of `bytes`.
  explicit Buffer(const Bytes& bytes, std::size_t room = 0) : Buffer(Bytes(bytes), room) {}

  Buffer(Buffer&& other) noexcept { swap(other); }

  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }

  ~Buffer() {
    if (block_) detail::free_block(block_);
  }

  /// How many bytes have been written.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Whether none have.
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  /// The size that it can reach without growing.
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

  /// The bytes written so far. Growing invalidates both views.
  ///@{
  [[nodiscard]] std::span<std::byte> span() noexcept { return {data_, size_}; }
  [[nodiscard]] std::string_view view() const noexcept {
    return {reinterpret_cast<const char*>(data_), size_};
  }
  ///@}

  /// Makes room for `length` more bytes.
  void reserve(std::size_t length) {
    if (length > capacity_ - size_) grow(length, {});
  }

  /// Appends bytes, which may be this buffer's own.
  ///@{
  Buffer& write(std::span<const std::byte> bytes) {
    if (bytes.size() > capacity_ - size_) {
      grow(bytes.size(), bytes);
    } else {
      detail::copy_bytes(data_ + size_, bytes.data(), bytes.size());
      size_ += bytes.size();
    }
    return *this;
  }
  Buffer& write(std::string_view text) { return write(std::as_bytes(std::span(text))); }
  Buffer& write(const Bytes& bytes) { return write(bytes.span()); }
  ///@}

  /// Appends an integer. The type must be named, since it decides the width on the wire.
  template <WireInteger T>
  Buffer& write(std::type_identity_t<T> value, ByteOrder order = ByteOrder::big) {
    reserve(sizeof(T));
    detail::store<T>(data_ + size_, value, order);
    size_ += sizeof(T);
    return *this;
  }

  /// Appends an unsigned LEB128 varint.
  Buffer& write_varint(std::uint64_t value);

  /// Appends `length` zero bytes.
  Buffer& write_zeros(std::size_t length);

  /// Overwrites an integer that is already written, such as a length that was not yet known.
  template <WireInteger T>
  void set(std::size_t offset, std::type_identity_t<T> value, ByteOrder order = ByteOrder::big) {
    detail::check_bounds(offset, sizeof(T), size_);
    detail::store<T>(data_ + offset, value, order);
  }

  /// Room for at least `length` bytes, for a function such as `read` or `inflate` to fill.
  /// It is not cleared: never read it, and `commit` only what was filled.
  [[nodiscard]] std::span<std::byte> prepare(std::size_t length) {
    reserve(length);
    return {data_ + size_, capacity_ - size_};
  }

  /// Appends the first `length` bytes of the room that `prepare` gave.
  void commit(std::size_t length) {
    detail::check_bounds(size_, length, capacity_);
    size_ += length;
  }

  /// Forgets the contents and keeps the memory.
  void clear() noexcept { size_ = 0; }

  /// Turns the contents into `Bytes` without copying, and leaves the buffer empty.
  [[nodiscard]] Bytes freeze() noexcept {
    capacity_ = 0;
    return {std::exchange(block_, nullptr), std::exchange(data_, nullptr), std::exchange(size_, 0)};
  }

 private:
  /// Moves to a block with room for `length` more bytes, and appends `suffix` on the way.
  void grow(std::size_t length, std::span<const std::byte> suffix);

  void swap(Buffer& other) noexcept {
    std::swap(block_, other.block_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  detail::Block* block_ = nullptr;
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace seine
