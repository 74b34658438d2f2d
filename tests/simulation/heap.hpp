#pragma once

#include <cstddef>

namespace seine::test {

/// The bytes that this program has allocated and not freed. Without a sanitizer, only those of
/// `operator new` count.
std::size_t live_heap_bytes() noexcept;

}  // namespace seine::test
