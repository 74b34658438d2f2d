#include <optional>
#include <stdexcept>
#include <string>

#include <seine/http/server_codec.hpp>
#include <seine/http/static_files.hpp>
#include <seine/http2/server.hpp>
#include <seine/seine.hpp>
#include <seine/tls/handler.hpp>
#include <seine/websocket/server.hpp>

#include "support/metrics.hpp"
#include "support/serve.hpp"

namespace {

namespace http = seine::http;
namespace websocket = seine::websocket;
using seine::Bytes;
using seine::Context;

http::Response page(std::string_view type, Bytes body) {
  return {.head = {.headers = {{"Content-Type", type}, {"Server", "Seine"}}},
          .body = std::move(body)};
}

class Site : public seine::InboundHandler<http::RequestHead&&, Bytes, http::End&&> {
 public:
  explicit Site(const seine::EventLoopGroup& workers) : workers_(workers) {}

  void channel_read(Context& ctx, http::RequestHead&& head) override {
    const std::string_view path = head.path();
    state_ = State::answered;
    if (path == "/plaintext") {
      ctx.write(page("text/plain", Bytes::from_static("Hello, World!")));
    } else if (path == "/metrics") {
      ctx.write(page("text/plain; version=0.0.4", Bytes::copy_of(examples::metrics_of(workers_))));
    } else if (head.method == "CONNECT") {
      // A 200 would promise a tunnel.
      ctx.write(http::status_response(501));
    } else {
      state_ = State::awaiting_body;
    }
  }

  // The channel stops reading from a peer that does not take its echo.
  void channel_read(Context& ctx, Bytes piece) override {
    if (state_ == State::answered) return;
    if (std::exchange(state_, State::echoing) == State::awaiting_body) {
      // Never the request's own type, or a form on another site could have a page served from here.
      ctx.write(http::ResponseHead{.headers = {{"Content-Type", "application/octet-stream"},
                                               {"X-Content-Type-Options", "nosniff"}}});
    }
    ctx.write(std::move(piece));
  }

  void channel_read(Context& ctx, http::End&& /*end*/) override {
    if (state_ == State::echoing) {
      ctx.write(http::End{});
    } else if (state_ == State::awaiting_body) {
      ctx.write(page("text/plain", Bytes::from_static("Hello from Seine.\n")));
    }
  }

 private:
  enum class State { answered, awaiting_body, echoing };

  const seine::EventLoopGroup& workers_;
  State state_ = State::answered;
};

struct Echo : seine::InboundHandler<websocket::Text, websocket::Binary> {
  void channel_read(Context& ctx, websocket::Text text) override { ctx.write(std::move(text)); }
  void channel_read(Context& ctx, websocket::Binary data) override { ctx.write(std::move(data)); }
};

void add_websocket(seine::Pipeline& p) {
  p.add_last<websocket::ServerHandler>(
      websocket::ServerOptions{
          .path = "/ws",
          .connection = {.max_message_size = 16 << 20, .deflate = websocket::DeflateOptions{}}},
      [](seine::Pipeline& upgraded) { upgraded.add_last<Echo>(); });
}

std::optional<seine::tls::ServerContext> tls_for(const std::string& certificate,
                                                 const std::string& key) {
  if (certificate.empty() && key.empty()) return std::nullopt;
  if (certificate.empty()) throw std::runtime_error("--key needs --cert");
  return seine::tls::ServerContext(
      {.certificate_file = certificate, .key_file = key, .alpn = {"h2", "http/1.1", "http/1.0"}});
}

}  // namespace

int main(int argc, char** argv) {
  std::optional<http::StaticFiles> files;
  std::string certificate;
  std::string key;
  const auto set_root = [&](const std::string& root) {
    files.emplace(root, http::StaticFilesOptions{.prefix = "/files"});
  };
  const std::vector<examples::OwnFlag> flags{
      {"--root", "The folder to serve under /files/", set_root, false},
      {"--cert", "Speak TLS with this chain, in PEM", [&](auto& f) { certificate = f; }, false},
      {"--key", "Its key, unless that is in the same file", [&](auto& f) { key = f; }, false}};

  const auto set_up = [&](const seine::EventLoopGroup& workers) -> seine::Initializer {
    // For each connection of HTTP/1.1, and each stream of HTTP/2.
    const auto add_site = [&](seine::Pipeline& p) {
      if (p.find<http::ServerCodec>()) add_websocket(p);
      if (files) p.add_last<http::StaticFileHandler>(*files);
      p.add_last<Site>(workers);
    };
    return [add_site, tls = tls_for(certificate, key)](seine::Pipeline& p) {
      if (tls) p.add_last<seine::tls::ServerHandler>(*tls);
      p.add_last<seine::http2::Negotiator>(add_site);
    };
  };
  return examples::serve_with(
      argc, argv, "Serves HTTP/1.1, HTTP/2 and WebSocket, with or without TLS.", set_up, flags);
}
