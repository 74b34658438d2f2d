#include <cmath>

#include <seine/bootstrap/reconnector.hpp>

#include "pool/helpers.hpp"
#include "support/dice.hpp"

namespace seine::test {
namespace {

std::vector<Duration> delays(Backoff& backoff, std::size_t count) {
  std::vector<Duration> all;
  while (all.size() < count) all.push_back(backoff.next());
  return all;
}

std::vector<Duration> delays(const BackoffOptions& options, std::size_t count = 8) {
  Backoff backoff(options);
  return delays(backoff, count);
}

TEST(Backoff, GrowsToItsCapAndResets) {
  Backoff backoff({.initial_delay = 1s, .max_delay = 10s, .multiplier = 3, .jitter = 0});
  EXPECT_THAT(delays(backoff, 5), ElementsAre(1s, 3s, 9s, 10s, 10s));
  backoff.reset();
  EXPECT_EQ(backoff.next(), 1s);
  EXPECT_EQ(delays({.max_delay = Duration::max(), .jitter = 0}, 100).back(), Duration::max());
}

TEST(Backoff, ReplaysASeedAndOtherwiseDiffers) {
  EXPECT_EQ(delays({.seed = 7}), delays({.seed = 7}));
  EXPECT_NE(delays({.seed = 7}), delays({.seed = 8}));
  EXPECT_NE(delays({}), delays({}));
}

TEST(Backoff, SpreadsDelaysOverTheJitterAlsoAtTheCap) {
  for_each_case([](Dice& dice) {
    const auto seed = dice.any<std::uint64_t>();
    const int percent = 1 + static_cast<int>(dice.below(100));
    const auto [least, most] = std::ranges::minmax(delays(
        {.initial_delay = 1s, .max_delay = 1s, .jitter = percent / 100.0, .seed = seed}, 300));
    ASSERT_TRUE(least >= 1s - percent * 10ms && least < 1s - percent * 9ms);
    ASSERT_TRUE(most <= 1s && most > 1s - percent * 1ms);
  });
}

/// A reconnector on virtual time, whose attempts are refused but for number `succeeds`.
struct ReconnectTime : ::testing::Test {
  Reconnector start(ReconnectOptions options, int succeeds = 0) {
    options.backoff = {.initial_delay = 1s, .jitter = 0};
    options.on_attempt = [this](std::size_t attempt) { note("try " + std::to_string(attempt)); };
    options.on_connected = [this](const Channel&) { note("up"); };
    options.on_failure = [this](const ReconnectFailure& failed) {
      failures.push_back(failed);
      if (failed.was_connected) note("lost");
    };
    const auto connector = [this, succeeds](const EventLoop& loop) {
      if (++steps == succeeds) return ready<Channel>(loop, embedded.channel());
      return ready<Channel>(loop, failure(std::errc::connection_refused));
    };
    return {embedded.loop(), connector, std::move(options)};
  }

  void note(const std::string& what) {
    events.push_back(what + " at " + std::to_string((embedded.loop().now() - TimePoint()) / 1s));
  }

  int steps = 0;
  std::vector<std::string> events;
  std::vector<ReconnectFailure> failures;
  EmbeddedChannel embedded;
};

TEST_F(ReconnectTime, BacksOffAndGivesUp) {
  const Reconnector link = start({.max_attempts = 4});
  const Future<Channel> connected = link.when_connected();
  embedded.advance(1h);
  EXPECT_THAT(events, ElementsAre("try 1 at 0", "try 2 at 1", "try 3 at 3", "try 4 at 7"));
  ASSERT_EQ(failures.size(), 4U);
  EXPECT_EQ(failures[2].error, std::errc::connection_refused);
  EXPECT_EQ(failures[2].attempt, 3U);
  EXPECT_EQ(failures[2].retry_in, Duration(4s));
  EXPECT_FALSE(failures[3].retry_in);
  EXPECT_THAT(error_in(link.stop_future()).message(), HasSubstr("max_attempts is 4"));
  EXPECT_EQ(error_in(connected), std::errc::connection_refused);
  EXPECT_TRUE(link.stop().result());
}

TEST_F(ReconnectTime, CountsAShortConnectionAsAFailedAttempt) {
  const Reconnector link = start({.stable_after = 10s, .max_attempts = 4}, 3);
  embedded.advance(12s);
  embedded.end_inbound();
  embedded.advance(1h);
  EXPECT_THAT(events, ElementsAre("try 1 at 0", "try 2 at 1", "try 3 at 3", "up at 3", "lost at 12",
                                  "try 4 at 16"));
  EXPECT_EQ(failures.at(2).error, Errc::end_of_stream);
  EXPECT_EQ(error_in(link.stop_future()), std::errc::connection_refused);
}

TEST_F(ReconnectTime, StartsOverAfterAConnectionThatLasted) {
  const Reconnector link = start({.stable_after = 10s, .max_attempts = 3}, 3);
  embedded.advance(13s);
  EXPECT_EQ(link.channel(), embedded.channel());
  events.clear();
  embedded.end_inbound();
  EXPECT_FALSE(link.channel());
  embedded.advance(3s);
  EXPECT_THAT(events, ElementsAre("lost at 13", "try 1 at 14", "try 2 at 16"));
}

TEST_F(ReconnectTime, TimesAConnectStepOutAndLogsItByDefault) {
  const LogCapture log;
  Promise<Channel> slow(embedded.loop());
  const Reconnector link(embedded.loop(), [&](const EventLoop&) { return slow.future(); },
                         {.backoff = {.jitter = 0}, .connect_timeout = 2s});
  embedded.advance(1999ms);
  EXPECT_THAT(log.lines(), IsEmpty());
  embedded.advance(1ms);
  EXPECT_THAT(log.lines(),
              ElementsAre(HasSubstr("connect_timeout is 2 s; trying again in 100 ms")));
  slow.set(embedded.channel());
  EXPECT_EQ(embedded.channel().close_reason(), Errc::aborted);
}

TEST_F(ReconnectTime, GoesOnWhenACallbackOrTheStepThrows) {
  const LogCapture log;
  const Reconnector link(
      embedded.loop(),
      [](const EventLoop&) -> Future<Channel> { throw std::runtime_error("step"); },
      {.max_attempts = 2, .on_failure = [](auto&) { throw std::runtime_error("callback"); }});
  embedded.advance(1h);
  EXPECT_THAT(error_in(link.stop_future()).message(), HasSubstr("is 2: connect step"));
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("callback"), HasSubstr("callback")));
}

TEST_F(ReconnectTime, TakesAClosedChannelForAFailedAttempt) {
  embedded.channel().abort();
  const Reconnector link = start({.max_attempts = 2}, 1);
  embedded.advance(1h);
  EXPECT_THAT(events, ElementsAre("try 1 at 0", "try 2 at 1"));
  EXPECT_EQ(failures.at(0).error, Errc::aborted);
}

TEST_F(ReconnectTime, GivesUpOnABootstrapWithoutAHandler) {
  const LogCapture log;
  const Reconnector link(embedded.loop(), Bootstrap{}, loopback(1));
  embedded.advance(1s);
  ASSERT_TRUE(link.stop_future().is_done());
  EXPECT_THAT(error_in(link.stop_future()).message(), HasSubstr("no handler is set"));
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("giving up")));
}

TEST_F(ReconnectTime, NamesAnInvalidOption) {
  const std::pair<const char*, ReconnectOptions> cases[] = {
      {"initial_delay", {.backoff = {.initial_delay = {}}}},
      {"max_delay", {.backoff = {.max_delay = 1ms}}},
      {"multiplier", {.backoff = {.multiplier = 0.5}}},
      {"multiplier", {.backoff = {.multiplier = std::nan("")}}},
      {"jitter", {.backoff = {.jitter = 1.5}}},
      {"jitter", {.backoff = {.jitter = -0.1}}},
      {"max_attempts", {.max_attempts = 0}},
      {"stable_after", {.stable_after = -1s}},
      {"connect_timeout", {.connect_timeout = -1s}}};
  for (const auto& invalid : cases) {
    const Error error =
        error_of([&] { Reconnector(embedded.loop(), Bootstrap{}, loopback(1), invalid.second); });
    EXPECT_EQ(error, Errc::invalid_option);
    EXPECT_THAT(error.message(), HasSubstr(invalid.first));
  }
  EXPECT_EQ(error_of([&] { Reconnector(embedded.loop(), Reconnector::Connector()); }),
            Errc::invalid_argument);
}

struct Reconnect : PoolTest {
  enum Stage { starting, connecting, waiting, connected };

  /// One that stays at `stage`.
  Reconnector start_at(Stage stage) {
    clients.clear();
    events.clear();
    answer.emplace(loop());
    if (stage == waiting) answer->set(failure(Errc::unknown_host));
    if (stage == connected) answer->set(std::vector{key.endpoint.address()});
    Reconnector link(loop(), collector().resolver([this](auto&&...) { return answer->future(); }),
                     Endpoint::parse("feed.test:1").value(),
                     {.backoff = {.initial_delay = 1h, .max_delay = 1h},
                      .on_attempt = [this](std::size_t) { events.emplace_back("try"); },
                      .on_connected = [this](const Channel&) { events.emplace_back("up"); },
                      .on_failure = [this](auto&) { events.emplace_back("failed"); }});
    const std::size_t expected = std::min<std::size_t>(stage, 2);
    until([&] { return events.size() == expected; });
    events.clear();
    return link;
  }

  std::optional<Promise<std::vector<Address>>> answer;
};
SEINE_ON_EVERY_BACKEND(Reconnect);

TEST_P(Reconnect, ConnectsAgainWhenTheServerHangsUp) {
  const Reconnector link(loop(), collector(), key.endpoint,
                         {.backoff = {.initial_delay = 1ms},
                          .on_connected = [](auto& up) { up.write(Bytes::from_static("login ")); },
                          .on_failure = [](auto&) {}});
  EXPECT_FALSE(link.channel());
  for (std::size_t round = 0; round < 2; ++round) {
    EXPECT_FALSE(link.when_connected().cancel());
    await(link.when_connected().then([](Channel up) { up.write(Bytes::from_static("data")); }));
    until([&] { return received.size() >= 10; });
    EXPECT_EQ(std::exchange(received, {}), "login data");
    EXPECT_EQ(link.channel(), clients.at(round));
    EXPECT_EQ(link.when_connected().get(), clients.at(round));
    children.at(round).close();
    await(clients.at(round).close_future());
  }
}

TEST_P(Reconnect, DoesNotRetryWithAnInvalidChannelOption) {
  const Reconnector link(loop(), collector().options({.max_read_size = 0}), key.endpoint,
                         {.on_failure = [](auto&) {}});
  EXPECT_THAT(failure_of(link.stop_future()).message(), HasSubstr("max_read_size"));
}

TEST_P(Reconnect, StopsAtAnyStageFromAnyThreadOrWithItsLastHandle) {
  using Handle = std::optional<Reconnector>;
  const std::function<void(Handle&)> stops[] = {
      [&](Handle& link) { await(link->stop()); },
      [](Handle& link) { std::thread([&] { link->stop(); }).join(); },
      [](Handle& link) { std::thread([&] { link.reset(); }).join(); }};
  for (const auto& stop : stops) {
    for (const Stage stage : {starting, connecting, waiting, connected}) {
      SCOPED_TRACE(stage);
      Handle link = start_at(stage);
      const Future<void> stopped = link->stop_future();
      stop(link);
      await(stopped);
      for (const Channel& channel : clients) await(channel.close_future());
      EXPECT_THAT(events, IsEmpty());
      if (!link) continue;
      EXPECT_FALSE(link->channel());
      EXPECT_EQ(error_in(link->when_connected()), Errc::cancelled);
    }
  }
}

TEST_P(Reconnect, MayBeStoppedByACallbackThatHoldsItsLastHandle) {
  auto holder = std::make_shared<std::optional<Reconnector>>();
  const std::weak_ptr<void> alive = holder;
  holder->emplace(loop(), collector(), key.endpoint,
                  ReconnectOptions{.on_connected = [holder](const Channel& channel) {
                    channel.write(Bytes::from_static("bye"));
                    (*holder)->stop();
                  }});
  await(std::exchange(holder, {})->value().stop_future());
  EXPECT_TRUE(alive.expired());
  EXPECT_EQ(clients.at(0).bytes_sent(), 3U);
}

TEST_P(Reconnect, EndsWithItsLoopAtAnyStage) {
  std::vector<Reconnector> links = {start_at(connected), start_at(waiting), start_at(connecting),
                                    start_at(starting)};
  await(loop().shutdown_gracefully());
  links.emplace_back(loop(), collector(), key.endpoint);
  for (const Reconnector& link : links) {
    EXPECT_EQ(error_in(link.stop_future()), Errc::loop_shut_down);
    EXPECT_EQ(error_in(link.when_connected()), Errc::loop_shut_down);
    EXPECT_TRUE(link.stop().result());
  }
  EXPECT_THAT(events, IsEmpty());
}

}  // namespace
}  // namespace seine::test
