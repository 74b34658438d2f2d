// ServerBootstrap::take_over_or_bind, with both sides in one process.

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "support/log_capture.hpp"
#include "support/socket_test.hpp"
#include "support/temporary_folder.hpp"

namespace seine::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class TakeOver : public SocketTest {
 protected:
  /// Its connections are told `name`.
  Future<Channel> start(const std::string& name, std::uint16_t port = 0) {
    return server([name](Pipeline& p) { p.write(Bytes::copy_of(name)); })
        .take_over_or_bind(path, loopback(port));
  }

  std::string name_at(const Channel& listener) {
    return Peer::connect(listener.local_address(), &loop()).receive(1);
  }

  [[nodiscard]] Address door() const { return Address::unix_socket(path).value(); }

  /// Only that thread changes its user, since the call goes past the C library.
  static void as_another_user(const std::function<void()>& action) {
    std::thread([&] {
      ASSERT_EQ(::syscall(SYS_setresuid, -1, 65534, -1), 0);
      action();
    }).join();
  }

  TemporaryFolder folder;
  std::string path = folder.path("door");
  LogCapture logged;
};
SEINE_ON_EVERY_BACKEND(TakeOver);

TEST_P(TakeOver, PassesTheSocketFromEachToTheNextAndLeavesConnectionsOpen) {
  Channel old = await(start("a"));
  const Address address = old.local_address();
  const Peer staying = join(old);
  for (const std::string name : {"b", "c"}) {
    const Channel next = await(start(name, name == "b" ? 0 : address.port()));
    EXPECT_EQ(next.local_address(), address);
    await(old.close_future());
    EXPECT_EQ(name_at(next), name);
    old = next;
  }
  EXPECT_TRUE(children.front().is_open());
}

TEST_P(TakeOver, LeavesOneListenerOfSeveralThatStartAtOnce) {
  std::vector<Channel> listeners{await(start("a"))};
  for (const Future<Channel>& next : {start("b"), start("c"), start("d")}) {
    listeners.push_back(await(next));
    EXPECT_EQ(listeners.back().local_address(), listeners.front().local_address());
  }
  until([&] { return std::ranges::count_if(listeners, &Channel::is_open) == 1; });
}

TEST_P(TakeOver, BindsAnewOnceTheLastOwnerHasGone) {
  await(start("a"));
  await(await(start("b")).close());
  settle();
  EXPECT_EQ(name_at(await(start("c"))), "c");
}

TEST_P(TakeOver, ASuccessorThatFailsChangesNothing) {
  const Channel old = await(start("a"));
  const auto other_port = static_cast<std::uint16_t>(old.local_address().port() ^ 1);
  EXPECT_THAT(failure_of(start("b", other_port)).message(),
              HasSubstr("has port " + std::to_string(old.local_address().port())));
  for (const std::string_view answer : {"", "serv", "no\n"}) {
    Peer quitter = Peer::connect(door(), &loop());
    EXPECT_EQ(quitter.receive(5), "seine");
    quitter.send(answer);
  }
  EXPECT_EQ(name_at(old), "a");
  const Channel next = await(start("c"));
  await(old.close_future());
  EXPECT_EQ(name_at(next), "c");
}

TEST_P(TakeOver, ASuccessorThatFailsAfterACancelMakesWayForTheNext) {
  const Channel old = await(start("a"));
  EXPECT_TRUE(start("b", static_cast<std::uint16_t>(old.local_address().port() ^ 1)).cancel());
  const Channel next = await(start("c"));
  await(old.close_future());
  EXPECT_EQ(name_at(next), "c");
}

TEST_P(TakeOver, NamesWhatIsWrongWithThePath) {
  path = folder.write("file", "kept");
  EXPECT_EQ(failure_of(start("a")), std::errc::address_in_use);
  path = folder.path("missing/door");
  EXPECT_THAT(failure_of(start("a")).message(), HasSubstr(path));
  path = "";
  EXPECT_EQ(failure_of(start("a")), Errc::invalid_address);

  path = folder.path("other");
  PeerListener other(8, door());
  const Future<Channel> greeted = start("a");
  other.accept(&loop()).send("220 ready\n");
  EXPECT_THAT(failure_of(greeted).message(), HasSubstr("offers no listener"));
  const Future<Channel> dropped = start("a");
  other.accept(&loop()).close();
  EXPECT_EQ(failure_of(dropped), Errc::end_of_stream);
  EXPECT_EQ(failure_of(server()
                           .options({.connect_timeout = std::chrono::milliseconds(1)})
                           .take_over_or_bind(path, loopback())),
            Errc::connect_timeout);
}

TEST_P(TakeOver, NeitherGivesToNorTakesFromAnotherUser) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can be two users";
  // An abstract name, which no file's permissions guard.
  path = '@' + folder.path("door");
  const Channel old = await(start("a"));
  std::optional<Peer> stranger;
  as_another_user([&] { stranger = Peer::connect(door()); });
  std::string given;
  until([&] { return given += stranger->receive_some(), stranger->has_ended(); });
  EXPECT_EQ(given, "");
  EXPECT_THAT(logged.lines(), Contains(HasSubstr("belongs to another user, 65534")));
  EXPECT_EQ(name_at(old), "a");

  path += "2";
  std::optional<PeerListener> foreign;
  as_another_user([&] { foreign.emplace(8, door()); });
  EXPECT_EQ(failure_of(start("b")), std::errc::permission_denied);
}

}  // namespace
}  // namespace seine::test
