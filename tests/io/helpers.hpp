#pragma once

#include "support/socket_test.hpp"

namespace seine::test {

class IoTest : public SocketTest {
 protected:
  /// A listener whose children add what they read to `received`.
  Channel listen_and_collect(const ChannelOptions& options = {}) {
    return listen(server([this](Pipeline& pipeline) {
                    pipeline.add_last<OnBytes>(
                        [this](Context&, Bytes data) { received += data.view(); });
                  }).child_options(options));
  }

  /// Sends a little without giving the loop a turn.
  static void put(Peer& peer, std::string_view bytes) {
    ASSERT_EQ(peer.send_some(bytes), bytes.size());
  }

  /// Sends until the connection has taken nothing for some turns, and gives how much it took.
  std::size_t fill(Peer& peer, std::string_view bytes) {
    std::size_t sent = 0;
    for (int idle = 0; idle < 20 && sent < bytes.size(); loop().poll()) {
      const std::size_t count = peer.send_some(bytes.substr(sent));
      sent += count;
      idle = count == 0 ? idle + 1 : 0;
    }
    return sent;
  }
};

}  // namespace seine::test
