#include "seine/tls/alpn.hpp"

#include <utility>

namespace seine::tls {

AlpnHandler::AlpnHandler(Configure configure) : configure_(std::move(configure)) {
  if (!configure_) Error(Errc::invalid_argument, "AlpnHandler: the callback is empty").raise();
}

void AlpnHandler::user_event_triggered(Context& ctx, Message event) {
  const auto* handshake = event.get_if<HandshakeComplete>();
  if (handshake || event.is<PlaintextDetected>()) {
    try {
      configure_(ctx.pipeline(), handshake ? std::string_view(handshake->protocol) : "");
    } catch (...) {
      ctx.fire_exception_caught(Error::from_current_exception().with_context("AlpnHandler"));
      // Half a pipeline must get no data, even if the error was taken.
      if (!ctx.is_closing()) ctx.close();
      return;
    }
    if (!ctx.is_removed()) ctx.pipeline().remove(ctx);
  }
  ctx.fire_user_event_triggered(std::move(event));
}

}  // namespace seine::tls
