#include "seine/buffer/buffer.hpp"

#include <algorithm>
#include <cstring>

namespace seine {
namespace {

std::size_t checked_sum(std::size_t size, std::size_t more) {
  detail::check_bounds(size, more, PTRDIFF_MAX);
  return size + more;
}

/// Growing by half keeps appending linear beyond the pool's classes, which double.
std::size_t growth_of(std::size_t size) noexcept { return size / 2; }

}  // namespace

Buffer::Buffer(Bytes&& bytes, std::size_t room) {
  detail::Block* block = bytes.block_;
  const bool is_sole_owner =
      block && !block->release_foreign && block->references.load(std::memory_order_acquire) == 1;
  const std::size_t size = bytes.size();
  if (is_sole_owner && room <= static_cast<std::size_t>(block->end() - bytes.data_) - size) {
    block_ = std::exchange(bytes.block_, nullptr);
    data_ = block->begin() + (bytes.data_ - block->begin());
    size_ = size;
    capacity_ = static_cast<std::size_t>(block->end() - data_);
  } else {
    reserve(checked_sum(size, is_sole_owner ? std::max(room, growth_of(size)) : room));
    write(bytes);
  }
  bytes = {};
}

void Buffer::grow(std::size_t length, std::span<const std::byte> suffix) {
  Buffer larger;
  larger.block_ =
      detail::allocate_block(std::max(checked_sum(size_, length), size_ + growth_of(size_)));
  larger.data_ = larger.block_->begin();
  larger.capacity_ = larger.block_->capacity;
  larger.size_ = size_ + suffix.size();
  detail::copy_bytes(larger.data_, data_, size_);
  detail::copy_bytes(larger.data_ + size_, suffix.data(), suffix.size());
  swap(larger);
}

Buffer& Buffer::write_varint(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) write<std::uint8_t>(static_cast<std::uint8_t>(value | 0x80));
  return write<std::uint8_t>(static_cast<std::uint8_t>(value));
}

Buffer& Buffer::write_zeros(std::size_t length) {
  std::ranges::fill(prepare(length).first(length), std::byte{0});
  size_ += length;
  return *this;
}

}  // namespace seine
