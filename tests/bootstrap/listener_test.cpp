// Listeners per loop, the socket hook, and passing a listener on.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "bootstrap/helpers.hpp"

namespace seine::test {
namespace {

using PerLoop = BootstrapTest;
SEINE_ON_EVERY_BACKEND(PerLoop);

TEST_P(PerLoop, SharesOnePortAndKeepsChildrenOnTheirListenersLoop) {
  std::mutex mutex;
  std::set<const void*> serving;
  const EventLoopGroup workers(group_options(3));
  const auto fill = [&](Pipeline& p) {
    EXPECT_EQ(p.loop(), p.channel().parent()->loop());
    const std::scoped_lock lock(mutex);
    serving.insert(p.loop().core().get());
    add_echo(p);
  };
  const std::vector<Channel> listeners =
      await(ServerBootstrap{}.group(workers).child_handler(fill).bind_per_loop(
          Endpoint::parse("localhost:0").value()));
  ASSERT_EQ(listeners.size(), 3U);
  for (std::size_t i = 0; i < 3; ++i) {
    EXPECT_EQ(listeners[i].loop(), workers[i]);
    EXPECT_EQ(listeners[i].local_address(), listeners[0].local_address());
  }
  // The kernel picks by a hash of the client's port, and misses a loop once in 10^17 runs.
  for (int i = 0; i < 100; ++i) {
    Peer peer = Peer::connect(listeners[0].local_address());
    ASSERT_TRUE(echoes(peer));
  }
  const std::scoped_lock lock(mutex);
  EXPECT_EQ(serving.size(), 3U);
}

TEST_P(PerLoop, ClosesTheOthersIfOneFails) {
  const EventLoopGroup workers(group_options(3));
  Address address;
  int sockets = 0;
  const auto refuse_the_third = [&](int, const Address& local) -> Result<void> {
    address = local;
    return ++sockets < 3 ? Result<void>() : failure(std::errc::io_error);
  };
  const ServerBootstrap bootstrap =
      ServerBootstrap{}.group(workers).child_handler(add_echo).socket_hook(refuse_the_third);
  EXPECT_EQ(failure_of(bootstrap.bind_per_loop(loopback())), std::errc::io_error);
  EXPECT_EQ(PeerListener(1, address).address(), address);
  EXPECT_THAT(failure_of(bootstrap.bind_per_loop(Address::local("a"))).message(),
              HasSubstr("only TCP"));
}

using Hook = BootstrapTest;
SEINE_ON_EVERY_BACKEND(Hook);

TEST_P(Hook, RunsAfterTheOptionsAndBeforeTheBindOrConnect) {
  std::vector<int> sockets;
  const auto hook = [&](int socket, const Address& address) -> Result<void> {
    sockaddr_in bound{};
    socklen_t length = sizeof bound;
    ::getsockname(socket, reinterpret_cast<sockaddr*>(&bound), &length);
    EXPECT_EQ(bound.sin_port, 0);
    EXPECT_EQ(get_option(socket, IPPROTO_IP, IP_TOS), 16);
    const int hops = 9;
    ::setsockopt(socket, IPPROTO_IP, IP_TTL, &hops, sizeof hops);
    sockets.push_back(socket);
    events.push_back(address.to_string());
    return {};
  };
  const ChannelOptions options{.socket = {.traffic_class = 16}};
  const Address address = listen(server().options(options).socket_hook(hook)).local_address();
  await(client().options(options).socket_hook(hook).connect(address));
  EXPECT_THAT(events, ElementsAre("127.0.0.1:0", address.to_string()));
  for (const int socket : sockets) EXPECT_EQ(get_option(socket, IPPROTO_IP, IP_TTL), 9);
}

TEST_P(Hook, FailsTheBindOrConnect) {
  const PeerListener remote;
  const std::size_t descriptors = count_descriptors();
  const auto throws = [](int, const Address&) -> Result<void> { throw std::runtime_error("no"); };
  EXPECT_EQ(failure_of(server().socket_hook(throws).bind(loopback())).message(),
            "bind 127.0.0.1:0: socket hook: no");
  const auto aborts = [&](int, const Address&) {
    clients[0].abort();
    return Result<void>();
  };
  EXPECT_EQ(failure_of(client().socket_hook(aborts).connect(remote.address())),
            Errc::closed_channel);
  until([&] { return count_descriptors() == descriptors; });
}

using HandOver = BootstrapTest;
SEINE_ON_EVERY_BACKEND(HandOver);

TEST_P(HandOver, LeavesWaitingConnectionsToTheSuccessor) {
  for (const bool paused : {false, true}) {
    const Channel old = listen(server());
    Descriptor socket = await(old.duplicate_socket());
    EXPECT_TRUE(is_nonblocking_and_cloexec(socket.get()));
    settle();
    std::vector<Peer> peers;
    for (int i = 0; i < 20; ++i) peers.push_back(Peer::connect(old.local_address(), &loop()));
    if (paused) {
      old.set_auto_read(false);
      settle();
    }
    await(old.close());
    peers.push_back(Peer::connect(old.local_address(), &loop()));
    await(server().adopt(std::move(socket)));
    for (Peer& peer : peers) EXPECT_TRUE(echoes(peer));
  }
}

TEST_P(HandOver, IsOnlyForAnOpenListener) {
  const Channel listener = listen(server());
  const Peer peer = join(listener);
  EXPECT_EQ(failure_of(children[0].duplicate_socket()), Errc::illegal_state);
  listener.close();
  EXPECT_EQ(failure_of(listener.duplicate_socket()), Errc::closed_channel);
}

/// Sets the variables, calls `take_activated_sockets`, and gives the names or the error.
std::string activate(const std::string& process, const char* count, const char* names = "") {
  ::setenv("LISTEN_PID", process.c_str(), 1);
  ::setenv("LISTEN_FDS", count, 1);
  ::setenv("LISTEN_FDNAMES", names, 1);
  const Result<std::vector<ActivatedSocket>> sockets = take_activated_sockets();
  if (std::getenv("LISTEN_FDS") || !take_activated_sockets()->empty()) return "taken twice";
  if (!sockets) return sockets.error().message();
  std::string text;
  for (const auto& [name, socket] : *sockets) {
    text += name + '=' + std::to_string(socket.get()) +
            (::fcntl(socket.get(), F_GETFD) == FD_CLOEXEC ? " " : " leaks ");
  }
  return text;
}

TEST(Activation, IgnoresAnotherProcessesSocketsAndNamesABadVariable) {
  const std::string own = std::to_string(::getpid());
  EXPECT_TRUE(take_activated_sockets()->empty());
  EXPECT_EQ(activate(own + '0', "1"), "");
  EXPECT_EQ(activate(own, "0"), "");
  EXPECT_THAT(activate("me", "1"), HasSubstr("LISTEN_PID is \"me\""));
  EXPECT_THAT(activate(own, "-1"), HasSubstr("LISTEN_FDS is \"-1\""));
}

// In a process of its own, since it needs descriptors 3 to 5.
TEST(ActivationDeathTest, TakesTheDescriptorsFromThreeOnWithTheirNames) {
  const auto run = [](const char* count) {
    const int socket = ::fcntl(::socket(AF_INET, SOCK_STREAM, 0), F_DUPFD, 100);
    for (const int number : {3, 4}) ::dup2(socket, number);
    ::close(5);
    std::cerr << activate(std::to_string(::getpid()), count, "http");
    std::_Exit(0);
  };
  EXPECT_EXIT(run("2"), ::testing::ExitedWithCode(0), "http=3 unknown=4 $");
  EXPECT_EXIT(run("3"), ::testing::ExitedWithCode(0),
              "LISTEN_FDS is 3, but descriptor 5: bad file");
}

}  // namespace
}  // namespace seine::test
