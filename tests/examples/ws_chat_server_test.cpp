#include "support/program.hpp"

namespace seine::test {
namespace {

using namespace std::string_literals;
using ::testing::StartsWith;

using WsChatServer = BackendTest;
SEINE_ON_EVERY_BACKEND(WsChatServer);

/// Gives the head of the reply.
std::string ask_to_upgrade(Peer& peer, const std::string& path) {
  peer.send("GET " + path +
            " HTTP/1.1\r\nHost: h\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n");
  std::string head;
  while (!head.ends_with("\r\n\r\n")) head += peer.receive(1);
  return head;
}

TEST_P(WsChatServer, SendsEachMessageToEveryClient) {
  const Server server("ws_chat_server", GetParam(), {"--threads", "2"});
  std::vector<Peer> clients;
  // The first byte of a text and of a binary message. Each has a mask of zeros.
  for (const std::string kind : {"\x81", "\x82", "\x81"}) {
    Peer& newcomer = clients.emplace_back(server.connect());
    ASSERT_THAT(ask_to_upgrade(newcomer, "/ws"), StartsWith("HTTP/1.1 101 "));
    newcomer.send(kind + "\x82\0\0\0\0hi"s);
    for (Peer& client : clients) EXPECT_EQ(client.receive(4), kind + "\x02hi");
  }
}

TEST_P(WsChatServer, HasNoOtherPath) {
  const Server server("ws_chat_server", GetParam());
  Peer client = server.connect();
  EXPECT_THAT(ask_to_upgrade(client, "/"), StartsWith("HTTP/1.1 404 "));
}

}  // namespace
}  // namespace seine::test
