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
#include "seine/http/decompression.hpp"
#include "seine/http2/client.hpp"
#include "seine/http_client/body_pipe.hpp"
#include "seine/tls/context.hpp"

namespace seine::http {

namespace detail {
class ClientCore;
}

/// When a `Client` speaks HTTP/2.
enum class UseHttp2 : std::uint8_t {
  /// Only HTTP/1.1.
  never,
  /// For `https`, where ALPN agrees on it.
  if_offered,
  /// Also for `http`, by prior knowledge. A server without it fails the request.
  always,
};

/// The options of a `Client`. A time-out of zero means none.
struct ClientOptions {
  /// For all of a request, from waiting for a connection to the last byte of the response.
  Duration timeout = std::chrono::seconds(60);
  /// Fail a request on whose connection nothing has moved for this long.
  Duration stall_timeout = std::chrono::seconds(60);
  /// The most bytes in a body that is collected. One that goes to `on_body` has only the limit of
  /// `codec`.
  std::size_t max_body_size = std::size_t{16} << 20;
  /// Ask for compressed bodies, and give them decompressed.
  bool decompress = true;
  /// How far such a body may expand.
  DecompressionOptions decompression = {};
  /// For a request that has no `User-Agent`. If it is empty, none is added.
  std::string user_agent = "Seine";

  /// For `https`. By default, the first such request loads the system's certificates. Its `alpn`
  /// is not used.
  std::optional<tls::ClientContext> tls = {};
  /// Finds the hosts' addresses. By default, the system's.
  Resolver resolver = {};
  /// For each host on each loop.
  PoolOptions pool = {};
  /// For each connection. `auto_read` and `auto_flush` are always on.
  ChannelOptions channel = {};
  /// Its limits hold for HTTP/2 too.
  ClientCodecOptions codec = {};

  /// When to speak HTTP/2.
  UseHttp2 use_http2 = UseHttp2::if_offered;
  /// How much of a response may arrive ahead of a pause, in HTTP/2.
  std::size_t stream_window = http2::ClientOptions().stream_window;
  /// What is asked of an HTTP/2 server.
  http2::ConnectionOptions http2 = {};
};

/// What to ask of a `Client`. Move-only; one thread at a time.
struct ClientRequest {
  /// An `http` or `https` URL, as `Url::parse` reads it.
  std::string url = {};
  /// Its letter case matters.
  Text method = Bytes::from_static("GET");
  /// Unless it is empty, this is sent as it is, in place of the URL's path and query.
  Text target = {};
  /// `Host`, `User-Agent` and the framing are added where they are missing.
  Headers headers = {};
  /// All but `Bytes` are sent as the server takes them.
  std::variant<Bytes, FileRegion, ChunkedSource, BodyPipe> body = Bytes();
  /// In place of the client's.
  std::optional<Duration> timeout = {};

  /// Gets each 1xx head, such as 100 Continue. This and the next two run on the connection's loop,
  /// and a throw fails the request.
  Callback<void(const ResponseHead& head)> on_interim = {};
  /// Gets the final head, ahead of the body.
  Callback<void(const ResponseHead& head)> on_head = {};
  /// Gets the body, which is then not collected. To slow the server, it keeps a
  /// `channel.pause_reading()` for a while. Over HTTP/2, that is the request's own stream.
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
/// before it answers, a request is sent again, provided that its method is idempotent and no source
/// or pipe has given a part of its body. One that an HTTP/2 server refuses is sent again whatever
/// its method. Cancelling a future ends its request.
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
  /// Sends a GET with nothing added.
  [[nodiscard]] Future<Response> get(std::string url) const;

  /// For its `stats`, and to close or drain it.
  [[nodiscard]] const ConnectionPool& pool() const noexcept;

 private:
  std::shared_ptr<detail::ClientCore> core_;
};

}  // namespace seine::http
