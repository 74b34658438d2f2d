#pragma once

#include <memory>
#include <utility>

#include "seine/channel/channel_driver.hpp"

namespace seine::detail {

/// The two ends of a connection within the process, which may be opened on any loops. Dropping one
/// that was never opened resets the other.
std::pair<std::shared_ptr<ChannelDriver>, std::shared_ptr<ChannelDriver>> make_local_connection();

}  // namespace seine::detail
