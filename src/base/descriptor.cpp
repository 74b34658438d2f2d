#include "seine/base/descriptor.hpp"

#include <unistd.h>

namespace seine {

Descriptor::~Descriptor() {
  // Never retried: after EINTR the number is already free, and may be someone else's.
  if (handle_ >= 0) ::close(handle_);
}

}  // namespace seine
