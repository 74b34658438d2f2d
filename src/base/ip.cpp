#include "base/ip.hpp"

#include <algorithm>
#include <array>

namespace seine::detail {
namespace {

constexpr std::array<std::uint8_t, 12> mapped_start{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

template <std::size_t Size>
std::array<std::uint8_t, Size> end_of_ip(const Address& address) noexcept {
  std::array<std::uint8_t, Size> ip{};
  std::ranges::copy(address.ip().last(Size), ip.begin());
  return ip;
}

}  // namespace

Address with_port(const Address& address, std::uint16_t port) noexcept {
  if (address.family() == Address::Family::ipv4) return {end_of_ip<4>(address), port};
  return {end_of_ip<16>(address), port, address.scope()};
}

Address mapped(const Address& address) noexcept {
  if (address.family() != Address::Family::ipv4) return address;
  std::array<std::uint8_t, 16> ip{};
  std::ranges::copy(end_of_ip<4>(address), std::ranges::copy(mapped_start, ip.begin()).out);
  return {ip, address.port()};
}

Address unmapped(const Address& address) noexcept {
  const bool is_mapped = address.family() == Address::Family::ipv6 &&
                         std::ranges::equal(address.ip().first(mapped_start.size()), mapped_start);
  return is_mapped ? Address(end_of_ip<4>(address), address.port()) : address;
}

bool is_multicast(const Address& address) noexcept {
  if (!address.is_ip()) return false;
  const std::uint8_t first = address.ip().front();
  return address.family() == Address::Family::ipv4 ? (first & 0xf0) == 0xe0 : first == 0xff;
}

}  // namespace seine::detail
