#include "client_core.hpp"

#include <atomic>

#include "call_handler.hpp"
#include "origin.hpp"
#include "seine/bootstrap/pool_guard.hpp"
#include "seine/handler/chunked_write.hpp"
#include "seine/tls/handler.hpp"

namespace seine::http::detail {
namespace {

std::atomic<std::uint64_t> clients_so_far;

std::vector<std::string> protocols_for(UseHttp2 use) {
  if (use == UseHttp2::never) return {"http/1.1"};
  if (use == UseHttp2::always) return {"h2"};
  return {"h2", "http/1.1"};
}

/// Gives way to the protocol that the handshake agrees on, and tells how that went. If that has
/// been cancelled, nobody owns the connection, and it aborts.
class AwaitHandshake final : public Handler {
 public:
  AwaitHandshake(std::shared_ptr<const Connector> connector, std::shared_ptr<Promise<void>> secured)
      : connector_(std::move(connector)), secured_(std::move(secured)) {}

  void user_event_triggered(Context& ctx, Message event) override {
    const auto* handshake = event.get_if<tls::HandshakeComplete>();
    if (!handshake) return ctx.fire_user_event_triggered(std::move(event));
    if (secured_->is_done()) return ctx.abort();
    const bool is_new = handshake->protocol == "h2";
    if (!is_new && connector_->options().use_http2 == UseHttp2::always) {
      return exception_caught(ctx, {Errc::handshake_failed, "the server does not offer HTTP/2"});
    }
    connector_->add_protocol(ctx.pipeline(), is_new ? Version::http_2 : Version::http_1_1);
    ctx.pipeline().remove(ctx);
    secured_->try_set();
  }

  void exception_caught(Context& ctx, const Error& error) override {
    secured_->try_set(failure(error));
    if (!ctx.is_closing()) ctx.abort();
  }

  void channel_inactive(Context& ctx) override {
    secured_->try_set(failure(ctx.channel().close_reason().value_or(Errc::closed_channel)));
  }

 private:
  std::shared_ptr<const Connector> connector_;
  std::shared_ptr<Promise<void>> secured_;
};

}  // namespace

Connector::Connector(ClientOptions options) : options_(std::move(options)) {
  // So that a bad option is refused here, and not by each connection.
  const ClientCodec codec(options_.codec);
  const http2::ClientHandler streams(http2_options());
  const ResponseDecompressor decompressor(options_.decompression);
  Headers().add("User-Agent", options_.user_agent);
  options_.channel.auto_read = options_.channel.auto_flush = true;
}

const tls::ClientContext& Connector::tls_context() {
  std::call_once(tls_made_, [this] {
    if (!options_.tls) options_.tls.emplace();
  });
  return *options_.tls;
}

http2::ClientOptions Connector::http2_options() const {
  return {.limits = options_.codec.limits,
          .max_interim = options_.codec.max_interim,
          .head_timeout = options_.stall_timeout,
          .send_timeout = options_.stall_timeout,
          .stream_window = options_.stream_window,
          .connection = options_.http2};
}

Future<Channel> Connector::connect(const EventLoop& loop, const PoolKey& key) {
  // A key's identity is the name that the certificate must have, or nothing without TLS.
  const auto secured = key.identity.empty() ? nullptr : std::make_shared<Promise<void>>(loop);
  Bootstrap bootstrap;
  bootstrap.group(loop).options(options_.channel);
  if (options_.resolver) bootstrap.resolver(options_.resolver);
  bootstrap.handler([self = shared_from_this(), secured, host = key.identity](Pipeline& p) {
    const UseHttp2 use = self->options_.use_http2;
    if (!secured) {
      return self->add_protocol(p, use == UseHttp2::always ? Version::http_2 : Version::http_1_1);
    }
    p.add_last<tls::ClientHandler>(self->tls_context(), host,
                                   tls::ClientHandlerOptions{.alpn = protocols_for(use)});
    p.add_last<AwaitHandshake>(self, secured);
  });
  if (!secured) return bootstrap.connect(key.endpoint);
  const Future<void> handshake = secured->future();
  // If the connect fails, that is the error, and this one is no news.
  handshake.add_listener([](const Result<void>&) {});
  try {
    Future<Channel> ready = bootstrap.connect(key.endpoint).then([handshake](Channel channel) {
      return handshake.then([channel = std::move(channel)] { return channel; });
    });
    ready.add_listener([handshake](const Result<Channel>&) { handshake.cancel(); });
    return ready;
  } catch (const std::bad_alloc&) {
    handshake.cancel();
    throw;
  }
}

void Connector::add_protocol(Pipeline& pipeline, Version version) const {
  // An HTTP/2 server may speak at any time, so nothing gets to the guard there.
  if (version == Version::http_2) pipeline.add_last<http2::ClientHandler>(http2_options());
  pipeline.add_last<PoolGuard>();
  if (version == Version::http_2) {
    pipeline.add_last<CarrierHandler>();
  } else {
    add_call_handlers(pipeline, &pipeline.add_last<ClientCodec>(options_.codec));
  }
}

void Connector::add_call_handlers(Pipeline& pipeline, const ClientCodec* codec) const {
  if (options_.decompress) pipeline.add_last<ResponseDecompressor>(options_.decompression);
  // A stream copies a file in any case, and counts only bytes as its progress.
  pipeline.add_last<ChunkedWriteHandler>(ChunkedWriteOptions{.copy_file_regions = !codec});
  pipeline.add_last<CallHandler>(codec, options_.stall_timeout);
}

ClientCore::ClientCore(const Loops& client_loops, const ClientOptions& options)
    : number(++clients_so_far),
      loops(client_loops),
      connector(std::make_shared<Connector>(options)),
      pool(loops, std::bind_front(&Connector::connect, connector), options.pool) {}

}  // namespace seine::http::detail
