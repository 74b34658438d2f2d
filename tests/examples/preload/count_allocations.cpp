// Preloaded into a program, this counts its heap allocations in the file that the environment
// variable ALLOCATION_COUNT_FILE names. It needs glibc.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>

namespace {

std::atomic<std::uint64_t>* counter = nullptr;

[[gnu::constructor]] void map_counter() {
  const char* path = std::getenv("ALLOCATION_COUNT_FILE");
  const int file = path ? ::open(path, O_RDWR | O_CLOEXEC) : -1;
  void* memory = ::mmap(nullptr, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) std::abort();
  ::close(file);
  counter = static_cast<std::atomic<std::uint64_t>*>(memory);
}

void* counted(void* memory) {
  if (counter) ++*counter;
  return memory;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): glibc's names
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* memory, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept { return counted(__libc_malloc(size)); }

void* calloc(std::size_t count, std::size_t size) noexcept {
  return counted(__libc_calloc(count, size));
}

void* realloc(void* memory, std::size_t size) noexcept {
  return counted(__libc_realloc(memory, size));
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return counted(__libc_memalign(alignment, size));
}

int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory ? 0 : ENOMEM;
}
}
// NOLINTEND(readability-identifier-naming)
