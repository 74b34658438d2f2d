#pragma once

#include <memory>

#include "io/backend.hpp"

namespace seine::io {

/// Level-triggered epoll. All of a loop's sockets read into one block.
Result<std::unique_ptr<Backend>> make_epoll_backend();

}  // namespace seine::io
