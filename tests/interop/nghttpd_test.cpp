// http::Client and http_get against a real nghttpd.

#include <sys/socket.h>

#include <sstream>

#include <seine/http_client/client.hpp>

#include "support/certificates.hpp"
#include "support/program.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Nghttpd : public SocketTest {
 protected:
  /// It serves `files.folder`, and echoes uploads.
  void start(bool is_secure, Words arguments = {}) {
    // It takes no socket and does not tell its port. One that does not listen keeps a port for it.
    const PeerListener reservation(std::nullopt);
    const int on = 1;
    ASSERT_EQ(::setsockopt(reservation.descriptor(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), 0);
    const Address address = reservation.address();
    arguments.insert(arguments.end(), {"--address=127.0.0.1", "--htdocs", files.folder.path(""),
                                       "--echo-upload", std::to_string(address.port())});
    if (is_secure) {
      arguments.insert(arguments.end(), {files.key, files.certificate});
    } else {
      arguments.emplace_back("--no-tls");
    }
    nghttpd.emplace("nghttpd", arguments, Program::Options{.is_example = false});
    until([&] { return listens(address); });
    site = (is_secure ? "https://" : "http://") + address.to_string();
  }

  /// Over TLS, it leaves the version to ALPN.
  http::Client new_client(std::size_t max_connections = 64) {
    return http::Client(loop(), {.tls = tls::ClientContext({.ca_file = files.ca}),
                                 .pool = {.max_connections = max_connections},
                                 .use_http2 = site.starts_with("https") ? http::UseHttp2::if_offered
                                                                        : http::UseHttp2::always});
  }

  /// Sends `count` different bodies at once, and expects each back.
  void echo_at_once(const http::Client& client, unsigned count) {
    std::vector<Future<http::Response>> responses;
    responses.reserve(count);
    for (unsigned i = 0; i < count; ++i) {
      responses.push_back(
          client.send({.url = site, .method = "POST", .body = Bytes::copy_of(pattern(20'000, i))}));
    }
    for (unsigned i = 0; i < count; ++i) {
      const http::Response response = await(responses[i]);
      EXPECT_EQ(response.head.version, http::Version::http_2);
      EXPECT_TRUE(response.body == pattern(20'000, i)) << i;
    }
  }

  Certificates files;
  std::optional<Program> nghttpd;
  std::string site;

 private:
  static bool listens(const Address& address) try {
    Peer::connect(address);
    return true;
  } catch (const std::system_error&) {
    return false;
  }
};
SEINE_ON_EVERY_BACKEND(Nghttpd);

TEST_P(Nghttpd, HttpGetWritesItsFile) {
  const std::string text = pattern(9 << 20);
  (void)files.folder.write("file", text);
  const Program::Options options{
      .environment = {"SEINE_TRANSPORT=" + std::string(to_string(GetParam()))}};
  for (const bool is_secure : {false, true}) {
    start(is_secure);
    Program client("http_get", {"--http2", site + "/file", "--ca", files.ca}, options);
    EXPECT_EQ(client.wait(), 0) << client.errors();
    EXPECT_TRUE(client.output() == text);
    Program("http_get", {"--http2", site + "/none", "--ca", files.ca}, options)
        .expect_failure("404 Not Found");
  }
}

TEST_P(Nghttpd, RequestsAtOnceShareOneConnection) {
  for (const bool is_secure : {false, true}) {
    start(is_secure);
    const http::Client client = new_client();
    EXPECT_EQ(await(client.get(site + "/none")).head.status, 404);
    const auto connections = loop().stats().total_connections;
    echo_at_once(client, 50);
    EXPECT_EQ(loop().stats().total_connections, connections);
  }
}

TEST_P(Nghttpd, RequestsWaitForItsLimitOnStreams) {
  for (const bool is_secure : {false, true}) {
    start(is_secure, {"--max-concurrent-streams=3", "--verbose"});
    echo_at_once(new_client(1), 20);
    // A retry would hide a refusal.
    EXPECT_THAT(nghttpd->output(), HasSubstr("recv HEADERS"));
    EXPECT_THAT(nghttpd->output(), Not(HasSubstr("RST_STREAM")));
  }
}

TEST_P(Nghttpd, TakesEachKindOfBodyThroughASmallWindow) {
  const std::string text = pattern(1 << 20);
  const std::string path = files.folder.write("original", text);
  for (const bool is_secure : {false, true}) {
    start(is_secure, {"--window-bits=13"});
    const http::Client client = new_client();
    // It resets a stream that has used the default window before its SETTINGS arrived.
    EXPECT_EQ(await(client.get(site + "/none")).head.status, 404);
    const auto echo = [&](auto body) {
      return await(client.send({.url = site, .method = "PUT", .body = std::move(body)})).body;
    };
    EXPECT_TRUE(echo(Bytes::copy_of(text)) == text);
    EXPECT_TRUE(echo(FileRegion::open(path).value()) == text);
    EXPECT_TRUE(echo(ChunkedSource(std::make_unique<std::istringstream>(text))) == text);
  }
}

TEST_P(Nghttpd, ItsTrailersArriveBehindPaddedFrames) {
  const std::string text = pattern(100'000);
  (void)files.folder.write("file", text);
  for (const bool is_secure : {false, true}) {
    start(is_secure, {"--trailer=x-sum: 42", "--padding=255"});
    const http::Client client = new_client();
    const http::Response response = await(client.get(site + "/file"));
    EXPECT_TRUE(response.body == text);
    EXPECT_EQ(response.trailers.get("x-sum"), "42");
    const http::Response head = await(client.send({.url = site + "/file", .method = "HEAD"}));
    EXPECT_EQ(head.head.headers.get("content-length"), "100000");
    EXPECT_EQ(head.body, "");
  }
}

// It resets the stream without an error once it has answered.
TEST_P(Nghttpd, ItsEarlyAnswerToALargeBodyIsRead) {
  (void)files.folder.write("file", "early");
  for (const bool is_secure : {false, true}) {
    start(is_secure, {"--early-response"});
    const Future<http::Response> response = new_client().send(
        {.url = site + "/file", .method = "PATCH", .body = Bytes::copy_of(pattern(4 << 20))});
    EXPECT_EQ(await(response).body, "early");
  }
}

}  // namespace
}  // namespace seine::test
