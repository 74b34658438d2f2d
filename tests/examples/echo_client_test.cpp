#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "support/program.hpp"

namespace seine::test {
namespace {

class EchoClient : public BackendTest {
 protected:
  static Program start(const Address& server, int input = -1, int output = -1) {
    return {"echo_client",
            {"--host", server.host(), "--port", std::to_string(server.port())},
            {.environment = {"SEINE_TRANSPORT=" + std::string(to_string(GetParam()))},
             .input = input,
             .output = output}};
  }

  static void type(const Descriptor& input, std::string_view text) {
    ASSERT_EQ(::write(input.get(), text.data(), text.size()), std::ssize(text));
  }

  PeerListener remote;
};
SEINE_ON_EVERY_BACKEND(EchoClient);

TEST_P(EchoClient, CopiesAFileThroughTheEchoServer) {
  const Server server("echo_server", GetParam());
  for (const std::string& data : {std::string(), std::string("no line end"), pattern(24 << 20)}) {
    Program client = start(server.address(), temporary_file(data).get());
    EXPECT_EQ(client.wait(), 0);
    EXPECT_TRUE(client.output() == data);
    EXPECT_EQ(client.errors(), "");
  }
}

TEST_P(EchoClient, AnswersAPipeAsItIsWritten) {
  const Server server("echo_server", GetParam());
  Pipe input;
  Program client = start(server.address(), input.read_end.get());
  for (const char* text : {"one", "two\n"}) {
    type(input.write_end, text);
    client.await_output(text);
  }
  input.write_end = {};
  EXPECT_EQ(client.wait(), 0);
  EXPECT_EQ(client.output(), "onetwo\n");
}

TEST_P(EchoClient, AnswersATerminalUntilControlD) {
  const Descriptor keyboard(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!keyboard) GTEST_SKIP() << "no terminals";
  ASSERT_EQ(::unlockpt(keyboard.get()), 0);
  const Descriptor terminal(::open(::ptsname(keyboard.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
  const Server server("echo_server", GetParam());
  Program client = start(server.address(), terminal.get());
  type(keyboard, "hello\n");
  client.await_output("hello\n");
  type(keyboard, "\x04");
  EXPECT_EQ(client.wait(), 0);
}

TEST_P(EchoClient, ShutsDownItsOutputAndStillTakesTheReply) {
  Program client = start(remote.address());
  Peer peer = remote.accept();
  EXPECT_EQ(peer.receive_to_end(), "");
  peer.send("late reply");
  peer.close();
  EXPECT_EQ(client.wait(), 0);
  EXPECT_EQ(client.output(), "late reply");
}

TEST_P(EchoClient, ExitsWhenTheServerClosesThoughItsInputIsOpen) {
  const Pipe input;
  Program client = start(remote.address(), input.read_end.get());
  remote.accept().send("bye");
  EXPECT_EQ(client.wait(), 0);
  EXPECT_EQ(client.output(), "bye");
  EXPECT_EQ(client.errors(), "");
}

TEST_P(EchoClient, ExitsWhenTheServerEndsItsStreamThoughItsInputIsEndless) {
  const Descriptor zeros(::open("/dev/zero", O_RDONLY | O_CLOEXEC));
  Program client = start(remote.address(), zeros.get());
  Peer peer = remote.accept();
  peer.receive(1);
  peer.shutdown_output();
  peer.receive_to_end();
  EXPECT_EQ(client.wait(), 0);
}

TEST_P(EchoClient, ReadsNoFasterThanTheServerTakes) {
  const Pipe input;
  Program client = start(remote.address(), input.read_end.get());
  Peer peer = remote.accept();
  const std::string data = pattern(1 << 16);
  const std::size_t sent = send_until_full(input.write_end.get(), data, 256 << 20);
  EXPECT_LT(sent, 64U << 20);
  EXPECT_TRUE(peer.receive(sent).starts_with(data));
}

TEST_P(EchoClient, ReceivesNoFasterThanItsOutputTakes) {
  const Pipe input;
  const Pipe output;
  const Program client = start(remote.address(), input.read_end.get(), output.write_end.get());
  const Peer peer = remote.accept();
  EXPECT_LT(send_until_full(peer.descriptor(), pattern(1 << 16), 256 << 20), 128U << 20);
}

TEST_P(EchoClient, FailsWithOneLineIfRefusedOrMisused) {
  const PeerListener deaf(std::nullopt);
  start(deaf.address()).expect_failure(deaf.address().to_string() + ": connection refused");
  Program("echo_client", {}).expect_failure("--port");
}

TEST_P(EchoClient, FailsWithOneLineOnAReset) {
  const Pipe input;
  Program client = start(remote.address(), input.read_end.get());
  Peer peer = remote.accept();
  peer.send("hello");
  client.await_output("hello");
  peer.reset();
  client.expect_failure("connection reset");
}

TEST_P(EchoClient, FailsWithOneLineIfItsInputOrOutputDoes) {
  const Server server("echo_server", GetParam());
  const Descriptor folder(::open("/", O_RDONLY | O_CLOEXEC));
  start(server.address(), folder.get()).expect_failure("standard input: is a directory");
  Pipe output;
  output.read_end = {};
  start(server.address(), temporary_file("hello").get(), output.write_end.get())
      .expect_failure("standard output: broken pipe");
}

}  // namespace
}  // namespace seine::test
