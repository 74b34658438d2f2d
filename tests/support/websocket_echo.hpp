#pragma once

#include <optional>
#include <string>

#include <seine/http/server_codec.hpp>
#include <seine/tls/handler.hpp>
#include <seine/websocket/server.hpp>

#include "support/backend_test.hpp"
#include "support/certificates.hpp"

namespace seine::test {

/// A WebSocket echo server on a thread of its own. With `files`, it speaks TLS.
class WebSocketEcho {
 public:
  explicit WebSocketEcho(const websocket::ServerOptions& options = {},
                         const Certificates* files = nullptr) {
    std::optional<tls::ServerContext> secure;
    if (files) {
      secure.emplace(tls::ServerContextOptions{.certificate_file = files->certificate,
                                               .key_file = files->key});
    }
    const auto initializer = [options, secure](Pipeline& p) {
      if (secure) p.add_last<tls::ServerHandler>(*secure);
      p.add_last<http::ServerCodec>();
      p.add_last<websocket::ServerHandler>(options);
      p.add_last<Echo>();
    };
    listener_ = ServerBootstrap{}.group(loops_).child_handler(initializer).bind(loopback()).get();
    url_ = (files ? "wss://" : "ws://") + listener_->local_address().to_string() + '/';
  }

  [[nodiscard]] const std::string& url() const noexcept { return url_; }
  void drain() const { listener_->drain(patience).get(); }

 private:
  struct Echo : InboundHandler<websocket::Text, websocket::Binary> {
    void channel_read(Context& ctx, websocket::Text text) override { ctx.write(std::move(text)); }
    void channel_read(Context& ctx, websocket::Binary data) override { ctx.write(std::move(data)); }
  };

  EventLoopGroup loops_{1};
  std::optional<Channel> listener_;
  std::string url_;
};

}  // namespace seine::test
