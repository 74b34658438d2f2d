#include <seine/http/aggregator.hpp>
#include <seine/http/serve.hpp>
#include <seine/http2/server.hpp>

#include "simulation/web.hpp"

namespace seine::test {
namespace {

Exchange& begin(Web& web, const http::RequestHead& head) {
  Exchange& exchange = web.exchanges.at(std::stoul(std::string(head.path().substr(1))));
  web.trial.require(++exchange.times_served == 1 || !exchange.is_post, "a POST is served once");
  return exchange;
}

void check_body(Web& web, const Exchange& exchange, const Bytes& body) {
  web.trial.require(body == exchange.body(), "a request that has ended has its whole body");
}

/// Echoes each piece as it comes.
class Streamer final : public InboundHandler<http::RequestHead, Bytes, http::End> {
 public:
  explicit Streamer(Web& web) : web_(web) {}

  void channel_read(Context& ctx, http::RequestHead head) override {
    web_.trial.require(!exchange_, "a request ends before the next begins");
    exchange_ = &begin(web_, head);
    http::ResponseHead reply;
    if (web_.trial.chance(0.5))
      reply.headers.add("Content-Length", std::to_string(exchange_->size));
    ctx.write(std::move(reply));
  }

  void channel_read(Context& ctx, Bytes piece) override {
    body_.append(piece);
    ctx.write(std::move(piece));
  }

  void channel_read(Context& ctx, http::End /*end*/) override {
    check_body(web_, *std::exchange(exchange_, nullptr), std::exchange(body_, {}));
    ctx.write(http::End{}, web_.trial.completion("the end of a response"));
  }

 private:
  Web& web_;
  Exchange* exchange_ = nullptr;
  Bytes body_;
};

http::Response answer(Web& web, http::Request request) {
  check_body(web, begin(web, request.head), request.body);
  return {.body = std::move(request.body)};
}

/// Answers whole requests, some time later.
class Ponderer final : public InboundHandler<http::Request> {
 public:
  explicit Ponderer(Web& web) : web_(web) {}

  void channel_read(Context& ctx, http::Request request) override {
    Runnable reply = [this, &ctx, response = answer(web_, std::move(request))]() mutable {
      ctx.write(std::move(response), web_.trial.completion("a response"));
    };
    if (web_.trial.chance(0.5)) return reply();
    ctx.schedule(web_.trial.up_to(20ms), std::move(reply));
  }

 private:
  Web& web_;
};

Task<http::Response> respond(Web& web, http::Request request) {
  http::Response response = answer(web, std::move(request));
  (void)co_await sleep_for(web.trial.up_to(20ms));
  co_return response;
}

/// However many requests a client sends, about one response waits for it.
WatchRules server_rules(const Web& web) {
  const std::size_t framing = std::size_t{web.tls ? 50U : 16U} << 10;
  return {.max_pending = web.trial.pending_limit(6 * web.trial.socket_buffer, 10) + framing};
}

void add_site(Web& web, Pipeline& pipeline) {
  const std::uint64_t kind = web.trial.random().between(0, 2);
  if (kind != 0) pipeline.add_last<http::RequestAggregator>();
  web.trial.watch(pipeline, server_rules(web));
  if (kind == 0) pipeline.add_last<Streamer>(web);
  if (kind == 1) pipeline.add_last<Ponderer>(web);
  if (kind == 2) {
    http::serve(pipeline,
                [&web](http::Request request) { return respond(web, std::move(request)); });
  }
}

}  // namespace

http::RequestHead Exchange::head() const {
  return {.method = Bytes::from_static(is_post ? "POST" : "PUT"),
          .target = Bytes::copy_of('/' + std::to_string(number)),
          .headers = {{"Host", "server"}}};
}

Web::Web(Trial& own_trial, bool may_allow_few_streams)
    : trial(own_trial),
      tls(trial.chance(0.1) ? std::optional(draw_tls(trial)) : std::nullopt),
      allows_few_streams(trial.chance(0.5) && may_allow_few_streams) {
  const http2::ServerOptions options{
      .max_streams = static_cast<std::uint32_t>(allows_few_streams ? 1 + trial.up_to(3) : 100),
      .stream_window = trial.socket_buffer << trial.random().between(0, 3)};
  trial.add_host("server", [this, options](SimulatedHost& host) {
    listen(trial, host, 80, [this, options](Pipeline& connection) {
      if (tls) connection.add_last<tls::ServerHandler>(tls->server);
      trial.watch(connection, server_rules(*this));
      connection.add_last<http2::Negotiator>([this](Pipeline& p) { add_site(*this, p); }, options);
    });
  });
}

Exchange& Web::add_exchange() {
  return exchanges.emplace_back(Exchange{.number = exchanges.size(),
                                         .size = trial.up_to(6 * trial.socket_buffer),
                                         .is_post = trial.chance(0.5)});
}

void Web::check(const Exchange& exchange, int status, const Bytes& body) const {
  if (status != 200) return trial.allow_unless_calm({Errc::rejected, std::to_string(status)});
  trial.require(body == exchange.body(), "a response that has ended is whole, and its request's");
}

}  // namespace seine::test
