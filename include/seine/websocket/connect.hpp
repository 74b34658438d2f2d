#pragma once

#include <optional>
#include <string_view>

#include "seine/bootstrap/loops.hpp"
#include "seine/bootstrap/resolver.hpp"
#include "seine/channel/pipeline.hpp"
#include "seine/tls/handler.hpp"
#include "seine/websocket/client.hpp"

namespace seine::websocket {

/// The options of `connect` and `connect_stream`.
struct ConnectOptions {
  /// For the handshake and what follows it.
  ClientOptions websocket = {};
  /// For `wss`. By default, the server must have a certificate that the system trusts.
  std::optional<tls::ClientContext> tls = {};
  /// For the connection below.
  ChannelOptions channel = {};
  /// Finds the host's addresses. By default, the system's.
  Resolver resolver = {};
};

/// Connects to a `ws` or `wss` URL, and gives the channel once the WebSocket is open.
///
///     Channel channel = websocket::connect(loops, "wss://example.com/chat",
///                                          [](Pipeline& p) { p.add_last<Chat>(); }).get();
///     channel.write(websocket::Text{Bytes::from_static("hello")});
///
/// `initializer` adds the application's handlers, behind those of the protocols. A bad URL or
/// option, and any error before `Opened`, fails the future and does not reach those handlers.
/// Cancelling it closes the channel. Any thread.
// In a `co_await`, GCC 12 would destroy a default of `{}` twice.
[[nodiscard]] Future<Channel> connect(const Loops& loops, std::string_view url,
                                      Initializer initializer,
                                      ConnectOptions options = ConnectOptions());

}  // namespace seine::websocket
