#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/ip.hpp"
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

/// What the caller who asked for `host` and `port` gets.
inline Result<Addresses> for_caller(Result<Addresses> found, const std::string& host,
                                    std::uint16_t port) {
  if (!found) return failure(found.error().with_context("resolve " + host));
  for (Address& address : *found) address = seine::detail::with_port(address, port);
  return found;
}

}  // namespace seine::dns::detail
