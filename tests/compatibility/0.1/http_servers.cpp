// HTTP/1.1 and HTTP/2 as handlers, with compressed bodies and static files.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

#include <seine/http2.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

static_assert(std::is_same_v<http::ServerCodec::Options, http::ServerCodecOptions>);
static_assert(std::is_same_v<http::ClientCodec::Options, http::ClientCodecOptions>);
static_assert(std::is_same_v<http::RequestAggregator::Options, http::AggregatorOptions>);
static_assert(std::is_same_v<http::ResponseCompressor::Options, http::CompressionOptions>);
static_assert(std::is_same_v<http::RequestDecompressor::Options, http::DecompressionOptions>);
static_assert(std::is_same_v<http::ResponseDecompressor::Options, http::DecompressionOptions>);
static_assert(std::is_same_v<http2::ServerHandler::Options, http2::ServerOptions>);
static_assert(std::is_same_v<http2::Negotiator::Options, http2::ServerOptions>);
static_assert(std::is_same_v<http2::ClientHandler::Options, http2::ClientOptions>);

static_assert(std::is_class_v<http::ServerCodec::Emits>);
static_assert(std::is_class_v<http::ClientCodec::Emits>);
static_assert(std::is_class_v<http::Aggregator<http::RequestHead>::Emits>);
static_assert(std::is_class_v<http::ResponseCompressor::Emits>);
static_assert(std::is_class_v<http::RequestDecompressor::Emits>);
static_assert(std::is_class_v<http::StaticFileHandler::Emits>);
static_assert(std::is_class_v<http2::ConnectionHandler::Emits>);

constexpr http::Limits limits{.max_start_line = 1024,
                              .max_header_bytes = 8192,
                              .max_header_count = 32,
                              .max_chunk_extension_bytes = 256,
                              .max_body_size = 1 << 20};

constexpr http::ServerCodecOptions codec_options{.limits = limits,
                                                 .head_timeout = 1min,
                                                 .body_timeout = 1min,
                                                 .idle_timeout = 1min,
                                                 .send_timeout = 1min,
                                                 .drain_grace = 1ms,
                                                 .drain_delay = 0s,
                                                 .auto_continue = true,
                                                 .add_date = true};

constexpr http2::ConnectionOptions connection_options{.ping_interval = 1min,
                                                      .ping_timeout = 1min,
                                                      .max_resets = 100,
                                                      .max_empty_frames = 100,
                                                      .budget_period = 1min,
                                                      .max_queued_replies = 100};

Task<http::Response> repeat_body(http::Request request) {
  http::Response response{.body = request.body};
  response.head.headers.add("Content-Type", "text/plain");
  co_return response;
}

bool is_wanted(std::string_view type) { return http::is_compressible(type); }

void add_site(Pipeline& p, const http::StaticFiles& files) {
  p.add_last<http::ResponseCompressor>(
      {.formats = {{.format = compress::Format::gzip}}, .min_size = 100, .type_filter = is_wanted});
  p.add_last<http::RequestDecompressor>({.max_output = 1 << 20, .max_ratio = 100});
  p.add_last<http::StaticFileHandler>(files);
  p.add_last<http::RequestAggregator>({.max_body_size = 4096});
  http::serve(p, repeat_body);
}

using Outcome = std::shared_ptr<std::optional<Result<http::Response>>>;

struct Inbox : InboundHandler<http::Response> {
  explicit Inbox(Outcome into) : outcome(std::move(into)) {}

  void channel_read(Context& /*ctx*/, http::Response response) override {
    *outcome = std::move(response);
  }
  void exception_caught(Context& /*ctx*/, const Error& error) override {
    *outcome = failure(error);
  }

  Outcome outcome;
};

/// Asks on a channel that has an HTTP/1.1 codec or is an HTTP/2 stream.
Result<http::Response> ask(ManualLoop& loop, const Channel& channel, http::Request request) {
  const auto outcome = std::make_shared<Outcome::element_type>();
  Pipeline& pipeline = channel.pipeline();
  if (!pipeline.find<http::ResponseAggregator>()) pipeline.add_last<http::ResponseAggregator>();
  pipeline.add_last<Inbox>(outcome);
  request.head.headers.add("Host", "localhost");
  channel.write(std::move(request));
  loop.run_until([&] { return outcome->has_value(); });
  if (channel.is_open()) pipeline.remove<Inbox>();
  return **outcome;
}

Channel dial(ManualLoop& loop, const Channel& server, Initializer initializer) {
  return loop.run_until(
      Bootstrap{}.group(loop).handler(std::move(initializer)).connect(server.local_address()));
}

Channel start(ManualLoop& loop, Initializer initializer) {
  return loop.run_until(
      ServerBootstrap{}.group(loop).child_handler(std::move(initializer)).bind("127.0.0.1", 0));
}

void check_http1(const http::StaticFiles& files) {
  ManualLoop loop;
  const Channel server = start(loop, [&](Pipeline& p) {
    p.add_last<http::ServerCodec>(codec_options);
    add_site(p, files);
  });
  const Channel client = dial(loop, server, [](Pipeline& p) {
    p.add_last<http::ClientCodec>({.limits = limits, .max_pipelined = 4, .max_interim = 4});
    p.add_last<http::ResponseDecompressor>();
  });

  const Bytes text = Bytes::copy_of(std::string(2000, 'x'));
  const http::Response repeated =
      ask(loop, client, {.head = {.method = "POST"}, .body = text}).value();
  check(repeated.head.status == 200 && repeated.body == text);
  check(repeated.head.headers.contains("Date"));
  check(client.pipeline().find<http::ClientCodec>()->is_reusable());

  const http::Response page = ask(loop, client, {.head = {.target = "/files/"}}).value();
  check(page.body == "home" && page.head.headers.get("Cache-Control") == "no-cache");
  check(page.head.headers.get("Content-Type") == "application/x-page");
  check(ask(loop, client, {.head = {.target = "/files/none"}}).value().head.status == 404);
}

struct Watcher : Handler {
  void user_event_triggered(Context& ctx, Message event) override {
    if (event.is<http2::StreamsChanged>()) ++changes;
    ctx.fire_user_event_triggered(std::move(event));
  }

  int changes = 0;
};

struct Refuse : InboundHandler<http::Request> {
  void channel_read(Context& ctx, http::Request /*request*/) override {
    ctx.write(http2::Reset{.code = http2::ErrorCode::http_1_1_required});
  }
};

void check_http2(const http::StaticFiles& files) {
  ManualLoop loop;
  const http2::ServerOptions options{.http = codec_options,
                                     .max_streams = 10,
                                     .stream_window = 65536,
                                     .connection = connection_options};
  const auto add_client = [](Pipeline& p) {
    p.add_last<http2::ClientHandler>({.limits = limits,
                                      .max_interim = 4,
                                      .head_timeout = 1min,
                                      .send_timeout = 1min,
                                      .stream_window = 65536,
                                      .connection = connection_options});
    p.add_last<Watcher>();
  };
  const auto add_nothing = [](Pipeline& /*stream*/) {};

  const Channel both = start(loop, [&](Pipeline& p) {
    p.add_last<http2::Negotiator>([&](Pipeline& each) { add_site(each, files); }, options);
  });
  const Channel channel = dial(loop, both, add_client);
  http2::ClientHandler& client = *channel.pipeline().find<http2::ClientHandler>();
  const Channel stream = client.open_stream(add_nothing).value();
  check(client.takes_streams() && client.open_streams() == 1);
  const http::Response page = ask(loop, stream, {.head = {.target = "/files/"}}).value();
  check(page.head.version == http::Version::http_2 && page.body == "home");
  loop.run_until([&] { return channel.pipeline().find<Watcher>()->changes > 0; });
  check(client.stream_limit() == 10U);

  const Channel refuser = start(loop, [&](Pipeline& p) {
    p.add_last<http2::ServerHandler>([](Pipeline& each) {
      each.add_last<http::RequestAggregator>();
      each.add_last<Refuse>();
    });
  });
  const Channel second = dial(loop, refuser, add_client);
  const Result<Channel> doomed =
      second.pipeline().find<http2::ClientHandler>()->open_stream(add_nothing);
  const Result<http::Response> reset = ask(loop, doomed.value(), {});
  check(fails_with(http2::ErrorCode::http_1_1_required, reset));
  check(reset.error() == std::errc::connection_reset);
}

void check_error_codes() {
  using http2::ErrorCode;
  const std::vector<ErrorCode> in_order{ErrorCode::no_error,
                                        ErrorCode::protocol_error,
                                        ErrorCode::internal_error,
                                        ErrorCode::flow_control_error,
                                        ErrorCode::settings_timeout,
                                        ErrorCode::stream_closed,
                                        ErrorCode::frame_size_error,
                                        ErrorCode::refused_stream,
                                        ErrorCode::cancel,
                                        ErrorCode::compression_error,
                                        ErrorCode::connect_error,
                                        ErrorCode::enhance_your_calm,
                                        ErrorCode::inadequate_security,
                                        ErrorCode::http_1_1_required};
  std::uint32_t on_the_wire = 0;
  for (const ErrorCode code : in_order) {
    check(std::to_underlying(code) == on_the_wire++ && http2::make_error_code(code) == code);
  }
  constexpr std::is_error_code_enum<ErrorCode> converts;
  static_assert(converts);
}

void check_all() {
  std::filesystem::create_directories("site");
  std::ofstream("site/home.page") << "home";
  const http::StaticFiles files(
      "site", http::StaticFilesOptions{.prefix = "/files",
                                       .index = "home.page",
                                       .serve_dot_files = false,
                                       .content_types = {{"page", "application/x-page"}},
                                       .cache_control = "no-cache",
                                       .max_ranges = 2});
  check_http1(files);
  check_http2(files);
  check_error_codes();
}

}  // namespace

int main() { check_all(); }
