#include <map>
#include <memory>
#include <random>
#include <thread>

#include "coro/tasks.hpp"

namespace seine::test {
namespace {

using Queues = TaskTest;
SEINE_ON_EVERY_BACKEND(Queues);

TEST(QueueHandle, StillRefersToItsQueueAfterAMove) {
  Queue<int> first(1);
  const Queue<int> second = std::move(first);
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  EXPECT_TRUE(first.try_push(7));
  EXPECT_EQ(second.try_pop(), 7);
}

TEST_P(Queues, RefuseACapacityOfZero) {
  EXPECT_THAT(told(error_of([] { const Queue<int> queue(0); })), HasSubstr("at least 1"));
}

TEST_P(Queues, MakeAPusherWaitWhileTheyAreFull) {
  const Queue<std::unique_ptr<int>> queue(2);
  int pushed = 0;
  const Future<void> pusher = spawn(loop(), [&]() -> Task<> {
    for (; pushed < 4; ++pushed) co_await queue.push(std::make_unique<int>(pushed));
  });
  for (int i = 0; i < 4; ++i) {
    settle();
    EXPECT_EQ(pushed, std::min(i + 2, 4));
    EXPECT_EQ(*run([&] { return queue.pop(); }), i);
  }
  await(pusher);
}

TEST_P(Queues, GiveWhatTheyHoldAfterACloseAndRefuseMore) {
  const Queue<int> queue(1);
  ASSERT_TRUE(queue.try_push(1));
  const Future<void> waiting = spawn(loop(), [&] { return queue.push(2); });
  settle();
  queue.close();
  EXPECT_EQ(told(failure_of(waiting)), "the queue is closed");
  run([&]() -> Task<> {
    EXPECT_EQ(co_await queue.pop(), 1);
    EXPECT_EQ(co_await queue.pop(), failure(Errc::end_of_stream));
    EXPECT_EQ(co_await queue.push(3), failure(Errc::closed_channel));
  });
}

TEST_P(Queues, WakeEveryPopperAtAClose) {
  const Queue<int> queue(1);
  const Future<int> first = spawn(loop(), [&] { return queue.pop(); });
  const Future<int> second = spawn(loop(), [&] { return queue.pop(); });
  settle();
  std::thread([&] { queue.close(); }).join();
  EXPECT_EQ(failure_of(first), Errc::end_of_stream);
  EXPECT_EQ(failure_of(second), Errc::end_of_stream);
}

TEST_P(Queues, LeaveAnItemWithTheCallerOfATryThatFails) {
  const Queue<std::string> queue(1);
  EXPECT_EQ(queue.try_pop(), failure(std::errc::operation_would_block));
  ASSERT_TRUE(queue.try_push("first"));
  std::string item = "second";
  EXPECT_EQ(queue.try_push(std::move(item)), failure(std::errc::operation_would_block));
  EXPECT_EQ(item, "second");
  EXPECT_EQ(queue.size(), 1U);
  EXPECT_EQ(queue.try_pop(), "first");
}

TEST_P(Queues, GiveAnItemToTheNextPopperWhenTheOneThatWasWokenIsCancelled) {
  const Queue<int> queue(1);
  const Future<int> first = spawn(loop(), [&] { return queue.pop(); });
  const Future<int> second = spawn(loop(), [&] { return queue.pop(); });
  settle();
  ASSERT_TRUE(queue.try_push(8));
  first.cancel();
  EXPECT_EQ(await(second), 8);
}

TEST_P(Queues, GiveAPlaceToTheNextPusherWhenTheOneThatWasWokenIsCancelled) {
  const Queue<int> queue(1);
  ASSERT_TRUE(queue.try_push(0));
  const Future<void> first = spawn(loop(), [&] { return queue.push(1); });
  const Future<void> second = spawn(loop(), [&] { return queue.push(2); });
  settle();
  ASSERT_TRUE(queue.try_pop());
  first.cancel();
  await(second);
  EXPECT_EQ(queue.try_pop(), 2);
}

TEST_P(Queues, DestroyTheItemsThatAreLeft) {
  run([&]() -> Task<> {
    const Queue<std::shared_ptr<Counted>> queue(4);
    co_await queue.push(std::make_shared<Counted>(alive));
    EXPECT_EQ(alive, 1);
  });
  EXPECT_EQ(alive, 0);
}

TEST_P(Queues, CarryEachItemOnceAndInOrderAcrossLoopsWhileWaitsAreCancelled) {
  constexpr int pushers = 3;
  constexpr int each = 1500;
  EventLoopGroup loops(group_options(3));
  const Queue<int> queue(4);

  const auto push_all = [&](int pusher) -> Task<> {
    std::minstd_rand random(static_cast<unsigned>(pusher) + 1);
    for (int i = 0; i < each;) {
      const Duration limit = random() % 2 == 0 ? Duration() : Duration(patience);
      if (co_await with_deadline(limit, queue.push((pusher * each) + i))) ++i;
    }
  };
  const auto pop_all = [&](unsigned seed) -> Task<std::vector<int>> {
    std::minstd_rand random(seed);
    std::vector<int> items;
    while (true) {
      const Duration limit = random() % 2 == 0 ? Duration() : Duration(patience);
      const Result<int> item = co_await with_deadline(limit, queue.pop());
      if (item) items.push_back(*item);
      if (item == failure(Errc::end_of_stream)) co_return items;
    }
  };

  const std::array poppers{spawn(loops[0], pop_all, 7U), spawn(loops[1], pop_all, 8U)};
  std::vector<Future<void>> pushing;
  for (int i = 0; i < pushers; ++i) pushing.push_back(spawn(loops.next(), push_all, i));
  for (const Future<void>& future : pushing) await(future);
  queue.close();

  std::vector<int> times(std::size_t{pushers} * each);
  for (const auto& popper : poppers) {
    std::map<int, int> last;
    for (const int item : await(popper)) {
      ASSERT_GE(item, std::exchange(last[item / each], item));
      ++times.at(static_cast<std::size_t>(item));
    }
  }
  EXPECT_THAT(times, ::testing::Each(1));
}

}  // namespace
}  // namespace seine::test
