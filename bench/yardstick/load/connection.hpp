#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "clock.hpp"

namespace load {

struct Connection {
  /// From 0 up, so that engines and protocols can keep their own state in arrays.
  unsigned id = 0;
  int fd = -1;
  /// Selects the content of the next batch.
  unsigned turn = 0;
  /// Whether the awaited reply is that to a greeting.
  bool is_greeting = false;
  /// When the current batch was begun.
  Clock::time_point started{};
};

/// They are not open yet. Each starts at another turn, so a misrouted reply is noticed.
std::vector<Connection> make_connections(unsigned count);

/// Connects to `port` on 127.0.0.1. `flags` are those of `socket`.
int connect_tcp(std::uint16_t port, int flags = 0);

/// The same for UDP. The kernel cuts each send into datagrams of `datagram_size`.
int connect_udp(std::uint16_t port, std::size_t datagram_size);

}  // namespace load
