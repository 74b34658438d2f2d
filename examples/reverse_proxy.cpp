#include <chrono>
#include <csignal>
#include <optional>
#include <stdexcept>
#include <string>

#include <seine/http/url.hpp>
#include <seine/http2/server.hpp>
#include <seine/http_client/client.hpp>
#include <seine/seine.hpp>
#include <seine/tls/handler.hpp>

#include "proxy/forwarder.hpp"
#include "support/serve.hpp"

namespace {

using namespace std::chrono_literals;
namespace tls = seine::tls;

/// The two waits let a drain lose no request, even of a client that never sends one again, such as
/// h2load. It is the upstream that says whether it wants a body.
constexpr seine::http2::ServerOptions front_options{
    .http = {.drain_grace = 5s, .drain_delay = 60s, .auto_continue = false}};

seine::http::Client client_on(const seine::EventLoopGroup& workers, seine::Duration timeout) {
  return seine::http::Client(
      workers,
      {.timeout = {},
       .stall_timeout = timeout,
       .decompress = false,
       .user_agent = "",
       .pool = {.max_connections = 256, .max_waiting = 16384, .acquire_timeout = timeout}});
}

std::string origin_of(const std::string& text) {
  const seine::Endpoint upstream = seine::Endpoint::parse(text).value();
  // As a URL, `unix:/path` would name a host that is called unix.
  if (upstream.host_name().empty() && !upstream.address().is_ip()) {
    throw std::runtime_error(seine::quote(text) + " is not a host and a port");
  }
  return seine::http::Url::parse("http://" + upstream.to_string()).value().to_string();
}

void reload(const seine::EventLoop& loop, const tls::ServerContext& context) {
  loop.offload([context] { context.reload(); }).add_listener([](const seine::Result<>& outcome) {
    if (outcome) return seine::log(seine::LogLevel::info, "the certificate is reloaded");
    seine::log(seine::LogLevel::error, "the old certificate stays: " + outcome.error().message());
  });
}

}  // namespace

int main(int argc, char** argv) {
  std::string origin;
  seine::Duration timeout = 60s;
  tls::ServerContextOptions identity{.alpn = {"h2", "http/1.1", "http/1.0"}};
  const std::vector<examples::OwnFlag> flags{
      {"--upstream", "The HTTP/1.1 server behind, as HOST:PORT",
       [&](auto& text) { origin = origin_of(text); }},
      examples::duration_flag("--timeout", "How long that may be silent", timeout),
      {"--cert", "Speak TLS with this chain, in PEM. SIGHUP reads it again",
       [&](auto& file) { identity.certificate_file = file; }, false},
      {"--key", "Its key, unless that is in the same file",
       [&](auto& file) { identity.key_file = file; }, false}};

  seine::Watch hang_ups;
  const auto set_up = [&](const seine::EventLoopGroup& workers) -> seine::Initializer {
    std::optional<tls::ServerContext> context;
    if (!identity.certificate_file.empty()) context.emplace(identity);
    if (!context && !identity.key_file.empty()) throw std::runtime_error("--key needs --cert");
    hang_ups = workers.next().watch_signals({SIGHUP}, [context](int) {
      if (context) reload(*seine::EventLoop::current(), *context);
    });

    const auto upstream = std::make_shared<const proxy::Upstream>(
        proxy::Upstream{.client = client_on(workers, timeout),
                        .origin = origin,
                        .front_scheme = context ? "https" : "http"});
    return [context, upstream](seine::Pipeline& connection) {
      if (context) connection.add_last<tls::ServerHandler>(*context);
      connection.add_last<seine::http2::Negotiator>(
          [upstream](seine::Pipeline& p) { p.add_last<proxy::Forwarder>(upstream); },
          front_options);
    };
  };
  return examples::serve_with(argc, argv, "Passes HTTP/1.1 and HTTP/2 on to another server.",
                              set_up, flags);
}
