#pragma once

#include <cstdint>

#include "seine/base/address.hpp"

namespace seine::detail {

/// Takes an IP address.
Address with_port(const Address& address, std::uint16_t port) noexcept;

/// `1.2.3.4` as `::ffff:1.2.3.4`, and any other address as it is; see RFC 4291, section 2.5.5.2.
Address mapped(const Address& address) noexcept;

/// The reverse.
Address unmapped(const Address& address) noexcept;

[[nodiscard]] bool is_multicast(const Address& address) noexcept;

}  // namespace seine::detail
