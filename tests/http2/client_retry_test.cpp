// `http::Client` against a scripted server of HTTP/2.

#include <seine/http_client/client.hpp>

#include "http2/frames.hpp"
#include "support/socket_test.hpp"

namespace seine::test::h2 {
namespace {

using Reply = Future<http::Response>;
using namespace std::chrono_literals;

/// The server's end of one connection.
struct Script : FramePeer {
  explicit Script(Peer accepted, const std::string& greeting = settings())
      : peer(std::move(accepted)) {
    peer.send(greeting);
  }

  /// Waits for the next frame of this type.
  Frame next(Type type = Type::headers) {
    for (;;) {
      while (taken < frames.size()) {
        if (frames[taken++].type == type) return frames[taken - 1];
      }
      for (Frame& one : parse(peer.receive(1))) frames.push_back(std::move(one));
    }
  }

  void answer(std::uint32_t id) { peer.send(headers(id, response(200), end_stream)); }

  Peer peer;
  Frames frames;
  std::size_t taken = 0;
};

class Http2Retry : public SocketTest {
 protected:
  http::Client make_client(Duration stall_timeout = 60s) {
    return http::Client(loop(),
                        {.stall_timeout = stall_timeout, .use_http2 = http::UseHttp2::always});
  }

  Reply send(const http::Client& client, const char* method, const std::string& path = "/") {
    return client.send(
        {.url = "http://" + scripted.address().to_string() + path, .method = method});
  }

  Peer accept() { return scripted.accept(&loop()); }

  PeerListener scripted;
};
SEINE_ON_EVERY_BACKEND(Http2Retry);

TEST_P(Http2Retry, SendsWhatIsPastAGoawayOnANewConnection) {
  const http::Client client = make_client();
  const Reply earlier = send(client, "POST", "/earlier");
  const Reply later = send(client, "POST", "/later");
  Script old(accept());
  old.next();
  old.next();
  old.peer.send(goaway(1));
  Script fresh(accept());
  EXPECT_EQ(fresh.next().field(":path"), "/later");
  fresh.answer(1);
  old.answer(1);
  EXPECT_EQ(await(earlier).head.status, 200);
  EXPECT_EQ(await(later).head.status, 200);
  EXPECT_EQ(old.next(Type::goaway).code(), ErrorCode::no_error);
}

TEST_P(Http2Retry, GivesUpOnAServerThatAlwaysGoesAway) {
  const http::Client client = make_client();
  const Reply reply = send(client, "POST");
  const Script first(accept(), settings() + goaway(0));
  const Script second(accept(), settings() + goaway(0));
  const Script third(accept(), settings() + goaway(0));
  EXPECT_EQ(failure_of(reply).code(), ErrorCode::refused_stream);
  EXPECT_EQ(client.pool().stats().opened, 3U);
}

TEST_P(Http2Retry, AfterALostConnectionSendsOnlyWhatIsIdempotentAgain) {
  const http::Client client = make_client();
  const Reply warm_up = send(client, "GET");
  Script old(accept());
  old.answer(old.next().id);
  await(warm_up);
  const Reply get = send(client, "GET");
  const Reply post = send(client, "POST");
  old.next();
  old.next();
  old.peer.shutdown_output();
  EXPECT_EQ(failure_of(post), Errc::end_of_stream);
  Script fresh(accept());
  EXPECT_EQ(fresh.next().field(":method"), "GET");
  fresh.answer(1);
  EXPECT_EQ(await(get).head.status, 200);
}

TEST_P(Http2Retry, WaitsOnItsConnectionWhileTheServerAllowsNoStream) {
  const http::Client client = make_client();
  const Reply reply = send(client, "POST");
  Script server(accept(), settings({{Setting::max_concurrent_streams, 0}}));
  server.next();
  server.peer.send(rst_stream(1, ErrorCode::refused_stream) + ping());
  server.next(Type::ping);
  settle();
  server.peer.send(settings({{Setting::max_concurrent_streams, 1}}));
  server.answer(server.next().id);
  EXPECT_EQ(await(reply).head.status, 200);
  EXPECT_EQ(client.pool().stats().opened, 1U);
}

TEST_P(Http2Retry, AStallResetsTheStreamAndIsNotTriedAgain) {
  const http::Client client = make_client(250ms);
  const Reply reply = send(client, "GET");
  Script server(accept());
  EXPECT_THAT(failure_of(reply).message(), ::testing::HasSubstr("stall_timeout is 250 ms"));
  EXPECT_EQ(server.next(Type::rst_stream).code(), ErrorCode::cancel);
  until([&] { return client.pool().stats().idle == 1; });
}

}  // namespace
}  // namespace seine::test::h2
