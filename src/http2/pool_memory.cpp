#include "pool_memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "seine/buffer/buffer.hpp"

namespace seine::http2::detail {
namespace {

/// Past this, the pool's sizes would waste much of what a connection keeps for its whole life.
constexpr std::size_t max_pooled = 1024;

/// In front of each piece of memory. For a pooled one, it is the buffer that both lie in.
struct alignas(std::max_align_t) Header {
  Buffer owner;
};

Header* header_of(void* memory) noexcept { return static_cast<Header*>(memory) - 1; }

/// Returns the memory behind the header.
void* put_header(void* start, Buffer owner) noexcept {
  auto* const header = ::new (start) Header{std::move(owner)};
  return header + 1;
}

/// As `std::realloc`, for memory that is not pooled.
void* from_heap(void* old, std::size_t size) noexcept {
  void* const start = size < SIZE_MAX / 2 ? std::realloc(old, sizeof(Header) + size) : nullptr;
  return start ? put_header(start, {}) : nullptr;
}

}  // namespace

void* pool_malloc(std::size_t size) noexcept try {
  if (size > max_pooled) return from_heap(nullptr, size);
  Buffer buffer(sizeof(Header) + size);
  void* const start = buffer.span().data();
  return put_header(start, std::move(buffer));
} catch (const std::bad_alloc&) {
  return from_heap(nullptr, size);
}

void* pool_realloc(void* memory, std::size_t size) noexcept {
  if (!memory) return pool_malloc(size);
  const std::size_t capacity = header_of(memory)->owner.capacity();
  if (capacity == 0) return from_heap(header_of(memory), size);
  void* const moved = pool_malloc(size);
  if (!moved) return nullptr;
  std::memcpy(moved, memory, std::min(size, capacity - sizeof(Header)));
  pool_free(memory);
  return moved;
}

void pool_free(void* memory) noexcept {
  if (!memory) return;
  const Buffer owner = std::move(header_of(memory)->owner);
  if (owner.capacity() == 0) std::free(header_of(memory));
}

}  // namespace seine::http2::detail
