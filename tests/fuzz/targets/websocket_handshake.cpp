// The opening handshake on both sides, with the frames that may follow in the same read.

#include <algorithm>

#include <seine/http/client_codec.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/websocket/client.hpp>
#include <seine/websocket/server.hpp>

#include "fuzz/harness/connection.hpp"
#include "fuzz/harness/target.hpp"
#include "websocket/crypto.hpp"
#include "websocket/extension.hpp"

namespace seine::fuzz {
namespace {

namespace ws = websocket;
using ws::detail::accept_for;

const std::vector<std::string> subprotocols{"chat", "feed"};

ws::ConnectionOptions pick_options(Input& input) {
  return {.max_message_size = 100,
          .deflate = input.pick<std::optional<ws::DeflateOptions>>(
              {ws::DeflateOptions{}, std::nullopt,
               ws::DeflateOptions{.server_max_window_bits = 10,
                                  .client_max_window_bits = 12,
                                  .server_no_context_takeover = true}})};
}

void check_opened(const Outcome& outcome, const ws::ConnectionOptions& options) {
  const auto& [request, response, subprotocol, is_compressed] = *outcome.find<ws::Opened>();
  const std::vector<std::string_view> keys = request.headers.get_all("sec-websocket-key");
  require(request.method == "GET" && request.version == http::Version::http_1_1 &&
              request.headers.get("sec-websocket-version") == "13" && keys.size() == 1 &&
              keys[0].size() == 24 && keys[0].ends_with("=="),
          "the request is one of RFC 6455");
  require(response.status == 101 && response.headers.get_all("sec-websocket-accept") ==
                                        std::vector<std::string_view>{accept_for(keys[0])},
          "the response answers the key");
  for (const http::Headers& headers : {request.headers, response.headers}) {
    require(headers.has_token("upgrade", "websocket") && headers.has_token("connection", "upgrade"),
            "both sides name the upgrade");
    require(subprotocol.empty() || headers.has_token("sec-websocket-protocol", subprotocol),
            "both sides name the subprotocol");
    require(!is_compressed || lower_case(headers.to_wire()).contains("permessage-deflate"),
            "both sides name the extension");
  }
  require(subprotocol.empty() || std::ranges::count(subprotocols, subprotocol) == 1,
          "the subprotocol is one of ours");
  require(!is_compressed || options.deflate, "compression is off unless it is wanted");
  require(std::ranges::count_if(outcome.entries, &Message::is<ws::Closed>) == 1,
          "one Closed follows Opened");
}

/// A client that reads the server's answer comes to the terms that the server goes by.
void check_agreement(const ws::DeflateOptions& wanted, const http::Headers& request) {
  http::Headers answer;
  const std::optional<ws::DeflateOptions> ours =
      ws::detail::accept_deflate(wanted, request, answer);
  const std::optional<ws::DeflateOptions> theirs =
      ws::detail::confirm_deflate(ws::DeflateOptions{}, answer).value();
  require(ours.has_value() == theirs.has_value(), "both sides compress, or neither does");
  if (!ours) return;
  const auto terms = [](const ws::DeflateOptions& agreed) {
    return std::tie(agreed.server_max_window_bits, agreed.client_max_window_bits,
                    agreed.server_no_context_takeover, agreed.client_no_context_takeover);
  };
  require(terms(*ours) == terms(*theirs), "both sides compress on the same terms");
  require(ours->server_max_window_bits <= wanted.server_max_window_bits, "our own limit holds");
}

bool server(Input& input) {
  const ws::ServerOptions options{.path = "/ws",
                                  .subprotocols = subprotocols,
                                  .allowed_origins = {"https://friend"},
                                  .connection = pick_options(input)};
  const Initializer initializer = [&](Pipeline& p) {
    p.add_last<http::ServerCodec>(http::ServerCodecOptions{.add_date = false});
    p.add_last<ws::ServerHandler>(options);
  };
  const Application application{.react = [](Context& ctx, const Message& message) {
    if (message.is<http::End>()) ctx.write(http::status_response(404));
  }};
  const Outcome outcome = outcome_of(initializer, whole(input.payload()), application);
  require_same(outcome, outcome_of(initializer, input.cut(input.payload()), application));
  outcome.require_nothing_after_an_error();

  const auto* opened = outcome.find<ws::Opened>();
  require(outcome.sent.contains("HTTP/1.1 101 Switching Protocols\r\n") == (opened != nullptr),
          "a 101 is sent just when the WebSocket opens");
  if (!opened) return false;
  check_opened(outcome, options.connection);
  require(opened->request.path() == "/ws", "the path is the handler's");
  for (const std::string_view origin : opened->request.headers.get_all("origin")) {
    std::string host = lower_case(opened->request.authority());
    for (const char* port : {":80", ":443"}) {
      if (host.ends_with(port)) host.resize(host.rfind(':'));
    }
    std::string_view site = origin;
    take_until(site, "://");
    const std::string page = lower_case(site);
    require(lower_case(origin) == "https://friend" || page == host || page == host + ":80" ||
                page == host + ":443",
            "no other site's page gets in");
  }
  if (options.connection.deflate) {
    check_agreement(*options.connection.deflate, opened->request.headers);
  }
  return true;
}

struct Attempt : Outcome {
  /// The transcript, without the answer to the random key.
  std::string shown;
};

/// `$ACCEPT` in the payload's first head stands for the answer to the key.
Attempt connect(const Input& input, const ws::ClientOptions& options, bool in_chunks) {
  Connection connection([&](Pipeline& p) {
    p.add_last<http::ClientCodec>();
    p.add_last<ws::ClientHandler>(http::Url::parse("ws://h/ws").value(), options);
  });
  const Bytes request = connection.channel().read_outbound_bytes();
  std::string_view key = request.view();
  take_until(key, "Sec-WebSocket-Key: ");
  const std::string accept = accept_for(take_until(key, "\r\n"));
  const std::string_view head = input.payload().substr(0, input.payload().find("\r\n\r\n"));
  const std::string wire =
      replace_all(head, ": $ACCEPT", ": " + accept).append(input.payload().substr(head.size()));
  connection.feed(in_chunks ? input.cut(wire) : whole(wire));
  Attempt attempt{connection.finish(), {}};
  attempt.shown = replace_all(attempt.text(), accept, "$ACCEPT");
  return attempt;
}

bool client(Input& input) {
  const ws::ClientOptions options{.subprotocols = subprotocols, .connection = pick_options(input)};
  const Attempt outcome = connect(input, options, false);
  require_equal(outcome.shown, connect(input, options, true).shown,
                "chunks change nothing that is read");
  const bool is_open = outcome.find<ws::Opened>() != nullptr;
  outcome.require_nothing_after_an_error();
  if (is_open) check_opened(outcome, options.connection);
  require(is_open || (outcome.has_error() && outcome.sent.empty()),
          "a handshake that fails raises an error, and no frame is sent");
  return is_open;
}

}  // namespace

bool websocket_handshake(Input& input) { return input.pick<Check>({server, client})(input); }

}  // namespace seine::fuzz
