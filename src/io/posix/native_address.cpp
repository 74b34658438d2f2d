#include "io/posix/native_address.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace seine::io {

NativeAddress::NativeAddress(const Address& address) noexcept {
  const auto store = [this](const auto& native) {
    length = sizeof native;
    std::memcpy(&storage, &native, sizeof native);
  };
  if (address.family() == Address::Family::ipv4) {
    sockaddr_in native{};
    native.sin_family = AF_INET;
    native.sin_port = htons(address.port());
    std::memcpy(&native.sin_addr, address.ip().data(), sizeof native.sin_addr);
    store(native);
  } else if (address.family() == Address::Family::ipv6) {
    sockaddr_in6 native{};
    native.sin6_family = AF_INET6;
    native.sin6_port = htons(address.port());
    native.sin6_scope_id = address.scope();
    std::memcpy(&native.sin6_addr, address.ip().data(), sizeof native.sin6_addr);
    store(native);
  }
}

Address to_address(const sockaddr* native) noexcept {
  if (native->sa_family == AF_INET) {
    sockaddr_in ipv4{};
    std::memcpy(&ipv4, native, sizeof ipv4);
    return {std::bit_cast<std::array<std::uint8_t, 4>>(ipv4.sin_addr), ntohs(ipv4.sin_port)};
  }
  if (native->sa_family == AF_INET6) {
    sockaddr_in6 ipv6{};
    std::memcpy(&ipv6, native, sizeof ipv6);
    return {std::bit_cast<std::array<std::uint8_t, 16>>(ipv6.sin6_addr), ntohs(ipv6.sin6_port),
            ipv6.sin6_scope_id};
  }
  return {};
}

}  // namespace seine::io
