#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "seine/base/error.hpp"

namespace seine {

/// An IP address with a port, the path of a Unix socket, or the name of an in-process listener.
///
///     Address local = Address::parse("[::1]:8007").value();
///
/// Text that is no address gives `Errc::invalid_address`. A plain value. Any thread.
class Address {
 public:
  /// The kinds of address.
  enum class Family : std::uint8_t {
    none,         ///< No address.
    ipv4,         ///< An IPv4 address and a port.
    ipv6,         ///< An IPv6 address, a port and a scope.
    unix_socket,  ///< The path of a Unix socket.
    local,        ///< The name of an in-process listener.
  };

  /// No address, as of a channel that is not bound or connected.
  Address() noexcept : ip_() {}

  Address(const Address& other) noexcept { copy(other); }
  Address& operator=(const Address& other) noexcept;

  ~Address() {
    if (is_named()) std::destroy_at(&name_);
  }

  /// From the bytes of an IPv4 address, in network order.
  Address(const std::array<std::uint8_t, 4>& ipv4, std::uint16_t port) noexcept;
  /// The same for IPv6. A link-local address needs its interface's index as `scope`.
  Address(const std::array<std::uint8_t, 16>& ipv6, std::uint16_t port,
          std::uint32_t scope = 0) noexcept;

  /// A Unix socket at `path`. A leading `@` stands for the abstract namespace, which only Linux
  /// has. The empty path is what a socket that was never bound has.
  static Result<Address> unix_socket(std::string_view path);

  /// A name within this process, for channels that use no socket.
  static Address local(std::string_view name);

  /// Parses a numeric host: `127.0.0.1`, `::1`, `[::1]` or `fe80::1%eth0`. It resolves no names.
  static Result<Address> parse(std::string_view host, std::uint16_t port);

  /// Parses `127.0.0.1:80`, `[::1]:80`, `unix:/run/app.sock` or `local:name`.
  static Result<Address> parse(std::string_view text);

  /// Which kind of address it is.
  [[nodiscard]] Family family() const noexcept { return family_; }
  /// Whether it is IPv4 or IPv6.
  [[nodiscard]] bool is_ip() const noexcept {
    return family_ == Family::ipv4 || family_ == Family::ipv6;
  }
  /// 0 if it is not an IP address.
  [[nodiscard]] std::uint16_t port() const noexcept { return port_; }

  /// The interface index of a link-local IPv6 address, else 0.
  [[nodiscard]] std::uint32_t scope() const noexcept { return scope_; }

  /// The 4 or 16 bytes of the IP address.
  [[nodiscard]] std::span<const std::uint8_t> ip() const noexcept;

  /// Whether the IP address is `0.0.0.0` or `::`.
  [[nodiscard]] bool is_wildcard() const noexcept;

  /// The IP address as text, without brackets.
  [[nodiscard]] std::string host() const;

  /// The path of a Unix socket, or the name of a local address.
  [[nodiscard]] std::string_view name() const noexcept;

  /// The form that `parse` reads.
  [[nodiscard]] std::string to_string() const;

  /// Compares the port and the scope too. An IPv4 address differs from its IPv4-mapped form.
  bool operator==(const Address& other) const noexcept;

 private:
  Address(Family family, std::string_view name);

  [[nodiscard]] bool is_named() const noexcept { return family_ >= Family::unix_socket; }

  void copy(const Address& other) noexcept {
    other.is_named() ? void(std::construct_at(&name_, other.name_))
                     : void(std::construct_at(&ip_, other.ip_));
    scope_ = other.scope_;
    port_ = other.port_;
    family_ = other.family_;
  }

  // NOLINTBEGIN(readability-identifier-naming): private, through the anonymous union
  union {
    std::array<std::uint8_t, 16> ip_;
    std::shared_ptr<const std::string> name_;
  };
  // NOLINTEND(readability-identifier-naming)
  std::uint32_t scope_ = 0;
  std::uint16_t port_ = 0;
  Family family_ = Family::none;
};

}  // namespace seine
