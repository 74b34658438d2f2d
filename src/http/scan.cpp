#include "scan.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__AARCH64EL__)
#include <arm_neon.h>
#endif

namespace seine::http::detail {
namespace {

constexpr bool is_control(char c) noexcept {
  return (static_cast<unsigned char>(c) < 0x20 && c != '\t') || c == 0x7f;
}

/// Whether any of eight bytes is below 0x20, which a tab is too, or is 0x7f.
constexpr bool may_have_control(std::uint64_t word) noexcept {
  constexpr std::uint64_t ones = 0x0101010101010101;
  return (((word - ones * 0x20) | ((word ^ (ones * 0x7f)) - ones)) & ~word & (ones * 0x80)) != 0;
}

#ifdef __x86_64__

/// A bit for each control character among 32.
[[gnu::target("avx2")]] std::uint32_t controls_at(const char* bytes) noexcept {
  const __m256i block = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes));
  const __m256i low = _mm256_cmpeq_epi8(_mm256_min_epu8(block, _mm256_set1_epi8(0x1f)), block);
  const __m256i tabs = _mm256_cmpeq_epi8(block, _mm256_set1_epi8('\t'));
  const __m256i deletes = _mm256_cmpeq_epi8(block, _mm256_set1_epi8(0x7f));
  return static_cast<std::uint32_t>(
      _mm256_movemask_epi8(_mm256_or_si256(_mm256_andnot_si256(tabs, low), deletes)));
}

[[gnu::target("avx2")]] std::size_t find_control_with_avx2(std::string_view text,
                                                           std::size_t from) noexcept {
  constexpr std::size_t width = 32;
  if (text.size() < width) return find_control_portably(text, from);
  const std::size_t last = text.size() - width;
  for (; from <= last; from += width) {
    if (const std::uint32_t found = controls_at(text.data() + from)) {
      return from + static_cast<std::size_t>(std::countr_zero(found));
    }
  }
  // The last block overlaps what has been seen, so nothing past the end is read.
  const std::uint64_t found = std::uint64_t{controls_at(text.data() + last)} >> (from - last);
  return found != 0 ? from + static_cast<std::size_t>(std::countr_zero(found)) : text.size();
}

#elif defined(__AARCH64EL__)

/// Four bits for each control character among 16: NEON has no way to gather single ones.
std::uint64_t controls_at(const char* bytes) noexcept {
  const uint8x16_t block = vld1q_u8(reinterpret_cast<const std::uint8_t*>(bytes));
  const uint8x16_t low =
      vbicq_u8(vcltq_u8(block, vdupq_n_u8(0x20)), vceqq_u8(block, vdupq_n_u8('\t')));
  const uint8x16_t found = vorrq_u8(low, vceqq_u8(block, vdupq_n_u8(0x7f)));
  return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(found), 4)), 0);
}

std::size_t find_control_with_neon(std::string_view text, std::size_t from) noexcept {
  constexpr std::size_t width = 16;
  if (text.size() < width) return find_control_portably(text, from);
  const std::size_t last = text.size() - width;
  for (; from < text.size(); from += width) {
    // The last block overlaps what has been seen, so nothing past the end is read.
    const std::size_t start = std::min(from, last);
    if (const std::uint64_t found = controls_at(text.data() + start) >> (4 * (from - start)))
      return from + static_cast<std::size_t>(std::countr_zero(found)) / 4;
  }
  return text.size();
}

#endif

}  // namespace

std::size_t find_control_portably(std::string_view text, std::size_t from) noexcept {
  while (from < text.size()) {
    // The last word overlaps what has been seen.
    const std::size_t end = std::min(from + 8, text.size());
    if (end >= 8 && !may_have_control(load<std::uint64_t>(text.data() + end - 8))) {
      from = end;
      continue;
    }
    for (; from < end; ++from) {
      if (is_control(text[from])) return from;
    }
  }
  return from;
}

FindControl fastest_find_control() noexcept {
#ifdef __x86_64__
  // It may run before the constructor that would do this.
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") ? &find_control_with_avx2 : &find_control_portably;
#elif defined(__AARCH64EL__)
  return &find_control_with_neon;
#else
  return &find_control_portably;
#endif
}

std::size_t find_control(std::string_view text, std::size_t from) noexcept {
  static const FindControl chosen = fastest_find_control();
  return chosen(text, from);
}

}  // namespace seine::http::detail
