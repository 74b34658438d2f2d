#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include <seine/http2/server.hpp>
#include <seine/testing/embedded_channel.hpp>

#include "http/exchange.hpp"
#include "http2/frames.hpp"
#include "support/log_capture.hpp"

namespace seine::test::h2 {

/// What the last handler of one stream has seen. It outlives the stream.
struct Served {
  Channel channel;
  /// Null once the handler has gone.
  Context* ctx;
  http::RequestHead request = {};
  /// As a `Transcriber` gives it.
  std::string text = {};
  std::size_t pieces = 0;
  std::vector<Error> errors = {};
  std::vector<std::string> events = {};
};

struct Serving {
  http2::ServerOptions options = {.http = {.add_date = false}};
  ChannelOptions channel = {};
  /// Adds handlers before the last.
  Initializer handlers = {};
  /// What the client sends first.
  std::string greeting = preface + settings() + settings_ack();
};

/// A `ServerHandler` on an `EmbeddedChannel`, and a scripted client. Calls that give a string give
/// the `text_of` what the server has sent since the last one.
class Server {
 public:
  using Hook = std::function<void(Context&)>;

  explicit Server(const Serving& serving = {})
      : channel({}, serving.channel),
        handler(channel.pipeline().add_last<http2::ServerHandler>(
            [this, handlers = serving.handlers](Pipeline& p) {
              if (handlers) handlers(p);
              p.add_last<Recorder>(*this);
            },
            serving.options)) {
    Probe& probe = add_probe(channel.pipeline(), journal, "connection");
    probe.keep("error").on("error", [this, &probe](Context&) { errors = probe.errors; });
    greeting = serving.greeting.empty() ? sent() : feed(serving.greeting);
  }

  std::string feed(std::string_view input) {
    channel.write_inbound(bytes_of(input));
    return sent();
  }

  std::string sent() {
    channel.run_pending_tasks();
    frames = peer.parse(channel.read_outbound_bytes().view());
    return text_of(frames);
  }

  std::string after(Duration span) {
    channel.advance(span);
    return sent();
  }

  std::string get(std::uint32_t id, const std::string& path = "/", const Fields& more = {}) {
    return feed(peer.headers(id, request("GET", path, more), end_stream));
  }

  /// Leaves the body to come.
  std::string post(std::uint32_t id, const Fields& more = {}) {
    return feed(peer.headers(id, request("POST", "/", more)));
  }

  std::string connect(std::uint32_t id) {
    return feed(peer.headers(id, {{":method", "CONNECT"}, {":authority", "h:1"}}));
  }

  /// The stream that was opened last.
  Served& last() { return streams.at(streams.size() - 1); }

  template <class... Messages>
  std::string write(Messages... messages) {
    (last().channel.write(std::move(messages)), ...);
    return sent();
  }

  [[nodiscard]] bool is_open() const { return channel.channel().is_open(); }

  LogCapture logged;
  Journal journal{{}};
  FramePeer peer;
  std::string greeting;
  /// Those that the last call gave as text.
  Frames frames;
  std::deque<Served> streams;
  /// The connection's.
  std::vector<Error> errors;
  Hook on_head;
  Hook on_piece;
  Hook on_end;
  Hook on_writability;
  Hook on_error;
  EmbeddedChannel channel;
  /// It goes when the channel closes.
  http2::ServerHandler& handler;

 private:
  class Recorder : public InboundHandler<http::RequestHead, Bytes, http::End, http::Request> {
   public:
    explicit Recorder(Server& server) : server_(server) {}

    void handler_added(Context& ctx) override {
      served_ = &server_.streams.emplace_back(ctx.channel(), &ctx);
    }
    void handler_removed(Context&) override { served_->ctx = nullptr; }
    void channel_read(Context& ctx, http::RequestHead head) override {
      served_->text += '<' + std::string(head.method) + ' ' + std::string(head.target) + '>';
      served_->request = std::move(head);
      run(server_.on_head, ctx);
    }
    void channel_read(Context& ctx, Bytes piece) override {
      served_->text += piece.view();
      ++served_->pieces;
      run(server_.on_piece, ctx);
    }
    void channel_read(Context& ctx, http::End end) override {
      served_->text += "<end" + fields_text(end.trailers) + '>';
      run(server_.on_end, ctx);
    }
    void channel_read(Context& ctx, http::Request whole) override {
      channel_read(ctx, std::move(whole.head));
      channel_read(ctx, std::move(whole.body));
      channel_read(ctx, http::End{std::move(whole.trailers)});
    }
    void channel_writability_changed(Context& ctx) override { run(server_.on_writability, ctx); }
    void user_event_triggered(Context& ctx, Message event) override {
      served_->events.push_back(event.type_name());
      ctx.fire_user_event_triggered(std::move(event));
    }
    void exception_caught(Context& ctx, const Error& error) override {
      served_->errors.push_back(error);
      run(server_.on_error, ctx);
      ctx.fire_exception_caught(error);
    }

   private:
    static void run(const Hook& hook, Context& ctx) {
      if (hook) hook(ctx);
    }

    Server& server_;
    Served* served_ = nullptr;
  };
};

inline void say_hi(Context& ctx) { ctx.write(response_of("hi")); }

/// What `say_hi` sends.
inline std::string hi(std::uint32_t id) {
  const std::string number = std::to_string(id);
  return "HEADERS " + number + " :status=200 content-length=2, DATA " + number + " hi end";
}

/// A greeting with these windows, for each stream and, besides its first 65535, the connection.
inline std::string with_windows(std::uint32_t stream, std::uint32_t connection = 1U << 30) {
  return preface + settings({{Setting::initial_window_size, stream}}) + settings_ack() +
         (connection > 0 ? window_update(0, connection) : "");
}

inline std::string repeat(const std::string& text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

MATCHER_P(says, part, "") {
  *result_listener << arg.message();
  return arg.message().contains(part);
}

}  // namespace seine::test::h2
