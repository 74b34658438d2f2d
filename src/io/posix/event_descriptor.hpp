#pragma once

#include <sys/eventfd.h>

#include "io/posix/system_error.hpp"
#include "seine/base/descriptor.hpp"

namespace seine::io {

/// An eventfd, which another thread or a signal handler can make readable.
inline Result<Descriptor> open_event_descriptor() {
  Descriptor descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!descriptor) return system_failure("eventfd");
  return descriptor;
}

}  // namespace seine::io
