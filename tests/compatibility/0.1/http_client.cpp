// The HTTP client, with each version, in the clear and over TLS.

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <seine/http_client.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

struct Mirror : InboundHandler<http::Request> {
  void channel_read(Context& ctx, http::Request request) override {
    check(request.head.headers.get("User-Agent") == "Frozen");
    Buffer body;
    body.write(request.head.method.view()).write(request.head.path()).write(request.body);
    ctx.write(http::Response{.body = body.freeze()});
  }
};

void add_site(Pipeline& connection) {
  connection.add_last<http2::Negotiator>([](Pipeline& p) {
    p.add_last<http::RequestAggregator>();
    p.add_last<Mirror>();
  });
}

std::string start(const EventLoopGroup& loops, Initializer initializer) {
  const Channel server = ServerBootstrap{}
                             .group(loops)
                             .child_handler(std::move(initializer))
                             .bind("127.0.0.1", 0)
                             .get();
  return "localhost:" + std::to_string(server.local_address().port());
}

Future<std::vector<Address>> find_loopback(const EventLoop& loop, const std::string& /*host*/,
                                           std::uint16_t port) {
  return loop.submit([port] { return std::vector{Address::parse("127.0.0.1", port).value()}; });
}

void check_client(const EventLoopGroup& loops, const std::string& origin, http::UseHttp2 use_http2,
                  http::Version expected) {
  const http::Client client(
      loops, http::ClientOptions{.timeout = 1min,
                                 .stall_timeout = 1min,
                                 .max_body_size = 4096,
                                 .decompress = true,
                                 .decompression = {},
                                 .user_agent = "Frozen",
                                 .tls = tls::ClientContext({.ca_file = "certificate.pem"}),
                                 .resolver = find_loopback,
                                 .pool = {.max_connections = 1},
                                 .channel = {},
                                 .codec = {},
                                 .use_http2 = use_http2,
                                 .stream_window = 65536,
                                 .http2 = {}});
  const http::Response page = client.get(origin + "/page").get();
  check(page.head.status == 200 && page.head.version == expected && page.body == "GET/page");

  int status = 0;
  std::string streamed;
  http::ClientRequest request{
      .url = origin + "/replaced",
      .method = "PUT",
      .target = "/upload",
      .headers = {{"Content-Type", "text/plain"}},
      .body = Bytes::from_static(" text"),
      .timeout = 2min,
      .on_interim = [&](const http::ResponseHead& head) { check(head.status < 200); },
      .on_head = [&](const http::ResponseHead& head) { status = head.status; },
      .on_body = [&](Bytes piece, const Channel& /*channel*/) { streamed += piece.view(); }};
  check(client.send(std::move(request)).get().body.empty());
  check(status == 200 && streamed == "PUT/upload text" && client.pool().stats().opened == 1);

  const Bootstrap dial = Bootstrap{}.group(loops).handler([](Pipeline& /*pipeline*/) {});
  const Channel source = dial.connect("local:source").get();
  const Future<http::Response> piped = source.loop().submit([&] {
    const http::BodyPipe body(source);
    Future<http::Response> response = client.send({.url = origin, .method = "POST", .body = body});
    body.write(Bytes::from_static(" piece"));
    body.end();
    return response;
  });
  check(piped.get().body == "POST/ piece");
}

void check_all() {
  const tls::ServerContext context(
      {.certificate_file = "certificate.pem", .key_file = "key.pem", .alpn = {"h2", "http/1.1"}});
  const EventLoopGroup loops{1};
  ServerBootstrap{}.group(loops).child_handler(add_site).bind("local:source").get();
  const std::string plain = "http://" + start(loops, add_site);
  const std::string secure = "https://" + start(loops, [context](Pipeline& p) {
                               p.add_last<tls::ServerHandler>(context);
                               add_site(p);
                             });
  check_client(loops, plain, http::UseHttp2::if_offered, http::Version::http_1_1);
  check_client(loops, plain, http::UseHttp2::always, http::Version::http_2);
  check_client(loops, secure, http::UseHttp2::if_offered, http::Version::http_2);
  check_client(loops, secure, http::UseHttp2::never, http::Version::http_1_1);
}

}  // namespace

int main() { check_all(); }
