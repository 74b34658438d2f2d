#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "seine/base/address.hpp"
#include "seine/base/time.hpp"

namespace seine::dns::detail {

using Addresses = std::vector<Address>;

/// What a look-up found. Its addresses have no port, and its error does not name the host yet.
struct Answer {
  Result<Addresses> addresses;
  /// How long it may be remembered.
  Duration lifetime = {};
};

inline Address with_port(const Address& address, std::uint16_t port) {
  if (address.family() == Address::Family::ipv4) {
    std::array<std::uint8_t, 4> ipv4{};
    std::ranges::copy_n(address.ip().begin(), ipv4.size(), ipv4.begin());
    return {ipv4, port};
  }
  std::array<std::uint8_t, 16> ipv6{};
  std::ranges::copy_n(address.ip().begin(), ipv6.size(), ipv6.begin());
  return {ipv6, port, address.scope()};
}

/// What the caller who asked for `host` and `port` gets.
inline Result<Addresses> for_caller(Result<Addresses> found, const std::string& host,
                                    std::uint16_t port) {
  if (!found) return failure(found.error().with_context("resolve " + host));
  for (Address& address : *found) address = with_port(address, port);
  return found;
}

}  // namespace seine::dns::detail
