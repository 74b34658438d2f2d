#pragma once

#include <system_error>

namespace seine::io {

/// Whether the kernel lacked the memory for a call, or the room to watch one more descriptor. That
/// says nothing about the socket, and the same call may work later.
inline bool is_shortage(std::error_code error) noexcept {
  return error == std::errc::not_enough_memory || error == std::errc::no_buffer_space ||
         error == std::errc::no_space_on_device;
}

}  // namespace seine::io
