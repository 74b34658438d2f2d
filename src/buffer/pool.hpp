#pragma once

#include <cstddef>

/// Each thread that runs a loop keeps freed blocks in size classes. A block belongs to no thread:
/// it joins the pool of whichever thread frees it, or goes back to the heap if that has none or it
/// is full. So blocks may cross threads and outlive their loop, and the pool needs no lock.
namespace seine::detail::pool {

/// Starts and ends this thread's pool. Calls nest.
void open() noexcept;
void close() noexcept;

/// Frees the blocks that have lain unused since the last call.
void trim() noexcept;

/// The bytes that this thread's pool holds.
std::size_t cached_bytes() noexcept;

}  // namespace seine::detail::pool
