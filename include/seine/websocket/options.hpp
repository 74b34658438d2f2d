#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include "seine/base/time.hpp"

namespace seine::websocket {

/// Compression by permessage-deflate (RFC 7692). The stricter of the two sides' wishes holds.
struct DeflateOptions {
  /// From 0 to 9. Higher is smaller and slower.
  int level = 6;
  /// A whole message of fewer bytes is sent as it is.
  std::size_t min_size = 64;
  /// From 8 to 15. What the server sends refers back at most 2 to this power bytes.
  int server_max_window_bits = 15;
  /// The same, for what the client sends.
  int client_max_window_bits = 15;
  /// The server compresses each message by itself, so nothing is kept in memory between messages.
  bool server_no_context_takeover = false;
  /// The same, for the client.
  bool client_no_context_takeover = false;
};

/// How an open connection behaves, on either side. A time of zero means none.
struct ConnectionOptions {
  /// The most bytes in a message that arrives, once it is joined and inflated.
  std::size_t max_message_size = std::size_t{1} << 20;
  /// How long the closing handshake may take.
  Duration close_timeout = std::chrono::seconds(10);
  /// Sends a ping when a period of this length has passed without input.
  Duration ping_interval = {};
  /// Fails the connection if nothing arrives for this long after such a ping.
  Duration ping_timeout = std::chrono::seconds(30);
  /// Compresses, if the peer agrees. By default, nothing is compressed.
  std::optional<DeflateOptions> deflate = {};
};

}  // namespace seine::websocket
