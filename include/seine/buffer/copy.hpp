#pragma once

#include <cstddef>

#include "seine/buffer/detail/block.hpp"

namespace seine {

/// `memcpy` that makes no call for up to 128 bytes, and takes null with a size of zero. It is for
/// filling the room that `Buffer::prepare` or `write_in_place` gives. Any thread.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from,
                                              std::size_t size) noexcept {
  detail::copy_bytes(to, from, size);
}

}  // namespace seine
