// A `Client` that tasks await.

#include <seine/http/aggregator.hpp>
#include <seine/http/serve.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/http2/server.hpp>
#include <seine/http_client/client.hpp>

#include "support/log_capture.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::array versions{http::UseHttp2::never, http::UseHttp2::always};

class HttpClientTask : public SocketTest {
 protected:
  /// Serves both versions, and gives the URL without a path.
  template <class F>
  std::string start(F respond) {
    const Channel listener = listen(server([respond](Pipeline& connection) {
      connection.add_last<http2::Negotiator>([respond](Pipeline& p) {
        p.add_last<http::RequestAggregator>();
        http::serve(p, respond);
      });
    }));
    return "http://" + listener.local_address().to_string();
  }

  /// Answers with the target, but to `/never` only when it is cancelled.
  std::string start() {
    return start([this](http::Request request) -> Task<http::Response> {
      if (request.head.target == "/never") {
        events.emplace_back("asked");
        co_await sleep_for(1h);
        events.emplace_back("cancelled");
      }
      co_return http::Response{.body = Bytes::copy_of(request.head.target.view())};
    });
  }

  static Task<Result<std::string>> fetch(http::Client client, std::string url) {
    const Result<http::Response> response = co_await client.get(url);
    if (!response) co_return failure(response.error());
    co_return std::string(response->body.view());
  }

  LogCapture log;
};
SEINE_ON_EVERY_BACKEND(HttpClientTask);

TEST_P(HttpClientTask, AwaitsRequestsInTurnOnOneConnection) {
  const std::string url = start();
  for (const http::UseHttp2 version : versions) {
    children.clear();
    const http::Client client(loop(), {.use_http2 = version});
    const Future<std::string> both = spawn(loop(), [&]() -> Task<std::string> {
      const Result<std::string> first = co_await fetch(client, url + "/a");
      const Result<std::string> second = co_await fetch(client, url + "/b");
      co_return first.value() + second.value();
    });
    EXPECT_EQ(await(both), "/a/b");
    EXPECT_EQ(children.size(), 1U);
  }
}

TEST_P(HttpClientTask, GetsAFailureAsAResultAndNotInTheLog) {
  const PeerListener refusing(std::nullopt);
  const std::string url = "http://" + refusing.address().to_string();
  EXPECT_EQ(failure_of(spawn(loop(), fetch, http::Client(loop()), url)),
            std::errc::connection_refused);
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(HttpClientTask, ADeadlineEndsTheRequestAndTheClientGoesOn) {
  PeerListener silent;
  const std::string url = start();
  const http::Client client(loop());
  const Future<http::Response> first = client.get("http://" + silent.address().to_string());
  Peer peer = silent.accept(&loop());
  EXPECT_EQ(peer.receive(4), "GET ");
  const Future<std::string> task = spawn(loop(), [&]() -> Task<Result<std::string>> {
    Future<http::Response> owned = first;
    const Result<http::Response> late = co_await with_deadline(1ms, std::move(owned));
    EXPECT_TRUE(!late && late.error() == Errc::deadline_passed);
    co_return co_await fetch(client, url + "/next");
  });
  EXPECT_EQ(await(task), "/next");
  EXPECT_EQ(failure_of(first), Errc::cancelled);
  EXPECT_THAT(peer.receive_to_end(), HasSubstr("Host"));
}

TEST_P(HttpClientTask, ADeadlineLeavesARequestWithANameRunning) {
  PeerListener slow;
  const http::Client client(loop());
  const Future<http::Response> task = spawn(loop(), [&]() -> Task<Result<http::Response>> {
    const Future<http::Response> response = client.get("http://" + slow.address().to_string());
    const Result<http::Response> early = co_await with_deadline(1ms, response);
    EXPECT_TRUE(!early && early.error() == Errc::deadline_passed);
    events.emplace_back("late");
    co_return co_await response;
  });
  Peer peer = slow.accept(&loop());
  EXPECT_EQ(peer.receive(4), "GET ");
  until([&] { return !events.empty(); });
  peer.send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi");
  EXPECT_EQ(await(task).body, "hi");
}

TEST_P(HttpClientTask, ACancelPassesThroughAProxyToTheOriginsTask) {
  const http::Client client(loop(), {.use_http2 = http::UseHttp2::always});
  const std::string proxy =
      start([client, origin = start()](http::Request request) -> Task<http::Response> {
        const std::string url = origin + std::string(request.head.target);
        Result<http::Response> response = co_await client.get(url);
        co_return std::move(response).value();
      });
  const Future<std::string> task = spawn(loop(), fetch, client, proxy + "/never");
  until([&] { return !events.empty(); });
  task.cancel();
  until([&] { return events.size() == 2; });
  EXPECT_EQ(await(spawn(loop(), fetch, client, proxy + "/next")), "/next");
  EXPECT_THAT(events, ElementsAre("asked", "cancelled"));
  EXPECT_THAT(log.lines(), IsEmpty());
}

}  // namespace
}  // namespace seine::test
