#include "seine/http_client/client.hpp"

#include "call.hpp"
#include "seine/base/text.hpp"

namespace seine::http {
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
    detail::Call::drop_pipe(request);
    promise.set(failure(key.error()));
    return future;
  }

  const auto call = std::make_shared<detail::Call>(core_, std::move(request), *url, std::move(*key),
                                                   std::move(promise));
  if (const Result<void> joined = call->join_pipe(loop); !joined) {
    call->fail(joined.error());
    return future;
  }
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
