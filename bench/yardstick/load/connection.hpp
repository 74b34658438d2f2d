#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "clock.hpp"

namespace load {

struct Connection {
  /// From 0 up, so that engines and protocols can keep their own state in arrays.
  unsigned id = 0;
  int fd = -1;
  /// Selects the content of the next batch.
  unsigned turn = 0;
  /// When the current batch was begun.
  Clock::time_point started{};
};

/// They are not open yet. Each starts at another turn, so a misrouted reply is noticed.
std::vector<Connection> make_connections(unsigned count);

/// Connects to `port` on 127.0.0.1. `flags` are those of `socket`.
int connect_tcp(std::uint16_t port, int flags = 0);

}  // namespace load
