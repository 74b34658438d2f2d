// Hosts and resolvers. The system's resolver gets only "localhost", which needs no query.

#include <future>
#include <thread>

#include "bootstrap/helpers.hpp"

namespace seine::test {
namespace {

class Resolve : public BootstrapTest {
 protected:
  /// Adds the name to `names`, and answers through `answer`.
  Resolver slow_resolver() {
    return [this](const EventLoop& asker, const std::string& host, std::uint16_t port) {
      names.push_back(host + ':' + std::to_string(port));
      return answer.emplace(asker).future();
    };
  }

  std::vector<std::string> names;
  std::optional<Promise<std::vector<Address>>> answer;
};
SEINE_ON_EVERY_BACKEND(Resolve);

// X9
TEST_P(Resolve, UsesTheOffloadPoolAndNotTheLoop) {
  LoopGroupOptions options = group_options();
  options.offload.max_threads = 1;
  const EventLoopGroup loops(options);
  std::promise<void> gate;
  const auto blocker = loops[0].offload([opened = gate.get_future()] { opened.wait(); });
  const Future<Channel> bound =
      ServerBootstrap{}.group(loops).child_handler(add_echo).bind("localhost", 0);
  for (int i = 0; i < 4; ++i) await(loops[0].submit([] {}));
  EXPECT_FALSE(bound.is_done());
  gate.set_value();
  EXPECT_THAT(await(bound).local_address().host(), ::testing::AnyOf("127.0.0.1", "::1"));
}

TEST_P(Resolve, FindsLocalhostForServerAndClientAlike) {
  const Address address = await(server().bind("localhost", 0)).local_address();
  EXPECT_EQ(await(client().connect("localhost", address.port())).remote_address(), address);
  EXPECT_THAT(await(resolve_with_system(loop(), "localhost", 80)), Contains(loopback(80)));
}

TEST_P(Resolve, RefusesANulThatWouldCutTheNameShort) {
  EXPECT_EQ(failure_of(resolve_with_system(loop(), std::string("localhost\0x", 11), 80)),
            Errc::invalid_address);
}

// B7
TEST_P(Resolve, ComesBetweenRegistrationAndConnectAndMayEndOnAnyThread) {
  const PeerListener remote;
  const auto connected = client(journal()).resolver(slow_resolver()).connect("db.test", 5432);
  settle();
  EXPECT_THAT(names, ElementsAre("db.test:5432"));
  EXPECT_THAT(events, ElementsAre("registered"));
  std::thread([&] { answer->set(std::vector{remote.address()}); }).join();
  EXPECT_EQ(await(connected).remote_address(), remote.address());
}

TEST_P(Resolve, TakesAFutureOfAnotherLoop) {
  const PeerListener remote;
  const EventLoopGroup other(group_options());
  const auto resolver = [&](const EventLoop&, const std::string& host, std::uint16_t port) {
    return resolve_to({remote.address()})(other[0], host, port);
  };
  EXPECT_TRUE(await(client().resolver(resolver).connect("db.test", 1)).is_active());
}

// B7
TEST_P(Resolve, FailsTheConnectAndClosesIfItFindsNothing) {
  const Error error =
      failure_of(noted(client(journal()).resolver(resolve_to({})).connect("db.test", 1)));
  EXPECT_EQ(error, Errc::unknown_host);
  EXPECT_EQ(error.message(), "connect db.test:1: unknown host");
  until_event("unregistered");
  EXPECT_THAT(events, ElementsAre("registered", "failed", "close", "unregistered"));
}

TEST_P(Resolve, PassesOnAFailureAThrowOrADroppedPromise) {
  const Bootstrap bootstrap = client().resolver(slow_resolver());
  const Future<Channel> failed = bootstrap.connect("db.test", 1);
  answer->set(failure(std::errc::timed_out));
  EXPECT_EQ(failure_of(failed), std::errc::timed_out);

  const Future<Channel> dropped = bootstrap.connect("db.test", 1);
  answer.reset();
  EXPECT_EQ(failure_of(dropped), Errc::abandoned);

  const auto throws = [](auto&&...) -> Future<std::vector<Address>> {
    throw std::runtime_error("no luck");
  };
  EXPECT_EQ(failure_of(client().resolver(throws).connect("db.test", 1)).message(),
            "connect db.test:1: no luck");
  EXPECT_TRUE(std::ranges::none_of(clients, &Channel::is_open));
}

TEST_P(Resolve, IsCancelledWithTheConnectOrTheBind) {
  EXPECT_TRUE(client().resolver(slow_resolver()).connect("db.test", 1).cancel());
  until([&] { return answer->is_done(); });
  EXPECT_FALSE(clients[0].is_open());

  EXPECT_TRUE(server().resolver(slow_resolver()).bind("db.test", 0).cancel());
  until([&] { return answer->is_done(); });
}

// Pitfall: client destroyed mid-connect
TEST_P(Resolve, MayOutliveTheLoop) {
  const PeerListener remote;
  const Future<Channel> pending = client().resolver(slow_resolver()).connect("db.test", 1);
  answer->set_uncancellable();
  loop().shutdown_gracefully();
  loop().run();
  ASSERT_TRUE(pending.is_done());
  EXPECT_EQ(failure_of(pending), Errc::loop_shut_down);
  answer->set(std::vector{remote.address()});
}

// Pitfall: first address fails; T1
TEST_P(Resolve, TriesEachAddressInTurnOnOneChannel) {
  const PeerListener deaf(std::nullopt);
  const FullListener slow;
  PeerListener good;
  const PeerListener spare;
  const Future<Channel> connected =
      client(journal())
          .options({.connect_timeout = 500ms})
          .resolver(resolve_to({deaf.address(), slow.address(), good.address(), spare.address()}))
          .connect("db.test", 1);
  clients[0].write(Bytes::from_static("early"));
  EXPECT_EQ(await(connected).remote_address(), good.address());
  EXPECT_THAT(events, ElementsAre("registered", "connect", "connect", "connect", "active"));
  EXPECT_EQ(good.accept(&loop()).receive(5), "early");
}

TEST_P(Resolve, FailsWithTheLastAddressesErrorAndTheName) {
  const PeerListener first(std::nullopt);
  const PeerListener last(std::nullopt);
  const Bootstrap bootstrap = client().resolver(resolve_to({first.address(), last.address()}));
  EXPECT_EQ(failure_of(bootstrap.connect("db.test", 1)).message(),
            "db.test: connect " + last.address().to_string() + ": connection refused");
}

TEST_P(Resolve, TriesNoMoreAddressesAfterACancel) {
  const FullListener slow;
  const PeerListener good;
  const Future<Channel> pending = client(journal())
                                      .resolver(resolve_to({slow.address(), good.address()}))
                                      .connect("db.test", 1);
  until_event("connect");
  pending.cancel();
  until_event("unregistered");
  EXPECT_THAT(events, ElementsAre("registered", "connect", "close", "unregistered"));
}

TEST_P(Resolve, SkipsAddressesOfAnotherFamilyThanTheLocalOne) {
  if (!has_ipv6()) GTEST_SKIP() << "no IPv6";
  const PeerListener six(1, loopback6());
  const PeerListener four;
  const Bootstrap bootstrap =
      client().local_address(loopback()).resolver(resolve_to({six.address(), four.address()}));
  EXPECT_EQ(await(bootstrap.connect("db.test", 1)).remote_address(), four.address());
}

TEST_P(Resolve, BindsTheFirstAddressThatTheMachineHas) {
  const Address absent = Address::parse("127.0.0.2", 0).value();
  NativeHandle descriptor = no_handle;
  const auto lacks_one = [&](const Address& address) -> Result<Descriptor> {
    if (address == absent) return failure(std::errc::address_not_available);
    return spy_on(descriptor)(address);
  };
  const Channel listener = await(server()
                                     .channel_factory(lacks_one)
                                     .resolver(resolve_to({absent, loopback()}))
                                     .bind("me.test", 0));
  EXPECT_EQ(listener.local_address().host(), "127.0.0.1");
  Peer peer = join(listener);
  EXPECT_TRUE(echoes(peer));
}

TEST_P(Resolve, DoesNotHideAPortInUseBehindAnotherAddress) {
  const PeerListener taken;
  EXPECT_EQ(
      failure_of(server().resolver(resolve_to({taken.address(), loopback()})).bind("me.test", 0)),
      std::errc::address_in_use);
}

TEST_P(Resolve, IsSkippedForAddressesAsPeopleTypeThem) {
  const auto bound_host = [&](const char* host) {
    return await(server().resolver(resolve_to({})).bind(host, 0)).local_address().host();
  };
  for (const char* host : {"127.0.0.1", " 127.0.0.1", "127.0.0.1\r\n"}) {
    EXPECT_EQ(bound_host(host), "127.0.0.1");
  }
  if (!has_ipv6()) return;
  for (const char* host : {"::1", "[::1]", " [::1] ", "0:0:0:0:0:0:0:1"}) {
    EXPECT_EQ(bound_host(host), "::1");
  }
}

TEST_P(Resolve, GetsNamesWithoutTheSpaceAroundThem) {
  const std::string longest = std::string(249, 'a') + ".test";
  for (const std::string& host : std::vector<std::string>{
           " db.test\n", "DB.Test.", "_srv.my-db.test", "1e100.test", longest.substr(1) + '.'}) {
    client().resolver(slow_resolver()).connect(host, 1).cancel();
    settle();
  }
  EXPECT_THAT(names, ElementsAre("db.test:1", "db.test.:1", "_srv.my-db.test:1", "1e100.test:1",
                                 longest.substr(1) + ".:1"));
}

TEST_P(Resolve, NeverGetsWhatCannotBeAName) {
  const Bootstrap bootstrap = client().resolver(resolve_to({}));
  for (const std::string& host : std::vector<std::string>{"",
                                                          "  ",
                                                          "db.test:80",
                                                          "127.0.0.1:80",
                                                          "[::1]:80",
                                                          "http://db.test",
                                                          "db.test/path",
                                                          "user@db.test",
                                                          "two words",
                                                          "127.1",
                                                          "127.0.0.256",
                                                          "127.0.0.01",
                                                          "[::1",
                                                          "*",
                                                          ".test",
                                                          "db..test",
                                                          "b\xc3\xbc.test",
                                                          "db\r\n.test",
                                                          std::string("db\0.test", 8),
                                                          std::string(254, 'a')}) {
    const Error error = failure_of(bootstrap.connect(host, 1));
    EXPECT_EQ(error, Errc::invalid_address) << host;
    EXPECT_TRUE(std::ranges::none_of(error.message(), [](unsigned char c) { return c < ' '; }));
  }
  EXPECT_THAT(clients, IsEmpty());
}

}  // namespace
}  // namespace seine::test
