#include "compress/magic.hpp"

#include <algorithm>
#include <array>

namespace seine::detail {
namespace {

struct Magic {
  [[nodiscard]] bool begins_with(std::string_view start) const noexcept {
    if (start.empty()) return true;
    return (start[0] & ~free_bits) == bytes[0] && bytes.substr(1).starts_with(start.substr(1));
  }

  std::string_view format;
  std::string_view bytes;
  /// The bits of the first byte that may have any value.
  int free_bits = 0;
};

constexpr auto magics = std::to_array<Magic>({
    {"gzip", "\x1f\x8b"},
    // Zlib's header has no magic number, but nearly always is one of these.
    {"deflate", "\x78\x01"},
    {"deflate", "\x78\x5e"},
    {"deflate", "\x78\x9c"},
    {"deflate", "\x78\xda"},
    {"zstd", "\x28\xb5\x2f\xfd"},
    {"zstd", "\x50\x2a\x4d\x18", 0x0f},  // A skippable frame.
    {"xz", "\xfd\x37\x7a\x58"},
    {"bzip2", "BZh"},
    {"lz4", "\x04\x22\x4d\x18"},
    {"zip", "PK\x03\x04"},
});

}  // namespace

bool is_partial_magic(std::string_view start) noexcept {
  return std::ranges::any_of(magics, [&](const Magic& magic) {
    return start.size() < magic.bytes.size() && magic.begins_with(start);
  });
}

std::string_view format_with_magic(std::string_view start) noexcept {
  for (const Magic& magic : magics) {
    if (start.size() == magic.bytes.size() && magic.begins_with(start)) return magic.format;
  }
  return {};
}

bool agrees_with_magic(std::string_view start, compress::Format format) noexcept {
  return std::ranges::any_of(magics, [&](const Magic& magic) {
    return magic.format == to_string(format) && magic.begins_with(start);
  });
}

}  // namespace seine::detail
