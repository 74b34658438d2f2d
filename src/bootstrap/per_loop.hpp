#pragma once

#include <functional>
#include <vector>

#include "seine/bootstrap/detail/channel_setup.hpp"

namespace seine::detail {

using BindOne = std::function<Future<Channel>(const ChannelSetup& setup, const Endpoint& local)>;

/// Calls `bind` for each of `loops`, with `setup` changed to that loop and to `reuse_port`. If one
/// fails, all are closed.
Future<std::vector<Channel>> bind_per_loop(std::shared_ptr<LoopSet> loops, ChannelSetup setup,
                                           const Endpoint& local, BindOne bind);

}  // namespace seine::detail
