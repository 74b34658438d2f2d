#include <gmock/gmock.h>

#include <future>
#include <numeric>

#include <seine/loop/sharded.hpp>

#include "support/backend_test.hpp"
#include "support/log_capture.hpp"

namespace seine::test {
namespace {

class ShardedState : public BackendTest {
 protected:
  using Numbers = std::vector<int>;

  /// What the listener hears of a call from loop 0 to shard 1.
  template <class Work>
  static auto ask(const EventLoopGroup& loops, const Sharded<Numbers>& shards, Work work) {
    using Outcome = Result<std::invoke_result_t<Work&, Numbers&>>;
    const auto heard = std::make_shared<std::promise<Outcome>>();
    loops[0].execute([&, heard] {
      shards.call(1, std::move(work), [heard](Outcome got) { heard->set_value(std::move(got)); });
    });
    return heard->get_future().get();
  }
};
SEINE_ON_EVERY_BACKEND(ShardedState);

TEST_P(ShardedState, GivesEachLoopItsOwnStateAndNoOther) {
  const EventLoopGroup loops(group_options(2));
  const Sharded<Numbers> shards(loops, std::size_t{3}, 7);
  ASSERT_EQ(shards.size(), 2U);
  EXPECT_EQ(shards.local(0), nullptr);
  loops[0].submit([&] { shards.local(0)->clear(); }).get();
  EXPECT_EQ(loops[1].submit([&] { return *shards.local(1); }).get(), (Numbers{7, 7, 7}));
  EXPECT_EQ(loops[1].submit([&] { return shards.local(0); }).get(), nullptr);
}

TEST_P(ShardedState, RunsCallsInOrderOnTheShardsLoopAndTheirListenersOnTheCallers) {
  constexpr int count = 5000;
  const EventLoopGroup loops(group_options(3));
  const Sharded<Numbers> shards(loops);
  Numbers heard;
  std::promise<void> all_heard;
  for (int i = 0; i < count; ++i) {
    loops[2].execute([&, i] {
      const auto append = [&, i](Numbers& numbers) {
        EXPECT_TRUE(loops[1].in_event_loop());
        numbers.push_back(i);
        return i;
      };
      shards.call(1, append, [&](const Result<int>& number) {
        EXPECT_TRUE(loops[2].in_event_loop());
        heard.push_back(number.value());
        if (heard.size() == count) all_heard.set_value();
      });
    });
  }
  all_heard.get_future().wait();
  Numbers expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(heard, expected);
  EXPECT_EQ(loops[1].submit([&] { return *shards.local(1); }).get(), expected);
}

TEST_P(ShardedState, SendsTheCallsOfATurnInOneTask) {
  const EventLoopGroup loops(group_options(2));
  const Sharded<Numbers> shards(loops);
  std::promise<void> all_heard;
  int left = 1000;
  loops[0].execute([&] {
    for (int i = 0; i < 1000; ++i) {
      shards.call(
          1, [](Numbers&) {},
          [&](const Result<void>&) {
            if (--left == 0) all_heard.set_value();
          });
    }
  });
  all_heard.get_future().wait();
  EXPECT_LE(loops[1].stats().tasks_run, 1U);
}

TEST_P(ShardedState, RunsACallToTheCallersOwnShardAtOnce) {
  const EventLoopGroup loops(group_options(2));
  const Sharded<Numbers> shards(loops);
  const auto call = [&] {
    Numbers order;
    shards.call(
        1, [&](Numbers&) { order.push_back(1); }, [&](const Result<void>&) { order.push_back(2); });
    order.push_back(3);
    return order;
  };
  EXPECT_EQ(loops[1].submit(call).get(), (Numbers{1, 2, 3}));
}

TEST_P(ShardedState, PassesOnAThrowAndAValueThatOnlyMoves) {
  const EventLoopGroup loops(group_options(2));
  const Sharded<Numbers> shards(loops);
  EXPECT_EQ(ask(loops, shards, [](Numbers&) { throw std::runtime_error("no"); }).error().message(),
            "no");
  EXPECT_EQ(*ask(loops, shards, [](Numbers&) { return std::make_unique<int>(4); }).value(), 4);
}

TEST_P(ShardedState, PassesOnTheResultThatItsWorkGives) {
  const EventLoopGroup loops(group_options(2));
  const Sharded<Numbers> shards(loops);
  const auto give = [&]<class T>(Result<T> given) {
    const auto heard = std::make_shared<std::promise<Result<T>>>();
    loops[0].execute([&, heard] {
      // Generic, as a `PendingReply` is, so that a `Result` within a `Result` would get here.
      shards.call(1, [&](Numbers&) { return given; }, [heard](auto got) { heard->set_value(got); });
    });
    return heard->get_future().get();
  };
  EXPECT_EQ(give(Result<int>(4)), 4);
  EXPECT_EQ(give(Result<int>(failure(Errc::rejected))), failure(Errc::rejected));
  EXPECT_EQ(give(Result<void>(failure(Errc::rejected))), failure(Errc::rejected));
}

TEST_P(ShardedState, LogsAThrowFromAListenerAndGoesOnWithTheNext) {
  const LogCapture log;
  const EventLoopGroup loops(group_options(2));
  const Sharded<Numbers> shards(loops);
  std::promise<void> next;
  loops[0].execute([&] {
    shards.call(1, [](Numbers&) {}, [](const Result<void>&) { throw std::runtime_error("deaf"); });
    shards.call(1, [](Numbers&) {}, [&](const Result<void>&) { next.set_value(); });
  });
  next.get_future().wait();
  EXPECT_THAT(log.lines(), ::testing::Contains(::testing::HasSubstr("deaf")));
}

TEST_P(ShardedState, TellsTheListenerIfTheShardsLoopHasShutDown) {
  const EventLoopGroup loops(group_options(2));
  const Sharded<Numbers> shards(loops);
  loops[1].shutdown_gracefully().get();
  EXPECT_EQ(ask(loops, shards, [](Numbers&) {}).error(), Errc::loop_shut_down);
}

TEST_P(ShardedState, KeepsItsStatesForACallThatOutlivesTheHandle) {
  const EventLoopGroup loops(group_options(2));
  std::promise<int> heard;
  loops[0].execute([&] {
    Sharded<Numbers>(loops, std::size_t{1}, 9)
        .call(
            1, [](Numbers& numbers) { return numbers.at(0); },
            [&](const Result<int>& number) { heard.set_value(number.value()); });
  });
  EXPECT_EQ(heard.get_future().get(), 9);
}

TEST_P(ShardedState, RefusesAStrangerAndAShardThatItLacks) {
  const EventLoopGroup loops(group_options(2));
  const Sharded<Numbers> shards(loops);
  const auto call = [&](std::size_t index) {
    return error_of([&] { shards.call(index, [](Numbers&) {}, [](const Result<void>&) {}); });
  };
  EXPECT_EQ(call(0), Errc::illegal_state);
  EXPECT_EQ(call(2).message(), "there is no shard 2 among 2");
}

}  // namespace
}  // namespace seine::test
