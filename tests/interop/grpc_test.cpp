// grpc_echo_server against Python's grpcio, and against nghttp for what that would never send.

#include <csignal>

#include "support/program.hpp"

namespace seine::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Grpc : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (!IsSkipped()) server.emplace("grpc_echo_server", GetParam());
  }

  void TearDown() override {
    if (!server) return;
    if (!is_signalled) server->signal(SIGTERM);
    EXPECT_EQ(server->wait(), 0);
    EXPECT_EQ(server->errors(), "");
  }

  /// The system's Python, since another on the PATH would not see the system's packages.
  [[nodiscard]] Program start_check(const std::string& name) const {
    return {"/usr/bin/python3",
            {SEINE_TEST_DATA_DIR "/../interop/grpc_peer.py", server->address().to_string(), name},
            {.is_example = false}};
  }

  void check(const std::string& name) const {
    Program client = start_check(name);
    EXPECT_EQ(client.wait(), 0) << client.errors();
  }

  /// Gives nghttp's log of the frames.
  [[nodiscard]] std::string send_raw(std::string_view body,
                                     const std::string& type = "application/grpc+proto",
                                     const std::string& method = "POST") const {
    Program client("nghttp",
                   {"-nv", "--data", "-", "-H", "content-type: " + type, "-H", ":method: " + method,
                    "http://" + server->address().to_string() + "/echo.Echo/Stream"},
                   {.input = temporary_file(body).get(), .is_example = false});
    EXPECT_EQ(client.wait(), 0) << client.errors();
    return client.output();
  }

  std::optional<Server> server;
  bool is_signalled = false;
};
SEINE_ON_EVERY_BACKEND(Grpc);

TEST_P(Grpc, UnaryCallsOfAnySizeAreEchoed) { check("unary"); }

TEST_P(Grpc, AStreamIsEchoedInLockStepOrInABurst) { check("stream"); }

TEST_P(Grpc, ABadCallGetsItsStatusAndLeavesOthersAlone) { check("statuses"); }

TEST_P(Grpc, ACancelledCallFreesItsStreamAndLeavesOthersAlone) { check("cancellation"); }

TEST_P(Grpc, ACallUnderWayOutlastsASignal) {
  Program client = start_check("drain");
  client.await_output("ready for the signal\n");
  server->signal(SIGTERM);
  is_signalled = true;
  EXPECT_EQ(client.wait(), 0) << client.errors();
}

TEST_P(Grpc, BadFramingGetsItsStatus) {
  const std::string message = '\0' + frame("hello");
  EXPECT_THAT(send_raw(message), HasSubstr("grpc-status: 0\n"));
  for (const std::size_t kept : {1U, 5U, 9U}) {
    EXPECT_THAT(send_raw(message + message.substr(0, kept)),
                AllOf(HasSubstr("grpc-status: 13\n"), HasSubstr("grpc-message: truncated")));
  }
  EXPECT_THAT(send_raw('\1' + frame("in no encoding")), HasSubstr("grpc-status: 13\n"));
  // The prefix alone is enough.
  EXPECT_THAT(send_raw('\0' + std::string(4, '\xff')), HasSubstr("grpc-status: 8\n"));
}

TEST_P(Grpc, ARequestThatIsNoCallGetsAStatusOfHttp) {
  EXPECT_THAT(send_raw("text", "text/plain"), HasSubstr(":status: 415\n"));
  EXPECT_THAT(send_raw("text", "application/grpc-web"), HasSubstr(":status: 415\n"));
  EXPECT_THAT(send_raw("text", "application/grpc", "PUT"), HasSubstr(":status: 405\n"));
}

}  // namespace
}  // namespace seine::test
