// What a proxy needs of the client: a piped body, interim heads, and a request as it came.

#include <thread>

#include <seine/http/aggregator.hpp>
#include <seine/http2/server.hpp>
#include <seine/http_client/client.hpp>

#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class HttpPipe : public SocketTest {
 protected:
  void SetUp() override {
    SocketTest::SetUp();
    if (IsSkipped()) return;
    feeder = join(listen(server()));
    source = children.back();
    piping.emplace(loop(), http::ClientOptions{.decompress = false, .user_agent = ""});
  }

  Future<http::Response> send(const http::BodyPipe& body, const char* method,
                              http::Headers headers = {{"Host", "h"}}) {
    return piping->send(
        {.url = url(), .method = method, .headers = std::move(headers), .body = body});
  }

  [[nodiscard]] std::string url() const { return "http://" + far_end.address().to_string(); }
  [[nodiscard]] bool is_paused() const { return source->pipeline().is_reading_paused(); }

  static void expect_text(Peer& peer, const std::string& text) {
    EXPECT_EQ(peer.receive(text.size()), text);
  }

  static constexpr std::string_view no_content = "HTTP/1.1 204 No Content\r\n\r\n";
  const std::string chunked_head =
      "PUT / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::string empty_put = "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 0\r\n\r\n";
  PeerListener far_end;
  std::optional<Peer> feeder;
  std::optional<Channel> source;
  std::optional<http::Client> piping;
};
SEINE_ON_EVERY_BACKEND(HttpPipe);

TEST_P(HttpPipe, SendsEachPieceAsItComesAndThenTheTrailers) {
  const http::BodyPipe body(*source);
  body.write(Bytes::from_static("a"));
  const Future<http::Response> response = send(body, "PUT");
  Peer peer = far_end.accept(&loop());
  expect_text(peer, chunked_head + "1\r\na\r\n");
  body.write(Bytes::from_static("bc"));
  expect_text(peer, "2\r\nbc\r\n");
  body.end({{"Sum", "7"}});
  expect_text(peer, "0\r\nSum: 7\r\n\r\n");
  peer.send(no_content);
  EXPECT_EQ(await(response).head.status, 204);
  EXPECT_EQ(piping->pool().stats().idle, 1U);
}

TEST_P(HttpPipe, WorksOverHttp2) {
  struct Reflect : InboundHandler<http::Request> {
    void channel_read(Context& ctx, http::Request request) override {
      ctx.write(http::Response{.body = request.body, .trailers = request.trailers});
    }
  };
  const Channel listener = listen(server([](Pipeline& p) {
    p.add_last<http2::ServerHandler>([](Pipeline& stream) {
      stream.add_last<http::RequestAggregator>();
      stream.add_last<Reflect>();
    });
  }));
  const http::Client streams(loop(), {.use_http2 = http::UseHttp2::always});
  const http::BodyPipe body(*source);
  const Future<http::Response> response = streams.send(
      {.url = "http://" + listener.local_address().to_string(), .method = "PUT", .body = body});
  const std::string text = pattern(400'000);
  for (int i = 0; i < 2; ++i) {
    body.write(Bytes::copy_of(text));
    until([&] { return !is_paused(); });
  }
  body.end({{"Sum", "7"}});
  EXPECT_TRUE(await(response).body == text + text);
  EXPECT_EQ(response.get().trailers.get("sum"), "7");
}

TEST_P(HttpPipe, PausesItsSourceUntilTheServerReadsAndDropsTheRestAfterAnEarlyResponse) {
  const std::string piece = pattern(64 << 10);
  const http::BodyPipe body(*source);
  const Future<http::Response> response =
      send(body, "PUT", {{"Host", "h"}, {"Content-Length", "999999999"}});
  Peer peer = far_end.accept(&loop());
  expect_text(peer, "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 999999999\r\n\r\n");
  const auto fill = [&] {
    std::size_t count = 0;
    for (; !is_paused() && count < 1024; ++count) {
      body.write(Bytes::copy_of(piece));
      settle();
    }
    EXPECT_TRUE(is_paused());
    return count;
  };
  for (std::size_t left = fill(); left > 0; --left)
    ASSERT_TRUE(peer.receive(piece.size()) == piece);
  until([&] { return !is_paused(); });

  fill();
  peer.send("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(await(response).head.status, 413);
  for (int i = 0; i < 4; ++i) body.write(Bytes::copy_of(piece));
  body.end();
  until([&] { return !is_paused(); });
  EXPECT_EQ(piping->pool().stats().idle, 0U);
}

TEST_P(HttpPipe, GivesAGetABodyOnlyIfAPieceComes) {
  const http::BodyPipe none(*source);
  const Future<http::Response> first = send(none, "GET");
  settle();
  none.end();
  Peer peer = far_end.accept(&loop());
  expect_text(peer, "GET / HTTP/1.1\r\nHost: h\r\n\r\n");
  peer.send(no_content);
  await(first);

  const http::BodyPipe some(*source);
  const Future<http::Response> second = send(some, "GET");
  some.write(Bytes::from_static("a"));
  some.end();
  expect_text(peer, "GET" + chunked_head.substr(3) + "1\r\na\r\n0\r\n\r\n");
  peer.send(no_content);
  await(second);
}

TEST_P(HttpPipe, ThatEndsEmptyRightBehindItsHeadIsNotChunked) {
  std::optional<Peer> peer;
  // The second finds a connection that is ready.
  for (int i = 0; i < 2; ++i) {
    const http::BodyPipe body(*source);
    const Future<http::Response> response = send(body, "PUT");
    body.end();
    if (!peer) peer = far_end.accept(&loop());
    expect_text(*peer, empty_put);
    peer->send(no_content);
    EXPECT_EQ(await(response).head.status, 204);
  }
}

TEST_P(HttpPipe, IsSentAgainAfterAStaleConnectionOnlyIfNoPieceHasGone) {
  const http::BodyPipe warm_up(*source);
  warm_up.end();
  const Future<http::Response> first = send(warm_up, "PUT");
  Peer stale = far_end.accept(&loop());
  expect_text(stale, empty_put);
  stale.send(no_content);
  await(first);

  const http::BodyPipe late(*source);
  const Future<http::Response> second = send(late, "PUT");
  expect_text(stale, chunked_head);
  stale.close();
  Peer fresh = far_end.accept(&loop());
  late.write(Bytes::from_static("a"));
  late.end();
  expect_text(fresh, chunked_head + "1\r\na\r\n0\r\n\r\n");
  fresh.send(no_content);
  await(second);

  const http::BodyPipe spent(*source);
  const Future<http::Response> third = send(spent, "PUT");
  spent.write(Bytes::from_static("a"));
  expect_text(fresh, chunked_head + "1\r\na\r\n");
  fresh.close();
  EXPECT_EQ(failure_of(third), Errc::end_of_stream);
}

TEST_P(HttpPipe, DroppedBeforeItsEndFailsTheRequestAndLeavesTheBodyUnfinished) {
  std::optional<http::BodyPipe> body(*source);
  const Future<http::Response> response = send(*body, "PUT");
  Peer peer = far_end.accept(&loop());
  expect_text(peer, chunked_head);
  body.reset();
  EXPECT_EQ(failure_of(response), Errc::abandoned);
  EXPECT_EQ(peer.receive_to_end(), "");
  const Future<http::Response> unheld =
      piping->send({.url = url(), .body = http::BodyPipe(*source)});
  EXPECT_EQ(failure_of(unheld), Errc::abandoned);
}

TEST_P(HttpPipe, RefusesMisuseAtOnce) {
  const http::BodyPipe body(*source);
  std::thread([&] {
    EXPECT_THAT(error_of([&] { body.end(); }).message(), HasSubstr("off its channel's loop"));
    EXPECT_THAT(send(body, "PUT").result().error().message(), HasSubstr("on its channel's loop"));
  }).join();
  const Future<http::Response> response = send(body, "PUT");
  EXPECT_THAT(failure_of(send(body, "PUT")).message(), HasSubstr("only one request"));
  EXPECT_EQ(error_of([&] { body.end({{"Host", "h"}}); }), Errc::invalid_argument);
  body.end();
  EXPECT_THAT(error_of([&] { body.write(Bytes()); }).message(), HasSubstr("after end"));
  EXPECT_TRUE(response.cancel());
  EXPECT_THROW(http::Client(loop(), {.user_agent = "a\r\nb"}), Exception);
}

TEST_P(HttpPipe, DoesNotHoldItsSourceForARequestThatWasRefused) {
  const http::BodyPipe body(*source);
  EXPECT_EQ(failure_of(piping->send({.url = "no url", .body = body})), Errc::invalid_address);
  body.write(Bytes::copy_of(pattern(mebibyte)));
  EXPECT_FALSE(is_paused());
}

TEST_P(HttpPipe, ARequestCanKeepItsTargetAndHearOfInterimHeads) {
  std::vector<int> statuses;
  const auto note = [&](const http::ResponseHead& head) { statuses.push_back(head.status); };
  const Future<http::Response> response = piping->send({.url = url() + "/other",
                                                        .target = "/a/../%2e{b}?",
                                                        .headers = {{"Host", "h"}},
                                                        .on_interim = note,
                                                        .on_head = note});
  Peer peer = far_end.accept(&loop());
  expect_text(peer, "GET /a/../%2e{b}? HTTP/1.1\r\nHost: h\r\n\r\n");
  peer.send("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" +
            std::string(no_content));
  await(response);
  EXPECT_THAT(statuses, ElementsAre(100, 103, 204));
}

}  // namespace
}  // namespace seine::test
