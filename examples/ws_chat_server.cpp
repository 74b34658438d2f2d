#include <seine/http/server_codec.hpp>
#include <seine/seine.hpp>
#include <seine/websocket/server.hpp>

#include "support/serve.hpp"

namespace {

namespace http = seine::http;
namespace websocket = seine::websocket;
using seine::Context;

class Chat : public seine::InboundHandler<websocket::Text, websocket::Binary> {
 public:
  explicit Chat(seine::ChannelGroup room) : room_(std::move(room)) {}

  void handler_added(Context& ctx) override { room_.add(ctx.channel()); }

  void channel_read(Context& ctx, websocket::Text text) override {
    room_.broadcast(std::move(text), {.sender = ctx.channel(), .include_sender = true});
  }

  void channel_read(Context& ctx, websocket::Binary data) override {
    room_.broadcast(std::move(data), {.sender = ctx.channel(), .include_sender = true});
  }

 private:
  seine::ChannelGroup room_;
};

struct NotFound : seine::InboundHandler<http::RequestHead, seine::Bytes, http::End> {
  void channel_read(Context& ctx, http::RequestHead /*head*/) override {
    ctx.write(http::status_response(404));
  }
  void channel_read(Context& /*ctx*/, seine::Bytes /*body*/) override {}
  void channel_read(Context& /*ctx*/, http::End /*end*/) override {}
};

}  // namespace

int main(int argc, char** argv) {
  const seine::ChannelGroup room;
  const auto join = [room](seine::Pipeline& upgraded) { upgraded.add_last<Chat>(room); };
  return examples::serve(argc, argv, "Sends each message of a WebSocket at /ws to every client.",
                         [join](seine::Pipeline& pipeline) {
                           pipeline.add_last<http::ServerCodec>();
                           pipeline.add_last<websocket::ServerHandler>(
                               websocket::ServerOptions{.path = "/ws"}, join);
                           pipeline.add_last<NotFound>();
                         });
}
