#include "buffer/pool.hpp"

#include "buffer/tracked.hpp"
#include "loop/rigs.hpp"
#include "support/peer.hpp"

#if defined(__SANITIZE_ADDRESS__)
#define SEINE_UNDER_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SEINE_UNDER_ASAN 1
#endif
#endif

namespace seine::test {
namespace {

using detail::pool::cached_bytes;

void burst(std::size_t blocks, std::size_t size) {
  std::vector<Buffer> buffers;
  while (buffers.size() < blocks) buffers.emplace_back(size);
}

// Pitfall: recycled bytes are never readable
TEST(Pool, ReusesABlockWithoutShowingWhatItHeld) {
  const VirtualLoop loop;
  const std::byte* memory = Bytes::copy_of(std::string(100, 's')).data();
  Buffer buffer(100);
  EXPECT_EQ(buffer.span().data(), memory);
  EXPECT_EQ(buffer.view(), "");
  EXPECT_EQ(buffer.write_zeros(100).view(), std::string(100, '\0'));
}

TEST(Pool, ExistsOnlyWhileItsThreadHasALoop) {
  burst(1, 1000);
  EXPECT_EQ(cached_bytes(), 0U);
  {
    const VirtualLoop outer;
    {
      const VirtualLoop inner;
      burst(1, 1000);
    }
    EXPECT_EQ(cached_bytes(), 1024U);
  }
  EXPECT_EQ(cached_bytes(), 0U);
}

TEST(Pool, KeepsNoHugeBlockAndNoMoreThan32MiB) {
  const VirtualLoop loop;
  burst(1, 2 * mebibyte + 1);
  EXPECT_EQ(cached_bytes(), 0U);
  burst(40, mebibyte);
  EXPECT_EQ(cached_bytes(), 32 * mebibyte);
}

// Pitfall: burst ends
TEST(Pool, ShrinksAfterABurstAndThenLetsTheLoopSleep) {
  const VirtualLoop loop;
  loop.execute([] { burst(100, 65536); });
  loop.turn();
  EXPECT_EQ(cached_bytes(), 100U * 65536);
  loop.run_for(5s);
  EXPECT_EQ(cached_bytes(), 0U);
  loop.turn(1h);
  EXPECT_EQ(loop.backend().timeouts.back(), 1h);
}

// Pitfall: burst ends
TEST(Pool, KeepsWhatIsStillInUse) {
  const VirtualLoop loop;
  burst(100, 65536);
  loop.schedule_at_fixed_rate({}, 700ms, [] { burst(10, 65536); });
  loop.run_for(1min);
  EXPECT_EQ(cached_bytes(), 10U * 65536);
}

// Pitfall: freed elsewhere after the allocating thread exits
TEST(Pool, BlocksOutliveTheirLoopAndJoinThePoolOfWhoeverFreesThem) {
  const auto make = [] { return Bytes::copy_of("made on a loop"); };
  Bytes first = EventLoopGroup(1)[0].submit(make).get();
  Bytes second = EventLoopGroup(1)[0].submit(make).get();
  EXPECT_EQ(first, "made on a loop");
  first = {};
  EXPECT_EQ(cached_bytes(), 0U);
  const VirtualLoop loop;
  second = {};
  EXPECT_EQ(cached_bytes(), 64U);
}

TEST(Pool, BlocksThatCrossBetweenLoopsKeepTheirContents) {
  std::atomic<int> intact = 0;
  const EventLoopGroup group(2);
  for (std::size_t i = 0; i < 1000; ++i) {
    group[i % 2].execute([&, i] {
      const std::string text(i + 1, static_cast<char>(i));
      const Bytes bytes = Bytes::copy_of(text);
      group[1 - i % 2].execute([&intact, bytes, text] { intact += bytes == text ? 1 : 0; });
    });
  }
  EXPECT_NO_THROW(await([&] { return intact == 1000; }));
}

// Pitfall: any error path
TEST(Pool, GetsEveryBlockBackFromFailedOperations) {
  const VirtualLoop loop({.max_pending_tasks = 1});
  burst(16, 64);
  const std::size_t all = cached_bytes();
  const auto holding_a_block = [] {
    return [bytes = Bytes::copy_of("abc")] { (void)bytes.slice(9, 9); };
  };
  {
    const Future<void> throws = loop.submit(holding_a_block());
    EXPECT_EQ(error_of([&] { loop.execute(holding_a_block()); }), Errc::rejected);
    loop.schedule(1h, holding_a_block()).cancel();
    loop.turn();
    EXPECT_EQ(failure_of(throws), Errc::out_of_bounds);
    EXPECT_EQ(error_of([] { Buffer(1).reserve(SIZE_MAX); }), Errc::out_of_bounds);
  }
  EXPECT_EQ(cached_bytes(), all);
}

TEST(Pool, GetsTheSlotsOfAByteQueueThatEmpties) {
  const VirtualLoop loop;
  ByteQueue queue;
  queue.push(Bytes::from_static("abc"));
  queue.push(Bytes::from_static("xyz"));
  queue.pop();
  EXPECT_EQ(cached_bytes(), 0U);
  queue.pop();
  EXPECT_EQ(cached_bytes(), 128U);
}

#ifdef SEINE_UNDER_ASAN
// Pitfall: ASan sees pooled use-after-free
TEST(PoolDeathTest, ReadingAFreedBlockIsReported) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const VirtualLoop loop;
  const volatile std::byte* freed = Bytes::copy_of("abc").data();
  EXPECT_DEATH([[maybe_unused]] const std::byte value = *freed, "use-after-poison");
}
#endif

}  // namespace
}  // namespace seine::test
