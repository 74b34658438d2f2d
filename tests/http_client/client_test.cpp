#include <sstream>

#include <seine/http/aggregator.hpp>
#include <seine/http/compression.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/http_client/client.hpp>
#include <seine/tls/handler.hpp>

#include "support/certificates.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using namespace std::chrono_literals;

constexpr std::string_view hello = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello";

/// Answers with the request's body.
struct Mirror : InboundHandler<http::Request> {
  void channel_read(Context& ctx, http::Request request) override {
    const std::string_view framing = request.head.headers.contains("transfer-encoding")
                                         ? "chunked"
                                         : request.head.headers.get("content-length").value_or("");
    ctx.write(http::Response{
        .head = {.headers = {{"Content-Type", "text/plain"}, {"X-Framing", framing}}},
        .body = std::move(request.body)});
  }
};

struct IgnoreErrors : Handler {
  void exception_caught(Context& ctx, const Error& /*error*/) override { ctx.close(); }
};

void add_mirror(Pipeline& p) {
  p.add_last<http::ServerCodec>();
  p.add_last<http::ResponseCompressor>();
  p.add_last<http::RequestAggregator>(http::AggregatorOptions{.max_body_size = 8 << 20});
  p.add_last<Mirror>();
}

ChunkedSource source_of(const std::string& text) {
  return ChunkedSource(std::make_unique<std::istringstream>(text));
}

class HttpClient : public SocketTest {
 protected:
  [[nodiscard]] std::string url(const std::string& target = "/") const {
    return "http://" + scripted.address().to_string() + target;
  }

  static std::string head_from(Peer& peer) {
    std::string head;
    while (!head.ends_with("\r\n\r\n")) head += peer.receive(1);
    return head;
  }

  /// Accepts a connection, and reads a head from it.
  Peer asked() {
    Peer peer = scripted.accept(&loop());
    received = head_from(peer);
    return peer;
  }

  /// Gives the server's end of a connection that `client` has in its pool.
  Peer pooled(const http::Client& client) {
    const Future<http::Response> first = client.get(url());
    Peer peer = asked();
    peer.send(hello);
    EXPECT_EQ(await(first).body, "hello");
    EXPECT_LT(first.get().body.footprint(), 256U);
    return peer;
  }

  PeerListener scripted;
};
SEINE_ON_EVERY_BACKEND(HttpClient);

TEST_P(HttpClient, SendsWhatTheUrlSaysAndGivesAnyStatus) {
  const http::Client client(loop(), {.decompress = false});
  const Future<http::Response> response =
      client.send({.url = "HTTP://" + scripted.address().to_string() + "/a b?q=1#top",
                   .headers = {{"A", "b"}}});
  Peer peer = asked();
  EXPECT_EQ(received, "GET /a%20b?q=1 HTTP/1.1\r\nHost: " + scripted.address().to_string() +
                          "\r\nA: b\r\nUser-Agent: Seine\r\n\r\n");
  peer.send(
      "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 404 Not Found\r\nTransfer-Encoding: chunked\r\n\r\n"
      "2\r\nno\r\n4\r\nthin\r\n1\r\ng\r\n0\r\nSum: 7\r\n\r\n");
  const http::Response got = await(response);
  EXPECT_EQ(got.head.status, 404);
  EXPECT_EQ(got.body, "nothing");
  EXPECT_EQ(got.trailers.get("sum"), "7");
  EXPECT_EQ(got.head.reason, "Not Found");
}

TEST_P(HttpClient, RefusesABadRequestAndNamesTheCause) {
  const http::Client client(loop());
  EXPECT_THAT(failure_of(client.get("ws://127.0.0.1/")).message(), HasSubstr("no http or https"));
  EXPECT_EQ(failure_of(client.get("no url")), Errc::invalid_address);
  EXPECT_THAT(failure_of(client.get("http://me:secret@127.0.0.1/")).message(),
              AllOf(HasSubstr("Authorization"), Not(HasSubstr("secret"))));
  EXPECT_THAT(failure_of(client.send({.url = url(), .method = "GET /\r\n"})).message(),
              AllOf(HasSubstr("is not a token"), Not(HasSubstr("\n"))));
  EXPECT_EQ(scripted.accept(&loop()).receive_some(), "");

  const PeerListener deaf(std::nullopt);
  const Error refused = failure_of(client.get("http://" + deaf.address().to_string() + "/?secret"));
  EXPECT_EQ(refused, std::errc::connection_refused);
  EXPECT_THAT(refused.message(),
              AllOf(StartsWith("GET " + deaf.address().to_string()), Not(HasSubstr("secret"))));
  EXPECT_THROW(http::Client(loop(), {.codec = {.max_pipelined = 0}}), Exception);
}

TEST_P(HttpClient, SendsEachKindOfBodyOnOneConnectionAndDecompressesTheReply) {
  const std::string mirror = "http://" + listen(server(add_mirror)).local_address().to_string();
  const std::string text = pattern(1 << 20) + std::string(2 << 20, 'a');
  const std::string size = std::to_string(text.size());
  const TemporaryFolder folder;
  const http::Client client(loop());
  const auto framing_of = [&](auto body) {
    const http::Response got =
        await(client.send({.url = mirror, .method = "PUT", .body = std::move(body)}));
    EXPECT_TRUE(got.body == text);
    return std::string(got.head.headers.get("x-framing").value_or("none"));
  };
  EXPECT_EQ(framing_of(Bytes::copy_of(text)), size);
  EXPECT_EQ(framing_of(FileRegion::open(folder.write("body", text)).value()), size);
  EXPECT_EQ(framing_of(source_of(text)), "chunked");
  EXPECT_EQ(children.size(), 1U);
  EXPECT_LT(loop().stats().bytes_sent, text.size() * 5);
}

TEST_P(HttpClient, SharesFewConnectionsAmongManyRequestsFromAnyThread) {
  const std::string mirror = "http://" + listen(server(add_mirror)).local_address().to_string();
  std::vector<Future<http::Response>> responses;
  {
    const http::Client client(loop(), {.pool = {.max_connections = 3}});
    std::thread([&] {
      for (int i = 0; i < 50; ++i) {
        responses.push_back(client.send(
            {.url = mirror, .method = "POST", .body = Bytes::copy_of(std::to_string(i))}));
      }
    }).join();
  }
  for (std::size_t i = 0; i < 50; ++i) EXPECT_EQ(await(responses[i]).body, std::to_string(i));
  ASSERT_EQ(children.size(), 3U);
  for (const Channel& child : children) await(child.close_future());
}

TEST_P(HttpClient, AsksAgainIfAPooledConnectionClosesUnanswered) {
  const http::Client client(loop());
  for (const bool resets : {false, true}) {
    Peer stale = pooled(client);
    const Future<http::Response> response =
        client.send({.url = url("/again"), .method = "PUT", .body = Bytes::from_static("x")});
    head_from(stale);
    EXPECT_EQ(stale.receive(1), "x");
    resets ? stale.reset() : stale.close();

    Peer fresh = asked();
    EXPECT_THAT(received, StartsWith("PUT /again "));
    EXPECT_EQ(fresh.receive(1), "x");
    fresh.send("HTTP/1.1 200 OK\r\n\r\nto the end");
    fresh.close();
    EXPECT_EQ(await(response).body, "to the end");
  }
}

TEST_P(HttpClient, NeverAsksAgainIfThatMightRepeatAnEffect) {
  const http::Client client(loop());
  const auto error_of = [&](http::ClientRequest request, std::string_view reply) {
    Peer peer = pooled(client);
    const Future<http::Response> response = client.send(std::move(request));
    head_from(peer);
    peer.send(reply);
    peer.shutdown_output();
    return failure_of(response);
  };
  EXPECT_EQ(error_of({.url = url(), .method = "POST"}, ""), Errc::end_of_stream);
  EXPECT_EQ(error_of({.url = url(), .method = "PUT", .body = source_of("x")}, ""),
            Errc::end_of_stream);
  EXPECT_EQ(error_of({.url = url()}, hello.substr(0, hello.size() - 1)), Errc::truncated_frame);

  const Future<http::Response> on_a_new_connection = client.get(url());
  asked().close();
  EXPECT_EQ(failure_of(on_a_new_connection), Errc::end_of_stream);
  EXPECT_EQ(client.pool().stats().opened, 4U);
}

TEST_P(HttpClient, NeverTakesStrayBytesForTheNextResponse) {
  const http::Client client(loop());
  const Future<http::Response> first = client.get(url());
  Peer twice = asked();
  twice.send(std::string(hello) + "HTTP/1.1 500 Stray\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(await(first).body, "hello");

  Peer late = pooled(client);
  late.send("HTTP/1.1 408 Request Timeout\r\n\r\n");
  EXPECT_EQ(late.receive_to_end(), "");
  pooled(client);
  EXPECT_EQ(client.pool().stats().reused, 0U);
}

TEST_P(HttpClient, TakesAnEarlyResponseAndStopsSending) {
  const http::Client client(loop());
  const Future<http::Response> response = client.send(
      {.url = url(), .method = "POST", .body = ChunkedSource([](std::size_t size) -> Result<Chunk> {
                                         return Bytes::copy_of(std::string(size, 'x'));
                                       })});
  Peer peer = asked();
  peer.send("HTTP/1.1 413 Content Too Large\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(await(response).head.status, 413);
  until([&] { return client.pool().stats().keys == 0; });
}

TEST_P(HttpClient, FailsWithTheErrorOfItsSourceOrItsCallback) {
  const http::Client client(loop());
  const Future<http::Response> upload = client.send(
      {.url = url(), .method = "POST", .body = ChunkedSource([](std::size_t) -> Result<Chunk> {
                                         throw std::runtime_error("no more rows");
                                       })});
  EXPECT_THAT(failure_of(upload).message(), HasSubstr("no more rows"));
  scripted.accept(&loop());

  const Future<http::Response> download = client.send(
      {.url = url(), .on_body = [](auto, auto&) { throw std::runtime_error("disk full"); }});
  Peer peer = asked();
  peer.send(hello);
  EXPECT_THAT(failure_of(download).message(), HasSubstr("disk full"));
  until([&] { return client.pool().stats().keys == 0; });
}

TEST_P(HttpClient, StreamsABodyAtTheCallersPace) {
  const http::Client client(loop(), {.stall_timeout = 200ms, .max_body_size = 1});
  ReadPause pause;
  const Future<http::Response> response =
      client.send({.url = url(),
                   .on_head = [&](auto& head) { events.push_back(std::to_string(head.status)); },
                   .on_body =
                       [&](const Bytes& piece, const Channel& connection) {
                         events.emplace_back(piece.view());
                         if (piece == "one") pause = connection.pause_reading();
                       }});
  Peer peer = asked();
  peer.send(
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n3\r\ntwo\r\n0\r\n\r\n");
  drive_for(loop(), 300ms);
  EXPECT_THAT(events, ElementsAre("200", "one"));
  pause = {};
  EXPECT_EQ(await(response).body, "");
  EXPECT_THAT(events, ElementsAre("200", "one", "two"));
}

TEST_P(HttpClient, RefusesABodyPastItsLimitAtOnce) {
  const http::Client client(loop(), {.max_body_size = 5});
  pooled(client).close();
  for (const std::string_view rest : {"Content-Length: 6\r\n\r\n1", "\r\n123456"}) {
    until([&] { return client.pool().stats().keys == 0; });
    const Future<http::Response> response = client.get(url());
    Peer peer = asked();
    peer.send("HTTP/1.1 200 OK\r\n" + std::string(rest));
    EXPECT_THAT(failure_of(response).message(), HasSubstr("max_body_size is 5"));
  }
}

TEST_P(HttpClient, HasADeadlineForAllOfARequestAndOneForAStall) {
  const http::Client client(loop(), {.timeout = 20ms, .pool = {.max_connections = 1}});
  const Future<http::Response> unhurried = client.send({.url = url(), .timeout = 0s});
  Peer peer = asked();
  const Error waiting = failure_of(client.get(url()));
  EXPECT_EQ(waiting, std::errc::timed_out);
  EXPECT_THAT(waiting.message(), HasSubstr("timeout is 20 ms"));
  peer.send(hello);
  EXPECT_EQ(await(unhurried).body, "hello");

  const Future<http::Response> cut = client.get(url());
  peer.send(hello.substr(0, hello.size() - 1));
  EXPECT_EQ(failure_of(cut), std::errc::timed_out);
  EXPECT_THAT(peer.receive_to_end(), StartsWith("GET / "));

  const http::Client patient(loop(), {.timeout = 0s, .stall_timeout = 20ms});
  EXPECT_THAT(failure_of(patient.get(url())).message(), HasSubstr("stall_timeout is 20 ms"));
}

TEST_P(HttpClient, CancellingEndsTheRequestAndFreesItsPlace) {
  const http::Client client(loop(), {.pool = {.max_connections = 1}});
  const Future<http::Response> sent = client.get(url("/sent"));
  Peer peer = asked();
  const Future<http::Response> waiting = client.get(url("/waiting"));
  const Future<http::Response> next = client.get(url("/next"));
  settle();
  EXPECT_TRUE(waiting.cancel());
  EXPECT_TRUE(sent.cancel());
  EXPECT_EQ(peer.receive_to_end(), "");
  peer = asked();
  EXPECT_THAT(received, StartsWith("GET /next "));
  peer.send(hello);
  EXPECT_EQ(await(next).body, "hello");
}

TEST_P(HttpClient, NoCallbackFollowsACancel) {
  std::optional<Future<http::Response>> response;
  response = http::Client(loop()).send(
      {.url = url(),
       .on_head = [&](auto&) { std::thread([&] { response->cancel(); }).join(); },
       .on_body = [&](auto, auto&) { events.emplace_back("body"); }});
  Peer peer = asked();
  peer.send(hello);
  EXPECT_EQ(failure_of(*response), Errc::cancelled);
  settle();
  EXPECT_THAT(events, ElementsAre());
}

TEST_P(HttpClient, FailsItsRequestsWhenTheLoopShutsDown) {
  const http::Client client(loop());
  const Future<http::Response> response = client.get(url());
  const Peer peer = asked();
  loop().shutdown_gracefully();
  until([&] { return loop().is_terminated(); });
  ASSERT_TRUE(response.is_done());
  EXPECT_FALSE(response.result());
  EXPECT_THAT(client.get(url()).result().error().message(), HasSubstr("has shut down"));
}

TEST_P(HttpClient, VerifiesEachHostAndKeepsPlainTextApart) {
  Certificates files;
  const Identity named = files.issue({.names = "DNS:localhost"});
  const tls::ServerContext context({.certificate_file = named.certificate, .key_file = named.key});
  const Channel listener = listen(server([context](Pipeline& p) {
    p.add_last<tls::ServerHandler>(context, tls::ServerHandlerOptions{.allow_plaintext = true});
    add_mirror(p);
    p.add_last<IgnoreErrors>();
  }));
  const std::string port = std::to_string(listener.local_address().port());
  const http::Client client(loop(), {.tls = tls::ClientContext({.ca_file = files.ca})});
  for (const std::string scheme : {"http", "https", "http", "https"}) {
    const Future<http::Response> response = client.send(
        {.url = scheme + "://localhost:" + port, .method = "PUT", .body = source_of(scheme)});
    EXPECT_EQ(await(response).body, scheme);
  }
  ASSERT_EQ(children.size(), 2U);
  EXPECT_NE(children[1].pipeline().find<tls::StreamHandler>(), nullptr);

  EXPECT_THAT(failure_of(client.get("https://127.0.0.1:" + port)).message(),
              HasSubstr("not valid for the host"));
  EXPECT_EQ(failure_of(http::Client(loop()).get("https://localhost:" + port)),
            Errc::handshake_failed);
}

}  // namespace
}  // namespace seine::test
