#include "seine/websocket/connect.hpp"

#include <memory>
#include <utility>

#include "seine/bootstrap/bootstrap.hpp"
#include "seine/http/client_codec.hpp"

namespace seine::websocket {
namespace {

using SharedPromise = std::shared_ptr<Promise<Channel>>;

/// Completes a promise with the outcome of the handshakes before it.
class AwaitOpened final : public Handler {
 public:
  AwaitOpened(SharedPromise promise, std::string action)
      : promise_(std::move(promise)), action_(std::move(action)) {}

  void user_event_triggered(Context& ctx, Message event) override {
    if (!event.is<Opened>()) return ctx.fire_user_event_triggered(std::move(event));
    ctx.pipeline().remove(ctx);
    ctx.fire_user_event_triggered(std::move(event));
    // If the future has failed meanwhile, nobody has the channel.
    if (!promise_->try_set(ctx.channel())) ctx.channel().abort();
  }

  void exception_caught(Context& /*ctx*/, const Error& error) override {
    promise_->try_set(failure(error.with_context(action_)));
  }

  void channel_inactive(Context& ctx) override {
    promise_->try_set(failure(ctx.channel().close_reason()->with_context(action_)));
    ctx.fire_channel_inactive();
  }

 private:
  SharedPromise promise_;
  std::string action_;
};

/// Loading the system's certificates takes far longer than a handshake.
const tls::ClientContext& default_context() {
  static const tls::ClientContext context;
  return context;
}

Future<Channel> connect_socket(const EventLoop& loop, const http::Url& url, Initializer initializer,
                               ConnectOptions options, const SharedPromise& promise) {
  if (url.is_secure() && !options.tls) options.tls = default_context();
  // Here a bad option fails the future alone, while in an initializer it would be logged too.
  const ClientHandler trial(url, options.websocket);
  return Bootstrap{}
      .group(loop)
      .options(options.channel)
      .resolver(options.resolver)
      .handler([url, options, promise, initializer = std::move(initializer)](Pipeline& pipeline) {
        if (url.is_secure()) pipeline.add_last<tls::ClientHandler>(*options.tls, url.host());
        pipeline.add_last<http::ClientCodec>();
        pipeline.add_last<ClientHandler>(url, options.websocket);
        pipeline.add_last<AwaitOpened>(promise, "connect " + url.authority());
        if (initializer) initializer(pipeline);
      })
      .connect(url.host(), url.port());
}

}  // namespace

Future<Channel> connect(const Loops& loops, std::string_view url, Initializer initializer,
                        ConnectOptions options) {
  const EventLoop& loop = loops.pick();
  const auto promise = std::make_shared<Promise<Channel>>(loop);
  Future<Channel> opened = promise->future();
  try {
    const Future<Channel> socket = connect_socket(
        loop, http::Url::parse(url).value(), std::move(initializer), std::move(options), promise);
    socket.add_listener([promise](const Result<Channel>& channel) {
      if (!channel) promise->try_set(channel);
    });
    opened.add_listener([socket](const Result<Channel>& outcome) {
      if (outcome || outcome.error() != Errc::cancelled || socket.cancel()) return;
      socket.add_listener([](const Result<Channel>& channel) {
        if (channel) channel->abort();
      });
    });
  } catch (...) {
    promise->try_set(failure(Error::from_current_exception()));
  }
  return opened;
}

}  // namespace seine::websocket
