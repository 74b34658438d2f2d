#include "simulation/heap.hpp"

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZER_OWNS_THE_HEAP
#endif
#endif

#ifdef SANITIZER_OWNS_THE_HEAP

#include <sanitizer/allocator_interface.h>

std::size_t seine::test::live_heap_bytes() noexcept {
  return __sanitizer_get_current_allocated_bytes();
}

#else

#include <malloc.h>

#include <cstdlib>
#include <new>

namespace {
/// These tests have one thread.
std::size_t live_bytes = 0;
}  // namespace

std::size_t seine::test::live_heap_bytes() noexcept { return live_bytes; }

void* operator new(std::size_t size) {
  void* const memory = std::malloc(size);
  if (!memory) throw std::bad_alloc();
  live_bytes += ::malloc_usable_size(memory);
  return memory;
}

void operator delete(void* memory) noexcept {
  live_bytes -= ::malloc_usable_size(memory);
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }

#endif
