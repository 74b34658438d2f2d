// Socket options, bad options, and sockets from a channel factory.

#include "bootstrap/helpers.hpp"
#include "io/native/dialect.hpp"

namespace seine::test {
namespace {

using Options = OptionsTest;
SEINE_ON_EVERY_BACKEND(Options);

// C8
TEST_P(Options, OfAConnectionDefaultToNoDelay) {
  await(client().channel_factory(spy_on(socket)).connect(remote.address()));
  EXPECT_EQ(get_option(socket, IPPROTO_TCP, TCP_NODELAY), 1);
  EXPECT_EQ(get_option(socket, SOL_SOCKET, SO_KEEPALIVE), 0);
  EXPECT_EQ(get_option(socket, SOL_SOCKET, SO_REUSEADDR), 0);
  const Peer peer = join(listen(spying_server()));
  EXPECT_EQ(get_option(socket, IPPROTO_TCP, TCP_NODELAY), 1);
}

TEST_P(Options, ThatEveryPlatformHasReachAClientAndAChild) {
  const ChannelOptions options{.socket = {.no_delay = false,
                                          .keep_alive = true,
                                          .send_buffer = 20'000,
                                          .receive_buffer = 30'000,
                                          .reset_on_close = true}};
  const auto expect_applied = [this] {
    EXPECT_EQ(get_option(socket, IPPROTO_TCP, TCP_NODELAY), 0);
    EXPECT_EQ(get_option(socket, SOL_SOCKET, SO_KEEPALIVE), 1);
    EXPECT_EQ(get_option(socket, SOL_SOCKET, SO_LINGER), 1);
    // Linux doubles both.
    EXPECT_THAT(get_option(socket, SOL_SOCKET, SO_SNDBUF), ::testing::AnyOf(20'000, 40'000));
    EXPECT_THAT(get_option(socket, SOL_SOCKET, SO_RCVBUF), ::testing::AnyOf(30'000, 60'000));
  };
  await(client().options(options).channel_factory(spy_on(socket)).connect(remote.address()));
  expect_applied();
  const Peer peer = join(listen(spying_server().child_options(options)));
  expect_applied();
}

TEST_P(Options, OfAListenerDoNotOverruleThoseOfItsChildren) {
  const Peer peer =
      join(listen(spying_server()
                      .options({.socket = {.keep_alive = true, .reset_on_close = true}})
                      .child_options({.socket = {.no_delay = false}})));
  EXPECT_EQ(get_option(socket, IPPROTO_TCP, TCP_NODELAY), 0);
  EXPECT_EQ(get_option(socket, SOL_SOCKET, SO_KEEPALIVE), 0);
  EXPECT_EQ(get_option(socket, SOL_SOCKET, SO_LINGER), 0);
}

TEST_P(Options, GiveAChildItsOwnNoDelayWhateverItInherits) {
  for (const bool of_listener : {false, true}) {
    for (const bool of_child : {false, true}) {
      const Channel listener = listen(spying_server()
                                          .options({.socket = {.no_delay = of_listener}})
                                          .child_options({.socket = {.no_delay = of_child}}));
      const Peer first = join(listener);
      EXPECT_EQ(get_option(socket, IPPROTO_TCP, TCP_NODELAY), of_child);
      await(listener.configure([=](ChannelOptions& now) { now.socket.no_delay = !of_listener; }));
      const Peer second = join(listener);
      EXPECT_EQ(get_option(socket, IPPROTO_TCP, TCP_NODELAY), of_child);
    }
  }
}

TEST_P(Options, LetListenersShareAPort) {
  if (on_windows) GTEST_SKIP() << "Windows has no SO_REUSEPORT";
  const ServerBootstrap sharing = server().options({.socket = {.reuse_port = true}});
  const Address address = listen(sharing).local_address();
  EXPECT_EQ(await(sharing.bind(address)).local_address(), address);
  EXPECT_EQ(failure_of(server().bind(address)), std::errc::address_in_use);
}

// X11
TEST_P(Options, ThatAreBadFailTheBindOrConnectByName) {
  const std::vector<std::pair<std::string, ChannelOptions>> cases{
      {"max_read_size", {.max_read_size = 0}},
      {"low_water_mark", {.low_water_mark = 2, .high_water_mark = 1}},
      {"max_pending_bytes", {.max_pending_bytes = 1}},
      {"connect_timeout", {.connect_timeout = -1s}},
      {"backlog", {.socket = {.backlog = 0}}},
      {"send_buffer", {.socket = {.send_buffer = -1}}},
      {"traffic_class", {.socket = {.traffic_class = 256}}},
      {"user_timeout", {.socket = {.user_timeout = 10'000h}}},
      {"keep_alive_idle", {.socket = {.keep_alive_idle = 0s}}},
      {"keep_alive_probes", {.socket = {.keep_alive_probes = 1000}}},
  };
  const std::size_t descriptors = count_descriptors();
  for (const auto& [name, options] : cases) {
    const Error child = failure_of(server().child_options(options).bind(loopback()));
    EXPECT_THAT(child.message(), HasSubstr("child"));
    for (const Error& error : {child, failure_of(server().options(options).bind(loopback())),
                               failure_of(client().options(options).connect(remote.address()))}) {
      EXPECT_EQ(error, Errc::invalid_option) << name;
      EXPECT_THAT(error.message(), HasSubstr(name));
    }
  }
  until([&] { return count_descriptors() == descriptors; });
}

TEST_P(Options, StayAsTheyWereIfAChangeFails) {
  const Channel channel = await(client().channel_factory(spy_on(socket)).connect(remote.address()));
  for (const int probes : {0, 1000}) {
    const Future<void> changed = channel.configure([probes](ChannelOptions& options) {
      options.socket = {.no_delay = false, .keep_alive_idle = 11s, .keep_alive_probes = probes};
    });
    EXPECT_EQ(failure_of(changed), Errc::invalid_option);
    EXPECT_EQ(get_option(socket, IPPROTO_TCP, TCP_NODELAY), 1);
    EXPECT_NE(get_option(socket, IPPROTO_TCP, io::dialect.keep_alive_idle), 11);
  }
}

using Adopt = BootstrapTest;
SEINE_ON_EVERY_BACKEND(Adopt);

// X11
TEST_P(Adopt, ServesASocketThatIsBoundOrListening) {
  for (const std::optional<int> backlog : {std::optional<int>(), std::optional(8)}) {
    const PeerListener inherited(backlog);
    const Channel listener = await(server().adopt(duplicate(inherited.descriptor())));
    EXPECT_EQ(listener.local_address(), inherited.address());
    Peer peer = join(listener);
    EXPECT_TRUE(echoes(peer));
  }
}

// X11
TEST_P(Adopt, TakesAConnectedSocketWithItsWaitingInput) {
  PeerListener remote;
  const Peer near = Peer::connect(remote.address());
  Peer far = remote.accept(&loop());
  far.send("early");
  const Channel channel = await(client(add_echo).adopt(duplicate(near.descriptor())));
  EXPECT_EQ(channel.remote_address(), remote.address());
  EXPECT_EQ(far.receive(5), "early");
}

// Pitfall: new descriptors are non-blocking and close-on-exec
TEST_P(Adopt, MakesTheSocketNonBlockingAndCloseOnExec) {
  NativeHandle socket = no_handle;
  listen(server().channel_factory(spy_on(socket)));
  EXPECT_TRUE(is_nonblocking_and_cloexec(socket));
}

TEST_P(Adopt, IsNeededIfThereIsNoAddress) {
  EXPECT_EQ(failure_of(server().bind(Address())), Errc::invalid_address);
  EXPECT_EQ(failure_of(client().connect(Address())), Errc::invalid_address);
}

TEST_P(Adopt, RefusesASocketThatIsNotBoundOrConnected) {
  const auto unused = [] { return plain_socket(); };
  EXPECT_EQ(failure_of(server().adopt(unused())), Errc::invalid_argument);
  EXPECT_EQ(failure_of(client().adopt(unused())), std::errc::not_connected);
  const PeerListener listening;
  EXPECT_EQ(failure_of(client().adopt(duplicate(listening.descriptor()))),
            std::errc::not_connected);
}

// B2
TEST_P(Adopt, FailsWithWhatIsWrongWithTheFactory) {
  const auto error_from = [&](const ChannelFactory& factory) {
    return failure_of(server().channel_factory(factory).bind(loopback()));
  };
  const std::size_t descriptors = count_descriptors();
  EXPECT_EQ(error_from([](const Address&) { return failure(std::errc::io_error); }),
            std::errc::io_error);
  EXPECT_EQ(error_from([](const Address&) -> Descriptor { throw std::runtime_error("no"); }),
            Errc::exception);
  EXPECT_EQ(error_from([](const Address&) { return Descriptor(); }),
            std::errc::bad_file_descriptor);
  EXPECT_EQ(error_from([](const Address&) { return open_null_device(); }), std::errc::not_a_socket);
  EXPECT_EQ(error_from([](const Address&) { return plain_socket(AF_INET, SOCK_DGRAM); }),
            Errc::invalid_argument);
  EXPECT_EQ(count_descriptors(), descriptors);
}

}  // namespace
}  // namespace seine::test
