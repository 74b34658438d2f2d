// The allocations that can be made to fail.

#include <algorithm>
#include <cstdlib>
#include <new>

#include <seine/buffer/detail/block.hpp>

#include "faults/injector.hpp"

namespace seine::test {
namespace {

void* allocate(std::size_t size, std::size_t alignment, const void* site) {
  void* memory = nullptr;
  if (injector::error_for({allocation, site}) != 0 ||
      ::posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), size) != 0) {
    throw std::bad_alloc();
  }
  injector::count_memory(1);
  return memory;
}

void release(void* memory) noexcept {
  if (memory) injector::count_memory(-1);
  std::free(memory);
}

}  // namespace

// seine::detail::allocate_block, which fails here even if the pool happens to have a block.
SEINE_WRAP(_ZN5seine6detail14allocate_blockEm, detail::Block*, (std::size_t size)) {
  if (injector::error_for({allocation, __builtin_return_address(0)}) != 0) throw std::bad_alloc();
  const Spared counted_already;
  return real__ZN5seine6detail14allocate_blockEm(size);
}

}  // namespace seine::test

// The standard library's other forms call these.

void* operator new(std::size_t size) {
  return seine::test::allocate(size, 1, __builtin_return_address(0));
}

void* operator new(std::size_t size, std::align_val_t alignment) {
  return seine::test::allocate(size, static_cast<std::size_t>(alignment),
                               __builtin_return_address(0));
}

void operator delete(void* memory) noexcept { seine::test::release(memory); }

void operator delete(void* memory, std::size_t /*size*/) noexcept { seine::test::release(memory); }

void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  seine::test::release(memory);
}

void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  seine::test::release(memory);
}
