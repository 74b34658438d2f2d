#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "seine/base/address.hpp"
#include "seine/loop/event_loop.hpp"

namespace seine {

/// Finds a host's addresses, best first. A bootstrap calls it on the channel's loop, with a name
/// that is valid and is not itself an address. It must not block. The bootstrap cancels
/// the future if it gives up, so give each call its own. `then` on a future with a name makes one
/// from a shared one.
using Resolver = std::function<Future<std::vector<Address>>(
    const EventLoop& loop, const std::string& host, std::uint16_t port)>;

/// The default `Resolver`: the system's own, in the loop's offload pool.
Future<std::vector<Address>> resolve_with_system(const EventLoop& loop, const std::string& host,
                                                 std::uint16_t port);

}  // namespace seine
