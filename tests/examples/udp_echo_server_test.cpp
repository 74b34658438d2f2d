#include <csignal>

#include "support/program.hpp"
#include "support/udp_peer.hpp"

namespace seine::test {
namespace {

constexpr const char* name = "udp_echo_server";

using UdpEchoServer = BackendTest;
SEINE_ON_EVERY_BACKEND(UdpEchoServer);

TEST_P(UdpEchoServer, SendsBackEveryDatagramToItsSender) {
  for (const char* threads : {"1", "3"}) {
    Server server(name, GetParam(), {"--threads", threads});
    for (unsigned seed = 0; seed < 12; ++seed) {
      UdpPeer peer;
      for (const std::size_t size : {0U, 1U, 1472U, 65'507U}) {
        const std::string data = pattern(size, seed);
        peer.send(server.address(), data);
        EXPECT_TRUE(peer.receive() == data) << size;
        EXPECT_EQ(peer.sender, server.address());
      }
    }
    server.stop();
    EXPECT_EQ(server.errors(), "");
  }
}

TEST_P(UdpEchoServer, SaysWhereItListensAndExitsWithZeroOnASignal) {
  for (const int signal : {SIGINT, SIGTERM}) {
    Server server(name, GetParam(), {"--host", "127.0.0.2", "--threads", "2"});
    server.signal(signal);
    EXPECT_EQ(server.wait(), 0);
    EXPECT_EQ(server.output(), "listening on 127.0.0.2:" + std::to_string(server.address().port()) +
                                   " (" + std::string(to_string(GetParam())) + ")\n");
    EXPECT_EQ(server.errors(), "");
  }
}

TEST_P(UdpEchoServer, GoesOnWhenASenderRefusesItsReply) {
  Server server(name, GetParam(), {"--threads", "1", "--busy-wait"});
  UdpPeer peer;
  UdpPeer deaf;
  deaf.connect(peer.address());
  deaf.send(server.address(), "refused");
  peer.send(server.address(), "ping");
  EXPECT_EQ(peer.receive(), "ping");
  server.stop();
}

TEST_P(UdpEchoServer, DoesNotShareItsPortWithAnotherRun) {
  const Server first(name, GetParam(), {"--threads", "2"});
  Program(name, {"--threads", "2", "--port", std::to_string(first.address().port())})
      .expect_failure("bind " + first.address().to_string() + ": address already in use");
  Program(name, {"--port", "http"}).expect_failure("--port");
}

}  // namespace
}  // namespace seine::test
