#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "seine/base/address.hpp"

namespace seine {

/// A range of IP addresses that share a prefix.
///
///     bool internal = Subnet::parse("10.0.0.0/8").value().contains(channel.remote_address());
///
/// An IPv4-mapped IPv6 address counts as its IPv4 address everywhere. So IPv4 subnets contain it,
/// and IPv6 ones, even `::/0`, do not. Only making one can fail. A plain value. Any thread.
class Subnet {
 public:
  /// Parses `10.0.0.0/8`, `10.0.0.0/255.0.0.0`, `2001:DB8::/32` or a bare address. Spaces around
  /// the parts and bits past the prefix are ignored. Fails with `Errc::invalid_address`.
  static Result<Subnet> parse(std::string_view text);

  /// The subnet around `address`, with the prefix for its family. Throws `Errc::invalid_argument`
  /// if it is not an IP address, or the prefix is longer than it is.
  Subnet(const Address& address, unsigned ipv4_prefix, unsigned ipv6_prefix);

  /// False for anything but an IP address. The port and the zone do not matter.
  [[nodiscard]] bool contains(const Address& address) const noexcept;

  /// Such as `10.0.0.0/8`.
  [[nodiscard]] std::string to_string() const;

  std::strong_ordering operator<=>(const Subnet&) const noexcept = default;

 private:
  std::array<std::uint8_t, 16> network_{};
  std::uint8_t prefix_ = 0;
  bool is_ipv4_ = false;
};

}  // namespace seine
