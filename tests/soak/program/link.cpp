#include "soak/program/link.hpp"

#include <algorithm>
#include <random>
#include <stdexcept>
#include <string>

#include <seine/http/client_codec.hpp>
#include <seine/http2/client.hpp>
#include <seine/tls/handler.hpp>
#include <seine/websocket/client.hpp>

#include "support/backend_test.hpp"

namespace soak {

using namespace seine;

struct Link::State {
  explicit State(std::size_t& total) : echoed_bytes(total) {}

  void notify() const { (void)events.try_push(true); }

  std::size_t& echoed_bytes;
  Queue<bool> events{1};
  std::size_t unanswered_bytes = 0;
  std::size_t unanswered_requests = 0;
  /// How many more bytes may be sent, once there is a limit.
  std::optional<std::size_t> allowance;
  std::string wrong_reply;
  std::string last_error;
};

namespace {

using SharedState = std::shared_ptr<Link::State>;

/// At most `max_message` bytes from `position` of an endless sequence.
std::string_view sequence(std::size_t position, std::size_t size) {
  constexpr std::size_t period = 65'521;
  static const std::string bytes = [] {
    std::string once(period, '\0');
    std::ranges::generate(
        once, [random = std::minstd_rand()]() mutable { return static_cast<char>(random() >> 8); });
    return once + once;
  }();
  return std::string_view(bytes).substr(position % period, std::min(size, Link::max_message));
}

bool is_http2(Protocol protocol) {
  return protocol == Protocol::http2 || protocol == Protocol::http2_tls;
}

bool is_http(Protocol protocol) {
  return protocol == Protocol::http || protocol == Protocol::https || is_http2(protocol);
}

http::RequestHead post() {
  return {.method = Bytes::from_static("POST"), .headers = {{"Host", "localhost"}}};
}

/// The first handler of a connection.
class Cutter final : public OutboundHandler<Bytes> {
 public:
  explicit Cutter(SharedState state) : state_(std::move(state)) {}

  void write(Context& ctx, Bytes data, Completion&& done) override {
    if (std::optional<std::size_t>& allowance = state_->allowance) {
      if (*allowance == 0) return ctx.complete(std::move(done));
      data.truncate(*allowance);
      *allowance -= data.size();
      state_->notify();
    }
    ctx.write(std::move(data), std::move(done));
  }

 private:
  SharedState state_;
};

/// The last handler of a connection or a stream, whose echo starts at `position`.
class Verifier final
    : public InboundHandler<Bytes, websocket::Binary, http::ResponseHead, http::End> {
 public:
  Verifier(SharedState state, std::size_t position)
      : state_(std::move(state)), position_(position) {}

  void channel_read(Context& /*ctx*/, Bytes data) override {
    require(data.size() <= state_->unanswered_bytes, "more bytes than it sent");
    state_->unanswered_bytes -= data.size();
    state_->echoed_bytes += data.size();
    while (!data.empty()) {
      const std::string_view expected = sequence(position_, data.size());
      require(data.take(expected.size()) == expected, "other bytes than it sent");
      position_ += expected.size();
    }
  }

  void channel_read(Context& ctx, websocket::Binary message) override {
    channel_read(ctx, std::move(message.data));
  }

  void channel_read(Context& /*ctx*/, http::ResponseHead head) override {
    require(head.status == 200, "a status other than 200");
  }

  void channel_read(Context& /*ctx*/, http::End /*end*/) override {
    --state_->unanswered_requests;
    state_->notify();
  }

  void channel_writability_changed(Context& /*ctx*/) override { state_->notify(); }
  void channel_inactive(Context& /*ctx*/) override { state_->notify(); }

  void exception_caught(Context& ctx, const Error& error) override {
    state_->last_error = error.message();
    ctx.abort();
  }

 private:
  void require(bool holds, const char* otherwise) {
    if (!holds && !state_->allowance) state_->wrong_reply = otherwise;
    state_->notify();
  }

  SharedState state_;
  std::size_t position_;
};

/// The client's own time-outs are off or long, so that it is the server that ends a connection.
void add_protocol(Pipeline& p, Protocol protocol, const tls::ClientContext& context) {
  if (uses_tls(protocol)) {
    const tls::ClientHandlerOptions options{.handshake_timeout = {},
                                            .alpn = {is_http2(protocol) ? "h2" : "http/1.1"}};
    p.add_last<tls::ClientHandler>(context, "localhost", options);
  }
  if (is_http2(protocol)) {
    p.add_last<http2::ClientHandler>(
        http2::ClientOptions{.head_timeout = {}, .stream_window = std::size_t{64} << 10});
  } else if (is_http(protocol)) {
    p.add_last<http::ClientCodec>();
  } else if (protocol == Protocol::websocket) {
    p.add_last<http::ClientCodec>();
    p.add_last<websocket::ClientHandler>(http::Url::parse("ws://localhost/").value(),
                                         websocket::ClientOptions{.handshake_timeout = {}});
  } else {
    p.add_last<LengthFieldDecoder>();
    p.add_last<LengthFieldEncoder>();
  }
}

/// Behind HTTP/2, where no message can arrive.
class CloseWatcher final : public Handler {
 public:
  explicit CloseWatcher(SharedState state) : state_(std::move(state)) {}

  void channel_inactive(Context& /*ctx*/) override { state_->notify(); }

 private:
  SharedState state_;
};

}  // namespace

Link::Link(Protocol protocol, std::size_t salt, std::size_t& echoed_bytes)
    : protocol_(protocol), state_(std::make_shared<State>(echoed_bytes)), position_(salt) {}

Link::~Link() {
  if (!connection_ || is_closed()) return;
  cut_after(0);
  connection_->configure([](ChannelOptions& options) { options.socket.reset_on_close = true; });
  connection_->abort();
}

Task<> Link::open(const Target& target, Temper temper) {
  const auto initializer = [this, &target](Pipeline& p) {
    p.add_last<Cutter>(state_);
    add_protocol(p, protocol_, target.tls);
    if (is_http2(protocol_)) {
      p.add_last<CloseWatcher>(state_);
    } else {
      p.add_last<Verifier>(state_, position_);
    }
  };
  const Future<Channel> connecting =
      Bootstrap{}
          .group(this_task::loop())
          .options({.socket = {.send_buffer = socket_buffer, .receive_buffer = socket_buffer}})
          .handler(initializer)
          .connect(test::loopback(target.ports[listener_for(protocol_, temper)]));
  const Result<Channel> connected = co_await connecting;
  if (!connected) connected.error().raise();
  carrier_ = connection_ = *connected;
}

Task<> Link::close() {
  connection_->close().add_listener([](const Result<void>&) {});
  co_await await(&Link::is_closed, "its close");
}

void Link::cut_after(std::size_t count) { state_->allowance = count; }

void Link::open_carrier() {
  if (is_http(protocol_)) ++state_->unanswered_requests;
  if (!is_http2(protocol_) || is_closed()) return;
  const Result<Channel> stream = connection_->pipeline().find<http2::ClientHandler>()->open_stream(
      [this](Pipeline& p) { p.add_last<Verifier>(state_, position_); });
  if (!stream) stream.error().raise();
  carrier_ = *stream;
}

Bytes Link::next_bytes(std::size_t size) {
  const std::string_view bytes = sequence(position_, size);
  position_ += bytes.size();
  state_->unanswered_bytes += bytes.size();
  return Bytes::from_static(bytes);
}

void Link::send_message(std::size_t size) {
  if (!is_http(protocol_)) return upload(size);
  open_carrier();
  carrier_->write(http::Request{.head = post(), .body = next_bytes(size)});
}

void Link::begin_upload() {
  open_carrier();
  if (is_http(protocol_)) carrier_->write(post());
}

void Link::upload(std::size_t size) {
  if (protocol_ == Protocol::websocket) return carrier_->write(websocket::Binary{next_bytes(size)});
  carrier_->write(next_bytes(size));
}

void Link::end_upload() {
  if (is_http(protocol_)) carrier_->write(http::End{});
}

void Link::half_close() {
  if (is_closed()) return;
  Pipeline& pipeline = connection_->pipeline();
  is_cut() ? pipeline.context<Cutter>().shutdown_output() : pipeline.shutdown_output();
}

std::size_t Link::unanswered() const { return state_->unanswered_bytes; }

bool Link::is_echoed() const { return unanswered() == 0 && state_->unanswered_requests == 0; }

bool Link::is_cut() const { return state_->allowance == 0U; }

Task<bool> Link::await_event(Duration limit) {
  const Result<bool> event = co_await with_deadline(limit, state_->events.pop());
  if (!state_->wrong_reply.empty()) throw std::runtime_error("it got " + state_->wrong_reply);
  if (this_task::is_cancelled()) Error(Errc::cancelled).raise();
  co_return event.has_value();
}

Task<> Link::await(bool (Link::*condition)() const, const char* what) {
  while (!(this->*condition)()) {
    if (is_closed()) {
      throw std::runtime_error(std::string("it was closed before ") + what + ": " +
                               connection_->close_reason()->message() + "; " + state_->last_error);
    }
    const bool moved_on = co_await await_event(test::patience);
    if (!moved_on) throw std::runtime_error(std::string("it waited in vain for ") + what);
  }
  if (!state_->wrong_reply.empty()) throw std::runtime_error("it got " + state_->wrong_reply);
}

}  // namespace soak
