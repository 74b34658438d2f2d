#pragma once

#include <cstddef>
#include <new>

namespace seine::http2::detail {

/// As their namesakes, but small sizes come from the loop's pool of buffers. The
/// heap is slow when hundreds of them come and go together.
void* pool_malloc(std::size_t size) noexcept;
void* pool_realloc(void* memory, std::size_t size) noexcept;
void pool_free(void* memory) noexcept;

template <class T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() noexcept = default;
  template <class Other>
  explicit PoolAllocator(const PoolAllocator<Other>& /*other*/) noexcept {}

  T* allocate(std::size_t count) {
    void* const memory = pool_malloc(count * sizeof(T));
    if (!memory) throw std::bad_alloc();
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t /*count*/) noexcept { pool_free(memory); }

  bool operator==(const PoolAllocator&) const noexcept = default;
};

}  // namespace seine::http2::detail
