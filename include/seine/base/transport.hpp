#pragma once

#include <string_view>

#include "seine/base/error.hpp"

namespace seine {

/// The back end that a loop does its I/O through.
enum class Transport {
  /// What the environment variable `SEINE_TRANSPORT` names, or else the best one that works here.
  automatic,
  io_uring,
  epoll,
};

/// `auto`, `io_uring` or `epoll`.
std::string_view to_string(Transport transport) noexcept;

/// Reads what `to_string` gives, in any letter case. The error lists the valid names.
Result<Transport> parse_transport(std::string_view name);

}  // namespace seine
