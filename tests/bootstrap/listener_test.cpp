// Listeners per loop, the socket hook, and passing a listener on.

#include <mutex>
#include <set>

#include "bootstrap/helpers.hpp"

namespace seine::test {
namespace {

using PerLoop = BootstrapTest;
SEINE_ON_EVERY_BACKEND(PerLoop);

TEST_P(PerLoop, SharesOnePortAndKeepsChildrenOnTheirListenersLoop) {
  if (on_windows) GTEST_SKIP() << "Windows has no SO_REUSEPORT";
  std::mutex mutex;
  std::set<const void*> serving;
  const EventLoopGroup workers(group_options(3));
  const auto fill = [&](Pipeline& p) {
    EXPECT_EQ(p.loop(), p.channel().parent()->loop());
    const std::scoped_lock lock(mutex);
    serving.insert(detail::core_of(p.loop()).get());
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
  if (on_windows) GTEST_SKIP() << "Windows has no SO_REUSEPORT";
  const EventLoopGroup workers(group_options(3));
  Address address;
  int sockets = 0;
  const auto refuse_the_third = [&](NativeHandle, const Address& local) -> Result<void> {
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
  std::vector<NativeHandle> sockets;
  const auto hook = [&](NativeHandle socket, const Address& address) -> Result<void> {
    EXPECT_EQ(bound_address(socket).port(), 0);
    // Linux doubles it.
    EXPECT_THAT(get_option(socket, SOL_SOCKET, SO_RCVBUF), ::testing::AnyOf(5000, 10'000));
    set_option(socket, IPPROTO_IP, IP_TTL, 9);
    sockets.push_back(socket);
    events.push_back(address.to_string());
    return {};
  };
  const ChannelOptions options{.socket = {.receive_buffer = 5000}};
  const Address address = listen(server().options(options).socket_hook(hook)).local_address();
  await(client().options(options).socket_hook(hook).connect(address));
  EXPECT_THAT(events, ElementsAre("127.0.0.1:0", address.to_string()));
  for (const NativeHandle socket : sockets) EXPECT_EQ(get_option(socket, IPPROTO_IP, IP_TTL), 9);
}

TEST_P(Hook, FailsTheBindOrConnect) {
  const PeerListener remote;
  const std::size_t descriptors = count_descriptors();
  const auto throws = [](NativeHandle, const Address&) -> Result<void> {
    throw std::runtime_error("no");
  };
  EXPECT_EQ(failure_of(server().socket_hook(throws).bind(loopback())).message(),
            "bind 127.0.0.1:0: socket hook: no");
  const auto aborts = [&](NativeHandle, const Address&) {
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

}  // namespace
}  // namespace seine::test
