#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "seine/base/address.hpp"

namespace seine {

/// What to connect or bind to: an `Address`, or a host name and a port that are yet to be resolved.
///
///     Endpoint upstream = Endpoint::parse("LocalHost:8007").value();
///
/// Text that is no endpoint gives `Errc::invalid_address`. A plain value. Any thread.
class Endpoint {
 public:
  /// An endpoint that needs no resolving.
  Endpoint(const Address& address = {}) noexcept : address_(address), port_(address.port()) {}

  /// Parses a host name or a numeric host. It refuses what could be neither.
  static Result<Endpoint> parse(std::string_view host, std::uint16_t port);

  /// Parses `name:80`, or anything that `Address::parse` does.
  static Result<Endpoint> parse(std::string_view text);

  /// In lower case, with its trailing dot if it had one. Empty if the endpoint is an address.
  [[nodiscard]] const std::string& host_name() const noexcept { return host_name_; }

  /// Empty if the endpoint is a host name.
  [[nodiscard]] const Address& address() const noexcept { return address_; }

  /// The port of the host name or of the address.
  [[nodiscard]] std::uint16_t port() const noexcept { return port_; }

  /// The form that `parse` reads.
  [[nodiscard]] std::string to_string() const;

  bool operator==(const Endpoint&) const noexcept = default;

 private:
  Address address_;
  std::string host_name_;
  std::uint16_t port_;
};

}  // namespace seine
