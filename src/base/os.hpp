#pragma once

// The operating system's socket headers, and the little that `base` asks of it.

#include <string>
#include <system_error>

#include "seine/base/descriptor.hpp"

#ifdef _WIN32
#include "base/windows/os.hpp"
#else
#include "base/posix/os.hpp"
#endif

namespace seine::detail {

void close_handle(NativeHandle handle) noexcept;

/// Gives the system the pages that the heap has free, where the heap does not do that by itself.
void release_free_pages() noexcept;

/// The text of any error code.
std::string message_of(std::error_code code);

}  // namespace seine::detail
