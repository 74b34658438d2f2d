#pragma once

#include <functional>
#include <string>
#include <vector>

#include "seine/channel/pipeline.hpp"
#include "seine/websocket/message.hpp"
#include "seine/websocket/options.hpp"

namespace seine::websocket {

/// The options of a `ServerHandler`.
struct ServerOptions {
  /// The path to answer at, such as `/ws`, as it is on the wire and without a query. Empty stands
  /// for every path.
  std::string path = {};
  /// The first of these that the client offers is chosen. Without a match, none is.
  std::vector<std::string> subprotocols = {};
  /// The pages of other sites that may connect, such as `https://app.example.com`, or `*` for all.
  /// An `Origin` that matches `Host` is always allowed, and so is a request without one.
  std::vector<std::string> allowed_origins = {};
  /// Sees each valid handshake, with a 101 that has the chosen `Sec-WebSocket-Protocol`. It may
  /// change the headers, or refuse with another status: `response = http::status_response(401)`.
  std::function<void(const http::RequestHead& request, http::Response& response)> on_handshake = {};
  /// For the time after the handshake.
  ConnectionOptions connection = {};
};

/// Answers the requests for an upgrade to WebSocket at one path, and passes all others on.
///
///     p.add_last<http::ServerCodec>();
///     p.add_last<websocket::ServerHandler>(websocket::ServerOptions{.path = "/ws"},
///                                          [](Pipeline& ws) { ws.add_last<Echo>(); });
///     p.add_last<Website>();
///
/// After an upgrade it runs `initializer`, if there is one, fires `Opened` and is gone. The
/// pipeline then reads `Text` and `Binary`, and takes the messages of `message.hpp`. A bad
/// handshake gets a 4xx, and the connection goes on as HTTP. Loop-only. Its pipeline owns it.
class ServerHandler final : public InboundHandler<http::RequestHead&&, http::Request&&> {
 public:
  using Options = ServerOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ServerHandler(ServerOptions options = {}, Initializer initializer = {});

  void channel_read(Context& ctx, http::RequestHead&& head) override {
    if (is_for_me(head)) [[unlikely]] {
      return await_end(ctx, std::move(head));
    }
    ctx.fire_channel_read(std::move(head));
  }

  void channel_read(Context& ctx, http::Request&& request) override;

 private:
  [[nodiscard]] bool is_for_me(const http::RequestHead& head) const noexcept;
  void await_end(Context& ctx, http::RequestHead head);
  void answer(Context& ctx, http::RequestHead request);

  ServerOptions options_;
  Initializer initializer_;
};

}  // namespace seine::websocket
