// What the budgets count beside the calls that can be made to fail. It needs glibc.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <cstdlib>

#include "budgets/meter.hpp"

namespace seine::test {
namespace {

void note(std::string_view name) { injector::error_for({name}); }

template <class Lock>
auto next_definition(const char* name) {
  return reinterpret_cast<int (*)(Lock*)>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

SEINE_WRAP(eventfd_write, int, (int event, eventfd_t count)) {
  note("eventfd_write");
  return real_eventfd_write(event, count);
}

SEINE_WRAP(sched_yield, int, ()) {
  note("sched_yield");
  return real_sched_yield();
}

// These replace glibc's, since the linker cannot wrap the calls of a shared library.
// NOLINTBEGIN(readability-identifier-naming): glibc's names
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* memory, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept {
  note(allocation);
  return __libc_malloc(size);
}

void* calloc(std::size_t count, std::size_t size) noexcept {
  note(allocation);
  return __libc_calloc(count, size);
}

void* realloc(void* memory, std::size_t size) noexcept {
  note(allocation);
  return __libc_realloc(memory, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  note(allocation);
  return __libc_memalign(alignment, size);
}

int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory ? 0 : ENOMEM;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static const auto real = next_definition<pthread_mutex_t>("pthread_mutex_lock");
  note(locking);
  return real(mutex);
}

int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  static const auto real = next_definition<pthread_rwlock_t>("pthread_rwlock_rdlock");
  note(locking);
  return real(lock);
}

int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  static const auto real = next_definition<pthread_rwlock_t>("pthread_rwlock_wrlock");
  note(locking);
  return real(lock);
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace seine::test
