// TLS for servers and clients. The certificate is for localhost, and is its own authority.

#include <algorithm>
#include <chrono>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <seine/testing.hpp>
#include <seine/tls.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

static_assert(std::is_same_v<tls::ServerHandler::Options, tls::ServerHandlerOptions>);
static_assert(std::is_same_v<tls::ClientHandler::Options, tls::ClientHandlerOptions>);
static_assert(std::is_class_v<tls::StreamHandler::Emits>);

struct Events : Handler {
  void user_event_triggered(Context& /*ctx*/, Message event) override {
    if (const auto* done = event.get_if<tls::HandshakeComplete>()) handshake = *done;
    if (event.is<tls::PlaintextDetected>()) is_plain = true;
  }

  std::optional<tls::HandshakeComplete> handshake;
  bool is_plain = false;
};

void carry_between(EmbeddedChannel& one, EmbeddedChannel& other) {
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (const auto& [from, to] : {std::pair(&one, &other), std::pair(&other, &one)}) {
      from->run_pending_tasks();
      const Bytes sent = from->read_outbound_bytes();
      if (sent.empty()) continue;
      to->write_inbound(sent);
      has_moved = true;
    }
  }
}

void check_handshake(const tls::ServerContext& server_context) {
  const tls::ClientContext client_context(
      tls::ClientContextOptions{.ca_file = "certificate.pem",
                                .alpn = {"chat/1"},
                                .certificate_file = "certificate.pem",
                                .key_file = "key.pem",
                                .key_password = "",
                                .insecure_skip_verify = false,
                                .min_version = tls::Version::tls_1_3,
                                .max_version = tls::Version::tls_1_3,
                                .ciphers = "",
                                .session_cache_size = 4});
  const tls::ContextChooser choose =
      [&](std::string_view name) -> std::optional<tls::ServerContext> {
    if (!server_context.covers(name)) return std::nullopt;
    return server_context;
  };
  const tls::AlpnHandler::Configure configure = [](Pipeline& p, std::string_view protocol) {
    check(protocol == "chat/2");
    p.add_last<Events>();
  };
  EmbeddedChannel server([&](Pipeline& p) {
    p.add_last<tls::ServerHandler>(choose);
    p.add_last<tls::AlpnHandler>(configure);
  });
  EmbeddedChannel client([&](Pipeline& p) {
    p.add_last<tls::ClientHandler>(
        client_context, "localhost",
        tls::ClientHandlerOptions{.handshake_timeout = 1min, .alpn = {"chat/1", "chat/2"}});
  });
  client.write_outbound(Bytes::from_static("secret"));
  carry_between(client, server);
  check(server.read_inbound<Bytes>() == "secret");

  const tls::HandshakeComplete seen = server.pipeline().find<Events>()->handshake.value();
  const tls::HandshakeComplete expected{
      .protocol = "chat/2",
      .server_name = "localhost",
      .version = tls::Version::tls_1_3,
      .cipher = client.pipeline().find<tls::StreamHandler>()->handshake().value().cipher,
      .is_resumed = false,
      .peer_subject = "CN=localhost",
      .peer_names = {"DNS:localhost", "IP:127.0.0.1"}};
  check(seen.protocol == expected.protocol && seen.server_name == expected.server_name);
  check(seen.version == expected.version && seen.cipher == expected.cipher && !seen.is_resumed);
  check(seen.peer_subject == expected.peer_subject);
  check(std::ranges::is_permutation(seen.peer_names, expected.peer_names));

  // These name the constructors that `add_last` picks between.
  static_assert(std::is_class_v<decltype(tls::ServerHandler(server_context))>);
  static_assert(std::is_class_v<decltype(tls::ServerHandler(choose))>);
}

void check_plaintext(const tls::ServerContext& context) {
  EmbeddedChannel server([&](Pipeline& p) {
    p.add_last<tls::ServerHandler>(context, tls::ServerHandlerOptions{.handshake_timeout = 1min,
                                                                      .max_client_hello = 16384,
                                                                      .allow_plaintext = true});
    p.add_last<Events>();
  });
  server.write_inbound(Bytes::from_static("hello"));
  check(server.pipeline().find<Events>()->is_plain && server.read_inbound<Bytes>() == "hello");
}

void check_all() {
  const tls::ServerContext context(tls::ServerContextOptions{.certificate_file = "certificate.pem",
                                                             .key_file = "key.pem",
                                                             .key_password = "",
                                                             .alpn = {"chat/2", "chat/1"},
                                                             .client_ca_file = "certificate.pem",
                                                             .client_certificate_optional = true,
                                                             .min_version = tls::Version::tls_1_2,
                                                             .max_version = tls::Version::tls_1_3,
                                                             .ciphers = "",
                                                             .session_lifetime = 1h});
  context.reload();
  check(!context.covers("example.com"));
  check_handshake(context);
  check_plaintext(context);
}

}  // namespace

int main() { check_all(); }
