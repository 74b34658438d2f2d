#include "bootstrap/helpers.hpp"

namespace seine::test {
namespace {

class HappyEyeballs : public BootstrapTest {
 protected:
  struct Attempts : Handler {
    explicit Attempts(HappyEyeballs& fixture) : test(fixture) {}
    void connect(Context& ctx, const Address& remote, Completion&& done) override {
      test.tried.push_back(remote);
      if (remote == test.vetoed) return ctx.complete(std::move(done), failure(Errc::rejected));
      ctx.connect(remote, [this, done = std::move(done)](const Result<void>& outcome) mutable {
        if (outcome && test.holds_success) {
          test.held = std::move(done);
        } else {
          done.finish(outcome);
        }
      });
    }
    HappyEyeballs& test;
  };

  Bootstrap racer(std::vector<Address> addresses, Duration delay = 10ms, Duration timeout = 1h) {
    return client([this](Pipeline& p) { p.add_last<Attempts>(*this); })
        .options({.connect_timeout = timeout, .connect_attempt_delay = delay})
        .resolver(resolve_to(std::move(addresses)));
  }

  std::vector<Address> tried;
  Address vetoed;
  bool holds_success = false;
  Completion held;
  FullListener slow;
  FullListener slower;
  PeerListener good;
  const PeerListener refusing{std::nullopt};
};
SEINE_ON_EVERY_BACKEND(HappyEyeballs);

TEST_P(HappyEyeballs, TriesTheNextBesideASilentAddressAndClosesTheLosers) {
  const std::size_t descriptors = count_descriptors();
  for (const bool from_local_address : {false, true}) {
    tried.clear();
    Bootstrap bootstrap = racer({slow.address(), slower.address(), good.address()});
    if (from_local_address) bootstrap.local_address(loopback());
    const Channel channel = await(bootstrap.connect("db.test", 1));
    EXPECT_THAT(tried, ElementsAre(slow.address(), slower.address(), good.address()));
    EXPECT_EQ(channel.remote_address(), good.address());
    until([&] { return count_descriptors() == descriptors + 1; });
    channel.write(Bytes::from_static("hello"));
    channel.close();
    EXPECT_EQ(good.accept(&loop()).receive_to_end(), "hello");
    until([&] { return count_descriptors() == descriptors; });
  }
}

TEST_P(HappyEyeballs, LetsAnEarlierAttemptWinAfterALaterOneHasFailed) {
  const Future<Channel> connected =
      racer({slow.address(), refusing.address()}).connect("db.test", 1);
  until([&] { return tried.size() == 2; });
  settle();
  EXPECT_FALSE(connected.is_done());
  slow.accept();
  EXPECT_EQ(await(connected).remote_address(), slow.address());
}

TEST_P(HappyEyeballs, MovesOnAtOnceAfterAFailureAndStopsAtASuccess) {
  await(racer({refusing.address(), good.address(), slow.address()}, 1h).connect("db.test", 1));
  EXPECT_THAT(tried, ElementsAre(refusing.address(), good.address()));
}

TEST_P(HappyEyeballs, AlternatesTheFamilies) {
  // A hook that refuses each socket shows the order without any traffic.
  const auto refuse = [](int, const Address&) { return failure(std::errc::network_down); };
  const Error error =
      failure_of(racer({loopback6(1), loopback6(2), loopback6(3), loopback(4), loopback(5)})
                     .socket_hook(refuse)
                     .connect("db.test", 1));
  EXPECT_EQ(error, std::errc::network_down);
  EXPECT_THAT(tried,
              ElementsAre(loopback6(1), loopback(4), loopback6(2), loopback(5), loopback6(3)));
}

TEST_P(HappyEyeballs, GoesOnFromItsLocalAddressAfterAVeto) {
  vetoed = slow.address();
  const Address local = Address::parse("127.0.0.2", 0).value();
  const Channel channel =
      await(racer({vetoed, good.address()}).local_address(local).connect("db.test", 1));
  EXPECT_EQ(channel.remote_address(), good.address());
  EXPECT_EQ(channel.local_address().host(), local.host());
}

TEST_P(HappyEyeballs, DoesNotHideARefusalBehindAMissingFamily) {
  const auto no_ipv6 = [](int, const Address& address) -> Result<void> {
    if (address == loopback6(1)) return failure(std::errc::network_unreachable);
    return {};
  };
  EXPECT_EQ(
      failure_of(
          racer({refusing.address(), loopback6(1)}, 1h).socket_hook(no_ipv6).connect("db.test", 1)),
      std::errc::connection_refused);
  EXPECT_EQ(tried.size(), 2U);
}

TEST_P(HappyEyeballs, FailsOnceTheLastAttemptHas) {
  const Error error =
      failure_of(racer({slow.address(), refusing.address()}, 1ms, 100ms).connect("db.test", 1));
  EXPECT_EQ(tried.size(), 2U);
  EXPECT_THAT(error,
              ::testing::AnyOf(Error(Errc::connect_timeout), Error(std::errc::connection_refused)));
  EXPECT_FALSE(clients[0].is_open());
}

TEST_P(HappyEyeballs, IsOffWithADelayOfZero) {
  const Future<Channel> pending = racer({slow.address(), good.address()}, 0s).connect("db.test", 1);
  drive_for(loop(), 50ms);
  EXPECT_THAT(tried, ElementsAre(slow.address()));
  pending.cancel();
}

TEST_P(HappyEyeballs, ClosesEveryAttemptOnACancel) {
  const std::size_t descriptors = count_descriptors();
  const Future<Channel> pending = racer({slow.address(), slower.address()}).connect("db.test", 1);
  until([&] { return count_descriptors() == descriptors + 2; });
  pending.cancel();
  until([&] { return count_descriptors() == descriptors; });
  EXPECT_FALSE(clients[0].is_open());
}

TEST_P(HappyEyeballs, WaitsForAHandshakeThatHoldsTheConnectAndReportsItsFailure) {
  holds_success = true;
  const Future<Channel> pending =
      racer({slow.address(), good.address(), slower.address()}, 100ms).connect("db.test", 1);
  until([&] { return static_cast<bool>(held); });
  const std::size_t attempts = tried.size();
  drive_for(loop(), 150ms);
  EXPECT_EQ(tried.size(), attempts);
  EXPECT_FALSE(pending.is_done());
  held.finish(failure({Errc::malformed_input, "bad handshake"}));
  EXPECT_EQ(failure_of(pending).message(), "db.test: bad handshake");
}

TEST_P(HappyEyeballs, TakesLocalhostAsPeopleTypeIt) {
  const std::string port = std::to_string(good.address().port());
  for (const char* host : {"LocalHost:", "localhost.:", " 127.0.0.1:"}) {
    EXPECT_EQ(await(client().connect(host + port)).remote_address(), good.address());
  }
  EXPECT_EQ(failure_of(client().connect("localhost")).message(),
            "connect: \"localhost\" has no port");
}

}  // namespace
}  // namespace seine::test
