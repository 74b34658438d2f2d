// The cache, shared look-ups, their limits, and how they end.

#include "dns/fixture.hpp"
#include "loop/rigs.hpp"

namespace seine::test {
namespace {

/// Real watches, and a clock that only the test moves.
struct StillClockBackend final : io::Backend {
  explicit StillClockBackend(Transport transport) : real(io::make_backend(transport).value()) {}

  [[nodiscard]] Transport transport() const noexcept override { return real->transport(); }
  [[nodiscard]] TimePoint now() const noexcept override { return time; }
  Result<void> start() override { return real->start(); }
  void stop() noexcept override { real->stop(); }
  Result<bool> wait(Duration /*timeout*/) override { return real->wait({}); }
  bool dispatch() override { return real->dispatch(); }
  void wake() noexcept override { real->wake(); }
  io::SocketPtr adopt(Descriptor, io::SocketEvents&) override { return {}; }

  Result<io::WatcherPtr> watch(int descriptor, Readiness interest,
                               io::WatchEvents& events) override {
    return real->watch(descriptor, interest, events);
  }

  std::unique_ptr<io::Backend> real;
  TimePoint time;
};

class DnsClock : public DnsTest {
 protected:
  void SetUp() override {
    DnsTest::SetUp();
    if (IsSkipped()) return;
    still.emplace(loop_options());
    also_drive = [this] { still->turn(); };
  }

  void TearDown() override {
    still.reset();
    DnsTest::TearDown();
  }

  void advance(Duration span) {
    still->backend().time += span;
    still->turn();
  }

  /// Resolves `name`, and says whether that went without the server.
  bool is_cached(const dns::Resolver& names, const std::string& name) {
    const std::size_t before = dns.questions.size();
    (void)outcome(names.resolve(*still, name));
    return dns.questions.size() == before;
  }

  void expect_remembered_for(Duration span, const dns::Resolver& names, const std::string& name) {
    if (span > 0s) {
      advance(span - 1ns);
      EXPECT_TRUE(is_cached(names, name)) << name;
      advance(1ns);
    }
    EXPECT_FALSE(is_cached(names, name)) << name;
  }

  std::optional<RiggedLoop<StillClockBackend>> still;
};
SEINE_ON_EVERY_BACKEND(DnsClock);

// Pitfall: the cache honours TTL.
TEST_P(DnsClock, RemembersAnAnswerForItsTtlWithinTheBounds) {
  dns.names["short-alias.test"] = {.alias_of = "long-alias.test", .ttl = 7};
  dns.names["long-alias.test"] = {.alias_of = "a.test", .ttl = 900};
  dns.names["chain.test"] = {.alias_of = "short-alias.test", .ttl = 900};
  dns.names["zero.test"] = {.addresses = {"127.0.0.1"}, .ttl = 0};
  dns.names["top-bit.test"] = {.addresses = {"127.0.0.1"}, .ttl = 0x80000001};
  dns.names["longest.test"] = {.addresses = {"127.0.0.1"}, .ttl = 0x7fffffff};
  dns.names["empty.test"] = {};
  dns.names["ipv6.test"] = {.addresses = {"::1"}};
  dns.names["half.test"] = {.addresses = {"::1"},
                            .code_for_ipv4 = NameServer::Code::server_failure};
  dns.names["failing.test"] = {.code_for_ipv4 = NameServer::Code::server_failure};
  struct Case {
    std::string name;
    dns::ResolverOptions options;
    Duration span;
  };
  for (const Case& test : std::vector<Case>{{"a.test", {}, 60s},
                                            {"long-alias.test", {}, 60s},
                                            {"chain.test", {}, 7s},
                                            {"zero.test", {}, 0s},
                                            {"top-bit.test", {}, 0s},
                                            {"longest.test", {}, 1h},
                                            {"zero.test", {.min_ttl = 3s}, 3s},
                                            {"a.test", {.max_ttl = 9s}, 9s},
                                            {"a.test", {.cache_size = 0}, 0s},
                                            {"ipv6.test", {}, 60s},
                                            {"half.test", {}, 5s},
                                            {"gone.test", {}, 5s},
                                            {"empty.test", {.negative_ttl = 8s}, 8s},
                                            {"gone.test", {.negative_ttl = 0s}, 0s},
                                            {"failing.test", {.min_ttl = 3s}, 0s}}) {
    const dns::Resolver names = resolver(test.options);
    EXPECT_FALSE(is_cached(names, test.name));
    expect_remembered_for(test.span, names, test.name);
  }
}

TEST_P(DnsClock, GivesTheNewAddressOnceTheOldHasExpired) {
  const dns::Resolver names = resolver();
  EXPECT_THAT(outcome(names.resolve(*still, "a.test", 1)).value(), ElementsAre(loopback(1)));
  dns.names["a.test"].addresses = {"127.0.0.9"};
  EXPECT_THAT(names.resolve(*still, "a.test", 2).get(), ElementsAre(loopback(2)));
  advance(60s);
  EXPECT_THAT(hosts(names.resolve(*still, "a.test")), ElementsAre("127.0.0.9"));
}

// Pitfall: the cache honours a size cap.
TEST_P(DnsClock, ForgetsTheLeastRecentlyUsedAndCountsLargeAnswers) {
  dns.names["two.test"] = {.addresses = many_addresses(17)};
  dns.names["three.test"] = {.addresses = many_addresses(33)};
  const dns::Resolver names = resolver({.cache_size = 2});
  std::string hits;
  for (const std::string name : {"a", "b", "a", "gone", "a", "b",  //
                                 "three", "three", "a", "b", "two", "two", "b"}) {
    hits += is_cached(names, name + ".test") ? 'y' : 'n';
  }
  EXPECT_EQ(hits, "nnynynnnyynyn");
}

TEST_P(DnsClock, EndsALookUpAtItsTotalTimeoutAlsoWhileItWaits) {
  hold_all();
  const dns::Resolver names = resolver({.total_timeout = 3s, .max_in_flight = 1});
  const Found first = names.resolve(*still, "a.test");
  advance(1s);
  const Found second = names.resolve(*still, "b.test");
  advance(2s - 1ns);
  EXPECT_FALSE(first.is_done());
  advance(1ns);
  expect_failure(first, Errc::resolve_failed,
                 "resolve a.test: no name server answered: option total_timeout is 3 s");
  until_asked(2);
  EXPECT_FALSE(second.is_done());
  advance(1s);
  expect_failure(second, Errc::resolve_failed, "resolve b.test: ");
}

TEST_P(DnsClock, CutsShortTheMemoryOfAnAnswerWhoseIpv4PartWasLost) {
  dns.names["dual.test"] = {.addresses = {"127.0.0.1", "::1"}};
  dns.holds = [](const NameServer::Question& question) { return !question.is_ipv6; };
  const dns::Resolver names = resolver({.timeout = 250ms, .attempts = 1});
  const Found found = names.resolve(*still, "dual.test");
  until([&] { return dns.questions.size() == 2; });
  until([&] {
    if (!found.is_done()) advance(10ms);
    return found.is_done();
  });
  EXPECT_THAT(hosts(found), ElementsAre("::1"));
  dns.release();
  EXPECT_TRUE(is_cached(names, "dual.test"));
  advance(5s);
  EXPECT_FALSE(is_cached(names, "dual.test"));
}

TEST_P(DnsClock, GivesOneFamilyAtTheTotalTimeoutIfTheOtherIsSilent) {
  dns.holds = [](const NameServer::Question& question) { return question.is_ipv6; };
  const dns::Resolver names = resolver({.timeout = 250ms, .attempts = 10, .total_timeout = 3s});
  const Found found = names.resolve(*still, "a.test");
  // New versions of c-ares stop by themselves after one time-out, which is by the real clock.
  const TimePoint one_timeout = loop().now() + 300ms;
  until([&] { return loop().now() > one_timeout; });
  advance(3s);
  EXPECT_THAT(hosts(found), ElementsAre("127.0.0.1"));
}

using Lookup = DnsTest;
SEINE_ON_EVERY_BACKEND(Lookup);

TEST_P(Lookup, IsSharedByCallersWhoMayEachCancel) {
  hold_all();
  const dns::Resolver names = resolver();
  const Found first = names.resolve(loop(), "a.test", 1);
  const Found second = dns::Resolver(names).resolve(loop(), "A.test.", 2);
  const Found third = names(loop(), "a.test", 3);
  until_asked(1);
  EXPECT_TRUE(first.cancel());
  dns.release();
  EXPECT_THAT(outcome(second).value(), ElementsAre(loopback(2)));
  EXPECT_THAT(outcome(third).value(), ElementsAre(loopback(3)));
  EXPECT_EQ(first.result().error(), Errc::cancelled);
  EXPECT_THAT(dns.asked(), SizeIs(1));
}

TEST_P(Lookup, WaitsForItsTurnAndIsRefusedPastTheCaps) {
  const dns::Resolver names = resolver({.max_in_flight = 1, .max_waiting = 2});
  ASSERT_TRUE(outcome(names.resolve(loop(), "c.test")));
  hold_all();
  const Found first = names.resolve(loop(), "a.test");
  const Found cancelled = names.resolve(loop(), "x.test");
  const Found second = names.resolve(loop(), "b.test");
  const Found refused = names.resolve(loop(), "y.test");
  EXPECT_TRUE(refused.is_done());
  expect_failure(refused, Errc::rejected,
                 "resolve y.test: too many look-ups: option max_in_flight");
  const Found joined = names.resolve(loop(), "b.test");
  EXPECT_THAT(hosts(names.resolve(loop(), "c.test")), ElementsAre("127.0.0.3"));

  cancelled.cancel();
  const Found last = names.resolve(loop(), "z.test");
  until_asked(2);
  EXPECT_THAT(dns.asked(), ElementsAre("c.test", "a.test"));
  dns.release();
  expect_failure(last, Errc::unknown_host, "z.test");
  EXPECT_TRUE(outcome(first) && outcome(second) && outcome(joined));
  EXPECT_THAT(dns.asked(), ElementsAre("c.test", "a.test", "b.test", "z.test"));
}

TEST_P(Lookup, GivesUpItsSocketAndItsTurnWhenAllHaveCancelled) {
  hold_all();
  const dns::Resolver names = resolver({.max_in_flight = 1});
  const std::size_t before = count_descriptors();
  const Found first = names.resolve(loop(), "a.test");
  const Found second = names.resolve(loop(), "b.test");
  EXPECT_GT(count_descriptors(), before);
  on_new_thread([&] { first.cancel(); });
  until_asked(2);
  second.cancel();
  EXPECT_EQ(count_descriptors(), before);

  // The same descriptor number again, before the loop has taken a turn.
  names.resolve(loop(), "c.test").cancel();
  const Found again = names.resolve(loop(), "a.test");
  dns.release();
  EXPECT_THAT(hosts(again), ElementsAre("127.0.0.1"));
  EXPECT_EQ(count_descriptors(), before);
}

// Pitfall: a c-ares callback fires inline.
TEST_P(Lookup, MayEndAsItStartsHoweverManyWait) {
  const dns::Resolver names = resolver({.max_in_flight = 1});
  const std::string label(64, 'a');
  EXPECT_TRUE(names.resolve(loop(), label).result().error() == Errc::invalid_address);

  const Found first = names.resolve(loop(), "a.test");
  int refused = 0;
  for (int i = 0; i < 200; ++i) {
    names.resolve(loop(), label + std::to_string(i)).add_listener([&](const auto& result) {
      refused += !result && result.error() == Errc::invalid_address;
    });
  }
  EXPECT_EQ(refused, 0);
  EXPECT_THAT(hosts(names.resolve(loop(), "b.test")), ElementsAre("127.0.0.2"));
  EXPECT_EQ(refused, 200);
}

// Pitfall: cancel or destroy inside a callback: one completion per query.
TEST_P(Lookup, LetsAListenerCancelResolveAndDropTheResolver) {
  dns.holds = [](const NameServer::Question& question) { return question.name == "b.test"; };
  std::optional<dns::Resolver> names = resolver({.cache_size = 0});
  const std::size_t before = count_descriptors();
  std::vector<Found> futures;
  const auto start = [&](const std::string& name) {
    futures.push_back(names->resolve(loop(), name));
    futures.back().add_listener([this, name](const auto& result) {
      events.push_back(name + (result ? " found" : ' ' + result.error().message()));
    });
  };
  for (const char* name : {"a.test", "a.test", "a.test", "b.test"}) start(name);
  futures[0].add_listener([&](const auto&) {
    futures[1].cancel();
    futures[3].cancel();
    start("a.test");
    names.reset();
    throw_boom();
  });
  const LogCapture log;
  until([&] { return events.size() == 5; });
  settle();
  EXPECT_THAT(events, ElementsAre("a.test found", "a.test cancelled", "b.test cancelled",
                                  "a.test found", "a.test found"));
  EXPECT_EQ(count_descriptors(), before);
}

TEST_P(Lookup, OutlivesItsHandleWhoseCacheThenGoes) {
  hold_all();
  // A loop's part of a resolver refers to the loop, so the loop's count shows when that is freed.
  const long before = detail::core_of(loop()).use_count();
  std::optional<dns::Resolver> names = resolver({.max_in_flight = 1});
  {
    const Found first = names->resolve(loop(), "a.test");
    const Found second = names->resolve(loop(), "b.test");
    on_new_thread([&] { names.reset(); });
    until_asked(1);
    dns.release();
    EXPECT_THAT(hosts(first), ElementsAre("127.0.0.1"));
    EXPECT_THAT(hosts(second), ElementsAre("127.0.0.2"));
  }
  EXPECT_EQ(detail::core_of(loop()).use_count(), before);

  names = resolver();
  ASSERT_TRUE(outcome(names->resolve(loop(), "a.test")));
  EXPECT_GT(detail::core_of(loop()).use_count(), before);
  on_new_thread([&] { names.reset(); });
  until([&] { return detail::core_of(loop()).use_count() == before; });
}

TEST_P(Lookup, FailsAtOnceWhenItsLoopShutsDown) {
  hold_all();
  const dns::Resolver names = resolver({.max_in_flight = 2});
  EventLoopGroup group(group_options());
  const EventLoop other = group.next();
  std::vector<Found> futures;
  for (const char* name : {"a.test", "a.test", "b.test", "c.test", "x.test"}) {
    futures.push_back(names.resolve(other, name));
  }
  std::optional<Found> from_listener;
  futures[0].add_listener([&](const auto&) { from_listener = names.resolve(other, "y.test"); });
  until_asked(2);
  ASSERT_TRUE(outcome(other.shutdown_gracefully({.timeout = 1h})));
  futures.push_back(from_listener.value());
  futures.push_back(names.resolve(other, "z.test"));
  for (const Found& found : futures) expect_failure(found, Errc::loop_shut_down, ".test: ");

  dns.release();
  EXPECT_THAT(hosts(names.resolve(loop(), "a.test")), ElementsAre("127.0.0.1"));
}

TEST_P(Lookup, IsCancelledByAConnectThatIsCancelled) {
  hold_all();
  const dns::Resolver names = resolver({.max_in_flight = 1});
  const Future<Channel> connect = client().resolver(names).connect("a.test", 1);
  until_asked(1);
  const Found next = names.resolve(loop(), "b.test");
  connect.cancel();
  until_asked(2);
  dns.release();
  EXPECT_THAT(hosts(next), ElementsAre("127.0.0.2"));
}

TEST_P(Lookup, FromAnotherThreadObeysTheLoopsCapAndAnEarlyCancel) {
  ManualLoop small({.transport = GetParam(), .max_pending_tasks = 1});
  const dns::Resolver names = resolver();
  std::optional<Found> refused;
  on_new_thread([&] {
    names.resolve(small, "a.test").cancel();
    refused = names.resolve(small, "b.test");
  });
  expect_failure(*refused, Errc::rejected, "max_pending_tasks");
  small.poll();
  ASSERT_TRUE(outcome(names.resolve(loop(), "c.test")));
  EXPECT_THAT(dns.asked(), ElementsAre("c.test"));
}

TEST_P(Lookup, RunsOnEachLoopThatAsksWithOneHandle) {
  EventLoopGroup group(group_options(3));
  const dns::Resolver names = resolver();
  std::vector<Future<bool>> checks;
  for (std::uint16_t port = 1; port <= 60; ++port) {
    const EventLoop asker = group.next();
    checks.push_back(asker.submit([=] {
      return names.resolve(asker, "a.test", port).then([=](const std::vector<Address>& found) {
        return asker.in_event_loop() && found == std::vector{loopback(port)};
      });
    }));
  }
  for (const Future<bool>& check : checks) EXPECT_TRUE(outcome(check).value());
  EXPECT_THAT(dns.asked(), SizeIs(3));
}

}  // namespace
}  // namespace seine::test
