#pragma once

#include <string_view>

#include "seine/bootstrap/server_bootstrap.hpp"

namespace seine::detail {

/// Does `ServerBootstrap::take_over_or_bind`, and talks to the predecessor on `loop`, which must
/// answer within `timeout`.
Future<Channel> take_over_or_bind(const ServerBootstrap& bootstrap, const EventLoop& loop,
                                  std::string_view path, const Endpoint& local, Duration timeout);

}  // namespace seine::detail
