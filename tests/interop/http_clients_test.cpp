// http_server against curl, OpenSSL's client and promtool.

#include "support/certificates.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class HttpClients : public BackendTest {
 protected:
  void start(bool is_secure) {
    Words arguments{"--threads", "2", "--root", files.folder.path("")};
    if (is_secure) {
      arguments.insert(arguments.end(), {"--cert", files.certificate, "--key", files.key});
    }
    if (server) server->stop();
    server.emplace("http_server", GetParam(), arguments);
    site = (is_secure ? "https://" : "http://") + server->address().to_string();
  }

  void TearDown() override {
    if (!server) return;
    server->stop();
    EXPECT_EQ(server->errors(), "");
  }

  static std::string run(const std::string& name, const Words& arguments,
                         std::string_view input = {}) {
    Program program(name, arguments, {.input = temporary_file(input).get(), .is_example = false});
    EXPECT_EQ(program.wait(), 0) << program.output() << program.errors();
    return program.output();
  }

  [[nodiscard]] std::string curl(Words arguments, std::string_view input = {}) const {
    arguments.insert(arguments.begin(), {"-q", "-sS", "--noproxy", "*", "--cacert", files.ca});
    return run("curl", arguments, input);
  }

  Certificates files;
  std::optional<Server> server;
  std::string site;
};
SEINE_ON_EVERY_BACKEND(HttpClients);

TEST_P(HttpClients, CurlKeepsItsConnectionAlive) {
  for (const bool is_secure : {false, true}) {
    start(is_secure);
    const std::string url = site + "/plaintext";
    EXPECT_EQ(curl({"-w", " %{num_connects};", url, url}), "Hello, World! 1;Hello, World! 0;");
    EXPECT_EQ(curl({"--http1.0", url}), "Hello, World!");
    EXPECT_THAT(curl({"--head", url}),
                AllOf(HasSubstr("\r\nContent-Length: 13\r\n"), EndsWith("\r\n\r\n")));
  }
}

TEST_P(HttpClients, CurlUploadsAfterAContinueSizedOrChunked) {
  const std::string body = pattern(3 << 20);
  const std::string path = files.folder.write("body", body);
  for (const bool is_secure : {false, true}) {
    start(is_secure);
    for (const std::string& source : Words{path, "-"}) {
      const std::string output =
          curl({"-i", "-H", "Expect: 100-continue", "-T", source, site + "/echo"}, body);
      EXPECT_THAT(output.substr(0, 64), StartsWith("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK"));
      EXPECT_TRUE(output.ends_with("\r\n\r\n" + body));
    }
  }
}

TEST_P(HttpClients, CurlResumesAndRevalidatesAFile) {
  const std::string body = pattern(3 << 20);
  (void)files.folder.write("file", body);
  for (const bool is_secure : {false, true}) {
    start(is_secure);
    const std::string url = site + "/files/file";
    const std::string copy = files.folder.write("copy", body.substr(0, 1000));
    const std::string tag = files.folder.path("tag");
    EXPECT_EQ(curl({"-C", "-", "-o", copy, "--etag-save", tag, "-w", "%{http_code}", url}), "206");
    EXPECT_TRUE(Certificates::read(copy) == body);
    EXPECT_EQ(curl({"--etag-compare", tag, "-w", "%{http_code}", url}), "304");
  }
}

TEST_P(HttpClients, OpensslGetsAPageAndACloseNotify) {
  start(true);
  for (const std::string version : {"-tls1_2", "-tls1_3"}) {
    EXPECT_THAT(run("openssl",
                    {"s_client", "-connect", server->address().to_string(), version, "-CAfile",
                     files.ca, "-verify_return_error", "-alpn", "spdy/3,http/1.1", "-ign_eof"},
                    "GET /plaintext HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n"),
                AllOf(HasSubstr("ALPN protocol: http/1.1"), HasSubstr("\r\n\r\nHello, World!"),
                      EndsWith("closed\n")));
  }
}

TEST_P(HttpClients, PromtoolAcceptsTheMetrics) {
  start(false);
  const std::string metrics = curl({site + "/metrics"});
  EXPECT_THAT(metrics, HasSubstr("seine_turns_total{"));
  EXPECT_EQ(run("promtool", {"check", "metrics"}, metrics), "");
}

}  // namespace
}  // namespace seine::test
