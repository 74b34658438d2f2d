#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace seine {

/// Shows the first `limit` of `bytes`, 16 to a line, and then how many were left out.
///
///     std::cout << hex_dump(data.span());
///     // 00000000  48 65 6c 6c 6f 0d 0a                              |Hello..|
///
/// Each line ends with LF and is otherwise printable ASCII. Any thread.
[[nodiscard]] std::string hex_dump(std::span<const std::byte> bytes, std::size_t limit = SIZE_MAX);

}  // namespace seine
