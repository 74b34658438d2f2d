// The budgets of HTTP/1.1, HTTP/2, TLS and WebSocket.

#include <seine/http/server_codec.hpp>
#include <seine/http2/server.hpp>
#include <seine/testing/embedded_channel.hpp>
#include <seine/tls/handler.hpp>
#include <seine/websocket/server.hpp>

#include "budgets/meter.hpp"
#include "support/certificates.hpp"

namespace seine::test {
namespace {

constexpr std::string_view get_request = "GET / HTTP/1.1\r\nHost: h\r\nAccept: */*\r\n\r\n";
constexpr std::string_view greeting = "Hello, World!";

struct Greeter : InboundHandler<http::RequestHead, Bytes, http::End> {
  void channel_read(Context& ctx, http::RequestHead /*head*/) override {
    ctx.write(http::Response{.head = {.headers = {{"Content-Type", "text/plain"}}},
                             .body = Bytes::from_static("Hello, World!")});
  }
  void channel_read(Context& /*ctx*/, Bytes /*piece*/) override {}
  void channel_read(Context& /*ctx*/, http::End /*end*/) override {}
};

void add_site(Pipeline& pipeline) {
  pipeline.add_last<http::ServerCodec>();
  pipeline.add_last<Greeter>();
}

class HttpBudgets : public Metered {
 protected:
  std::string receive_up_to(Peer& peer, std::string_view end) {
    std::string bytes;
    while (!bytes.ends_with(end)) bytes += receive(peer, 1);
    return bytes;
  }
};
SEINE_ON_EPOLL_AND_IO_URING(HttpBudgets);

TEST_P(HttpBudgets, HoldForPipelinedRequests) {
  Peer peer = join(listen(add_site));
  peer.send(get_request);
  const std::size_t reply_size = receive_up_to(peer, greeting).size();
  std::string batch;
  for (int i = 0; i < 16; ++i) batch += get_request;
  expect_within(budget::pipeline_of_16_requests, [&] {
    peer.send(batch);
    ASSERT_TRUE(receive(peer, 16 * reply_size).ends_with(greeting));
  });
}

TEST_P(HttpBudgets, HoldForStreamsOfHttp2) {
  using namespace std::string_view_literals;
  Peer peer = join(listen([](Pipeline& p) {
    p.add_last<http2::ServerHandler>([](Pipeline& stream) { stream.add_last<Greeter>(); },
                                     http2::ServerOptions{.http = {.add_date = false}});
  }));
  // The preface, an empty SETTINGS, and a WINDOW_UPDATE that is enough for the test.
  peer.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0\0\0\4\x08\0\0\0\0\0\1\0\0\0"sv);
  std::int32_t id = -1;
  expect_within(budget::batch_of_16_streams, [&] {
    Buffer batch;
    for (int i = 0; i < 16; ++i) {
      // A HEADERS that is a whole GET of http://h/.
      batch.write("\0\0\6\1\5"sv).write<std::int32_t>(id += 2).write("\x82\x86\x84\1\1h"sv);
    }
    peer.send(batch.view());
    for (std::size_t bodies = 0; bodies < 16;) {
      const std::string replies = receive_up_to(peer, greeting);
      for (auto at = replies.find(greeting); at != std::string::npos; ++bodies) {
        at = replies.find(greeting, at + 1);
      }
    }
  });
}

TEST_P(HttpBudgets, HoldForARequestOverTls) {
  const Certificates files;
  const tls::ServerContext secure({.certificate_file = files.certificate, .key_file = files.key});
  Peer peer = join(listen([secure](Pipeline& p) {
    p.add_last<tls::ServerHandler>(secure);
    add_site(p);
  }));
  EmbeddedChannel client([&](Pipeline& p) {
    p.add_last<tls::ClientHandler>(tls::ClientContext({.ca_file = files.ca}), "localhost");
  });
  expect_within(budget::tls_request, [&] {
    client.write_outbound(Bytes::copy_of(get_request));
    for (std::string reply; !reply.ends_with(greeting);) {
      peer.send(client.read_outbound_bytes().view());
      client.write_inbound(Bytes::copy_of(receive(peer, 1)));
      while (const std::optional<Bytes> piece = client.read_inbound<Bytes>())
        reply += piece->view();
    }
  });
}

TEST_P(HttpBudgets, HoldForAWebSocketMessage) {
  struct EchoText : InboundHandler<websocket::Text> {
    void channel_read(Context& ctx, websocket::Text text) override { ctx.write(std::move(text)); }
  };
  Peer peer = join(listen([](Pipeline& p) {
    p.add_last<http::ServerCodec>();
    p.add_last<websocket::ServerHandler>();
    p.add_last<EchoText>();
  }));
  peer.send(
      "GET / HTTP/1.1\r\nHost: h\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
      "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n");
  ASSERT_TRUE(receive_up_to(peer, "\r\n\r\n").starts_with("HTTP/1.1 101"));
  // A mask of spaces changes the case of each letter.
  expect_within(budget::websocket_message,
                [&] { exchange(peer, "\x81\x84    PING", "\x81\x04ping"); });
}

}  // namespace
}  // namespace seine::test
