#include "seine/http/client.hpp"

#include "client_call.hpp"
#include "seine/base/text.hpp"
#include "seine/bootstrap/pool_guard.hpp"
#include "seine/handler/chunked_write.hpp"
#include "seine/tls/handler.hpp"

namespace seine::http {
namespace detail {

Connector::Connector(ClientOptions options) : options_(std::move(options)) {
  // So that a bad option is refused here, and not by each connection.
  const ClientCodec codec(options_.codec);
  const ResponseDecompressor decompressor(options_.decompression);
  options_.channel.auto_read = options_.channel.auto_flush = true;
}

const tls::ClientContext& Connector::tls_context() {
  std::call_once(tls_made_, [this] {
    if (!options_.tls) options_.tls.emplace(tls::ClientOptions{.alpn = {"http/1.1"}});
  });
  return *options_.tls;
}

Future<Channel> Connector::connect(const EventLoop& loop, const PoolKey& key) {
  // A key's identity is the name that the certificate must have, or nothing without TLS.
  const auto secured = key.identity.empty() ? nullptr : std::make_shared<Promise<void>>(loop);
  Bootstrap bootstrap;
  bootstrap.group(loop).options(options_.channel);
  if (options_.resolver) bootstrap.resolver(options_.resolver);
  bootstrap.handler([self = shared_from_this(), secured, host = key.identity](Pipeline& p) {
    const ClientOptions& options = self->options_;
    if (secured) p.add_last<tls::ClientHandler>(self->tls_context(), host);
    p.add_last<PoolGuard>();
    const ClientCodec& codec = p.add_last<ClientCodec>(options.codec);
    if (options.decompress) p.add_last<ResponseDecompressor>(options.decompression);
    p.add_last<ChunkedWriteHandler>(ChunkedWriteOptions{.copy_file_regions = false});
    p.add_last<CallHandler>(codec, options.stall_timeout, secured);
  });
  if (!secured) return bootstrap.connect(key.endpoint);
  const Future<void> handshake = secured->future();
  // If the connect fails, that is the error, and this one is no news.
  handshake.add_listener([](const Result<void>&) {});
  return bootstrap.connect(key.endpoint).then([handshake](Channel channel) {
    return handshake.then([channel = std::move(channel)] { return channel; });
  });
}

ClientCore::ClientCore(const Loops& client_loops, const ClientOptions& options)
    : loops(client_loops),
      connector(std::make_shared<Connector>(options)),
      pool(loops, std::bind_front(&Connector::connect, connector), options.pool) {}

}  // namespace detail

namespace {

Result<PoolKey> key_for(const Url& url, detail::Connector& connector) try {
  if (!url.scheme().starts_with("http")) {
    return failure({Errc::invalid_address, quote(url.to_string()) + " is no http or https URL"});
  }
  if (!url.user_info().empty()) {
    return failure({Errc::invalid_address, "the URL for " + url.authority() +
                                               " has a user in it; send Authorization instead"});
  }
  Result<Endpoint> endpoint = Endpoint::parse(url.host(), url.port());
  if (!endpoint) return failure(endpoint.error());
  // Here, so that the loop need not wait for it if the caller is another thread.
  if (url.is_secure()) connector.tls_context();
  return PoolKey{.endpoint = std::move(*endpoint), .identity = url.is_secure() ? url.host() : ""};
} catch (const Exception& refusal) {
  return failure(refusal.error());
}

}  // namespace

Client::Client(const Loops& loops, const ClientOptions& options)
    : core_(std::make_shared<detail::ClientCore>(loops, options)) {}

Future<Response> Client::send(ClientRequest request) const {
  const EventLoop& loop = core_->loops.pick();
  Promise<Response> promise(loop);
  const Future<Response> future = promise.future();
  const Result<Url> url = Url::parse(request.url);
  Result<PoolKey> key = url ? key_for(*url, *core_->connector) : failure(url.error());
  if (!key) {
    promise.set(failure(key.error()));
    return future;
  }

  const auto call = std::make_shared<detail::Call>(core_, std::move(request), *url, std::move(*key),
                                                   std::move(promise));
  Runnable start = [call, &loop, now = loop.now()] { call->start(loop, now); };
  if (loop.in_event_loop()) {
    start();
  } else if (const Result<void> queued = loop.try_execute(start); !queued) {
    call->fail(queued.error());
  }
  return future;
}

Future<Response> Client::get(std::string url) const { return send({.url = std::move(url)}); }

const ConnectionPool& Client::pool() const noexcept { return core_->pool; }

}  // namespace seine::http
