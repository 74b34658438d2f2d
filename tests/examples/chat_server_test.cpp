#include <poll.h>

#include <deque>

#include "support/program.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;

constexpr std::size_t max_line = 8 << 10;

class ChatServer : public BackendTest {
 protected:
  /// Starts a server with three loops, and waits until `count` clients are in its room.
  void gather(std::size_t count) {
    server.emplace("chat_server", GetParam(), Words{"--threads", "3"});
    clients.push_back(server->connect());
    while (clients.size() < count) {
      // The newcomer has joined once its own line comes through. The first may not have yet.
      Peer newcomer = server->connect();
      if (clients.size() == 1) await_first(newcomer);
      newcomer.send("hi\n");
      for (Peer& client : clients) ASSERT_EQ(client.receive(3), "hi\n");
      clients.push_back(std::move(newcomer));
    }
  }

  /// The first client speaks until it is heard, which shows that both have joined.
  void await_first(Peer& listener) {
    pollfd entry{.fd = listener.descriptor(), .events = POLLIN, .revents = 0};
    do {
      clients[0].send("\n");
    } while (::poll(&entry, 1, 5) == 0);
    clients[0].send(".\n");
    while (listener.receive(1) != ".") continue;
    listener.receive(1);
  }

  std::optional<Server> server;
  std::deque<Peer> clients;
};
SEINE_ON_EVERY_BACKEND(ChatServer);

TEST_P(ChatServer, SendsEachLineToEveryOtherClientEndedWithLf) {
  gather(4);
  const std::string longest(max_line, 'x');
  clients[1].send("one\r\ntwo\n\r\n" + longest + "\r\nin pa");
  clients[1].send("rts\n");
  const std::string expected = "one\ntwo\n\n" + longest + "\nin parts\n";
  for (const std::size_t other : {0U, 2U, 3U}) {
    EXPECT_TRUE(clients[other].receive(expected.size()) == expected);
  }
  server->stop();
  for (Peer& client : clients) EXPECT_EQ(client.receive_to_end(), "");
  EXPECT_EQ(server->errors(), "");
}

// Pitfall: over-limit length
TEST_P(ChatServer, DropsOnlyTheClientThatSendsALongerLine) {
  gather(4);
  for (const char* ending : {"\n", "x"}) {
    clients.back().send("fine\n" + std::string(max_line + 1, 'x') + ending);
    EXPECT_EQ(clients.back().receive_to_end(), "");
    clients.pop_back();
    for (Peer& client : clients) EXPECT_EQ(client.receive(5), "fine\n");
  }
  clients[0].send("still here\n");
  EXPECT_EQ(clients[1].receive(11), "still here\n");
  server->stop();
  EXPECT_THAT(server->errors(), HasSubstr("max_length"));
}

// Pitfall: peer never reads
TEST_P(ChatServer, DropsAClientThatDoesNotReadWhileTheOthersLoseNothingOfAFlood) {
  gather(4);
  // More than the kernel and a channel's queue could hold for the deaf one, or for the others.
  std::string flood;
  for (std::size_t line = 0; flood.size() < (32U << 20); ++line) {
    flood.append(std::to_string(line)).append(1000 + line % 7000, 'x').append("\n");
  }
  Peer& sender = clients[0];
  Peer& deaf = clients[1];
  std::string_view unsent = flood;
  std::array<std::string_view, 2> unread{flood, flood};
  while (!unread[0].empty() || !unread[1].empty()) {
    std::array<pollfd, 3> entries{{{unsent.empty() ? -1 : sender.descriptor(), POLLOUT, 0},
                                   {clients[2].descriptor(), POLLIN, 0},
                                   {clients[3].descriptor(), POLLIN, 0}}};
    ASSERT_GT(::poll(entries.data(), 3, static_cast<int>(patience.count()) * 1000), 0);
    if (entries[0].revents != 0) unsent.remove_prefix(sender.send_some(unsent));
    for (std::size_t reader = 0; reader < unread.size(); ++reader) {
      const std::string part = clients[2 + reader].receive_some();
      ASSERT_TRUE(!clients[2 + reader].has_ended() && unread[reader].starts_with(part));
      unread[reader].remove_prefix(part.size());
    }
  }
  EXPECT_LT(deaf.receive_to_end().size(), flood.size());
  server->stop();
  EXPECT_THAT(server->errors(),
              HasSubstr(deaf.local_address().to_string() + ": too slow for its group"));
}

}  // namespace
}  // namespace seine::test
