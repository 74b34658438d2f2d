#include "mask.hpp"

#include <bit>
#include <cstdint>
#include <cstring>

#include "crypto.hpp"

namespace seine::websocket::detail {
namespace {

/// Every 64-bit CPU has registers of this size, and memory cannot feed wider ones much faster.
using Vector [[gnu::vector_size(16)]] = std::uint32_t;

/// Masks as many whole words as are left after `done` bytes, and gives the new count.
template <class Word>
std::size_t copy_words(std::span<const std::byte> from, std::byte* to, std::size_t done,
                       Word key) noexcept {
  for (; from.size() - done >= sizeof(Word); done += sizeof(Word)) {
    Word word;
    std::memcpy(&word, from.data() + done, sizeof word);
    word ^= key;
    std::memcpy(to + done, &word, sizeof word);
  }
  return done;
}

}  // namespace

MaskKey copy_masked(std::span<const std::byte> from, std::byte* to, MaskKey key) noexcept {
  const auto word = std::bit_cast<std::uint32_t>(key);
  std::size_t done = copy_words(from, to, 0, Vector{word, word, word, word});
  done = copy_words(from, to, done, word);
  for (; done < from.size(); ++done) to[done] = from[done] ^ key[done % 4];
  return {key[done % 4], key[(done + 1) % 4], key[(done + 2) % 4], key[(done + 3) % 4]};
}

MaskKey random_mask_key() {
  // One call to the generator costs more than masking a short message.
  thread_local std::array<MaskKey, 256> keys;
  thread_local std::size_t left = 0;
  if (left == 0) {
    fill_randomly(std::as_writable_bytes(std::span(keys)));
    left = keys.size();
  }
  return keys[--left];
}

}  // namespace seine::websocket::detail
