// http_server against curl, nghttp, h2load, OpenSSL's client and promtool.

#include "support/certificates.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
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

  /// Calls `check` for each version, in clear text and over TLS, with `curl` set to speak it.
  void in_each_version(const std::function<void(const std::string& version)>& check) {
    for (const bool is_secure : {false, true}) {
      start(is_secure);
      SCOPED_TRACE(site);
      version_flag = "--http1.1";
      check("1.1");
      version_flag = is_secure ? "--http2" : "--http2-prior-knowledge";
      check("2");
    }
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
    arguments.insert(arguments.begin(),
                     {"-q", "-sS", "--noproxy", "*", "--cacert", files.ca, version_flag});
    return run("curl", arguments, input);
  }

  Certificates files;
  std::optional<Server> server;
  std::string site;
  std::string version_flag = "--http1.1";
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

TEST_P(HttpClients, CurlGetsEitherVersionOnOnePort) {
  in_each_version([&](const std::string& version) {
    EXPECT_EQ(curl({"-w", " %{http_version}", site + "/plaintext"}), "Hello, World! " + version);
    EXPECT_EQ(curl({"--head", "-o", "/dev/null", "-w", "%header{content-length} %{size_download}",
                    site + "/plaintext"}),
              "13 0");
  });
  EXPECT_EQ(curl({"--no-alpn", "-w", " %{http_version}", site + "/plaintext"}),
            "Hello, World! 1.1");
}

TEST_P(HttpClients, CurlUploadsAfterAContinueSizedOrNot) {
  const std::string body = pattern(3 << 20);
  const std::string path = files.folder.write("body", body);
  in_each_version([&](const std::string& version) {
    for (const std::string& source : Words{path, "-"}) {
      const std::string output =
          curl({"-i", "-H", "Expect: 100-continue", "-T", source, site + "/echo"}, body);
      // Over HTTP/2 it may not wait, and a 100 is needless once the body has begun.
      EXPECT_THAT(output.substr(0, 64),
                  ContainsRegex(version == "2" ? "^(HTTP/2 100 \r\n\r\n)?HTTP/2 200 "
                                               : "^HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK"));
      EXPECT_TRUE(output.ends_with("\r\n\r\n" + body));
    }
  });
}

TEST_P(HttpClients, CurlResumesAndRevalidatesAFile) {
  const std::string body = pattern(3 << 20);
  (void)files.folder.write("file", body);
  in_each_version([&](const std::string& version) {
    const std::string url = site + "/files/file";
    const std::string copy = files.folder.write("copy", body.substr(0, 1000));
    const std::string tag = files.folder.path("tag");
    const std::string outcome = "%{http_version} %{http_code}";
    EXPECT_EQ(curl({"-C", "-", "-o", copy, "--etag-save", tag, "-w", outcome, url}),
              version + " 206");
    EXPECT_TRUE(Certificates::read(copy) == body);
    EXPECT_EQ(curl({"--etag-compare", tag, "-w", outcome, url}), version + " 304");
  });
}

TEST_P(HttpClients, NghttpIsEchoedWithTrailersPaddingAndContinuation) {
  const std::string body = pattern(1 << 20);
  const std::string path = files.folder.write("body", body);
  for (const bool is_secure : {false, true}) {
    start(is_secure);
    EXPECT_TRUE(run("nghttp", {"--data", path, "--trailer", "x-sum: 1", "--padding", "255",
                               "--continuation", site + "/echo"}) == body);
  }
}

TEST_P(HttpClients, NghttpGetsAContinueBeforeItSendsItsBody) {
  start(false);
  EXPECT_THAT(run("nghttp", {"-v", "--expect-continue", "--data", "-", site + "/echo"}, "the body"),
              ContainsRegex(":status: 100\n.*send DATA.*:status: 200\n.*the body"));
}

TEST_P(HttpClients, NghttpGetsFilesThroughSmallWindows) {
  const std::string body = pattern(100'000);
  (void)files.folder.write("file", body);
  for (const bool is_secure : {false, true}) {
    start(is_secure);
    EXPECT_EQ(
        run("nghttp", {"--window-bits", "1", "--header-table-size", "0", site + "/plaintext"}),
        "Hello, World!");
    EXPECT_TRUE(run("nghttp", {"--window-bits", "10", site + "/files/file"}) == body);
    // Twenty streams take turns with the window of their connection.
    const std::string mixed =
        run("nghttp", {"--multiply", "20", "--connection-window-bits", "12", site + "/files/file"});
    EXPECT_EQ(mixed.size(), 20 * body.size());
  }
}

TEST_P(HttpClients, EveryRequestOfH2loadSucceeds) {
  const std::string path = files.folder.write("body", pattern(100'000));
  for (const bool is_secure : {false, true}) {
    start(is_secure);
    // As many streams as the server allows.
    EXPECT_THAT(run("h2load", {"-n2000", "-c4", "-m100", site + "/plaintext"}),
                AllOf(HasSubstr("protocol: h2"), HasSubstr(" 2000 succeeded, 0 failed"),
                      HasSubstr("(26000) data")));
    EXPECT_THAT(run("h2load", {"-n100", "-c2", "-m25", "--data", path, site + "/echo"}),
                AllOf(HasSubstr(" 100 succeeded, 0 failed"), HasSubstr("(10000000) data")));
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
