#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "seine/bootstrap/connection_pool.hpp"
#include "seine/handler/chunked_source.hpp"
#include "seine/http/client_codec.hpp"
#include "seine/http/compression.hpp"
#include "seine/http2/client.hpp"
#include "seine/tls/context.hpp"

namespace seine::http {

namespace detail {
class ClientCore;
}

enum class UseHttp2 : std::uint8_t {
  never,
  /// For `https`, where ALPN agrees on it.
  if_offered,
  /// Also for `http`, by prior knowledge. A server without it fails the request.
  always,
};

/// A time-out of zero means none.
struct ClientOptions {
  /// For all of a request, from waiting for a connection to the last byte of the response.
  Duration timeout = std::chrono::seconds(60);
  /// Fail a request on whose connection nothing has moved for this long.
  Duration stall_timeout = std::chrono::seconds(60);
  /// For a body that is collected. One that goes to `on_body` has only the limit of `codec`.
  std::size_t max_body_size = std::size_t{16} << 20;
  /// Ask for compressed bodies, and give them decompressed.
  bool decompress = true;
  DecompressionLimits decompression = {};

  /// For `https`. By default, the first such request loads the system's certificates. Its `alpn`
  /// is not used.
  std::optional<tls::ClientContext> tls = {};
  /// By default, the system's.
  Resolver resolver = {};
  PoolOptions pool = {};
  ChannelOptions channel = {};
  /// Its limits hold for HTTP/2 too.
  ClientCodecOptions codec = {};

  UseHttp2 use_http2 = UseHttp2::if_offered;
  /// See `http2::ClientOptions`.
  std::size_t stream_window = http2::ClientOptions().stream_window;
  http2::ConnectionOptions http2 = {};
};

/// What to ask of a `Client`. Move-only; one thread at a time.
struct ClientRequest {
  std::string url = {};
  Text method = Bytes::from_static("GET");
  /// `Host`, `User-Agent` and the framing are added where they are missing.
  Headers headers = {};
  /// A file or a source is sent as the server takes it.
  std::variant<Bytes, FileRegion, ChunkedSource> body = Bytes();
  /// In place of the client's.
  std::optional<Duration> timeout = {};

  /// These run on the connection's loop, and a throw fails the request. With `on_body`, the body
  /// is not collected; to slow the server, it keeps a `channel.pause_reading()` for a while. Over
  /// HTTP/2, that is the request's own stream.
  Callback<void(const ResponseHead& head)> on_head = {};
  Callback<void(Bytes piece, const Channel& channel)> on_body = {};
};

/// Sends requests to URLs, over connections that it keeps open. Requests share one that speaks
/// HTTP/2.
///
///     http::Client client(loops);
///     http::Response page = client.get("https://example.com/").get();
///     auto reply = client.send({.url = url, .method = "PUT", .body = std::move(file)});
///
/// Any status is a success, and redirects are not followed. If a connection from the pool closes
/// before it answers, a request is sent again, provided that its method is idempotent and its body
/// is no source. One that an HTTP/2 server refuses is sent again whatever its method. Cancelling a
/// future ends its request.
///
/// A counted handle: dropping the last one closes the connections, after the requests under way.
/// Any thread. A caller on one of its loops is served on that loop.
class Client {
 public:
  /// Throws `Errc::invalid_option`.
  explicit Client(const Loops& loops, const ClientOptions& options = {});

  /// An error names the method, the host and the cause. Past `timeout`, it is
  /// `std::errc::timed_out`. Only the future tells of it: it is never logged. In a `co_await`,
  /// give the request a name: GCC 12 would destroy the members of a temporary twice.
  [[nodiscard]] Future<Response> send(ClientRequest request) const;
  [[nodiscard]] Future<Response> get(std::string url) const;

  /// For its `stats`, and to close or drain it.
  [[nodiscard]] const ConnectionPool& pool() const noexcept;

 private:
  std::shared_ptr<detail::ClientCore> core_;
};

}  // namespace seine::http
