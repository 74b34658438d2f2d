#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <seine/http/client_codec.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/testing/embedded_channel.hpp>

#include "support/probe.hpp"

namespace seine::test {

inline const std::string closing = "Connection: close\r\n";
inline const std::string chunked_ok = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

inline std::string fields_text(const http::Headers& headers) {
  std::string text;
  for (const auto [name, value] : headers) {
    text += ' ' + std::string(name) + '=' + std::string(value);
  }
  return text;
}

/// Turns each part of a message into text: `<GET /a>` or `<200>`, the body, and `<end>`.
class Transcriber : public InboundHandler<http::RequestHead, http::ResponseHead, Bytes, http::End> {
 public:
  using Hook = std::function<void(Context&)>;

  void channel_read(Context& ctx, http::RequestHead head) override {
    request = std::move(head);
    say(ctx, '<' + std::string(request.method) + ' ' + std::string(request.target) + '>', on_head);
  }
  void channel_read(Context& ctx, http::ResponseHead head) override {
    response = std::move(head);
    say(ctx, '<' + std::to_string(response.status) + '>', on_head);
  }
  void channel_read(Context& ctx, Bytes piece) override { say(ctx, piece.view(), on_piece); }
  void channel_read(Context& ctx, http::End end) override {
    say(ctx, "<end" + fields_text(end.trailers) + '>', on_end);
  }

  http::RequestHead request;
  http::ResponseHead response;
  Hook on_head;
  Hook on_piece;
  Hook on_end;

 private:
  static void say(Context& ctx, std::string_view text, const Hook& hook) {
    ctx.fire_channel_read(bytes_of(text));
    if (hook) hook(ctx);
  }
};

/// A codec on an `EmbeddedChannel`, with what it has read as text.
template <class Codec, class Options>
class Exchange {
 public:
  explicit Exchange(const Options& options, const ChannelOptions& channel_options = {})
      : channel({}, channel_options),
        codec(channel.pipeline().template add_last<Codec>(options)),
        app(channel.pipeline().template add_last<Transcriber>()),
        probe(add_probe(channel.pipeline(), journal, "app")) {
    probe.keep("error").on("error", [this](Context&) { errors = probe.errors; });
  }

  /// Gives what has been read since the last call.
  std::string feed(std::string_view input) {
    channel.write_inbound(bytes_of(input));
    return read();
  }

  std::string read() {
    channel.run_pending_tasks();
    std::string text;
    while (const auto piece = channel.read_inbound<Bytes>()) text += piece->view();
    return text;
  }

  /// Gives what has been sent since the last call.
  std::string send(Message message) {
    channel.write_outbound(std::move(message));
    return sent();
  }

  std::string sent() { return std::string(channel.read_outbound_bytes().view()); }

  /// The error with which writing `message` fails.
  Error refusal_of(Message message) {
    Result<void> outcome;
    channel.write_outbound(std::move(message), [&](const Result<void>& it) { outcome = it; });
    if (outcome) throw std::runtime_error("the write was not refused");
    return outcome.error();
  }

  [[nodiscard]] bool is_open() const { return channel.channel().is_open(); }

  Journal journal{{"event"}};
  std::vector<Error> errors;
  EmbeddedChannel channel;
  /// These three go when the channel closes.
  Codec& codec;
  Transcriber& app;
  Probe& probe;
};

struct ServerExchange : Exchange<http::ServerCodec, http::ServerCodecOptions> {
  explicit ServerExchange(const http::ServerCodecOptions& options = {.add_date = false},
                          const ChannelOptions& channel_options = {})
      : Exchange(options, channel_options) {}
};

struct ClientExchange : Exchange<http::ClientCodec, http::ClientCodecOptions> {
  explicit ClientExchange(const http::ClientCodecOptions& options = {},
                          const ChannelOptions& channel_options = {})
      : Exchange(options, channel_options) {}
};

inline http::Response response_of(std::string_view body, http::Headers headers = {}) {
  return {.head = {.headers = std::move(headers)}, .body = bytes_of(body)};
}

inline std::string get(const std::string& target, const std::string& fields = "") {
  return "GET " + target + " HTTP/1.1\r\nHost: h\r\n" + fields + "\r\n";
}

inline std::string post(const std::string& fields, const std::string& body = "") {
  return "POST / HTTP/1.1\r\nHost: h\r\n" + fields + "\r\n" + body;
}

inline std::string chunked_post(const std::string& body) {
  return post("Transfer-Encoding: chunked\r\n", body);
}

inline std::string ok(const std::string& body, const std::string& fields = "") {
  return "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\n" + fields +
         "\r\n" + body;
}

}  // namespace seine::test
