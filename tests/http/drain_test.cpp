// How a server's connection ends in a drain, and when its response is cut short.

#include "http/exchange.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

struct HttpDrain : ::testing::Test, ServerExchange {};

TEST_F(HttpDrain, ClosesAnIdleConnectionAfterTheGrace) {
  channel.channel().drain(1h);
  channel.advance(999ms);
  EXPECT_TRUE(is_open());
  channel.advance(1ms);
  EXPECT_FALSE(is_open());
  EXPECT_EQ(journal.take(), "app event Draining");
}

TEST(HttpDrainGrace, OfZeroClosesAtOnce) {
  ServerExchange server({.drain_grace = {}});
  server.channel.channel().drain(1h);
  server.read();
  EXPECT_FALSE(server.is_open());
}

TEST(HttpDrainGrace, TakesAtMostHalfOfTheShortestDrain) {
  ServerExchange server({.drain_grace = 30s});
  for (const Duration timeout : {Duration(1h), Duration(4s), Duration(2h)}) {
    server.channel.channel().drain(timeout);
  }
  server.channel.advance(1999ms);
  EXPECT_TRUE(server.is_open());
  server.channel.advance(1ms);
  EXPECT_EQ(server.channel.channel().close_reason(), Errc::closed_channel);
}

TEST_F(HttpDrain, ServesARequestThatWasOnItsWayHoweverLongThatTakes) {
  channel.channel().drain(1h);
  channel.advance(999ms);
  EXPECT_EQ(feed(get("/")), "<GET /><end>");
  channel.advance(10min);
  EXPECT_EQ(send(response_of("hi")), ok("hi", closing));
  EXPECT_FALSE(is_open());
  EXPECT_EQ(journal.take(), "app event Draining");
}

TEST_F(HttpDrain, ServesOneMoreRequestAfterAResponseThatDidNotAnnounceTheClose) {
  feed(get("/"));
  EXPECT_EQ(send(http::ResponseHead{}), chunked_ok);
  channel.channel().drain(1h);
  channel.advance(900ms);
  EXPECT_EQ(send(http::End{}), "0\r\n\r\n");
  channel.advance(900ms);
  EXPECT_EQ(feed(get("/next")), "<GET /next><end>");
  EXPECT_EQ(send(response_of("")), ok("", closing));
  EXPECT_FALSE(is_open());
}

TEST_F(HttpDrain, TellsTheHandlersOfAResponseThatOutlastsTheGrace) {
  feed(get("/"));
  send(http::ResponseHead{});
  channel.channel().drain(1h);
  channel.advance(1s);
  EXPECT_EQ(journal.take(), "app event Draining");
  EXPECT_EQ(send(http::End{}), "0\r\n\r\n");
  EXPECT_FALSE(is_open());
}

TEST(HttpDrainDelay, ServesAClientThatPipelinesAsBeforeForItsTime) {
  ServerExchange server({.drain_delay = 10s, .add_date = false});
  server.feed(get("/") + get("/"));
  server.channel.channel().drain(1h);
  for (int i = 0; i < 3; ++i) {
    server.channel.advance(3s);
    EXPECT_EQ(server.send(response_of("")), ok(""));
    server.feed(get("/"));
  }
  server.channel.advance(1s);
  EXPECT_EQ(server.send(response_of("")), ok("", closing));
  EXPECT_FALSE(server.is_open());
}

TEST(HttpDrainDelay, EndsWhenThatClientRestsAndIsNotForOthers) {
  ServerExchange resting({.drain_delay = 10s, .add_date = false});
  resting.app.on_end = [](Context& ctx) { ctx.write(response_of("")); };
  resting.channel.channel().drain(1h);
  resting.feed(get("/") + get("/"));
  EXPECT_EQ(resting.sent(), ok("") + ok(""));
  resting.channel.advance(1s);
  EXPECT_FALSE(resting.is_open());

  ServerExchange plain({.drain_delay = 10s, .add_date = false});
  plain.channel.channel().drain(1h);
  plain.feed(get("/"));
  EXPECT_EQ(plain.send(response_of("")), ok("", closing));
}

TEST_F(HttpDrain, LetsTheCurrentExchangeFinish) {
  feed("POST / HTTP/1.1\r\nHo");
  channel.channel().drain(1h);
  feed("st: h\r\nContent-Length: 2\r\n\r\na");
  EXPECT_EQ(feed("b" + get("/next")), "b<end>");
  EXPECT_EQ(journal.take(), "app event Draining");
  EXPECT_EQ(send(response_of("")), ok("", closing));
  EXPECT_FALSE(is_open());
  EXPECT_EQ(read(), "");
}

TEST_F(HttpDrain, OneThatWaitsForARequestOutlivesTheCodec) {
  feed(post("Content-Length: 2\r\n", "a"));
  channel.channel().drain(1h);
  read();
  EXPECT_EQ(journal.take(), "");
  channel.pipeline().remove(channel.pipeline().context<http::ServerCodec>());
  EXPECT_EQ(journal.take(), "app event Draining");
}

class HttpCut : public SocketTest {
 protected:
  /// A client that has had the start of a response without a length.
  Peer old_client() {
    Peer peer = join(listen(server([](Pipeline& p) {
      p.add_last<http::ServerCodec>();
      p.add_last<Transcriber>().on_end = [](Context& ctx) { ctx.write(http::ResponseHead{}); };
      p.add_last<OnBytes>([](Context&, const Bytes&) {});
    })));
    peer.send("GET / HTTP/1.0\r\n\r\n");
    EXPECT_EQ(peer.receive(12), "HTTP/1.1 200");
    children.back().write(bytes_of("body"));
    return peer;
  }
};
SEINE_ON_EVERY_BACKEND(HttpCut);

TEST_P(HttpCut, ResetsAClientWhoseBodyEndsWithTheConnection) {
  for (const bool aborts : {false, true}) {
    Peer peer = old_client();
    aborts ? children.back().abort() : children.back().close();
    EXPECT_THROW(peer.receive_to_end(), std::system_error) << aborts;
  }
}

TEST_P(HttpCut, DoesNotResetItAfterAWholeBody) {
  Peer peer = old_client();
  children.back().write(http::End{});
  children.back().close();
  EXPECT_TRUE(peer.receive_to_end().ends_with("body"));
}

TEST_P(HttpCut, ResetsItWhenADrainRunsOutOfTime) {
  for (const bool has_ended : {false, true}) {
    Peer peer = old_client();
    const Channel child = children.back();
    if (has_ended) {
      // More than the sockets hold.
      child.write(Bytes::copy_of(std::string(12 * mebibyte, 'a')), [](const Result<void>&) {});
      child.write(http::End{});
    }
    await(child.drain(1ms));
    EXPECT_THROW(peer.receive_to_end(), std::system_error) << has_ended;
  }
}

}  // namespace
}  // namespace seine::test
