#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "seine/base/error.hpp"

namespace seine {

/// An IP address with a port.
///
///     Address local = Address::parse("[::1]:8007").value();
///
/// A plain value. Any thread.
class Address {
 public:
  enum class Family : std::uint8_t { none, ipv4, ipv6 };

  /// No address, as of a channel that is not bound or connected.
  Address() noexcept = default;

  /// From bytes in network order.
  Address(const std::array<std::uint8_t, 4>& ipv4, std::uint16_t port) noexcept;
  Address(const std::array<std::uint8_t, 16>& ipv6, std::uint16_t port,
          std::uint32_t scope = 0) noexcept;

  /// Parses a numeric host: `127.0.0.1`, `::1`, `[::1]` or `fe80::1%eth0`. It resolves no names.
  static Result<Address> parse(std::string_view host, std::uint16_t port);

  /// Parses `127.0.0.1:80` or `[::1]:80`.
  static Result<Address> parse(std::string_view host_and_port);

  [[nodiscard]] Family family() const noexcept { return family_; }
  [[nodiscard]] std::uint16_t port() const noexcept { return port_; }

  /// The interface index of a link-local IPv6 address, else 0.
  [[nodiscard]] std::uint32_t scope() const noexcept { return scope_; }

  /// The 4 or 16 bytes of the IP address.
  [[nodiscard]] std::span<const std::uint8_t> ip() const noexcept;

  /// Whether the IP address is `0.0.0.0` or `::`.
  [[nodiscard]] bool is_wildcard() const noexcept;

  /// The IP address as text, without brackets.
  [[nodiscard]] std::string host() const;

  /// The form that `parse` reads.
  [[nodiscard]] std::string to_string() const;

  bool operator==(const Address&) const noexcept = default;

 private:
  std::array<std::uint8_t, 16> ip_{};
  std::uint32_t scope_ = 0;
  std::uint16_t port_ = 0;
  Family family_ = Family::none;
};

}  // namespace seine
