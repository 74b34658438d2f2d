#include "seine/websocket/server.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "connection.hpp"
#include "crypto.hpp"
#include "extension.hpp"
#include "handshake.hpp"
#include "seine/base/text.hpp"
#include "seine/http/server_codec.hpp"

namespace seine::websocket {
namespace {

using namespace detail;

/// Takes the rest of one request. It is a handler of its own so that other requests' bodies pass
/// `ServerHandler` by.
class RestOfRequest final : public InboundHandler<Bytes, http::End> {
 public:
  explicit RestOfRequest(Runnable at_end) : at_end_(std::move(at_end)) {}

  void channel_read(Context& /*ctx*/, Bytes /*body*/) override {}

  void channel_read(Context& ctx, http::End /*end*/) override {
    ctx.pipeline().remove(ctx);
    at_end_();
  }

 private:
  Runnable at_end_;
};

/// Whether `origin` names the host and the port in `authority`. The scheme cannot be compared,
/// since TLS may have ended at a proxy.
bool is_same_origin(std::string_view origin, std::string_view authority) {
  const bool is_secure = origin.starts_with("https://");
  if (!is_secure && !origin.starts_with("http://")) return false;
  const auto without_usual_port =
      [usual = std::string_view(is_secure ? ":443" : ":80")](std::string_view text) {
        return text.ends_with(usual) ? text.substr(0, text.size() - usual.size()) : text;
      };
  origin.remove_prefix(origin.find("//") + 2);
  return equals_ignoring_case(without_usual_port(origin), without_usual_port(authority));
}

bool allows_origin(const ServerOptions& options, const http::RequestHead& request) {
  if (!request.headers.contains("Origin")) return true;
  const std::string_view origin = only_value(request.headers, "Origin");
  return is_same_origin(origin, request.authority()) ||
         std::ranges::any_of(options.allowed_origins, [&](const std::string& allowed) {
           return allowed == "*" || equals_ignoring_case(allowed, origin);
         });
}

/// Whether a browser could send it: a scheme and a host, without a path or a pattern.
bool is_origin(std::string_view text) {
  const std::size_t colon = text.find("://");
  return colon != std::string_view::npos && text.size() > colon + 3 &&
         text.find_first_of("/* ", colon + 3) == std::string_view::npos;
}

/// The response to a request that cannot be upgraded.
std::optional<http::Response> find_fault(const ServerOptions& options,
                                         const http::RequestHead& request) {
  const http::Headers& headers = request.headers;
  if (request.method != "GET") {
    http::Response response = http::status_response(405, "a WebSocket handshake is a GET");
    response.head.headers.set("Allow", "GET");
    return response;
  }
  if (request.version == http::Version::http_1_0) {
    return http::status_response(400, "a WebSocket handshake needs HTTP/1.1");
  }
  if (!headers.has_token("Connection", "upgrade")) {
    return http::status_response(400, "Connection does not name Upgrade");
  }
  if (headers.contains("Transfer-Encoding") || headers.get("Content-Length").value_or("0") != "0") {
    return http::status_response(400, "a WebSocket handshake has no body");
  }
  if (only_value(headers, version_header) != protocol_version) {
    http::Response response = http::status_response(426, "Sec-WebSocket-Version must be 13");
    name_upgrade(response.head.headers.set(version_header, protocol_version));
    return response;
  }
  if (!is_valid_key(only_value(headers, key_header))) {
    return http::status_response(400, "Sec-WebSocket-Key must be 16 bytes in Base64");
  }
  if (!allows_origin(options, request)) {
    return http::status_response(403, "pages from this Origin may not connect");
  }
  return std::nullopt;
}

/// A 101 without the headers of the upgrade, or a refusal.
http::Response decide(const ServerOptions& options, const http::RequestHead& request) {
  if (std::optional<http::Response> fault = find_fault(options, request)) return std::move(*fault);
  http::Response response{.head = {.status = 101}};
  const std::vector<std::string_view> offered = request.headers.get_list(protocol_header);
  const auto chosen = std::ranges::find_first_of(options.subprotocols, offered);
  if (chosen != options.subprotocols.end()) response.head.headers.add(protocol_header, *chosen);
  if (options.on_handshake) options.on_handshake(request, response);
  if (response.head.status != 101) response.head.headers.remove(protocol_header);
  return response;
}

}  // namespace

ServerHandler::ServerHandler(ServerOptions options, Initializer initializer)
    : options_(std::move(options)), initializer_(std::move(initializer)) {
  check_options(options_.connection, options_.subprotocols);
  if (const std::string& path = options_.path;
      !path.empty() && (path.front() != '/' || path.contains('?'))) {
    refuse_option("path must start with a slash and have no query, unlike " + quote(path));
  }
  for (const std::string& origin : options_.allowed_origins) {
    if (origin == "*" || origin == "null" || is_origin(origin)) continue;
    refuse_option("allowed_origins has " + quote(origin) +
                  ", which is not like https://example.com");
  }
}

bool ServerHandler::is_for_me(const http::RequestHead& head) const noexcept {
  const std::string_view path = options_.path;
  const std::string_view target = head.target;
  // Most requests differ early on, which spares them the search for a query.
  if (target.starts_with('/') && std::ranges::mismatch(path, target).in1 != path.end())
    return false;
  return (path.empty() || head.path() == path) && head.headers.has_token("Upgrade", "websocket");
}

void ServerHandler::channel_read(Context& ctx, http::Request&& request) {
  if (!is_for_me(request.head)) return ctx.fire_channel_read(std::move(request));
  answer(ctx, std::move(request.head));
}

void ServerHandler::await_end(Context& ctx, http::RequestHead head) {
  ctx.pipeline().add_after<RestOfRequest>(
      ctx,
      ctx.guard([this, &ctx, head = std::move(head)]() mutable { answer(ctx, std::move(head)); }));
}

void ServerHandler::answer(Context& ctx, http::RequestHead request) {
  http::Response response = decide(options_, request);
  if (response.head.status != 101) return ctx.write(std::move(response));

  http::Headers& headers = response.head.headers;
  name_upgrade(headers.remove(extensions_header));
  headers.set(accept_header, accept_for(only_value(request.headers, key_header)));
  ConnectionOptions agreed = options_.connection;
  if (agreed.deflate) agreed.deflate = accept_deflate(*agreed.deflate, request.headers, headers);
  Opened opened{.request = std::move(request),
                .response = response.head,
                .subprotocol = std::string(headers.get(protocol_header).value_or("")),
                .is_compressed = agreed.deflate.has_value()};

  // Next to the codec, so that no handler of HTTP bodies gets the frames.
  Pipeline& pipeline = ctx.pipeline();
  pipeline.add_after<Connection>(pipeline.context<http::ServerCodec>(), Side::server, agreed);
  Context& connection = pipeline.context<Connection>();
  ctx.write(http::Response{.head = std::move(response.head)});
  if (initializer_) initializer_(pipeline);
  pipeline.remove(ctx);
  connection.fire_user_event_triggered(std::move(opened));
}

}  // namespace seine::websocket
