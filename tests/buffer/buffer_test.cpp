#include "buffer/tracked.hpp"
#include "support/dice.hpp"
#include "support/peer.hpp"

namespace seine::test {
namespace {

using namespace std::string_view_literals;

TEST(Buffer, HoldsNoMemoryUntilAskedAndNoneAfterAMoveOrAFreeze) {
  EXPECT_EQ(Buffer().write("").write_zeros(0).capacity(), 0U);
  EXPECT_EQ(Buffer().freeze(), "");
  Buffer first(100);
  EXPECT_GE(first.capacity(), 100U);
  const std::byte* memory = first.write("abc").span().data();
  Buffer second = std::move(first);
  const Bytes frozen = second.freeze();
  EXPECT_EQ(first.capacity() + second.capacity(), 0U);
  EXPECT_EQ(second.write("x").view(), "x");
  EXPECT_EQ(frozen, "abc");
  EXPECT_EQ(frozen.data(), memory);
}

TEST(Buffer, WritesAndOverwritesIntegersInEitherOrder) {
  Buffer buffer;
  buffer.write<std::uint16_t>(0).write<std::int32_t>(-2, ByteOrder::little).write<std::uint64_t>(1);
  buffer.set<std::uint16_t>(0, 0x0102);
  buffer.set<std::uint16_t>(6, 0x0304, ByteOrder::little);
  EXPECT_EQ(buffer.view(), "\1\2\xfe\xff\xff\xff\4\3\0\0\0\0\0\1"sv);
}

// Pitfall: size arithmetic overflows
TEST(Buffer, RefusesSizesThatCannotBeAndStaysAsItWas) {
  Buffer buffer;
  buffer.write("abc");
  const std::vector<std::function<void()>> attempts{
      [&] { buffer.reserve(SIZE_MAX); },
      [&] { buffer.reserve(SIZE_MAX - 2); },
      [&] { buffer.reserve(PTRDIFF_MAX - 3); },
      [&] { buffer.write_zeros(SIZE_MAX); },
      [&] { buffer.commit(buffer.capacity() - 2); },
      [&] { buffer.commit(SIZE_MAX); },
      [&] { buffer.set<std::uint16_t>(2, 0); },
      [&] { buffer.set<std::uint16_t>(SIZE_MAX, 0); },
      [&] { Buffer(Bytes::from_static("abc"), SIZE_MAX).clear(); },
  };
  for (const auto& attempt : attempts) EXPECT_EQ(error_of(attempt), Errc::out_of_bounds);
  EXPECT_EQ(buffer.view(), "abc");
}

TEST(Buffer, TakesOverBytesThatNothingElseRefersTo) {
  Bytes bytes = Bytes::copy_of("abcdef");
  bytes.skip(2);
  bytes.truncate(2);
  const std::byte* memory = bytes.data();
  Buffer buffer(std::move(bytes));
  EXPECT_EQ(buffer.write("x").view(), "cdx");
  EXPECT_EQ(buffer.span().data(), memory);
  EXPECT_EQ(buffer.capacity(), 62U);
}

TEST(Buffer, HasTheRoomThatWasAskedForBehindItsBytes) {
  for (const std::size_t room : {58U, 59U, 5000U}) {
    Bytes bytes = Bytes::copy_of("abcdef");
    const std::byte* memory = bytes.data();
    Buffer buffer(std::move(bytes), room);
    EXPECT_EQ(buffer.view(), "abcdef");
    EXPECT_GE(buffer.capacity(), 6 + room);
    EXPECT_EQ(buffer.span().data() == memory, room == 58);
  }
}

// X1
TEST(Buffer, NeverWritesToSharedStaticOrForeignBytes) {
  const Bytes shared = Bytes::copy_of("abcdef");
  Tracked foreign("abc");
  for (const bool batched : {false, true}) {
    const SliceBatch batch(batched ? shared : Bytes());
    EXPECT_EQ(Buffer(shared.slice(0, 3)).write("x").view(), "abcx");
  }
  EXPECT_EQ(shared, "abcdef");
  EXPECT_GE(Buffer(Bytes::from_static("abc"), 1000).capacity(), 1003U);
  const Buffer copy(foreign.adopt());
  EXPECT_EQ(foreign.releases, 1);
  EXPECT_EQ(copy.view(), "abc");
}

TEST(Buffer, MovesOnlyAFewTimesAsItGrowsLarge) {
  Buffer buffer;
  int moves = 0;
  while (buffer.size() < (16U << 20)) {
    const std::size_t capacity = buffer.capacity();
    buffer.reserve(4096);
    buffer.commit(4096);
    moves += buffer.capacity() == capacity ? 0 : 1;
  }
  EXPECT_LT(moves, 25);
}

TEST(Buffer, BehavesAsAString) {
  for_each_case([](Dice& dice) {
    Buffer buffer;
    std::string model;
    for (const unsigned step : dice.numbers(100)) {
      const std::string piece = pattern(step / 8 % 200, step);
      const std::size_t cut = std::min(piece.size(), model.size());
      if (step % 8 < 3) {
        buffer.write(piece);
        model += piece;
      } else if (step % 8 == 3) {
        buffer.write(buffer.view().substr(0, cut));
        model += model.substr(0, cut);
      } else if (step % 8 == 4) {
        buffer.write_zeros(piece.size());
        model.append(piece.size(), '\0');
      } else if (step % 8 == 5) {
        std::ranges::copy(std::as_bytes(std::span(piece)), buffer.prepare(piece.size()).begin());
        buffer.commit(piece.size() / 2);
        model += piece.substr(0, piece.size() / 2);
      } else if (step % 8 == 6) {
        Bytes frozen = buffer.freeze();
        frozen.skip(cut);
        buffer = Buffer(std::move(frozen));
        model.erase(0, cut);
      } else if (step % 32 == 7) {
        buffer.clear();
        model.clear();
      }
      ASSERT_EQ(buffer.view(), model);
      ASSERT_TRUE(buffer.size() <= buffer.capacity());
    }
  });
}

TEST(ByteQueue, GivesItsPiecesBackWithoutCopying) {
  const Bytes first = Bytes::copy_of("abc");
  ByteQueue queue;
  queue.push(first);
  queue.push({});
  queue.push(Bytes::from_static("de"));
  EXPECT_EQ(queue.pieces().size(), 2U);
  EXPECT_EQ(error_of([&] { queue.skip(6); }), Errc::out_of_bounds);
  EXPECT_EQ(queue.pop(2).data(), first.data());
  EXPECT_EQ(queue.pop(), "c");
  EXPECT_EQ(queue.pop(), "de");
  EXPECT_EQ(queue.pop(), "");
}

TEST(ByteQueue, BehavesAsADequeOfStringsAndReleasesEverything) {
  for_each_case([](Dice& dice) {
    const std::string text = pattern(64);
    Tracked memory(text);
    {
      const Bytes source = memory.adopt();
      ByteQueue queue;
      std::deque<std::string> model;
      const auto pop_model = [&](std::size_t limit) {
        if (model.empty()) return std::string();
        std::string front = model.front().substr(0, limit);
        if (model.front().erase(0, limit).empty()) model.pop_front();
        return front;
      };
      for (const unsigned step : dice.numbers(100)) {
        std::size_t size = step / 8 % 32;
        if (step % 8 < 5) {
          queue.push(source.slice(step / 256 % 32, size));
          if (size > 0) model.push_back(text.substr(step / 256 % 32, size));
        } else if (step % 8 == 5) {
          const Bytes popped = queue.pop(size);
          const std::string expected = pop_model(size);
          ASSERT_EQ(popped.view(), expected);
        } else if (step % 8 == 6) {
          size = std::min(size, queue.size());
          queue.skip(size);
          while (size > 0) size -= pop_model(size).size();
        } else if (size > 0) {
          ByteQueue moved = std::move(queue);
          queue.push(source);
          queue = std::move(moved);
        } else {
          queue.clear();
          model.clear();
        }
        std::size_t total = 0;
        for (const std::string& piece : model) total += piece.size();
        ASSERT_EQ(queue.size(), total);
        ASSERT_TRUE(std::ranges::equal(queue.pieces(), model, {}, &Bytes::view));
      }
    }
    ASSERT_EQ(memory.releases.load(), 1);
  });
}

}  // namespace
}  // namespace seine::test
