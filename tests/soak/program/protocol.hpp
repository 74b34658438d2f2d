#pragma once

#include <array>
#include <cstddef>

namespace soak {

/// Each echoes what it is sent: as frames, as WebSocket messages, or as the body of a response.
enum class Protocol { frames, coroutine, http, https, websocket, http2, http2_tls };

constexpr std::array protocol_names{"frames",    "coroutine", "http",     "https",
                                    "websocket", "http2",     "http2+tls"};

/// The server listens twice for each protocol: with Seine's own time-outs, and with short ones for
/// the peers that wait to be cut off.
enum class Temper { patient, impatient };

constexpr std::size_t listener_count = 2 * protocol_names.size();

constexpr std::size_t listener_for(Protocol protocol, Temper temper) {
  return 2 * static_cast<std::size_t>(protocol) + static_cast<std::size_t>(temper);
}

constexpr bool uses_tls(Protocol protocol) {
  return protocol == Protocol::https || protocol == Protocol::http2_tls;
}

/// On both sides. The kernel's own would grow to megabytes, and take that much to fill.
constexpr int socket_buffer = 64 << 10;

}  // namespace soak
