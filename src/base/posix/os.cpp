#include "base/os.hpp"

#include <unistd.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace seine::detail {

// Never retried: after EINTR the number is already free, and may be someone else's.
void close_handle(NativeHandle handle) noexcept { ::close(handle); }

void release_free_pages() noexcept {
#ifdef __GLIBC__
  // It shrinks only from its end, which one small object holds in place.
  ::malloc_trim(0);
#endif
}

std::string message_of(std::error_code code) { return code.message(); }

}  // namespace seine::detail
