#include <gmock/gmock.h>

#include <deque>
#include <thread>

#include <seine/handler/reply_queue.hpp>
#include <seine/testing/embedded_channel.hpp>

#include "support/backend_test.hpp"
#include "support/dice.hpp"

namespace seine::test {
namespace {

/// What a test sees of its `Answerer`.
struct Desk {
  std::deque<PendingReply> pending;
  std::size_t requests = 0;
  std::vector<Error> errors;
};

/// Takes lines. `?` is answered by the test, `!` is an action and `throw` one that throws, and any
/// other is echoed.
class Answerer : public InboundHandler<Bytes> {
 public:
  Answerer(Desk& desk, const ReplyQueueOptions& options) : desk_(desk), replies_(options) {}

  void channel_read(Context& ctx, Bytes line) override {
    ++desk_.requests;
    if (line.view().starts_with('?')) {
      desk_.pending.push_back(replies_.reserve(ctx, line.size()));
    } else if (line == "!") {
      replies_.when_written(ctx, [&ctx] { ctx.write(Bytes::from_static("!")); });
    } else if (line == "throw") {
      replies_.when_written(ctx, [] { Error(Errc::rejected).raise(); });
    } else {
      replies_.write(ctx, std::move(line));
    }
  }

  void exception_caught(Context& ctx, const Error& error) override {
    desk_.errors.push_back(error);
    replies_.write(ctx, Bytes::from_static("sorry"));
  }

 private:
  Desk& desk_;
  ReplyQueue replies_;
};

class Replies : public ::testing::Test {
 protected:
  void start(std::string_view lines, const ReplyQueueOptions& options = {}) {
    channel.emplace([&](Pipeline& p) {
      p.add_last<LineDecoder>({.max_length = 1 << 20});
      p.add_last<Answerer>(desk, options);
    });
    channel->write_inbound(Bytes::copy_of(lines));
  }

  void answer(std::size_t index, std::string_view text) {
    desk.pending.at(index).set(Bytes::copy_of(text));
  }

  std::string sent() {
    channel->run_pending_tasks();
    return std::string(channel->read_outbound_bytes().view());
  }

  bool is_open() { return channel->channel().is_open(); }

  Desk desk;
  std::optional<EmbeddedChannel> channel;
};

TEST_F(Replies, GoOutInTheRequestsOrderAsSoonAsTheyCan) {
  start("a\n?\nc\n?\n?\nf\n");
  EXPECT_EQ(sent(), "a");
  answer(2, "e");
  EXPECT_EQ(sent(), "");
  answer(0, "b");
  answer(0, "twice");
  EXPECT_EQ(sent(), "bc");
  desk.pending[1](Result<Bytes>(Bytes::from_static("d")));
  EXPECT_EQ(sent(), "def");
}

TEST_F(Replies, KeepTheirOrderWhateverTheOrderOfTheAnswers) {
  for_each_case([&](Dice& dice) {
    std::string lines;
    std::string expected;
    std::size_t questions = 0;
    for (int i = 0; i < 60; ++i) {
      const char kind = dice.among("????ab!");
      if (kind == '\0') continue;
      lines += {kind, '\n'};
      expected += kind == '?' ? std::to_string(questions++) : std::string(1, kind);
    }
    channel.reset();
    desk = {};
    start(lines, {.max_replies = 1 + dice.below(12)});
    std::string all = sent();
    std::vector<std::size_t> open;
    for (std::size_t known = 0; known < questions || !open.empty(); all += sent()) {
      while (known < desk.pending.size()) open.push_back(known++);
      ASSERT_FALSE(open.empty());
      std::swap(dice.among(open), open.back());
      answer(open.back(), std::to_string(open.back()));
      open.pop_back();
    }
    EXPECT_EQ(all, expected);
  });
}

TEST_F(Replies, PauseReadingAtMaxRepliesUntilHalfAreLeft) {
  start("?\n?\n?\n?\n?\n?\n?\n", {.max_replies = 4});
  EXPECT_EQ(desk.requests, 4U);
  answer(0, "a");
  EXPECT_EQ(sent(), "a");
  EXPECT_EQ(desk.requests, 4U);
  answer(1, "b");
  EXPECT_EQ(sent(), "b");
  EXPECT_EQ(desk.requests, 6U);
}

TEST_F(Replies, PauseReadingAtMaxBytesOfRequestsAndReplies) {
  start("?2345\n67890\nx\n", {.max_bytes = 10});
  EXPECT_EQ(desk.requests, 2U);
  answer(0, "a");
  EXPECT_EQ(sent(), "a67890x");
}

TEST_F(Replies, WaitForAPeerThatDoesNotReadInPlaceOfOverflowingTheChannel) {
  constexpr std::size_t count = 40;
  const Bytes large = Bytes::copy_of(std::string(1 << 20, 'x'));
  start("");
  channel->block_outbound(true);
  for (std::size_t i = 0; i < count; ++i) channel->write_inbound(Bytes::from_static("?\n"));
  for (PendingReply& reply : desk.pending) reply.set(large);
  channel->write_inbound(Bytes::from_static("late\n"));
  EXPECT_LT(channel->channel().pending_bytes(), 3 * large.size());
  EXPECT_EQ(desk.requests, count);
  channel->block_outbound(false);
  EXPECT_EQ(sent().size(), count * large.size() + 4);
  EXPECT_THAT(desk.errors, ::testing::IsEmpty());
}

TEST_F(Replies, GoOneAtATimeIfTwoWouldOverflowTheChannel) {
  const std::string large(500'000, 'x');
  for (const bool are_ready : {true, false}) {
    SCOPED_TRACE(are_ready);
    channel.reset();
    desk = {};
    start("", {.max_bytes = 100'000});
    channel->channel().configure([](ChannelOptions& o) { o.max_pending_bytes = 400'000; });
    channel->block_outbound(true);
    const std::string line = (are_ready ? large : "?") + '\n';
    channel->write_inbound(Bytes::copy_of(line + line + line));
    for (PendingReply& reply : desk.pending) reply.set(Bytes::copy_of(large));
    EXPECT_LT(channel->channel().pending_bytes(), 2 * large.size());
    channel->block_outbound(false);
    EXPECT_EQ(sent().size(), 3 * large.size());
    EXPECT_TRUE(is_open());
  }
}

TEST_F(Replies, AreFlushedAfterTheirWaitWithoutAutoFlush) {
  const std::string large(1 << 20, 'x');
  start("");
  channel->channel().configure([](ChannelOptions& options) { options.auto_flush = false; });
  channel->write_inbound(Bytes::from_static("?\n?\n?\n?\n!\n"));
  answer(0, "a");
  EXPECT_EQ(sent(), "a");
  for (const std::size_t index : {3U, 2U, 1U}) answer(index, large);
  EXPECT_EQ(sent().size(), 3 * large.size() + 1);
}

TEST_F(Replies, HoldBackAnActionAndTheRequestsAfterIt) {
  start("!\n?\n!\nb\n");
  EXPECT_EQ(sent(), "!");
  EXPECT_EQ(desk.requests, 3U);
  answer(0, "a");
  EXPECT_EQ(sent(), "a!b");
}

TEST_F(Replies, KeepNoLargeBlockForAShortSliceThatWaits) {
  class Footprints : public OutboundHandler<Bytes> {
   public:
    explicit Footprints(std::size_t& largest) : largest_(largest) {}

    void write(Context& ctx, Bytes data, Completion&& done) override {
      largest_ = std::max(largest_, data.footprint());
      ctx.write(std::move(data), std::move(done));
    }

   private:
    std::size_t& largest_;
  };
  std::size_t largest = 0;
  start("?\n?\n");
  channel->channel().edit_pipeline([&](Pipeline& p) { p.add_first<Footprints>(largest); });
  desk.pending[1].set(Bytes::copy_of(std::string(1 << 16, 'b')).take(1));
  answer(0, "a");
  EXPECT_EQ(sent(), "ab");
  EXPECT_THAT(largest, ::testing::AllOf(::testing::Gt(0U), ::testing::Lt(1024U)));
  channel.reset();
}

TEST_F(Replies, StillGoOutAfterTheEndOfThePeersStream) {
  start("?\n?\nc\n", {.max_replies = 1});
  channel->end_inbound();
  answer(0, "a");
  EXPECT_EQ(sent(), "a");
  EXPECT_TRUE(is_open());
  answer(1, "b");
  EXPECT_EQ(sent(), "bc");
  EXPECT_FALSE(is_open());
}

TEST_F(Replies, StillGoOutDuringADrain) {
  start("?\nb\n");
  const Future<void> drained = channel->channel().drain(std::chrono::seconds(5));
  EXPECT_EQ(sent(), "");
  answer(0, "a");
  EXPECT_EQ(sent(), "ab");
  EXPECT_TRUE(drained.is_done());
}

TEST_F(Replies, EndAtTheTurnOfOneThatFailed) {
  start("?\n?\nnever\n?\n");
  desk.pending[1](Result<Bytes>(failure(Errc::rejected)));
  EXPECT_EQ(sent(), "");
  answer(0, "a");
  answer(2, "nor this");
  EXPECT_EQ(sent(), "asorry");
  EXPECT_THAT(desk.errors, ::testing::ElementsAre(Errc::rejected));
  EXPECT_FALSE(is_open());
}

TEST_F(Replies, EndWithTheHandlersLastMessageAlsoWhileTheChannelIsUnwritable) {
  const std::string large(200'000, 'x');
  start("?\n?\n");
  channel->block_outbound(true);
  answer(0, large);
  ASSERT_FALSE(channel->channel().is_writable());
  desk.pending[1].fail(Errc::rejected);
  channel->block_outbound(false);
  EXPECT_TRUE(sent() == large + "sorry");
}

TEST_F(Replies, EndAtAnActionThatThrows) {
  start("a\nthrow\n");
  EXPECT_EQ(sent(), "asorry");
  EXPECT_FALSE(is_open());
}

TEST_F(Replies, EndAtOneThatIsDroppedOrReplaced) {
  start("?\n?\n");
  desk.pending[0] = std::move(desk.pending[1]);
  EXPECT_EQ(sent(), "sorry");
  EXPECT_THAT(desk.errors, ::testing::ElementsAre(Errc::abandoned));
}

TEST_F(Replies, MayComeFromAnotherThread) {
  start("?\nb\n");
  std::thread([&] { answer(0, "a"); }).join();
  EXPECT_EQ(sent(), "ab");
}

TEST_F(Replies, AreDroppedQuietlyOnceTheChannelHasClosedOrGone) {
  start("?\n?\n?\n");
  channel->channel().close();
  answer(0, "a");
  EXPECT_EQ(sent(), "");
  channel.reset();
  answer(1, "b");
  EXPECT_THAT(desk.errors, ::testing::IsEmpty());
}

TEST_F(Replies, NeedRoomForOne) {
  EXPECT_EQ(error_of([] { const ReplyQueue queue({.max_replies = 0}); }), Errc::invalid_option);
  EXPECT_EQ(error_of([] { const ReplyQueue queue({.max_bytes = 0}); }), Errc::invalid_option);
}

}  // namespace
}  // namespace seine::test
