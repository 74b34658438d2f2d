#include <gtest/gtest.h>

#include <seine/http/client_codec.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/websocket/client.hpp>
#include <seine/websocket/server.hpp>

#include "simulation/secure.hpp"

namespace seine::test {
namespace {

/// Reads `Binary` as `Bytes`, and writes those whole or in fragments with a ping between.
class AsBytes final : public DuplexHandler<websocket::Binary, Bytes> {
 public:
  explicit AsBytes(Trial& trial) : trial_(trial) {}

  void channel_read(Context& ctx, websocket::Binary message) override {
    ctx.fire_channel_read(std::move(message.data));
  }

  void write(Context& ctx, Bytes data, Completion&& done) override {
    if (trial_.chance(0.7)) return ctx.write(websocket::Binary{std::move(data)}, std::move(done));
    ctx.write(websocket::Fragment{.data = data.take(trial_.up_to(data.size()))}, done.split());
    if (trial_.chance(0.3)) ctx.write(websocket::Ping{payload(0, 8)}, done.split());
    ctx.write(websocket::Fragment{.data = std::move(data), .is_last = true}, std::move(done));
  }

 private:
  Trial& trial_;
};

Protocol websockets(Trial& trial) {
  websocket::ConnectionOptions connection;
  if (trial.chance(0.15)) {
    connection.deflate = {.level = 1,
                          .server_max_window_bits = 9,
                          .client_max_window_bits = 9,
                          .client_no_context_takeover = trial.chance(0.5)};
  }
  if (trial.chance(0.3)) connection.ping_interval = 50ms + trial.up_to(20s);
  return {.add_to_server =
              [&trial, connection](Pipeline& pipeline) {
                pipeline.add_last<http::ServerCodec>();
                pipeline.add_last<websocket::ServerHandler>(
                    websocket::ServerOptions{.connection = connection});
                pipeline.add_last<AsBytes>(trial);
              },
          .add_to_client =
              [&trial, connection](Pipeline& pipeline) {
                pipeline.add_last<http::ClientCodec>();
                pipeline.add_last<websocket::ClientHandler>(
                    http::Url::parse("ws://server/").value(),
                    websocket::ClientOptions{.connection = connection});
                pipeline.add_last<AsBytes>(trial);
              },
          .slack = std::size_t{16} << 10,
          .can_half_close = false};
}

TEST(Trials, WebSocket) {
  prepare_tls();
  run_trials(500, [](Trial& trial) {
    const Protocol plain = websockets(trial);
    converse(trial, {.protocol = trial.chance(0.1) ? over_tls(trial, plain) : plain});
  });
}

}  // namespace
}  // namespace seine::test
