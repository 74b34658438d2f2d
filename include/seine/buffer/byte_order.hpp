#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstring>

namespace seine {

/// The order of an integer's bytes on the wire. Network order is `big`.
enum class ByteOrder {
  big,     ///< The most significant byte first.
  little,  ///< The least significant byte first.
};

/// An integer type that can go on the wire.
template <class T>
concept WireInteger = std::integral<T> && !std::same_as<T, bool>;

namespace detail {

template <WireInteger T>
T reorder(T value, ByteOrder order) noexcept {
  const bool native = (order == ByteOrder::big) == (std::endian::native == std::endian::big);
  return native ? value : std::byteswap(value);
}

template <WireInteger T>
T load(const std::byte* from, ByteOrder order) noexcept {
  T value;
  std::memcpy(&value, from, sizeof value);
  return reorder(value, order);
}

template <WireInteger T>
void store(std::byte* to, T value, ByteOrder order) noexcept {
  value = reorder(value, order);
  std::memcpy(to, &value, sizeof value);
}

[[noreturn, gnu::cold]] void throw_out_of_bounds(std::size_t offset, std::size_t length,
                                                 std::size_t size);

inline void check_bounds(std::size_t offset, std::size_t length, std::size_t size) {
  if (offset > size || length > size - offset) throw_out_of_bounds(offset, length, size);
}

}  // namespace detail
}  // namespace seine
