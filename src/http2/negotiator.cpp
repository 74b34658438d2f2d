#include "frame.hpp"
#include "seine/channel/events.hpp"
#include "seine/http2/server.hpp"
#include "seine/tls/handler.hpp"
#include "settings.hpp"

namespace seine::http2 {
namespace {

/// No request of HTTP/1.1 begins like this.
constexpr std::string_view first_line = detail::client_preface.substr(0, 16);

}  // namespace

Negotiator::Negotiator(Initializer initializer, const ServerOptions& options)
    : initializer_(std::move(initializer)), options_(options) {
  const detail::Settings checks_the_options(options);
  if (!initializer_) {
    Error(Errc::invalid_argument, "http2::Negotiator: the initializer is empty").raise();
  }
}

void Negotiator::handler_added(Context& ctx) {
  timer_ = ctx.timer([&ctx] { ctx.close(); });
  limit_wait(options_.http.idle_timeout);
}

void Negotiator::channel_active(Context& ctx) {
  // No handler is there yet to ask for input.
  if (!ctx.channel().auto_read()) ctx.read();
}

void Negotiator::limit_wait(Duration timeout) {
  timeout > Duration::zero() ? timer_.arm(timeout) : timer_.cancel();
}

/// A client that has just connected has every reason to send a request.
void Negotiator::hold_drain(Context& ctx, Draining drain) {
  if (held_drain_ && held_drain_->deadline <= drain.deadline) return;
  held_drain_ = drain;
  grace_timer_ = ctx.timer([&ctx] { ctx.close(); });
  grace_timer_.arm_at(detail::end_of_wait(drain, ctx.loop().now(), options_.http.drain_grace));
}

void Negotiator::user_event_triggered(Context& ctx, Message event) {
  if (event.is<Draining>() && options_.http.drain_grace > Duration::zero()) {
    return hold_drain(ctx, event.get<Draining>());
  }
  if (const auto* handshake = event.get_if<tls::HandshakeComplete>()) {
    const bool is_new = handshake->protocol == "h2";
    if (!choose(ctx, is_new ? http::Version::http_2 : http::Version::http_1_1)) return;
  }
  // No handler is there yet that would.
  const bool closes = event.is<InputShutdown>();
  ctx.fire_user_event_triggered(std::move(event));
  if (closes) ctx.close();
}

void Negotiator::channel_read(Context& ctx, Bytes data) {
  if (ctx.is_closing()) return;
  if (first_bytes_.empty()) limit_wait(options_.http.head_timeout);
  first_bytes_.append(std::move(data));
  const std::string_view start = first_bytes_.view().substr(0, first_line.size());
  if (start.size() < first_line.size() && first_line.starts_with(start)) return channel_active(ctx);
  if (choose(ctx, start == first_line ? http::Version::http_2 : http::Version::http_1_1)) {
    ctx.fire_channel_read(std::move(first_bytes_));
  }
}

bool Negotiator::choose(Context& ctx, http::Version version) {
  Pipeline& pipeline = ctx.pipeline();
  timer_.cancel();
  grace_timer_.cancel();
  try {
    if (version == http::Version::http_2) {
      pipeline.add_after<ServerHandler>(ctx, std::move(initializer_), options_);
    } else {
      pipeline.add_after<http::ServerCodec>(ctx, options_.http);
      initializer_(pipeline);
    }
  } catch (...) {
    ctx.fire_exception_caught(Error::from_current_exception().with_context("initializer"));
    // Half a pipeline must get no data, even if the error was taken.
    if (!ctx.is_closing()) ctx.close();
    return false;
  }
  pipeline.remove(ctx);
  ctx.fire_channel_active();
  if (held_drain_) ctx.fire_user_event_triggered(*held_drain_);
  return true;
}

}  // namespace seine::http2
