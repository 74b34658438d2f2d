#pragma once

#include <memory>
#include <optional>
#include <string>

#include <seine/http/rules.hpp>
#include <seine/http_client/client.hpp>
#include <seine/seine.hpp>

namespace proxy {

namespace http = seine::http;

struct Upstream {
  http::Client client;
  /// Such as `http://127.0.0.1:8080/`.
  std::string origin;
  /// What the proxy's own clients speak.
  std::string front_scheme;
};

/// Passes each request of an HTTP/1.1 connection, or the one of an HTTP/2 stream, to the upstream,
/// and its response back. Neither side is read faster than the other takes the bytes.
class Forwarder : public seine::InboundHandler<http::RequestHead, seine::Bytes, http::End> {
 public:
  using Context = seine::Context;

  explicit Forwarder(std::shared_ptr<const Upstream> upstream) : upstream_(std::move(upstream)) {}

  void channel_read(Context& ctx, http::RequestHead head) override {
    if (head.method == "CONNECT") return ctx.write(http::status_response(501));
    request_fields_ = head.headers;
    body_.emplace(ctx.channel());
    has_answered_ = false;
    const auto pass_head = [this, &ctx](const http::ResponseHead& response) {
      has_answered_ = response.status >= 200;
      ctx.write(http::ResponseHead{.status = response.status,
                                   .headers = passed_on(response.headers, response.version),
                                   .reason = response.reason});
    };
    const auto pass_piece = [this, &ctx](seine::Bytes piece, const seine::Channel& source) {
      ctx.write(std::move(piece));
      if (!ctx.is_writable()) upstream_pause_ = source.pause_reading();
    };
    call_ = upstream_->client.send({.url = upstream_->origin,
                                    .method = head.method,
                                    .target = target_for(head),
                                    .headers = fields_for(head, ctx.channel().remote_address()),
                                    .body = *body_,
                                    .on_interim = ctx.guard(pass_head),
                                    .on_head = ctx.guard(pass_head),
                                    .on_body = ctx.guard(pass_piece)});
    ctx.listen(*call_, [this, &ctx](const auto& outcome) { finish(ctx, outcome); });
  }

  void channel_read(Context& /*ctx*/, seine::Bytes piece) override {
    if (body_) body_->write(std::move(piece));
  }

  void channel_read(Context& /*ctx*/, http::End end) override {
    const http::Headers head = std::move(request_fields_);
    if (const auto body = std::exchange(body_, std::nullopt)) {
      // An upstream that merges trailers into the head would take these for the proxy's word.
      end.trailers.remove("x-forwarded-for").remove("x-forwarded-proto");
      body->end(http::end_to_end_fields(end.trailers, head));
    }
  }

  void channel_writability_changed(Context& ctx) override {
    if (ctx.is_writable()) upstream_pause_.reset();
  }

  void user_event_triggered(Context& ctx, seine::Message event) override {
    // In HTTP/1.1, this is all that shows of a client that has left.
    if (event.is<seine::InputShutdown>() && call_) return ctx.close();
    ctx.fire_user_event_triggered(std::move(event));
  }

  void channel_inactive(Context& /*ctx*/) override {
    if (call_) call_->cancel();
  }

 private:
  /// As it came, but that `http://host/path` becomes `/path`.
  static http::Text target_for(const http::RequestHead& head) {
    const std::string_view target = head.target;
    if (target.starts_with('/') || target == "*") return head.target;
    return std::string(head.path())
        .append(target.substr(std::min(target.find('?'), target.size())));
  }

  /// Adds an element to a list, and leaves it in one field, since many programs read only one.
  static void append(http::Headers& fields, std::string_view name, std::string_view element) {
    std::string list;
    for (const std::string_view value : fields.get_all(name)) list.append(value).append(", ");
    fields.set(name, list.append(element));
  }

  static http::Headers passed_on(const http::Headers& received, http::Version version) {
    http::Headers fields = http::end_to_end_fields(received);
    append(fields, "Via",
           version == http::Version::http_2     ? "2 seine"
           : version == http::Version::http_1_1 ? "1.1 seine"
                                                : "1.0 seine");
    return fields;
  }

  [[nodiscard]] http::Headers fields_for(const http::RequestHead& head,
                                         const seine::Address& client) const {
    http::Headers fields = passed_on(head.headers, head.version);
    if (!head.authority().empty()) fields.set("Host", head.authority());
    // An empty element, for a Unix socket, would leave the client's own claim as the last.
    append(fields, "X-Forwarded-For", client.is_ip() ? client.host() : "unknown");
    fields.set("X-Forwarded-Proto", upstream_->front_scheme);
    // HTTP/2 can have both, but in HTTP/1.1 only chunks have trailers.
    if (head.version == http::Version::http_2 && fields.contains("trailer")) {
      fields.remove("content-length");
    }
    return fields;
  }

  void finish(Context& ctx, const seine::Result<http::Response>& outcome) {
    call_.reset();
    upstream_pause_.reset();
    if (ctx.is_closing()) return;
    if (outcome) {
      return ctx.write(
          http::End{http::end_to_end_fields(outcome->trailers, outcome->head.headers)});
    }
    seine::log(seine::LogLevel::warning, outcome.error().message());
    // Without its End, the client sees that the response is not whole.
    if (has_answered_) return ctx.close();
    ctx.write(http::status_response(outcome.error() == std::errc::timed_out ? 504 : 502));
  }

  std::shared_ptr<const Upstream> upstream_;
  std::optional<seine::Future<http::Response>> call_;
  /// These two last until the request's End.
  std::optional<http::BodyPipe> body_;
  http::Headers request_fields_;
  seine::ReadPause upstream_pause_;
  bool has_answered_ = false;
};

}  // namespace proxy
