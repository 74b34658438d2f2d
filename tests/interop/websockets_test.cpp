#include "support/program.hpp"
#include "support/websocket_echo.hpp"

namespace seine::test {
namespace {

/// The system's Python, since another on the PATH would not see the system's packages.
Program python_peer(Words arguments) {
  arguments.insert(arguments.begin(), SEINE_TEST_DATA_DIR "/../interop/websockets_peer.py");
  return {"/usr/bin/python3", arguments, {.is_example = false}};
}

/// The parameter says whether there is TLS.
class PythonWebsockets : public ::testing::TestWithParam<bool> {
 protected:
  Certificates files;
};
INSTANTIATE_TEST_SUITE_P(, PythonWebsockets, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "wss" : "ws"; });

TEST_P(PythonWebsockets, ClientIsServed) {
  const WebSocketEcho server(
      {.subprotocols = {"chat"}, .connection = {.deflate = websocket::DeflateOptions{}}},
      GetParam() ? &files : nullptr);
  for (const char* deflate : {"none", "default", "strictest"}) {
    Words arguments{"--url", server.url(), "--deflate", deflate};
    if (GetParam()) arguments.insert(arguments.end(), {"--ca", files.ca});
    Program client = python_peer(arguments);
    EXPECT_EQ(client.wait(), 0) << deflate << ": " << client.errors();
  }
}

// This server answers a Close frame at once, even if replies are still due.
TEST_P(PythonWebsockets, ServerLosesNoReplyToWsClient) {
  std::string lines = "\ncaf\xc3\xa9\n" + std::string(300000, 'x') + '\n';
  for (int i = 0; i < 20; ++i) lines += std::string(100, 'y') + std::to_string(i) + '\n';
  for (const bool compresses : {false, true}) {
    Words arguments{"--deflate", compresses ? "default" : "none"};
    if (GetParam()) {
      arguments.insert(arguments.end(), {"--cert", files.certificate, "--key", files.key});
    }
    const Program server = python_peer(arguments);
    server.await_output("\n");
    const std::string url = (GetParam() ? "wss" : "ws") +
                            ("://127.0.0.1:" + std::to_string(std::stoi(server.output())));

    Program client("ws_client", {url, "--ca", files.ca}, {.input = temporary_file(lines).get()});
    EXPECT_EQ(client.wait(), 0) << client.errors();
    EXPECT_TRUE(client.output() == lines);
    server.await_output(compresses ? "closed 1000, compressed True\n"
                                   : "closed 1000, compressed False\n");
  }
}

}  // namespace
}  // namespace seine::test
