#include "seine/handler/hex_dump.hpp"

#include <algorithm>
#include <string_view>

namespace seine {
namespace {

constexpr std::size_t row_size = 16;

void append_hex(std::string& text, std::uint64_t value, int digits) {
  for (int shift = 4 * (digits - 1); shift >= 0; shift -= 4) {
    text += "0123456789abcdef"[(value >> shift) % 16];
  }
}

void append_row(std::string& text, std::uint64_t offset, std::span<const std::byte> row) {
  append_hex(text, offset, offset > UINT32_MAX ? 16 : 8);
  for (std::size_t i = 0; i < row_size; ++i) {
    text += i % 8 == 0 ? "  " : " ";
    if (i < row.size()) {
      append_hex(text, std::to_integer<std::uint64_t>(row[i]), 2);
    } else {
      text += "  ";
    }
  }
  text += "  |";
  for (const std::byte byte : row) {
    const auto code = std::to_integer<unsigned char>(byte);
    text += code >= ' ' && code <= '~' ? static_cast<char>(code) : '.';
  }
  text += "|\n";
}

}  // namespace

std::string hex_dump(std::span<const std::byte> bytes, std::size_t limit) {
  const std::size_t shown = std::min(bytes.size(), limit);
  std::string text;
  for (std::size_t offset = 0; offset < shown; offset += row_size) {
    append_row(text, offset, bytes.subspan(offset, std::min(row_size, shown - offset)));
  }
  if (shown < bytes.size()) text += "... and " + std::to_string(bytes.size() - shown) + " more\n";
  return text;
}

}  // namespace seine
