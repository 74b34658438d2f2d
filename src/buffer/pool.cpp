#include "buffer/pool.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>

#include "seine/base/error.hpp"
#include "seine/buffer/detail/block.hpp"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

namespace seine::detail {
namespace {

constexpr unsigned smallest_shift = 6;
constexpr unsigned largest_shift = 21;
constexpr std::size_t smallest_class = std::size_t{1} << smallest_shift;
constexpr std::size_t largest_class = std::size_t{1} << largest_shift;
constexpr std::size_t max_cached_bytes = std::size_t{32} << 20;
constexpr std::size_t max_block_size = PTRDIFF_MAX - sizeof(Block);

struct SizeClass {
  Block* free = nullptr;
  std::uint32_t count = 0;
  std::uint32_t fewest_since_trim = 0;
};

struct Pool {
  std::array<SizeClass, largest_shift - smallest_shift + 1> classes;
  std::size_t cached_bytes = 0;
  unsigned users = 0;

  SizeClass& class_of(std::size_t capacity) noexcept {
    return classes[static_cast<unsigned>(std::countr_zero(capacity)) - smallest_shift];
  }

  Block* pop(SizeClass& size_class) noexcept {
    Block* block = size_class.free;
    size_class.free = block->next_free;
    size_class.fewest_since_trim = std::min(size_class.fewest_since_trim, --size_class.count);
    cached_bytes -= block->capacity;
    ASAN_UNPOISON_MEMORY_REGION(block->begin(), block->capacity);
    return block;
  }
};

constinit thread_local Pool this_pool;

/// GCC would otherwise look the address up again for each use.
Pool& pool_here() noexcept { return *in_register(&this_pool); }

[[gnu::noinline]] Block* allocate_from_heap(std::size_t capacity) {
  if (capacity > max_block_size) {
    Error(Errc::out_of_bounds, "a buffer cannot hold " + std::to_string(capacity) + " bytes")
        .raise();
  }
  auto* block = ::new (::operator new(sizeof(Block) + capacity)) Block;
  block->capacity = capacity;
  return block;
}

}  // namespace

Block* allocate_block(std::size_t size) {
  Pool& pool = pool_here();
  if (size > largest_class) return allocate_from_heap(size);
  const auto shift = static_cast<unsigned>(std::bit_width(std::max(size, smallest_class) - 1));
  SizeClass& size_class = pool.classes[shift - smallest_shift];
  if (!size_class.free) return allocate_from_heap(std::size_t{1} << shift);
  Block* block = pool.pop(size_class);
  block->references.store(1, std::memory_order_relaxed);
  return block;
}

void free_block(Block* block) noexcept {
  Pool& pool = pool_here();
  if (block->release_foreign) return block->release_foreign(block);
  if (pool.users == 0 || block->capacity > largest_class ||
      pool.cached_bytes + block->capacity > max_cached_bytes) {
    return ::operator delete(block);
  }
  SizeClass& size_class = pool.class_of(block->capacity);
  block->next_free = std::exchange(size_class.free, block);
  ++size_class.count;
  pool.cached_bytes += block->capacity;
  ASAN_POISON_MEMORY_REGION(block->begin(), block->capacity);
}

namespace pool {

void open() noexcept { ++this_pool.users; }

void close() noexcept {
  if (--this_pool.users > 0) return;
  for (SizeClass& size_class : this_pool.classes) {
    while (size_class.free) ::operator delete(this_pool.pop(size_class));
  }
}

void trim() noexcept {
  for (SizeClass& size_class : this_pool.classes) {
    for (std::uint32_t unused = size_class.fewest_since_trim; unused > 0; --unused) {
      ::operator delete(this_pool.pop(size_class));
    }
    size_class.fewest_since_trim = size_class.count;
  }
}

std::size_t cached_bytes() noexcept { return this_pool.cached_bytes; }

}  // namespace pool
}  // namespace seine::detail
