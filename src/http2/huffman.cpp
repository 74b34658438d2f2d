#include "huffman.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace seine::http2::detail {
namespace {

struct HuffmanCode {
  std::uint16_t bits = 0;
  std::uint8_t size = 0;
};

/// The code of RFC 7541, appendix B, is canonical, so the symbols of each size give it. A text with
/// one of more than 15 bits, which has the size zero here, goes as it is.
constexpr auto huffman_codes = [] {
  using namespace std::string_view_literals;
  constexpr std::uint8_t shortest = 5;
  constexpr std::array symbols_by_size{"012aceiost"sv,
                                       " %-./3456789=A_bdfghlmnpru"sv,
                                       ":BCDEFGHIJKLMNOPQRSTUVWYjkqvwxyz"sv,
                                       "&*,;XZ"sv,
                                       ""sv,
                                       "!\"()?"sv,
                                       "'+|"sv,
                                       "#>"sv,
                                       "\0$@[]~"sv,
                                       "^}"sv,
                                       "<`{"sv};
  std::array<HuffmanCode, 256> codes{};
  HuffmanCode next{.size = shortest};
  for (const std::string_view symbols : symbols_by_size) {
    for (const char symbol : symbols) {
      codes[static_cast<unsigned char>(symbol)] = next;
      ++next.bits;
    }
    next.bits = static_cast<std::uint16_t>(next.bits << 1);
    ++next.size;
  }
  return codes;
}();

}  // namespace

std::size_t huffman_size(std::string_view text) noexcept {
  std::size_t bits = 0;
  for (const char symbol : text) {
    const std::size_t size = huffman_codes[static_cast<unsigned char>(symbol)].size;
    if (size == 0) return text.size();
    bits += size;
  }
  return std::min((bits + 7) / 8, text.size());
}

void write_huffman(Buffer& out, std::string_view text) {
  const std::span<std::byte> room = out.prepare(text.size());
  std::size_t written = 0;
  std::uint32_t pending = 0;
  unsigned pending_size = 0;
  for (const char symbol : text) {
    const HuffmanCode code = huffman_codes[static_cast<unsigned char>(symbol)];
    pending = pending << code.size | code.bits;
    for (pending_size += code.size; pending_size >= 8; pending_size -= 8) {
      room[written++] = static_cast<std::byte>(pending >> (pending_size - 8) & 0xff);
    }
  }
  // The padding is all ones.
  if (pending_size > 0) {
    room[written++] = static_cast<std::byte>((pending << 8 | 0xff) >> pending_size & 0xff);
  }
  out.commit(written);
}

}  // namespace seine::http2::detail
