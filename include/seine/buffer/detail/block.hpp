#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>

#pragma GCC visibility push(default)

namespace seine::detail {

/// Counted memory behind `Buffer` and `Bytes`. A pooled block's bytes follow its header.
struct alignas(16) Block {
  std::atomic<std::uint64_t> references{1};
  std::size_t capacity = 0;
  /// Set for foreign memory, which is never written to.
  void (*release_foreign)(Block*) noexcept = nullptr;
  Block* next_free = nullptr;

  std::byte* begin() noexcept { return reinterpret_cast<std::byte*>(this + 1); }
  std::byte* end() noexcept { return begin() + capacity; }
};

/// A block of at least `size` bytes with one reference, from this loop's pool if there is one.
Block* allocate_block(std::size_t size);
void free_block(Block* block) noexcept;
void release_shared(Block* block) noexcept;

/// References to one block that this thread took in advance; see `SliceBatch`.
struct SpareReferences {
  Block* block = nullptr;
  std::uint64_t count = 0;
};

inline constinit thread_local SpareReferences spare_references;

[[gnu::always_inline]] inline void retain(Block* block) noexcept {
  if (block == spare_references.block) [[likely]] {
    --spare_references.count;
  } else {
    block->references.fetch_add(1, std::memory_order_relaxed);
  }
}

[[gnu::always_inline]] inline void release(Block* block) noexcept {
  if (block == spare_references.block) [[likely]] {
    ++spare_references.count;
  } else {
    release_shared(block);
  }
}

/// Keeps the compiler from moving `value` in a vector with its neighbour. A CPU cannot forward two
/// recent stores to one wider load, and that stall costs more than the rest of a pipeline's hop.
template <class T>
inline T in_register(T value) noexcept {
  asm("" : "+r"(value));
  return value;
}

/// Gives a class its memory from the pool, so that a warm loop makes one without allocating.
struct Pooled {
  static void* operator new(std::size_t size) { return allocate_block(size)->begin(); }
  static void* operator new(std::size_t size, std::align_val_t alignment) {
    return ::operator new(size, alignment);
  }
  static void operator delete(void* object) noexcept {
    free_block(static_cast<Block*>(object) - 1);
  }
  static void operator delete(void* object, std::align_val_t alignment) noexcept {
    ::operator delete(object, alignment);
  }
};

/// The same for `std::allocate_shared`.
template <class T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <class Other>
  PoolAllocator(const PoolAllocator<Other>& /*other*/) noexcept {}

  T* allocate(std::size_t count) {
    static_assert(alignof(T) <= alignof(Block), "pooled memory cannot be over-aligned");
    return static_cast<T*>(Pooled::operator new(count * sizeof(T)));
  }
  void deallocate(T* memory, std::size_t /*count*/) noexcept { Pooled::operator delete(memory); }
  bool operator==(const PoolAllocator&) const = default;
};

template <std::size_t Width>
[[gnu::always_inline]] inline void copy_both_ends(std::byte* to, const std::byte* from,
                                                  std::size_t size) noexcept {
  std::memcpy(to, from, Width);
  std::memcpy(to + size - Width, from + size - Width, Width);
}

/// `memcpy` that makes no call for short lengths, and takes null with a length of zero.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from,
                                              std::size_t size) noexcept {
  if (__builtin_constant_p(size)) {
    if (size > 0) std::memcpy(to, from, size);
    return;
  }
  // Where the source is a small array, GCC would warn of the branches for sizes that it cannot
  // have. A pragma against that is lost in a precompiled header.
  from = in_register(from);
  if (size >= 16) {
    if (size <= 32) return copy_both_ends<16>(to, from, size);
    if (size <= 64) return copy_both_ends<32>(to, from, size);
    if (size <= 128) return copy_both_ends<64>(to, from, size);
    std::memcpy(to, from, size);
  } else if (size >= 4) {
    if (size >= 8) return copy_both_ends<8>(to, from, size);
    copy_both_ends<4>(to, from, size);
  } else if (size > 0) {
    to[0] = from[0];
    to[size / 2] = from[size / 2];
    to[size - 1] = from[size - 1];
  }
}

}  // namespace seine::detail

#pragma GCC visibility pop
