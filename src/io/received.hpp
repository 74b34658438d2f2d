#pragma once

#include <cstddef>

#include "seine/buffer/buffer.hpp"

namespace seine::io {

/// Takes the `count` bytes that the kernel wrote into the empty `block`. A few are copied out, so
/// that they do not pin the block, which stays for the next read. Many take the block with them.
inline Bytes take_received(Buffer& block, std::size_t count) {
  if (count < block.capacity() / 4) return Bytes::copy_of(block.prepare(0).first(count));
  block.commit(count);
  return block.freeze();
}

}  // namespace seine::io
