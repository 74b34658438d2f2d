// Handlers that hold writes back, or have a last word.

#include "channel/stream_fixture.hpp"

namespace seine::test::stream {
namespace {

struct Trailer final : Handler {
  explicit Trailer(std::string last_word, bool then_close = false)
      : text(std::move(last_word)), closes(then_close) {}

  void finish_output(Context& ctx) override {
    ctx.write(bytes(text));
    if (closes) ctx.close();
  }

  std::string text;
  bool closes;
};

using Holding = StreamTest;
SEINE_ON_EVERY_BACKEND(Holding);

TEST_P(Holding, HandlersFinishOnceFromTailToHeadAtEveryEndButAnAbort) {
  using Ending = std::function<void(Connection&)>;
  const std::vector<std::pair<Ending, std::string>> cases{
      {[](Connection& c) { c.channel.abort(); }, ""},
      {[](Connection& c) { c.channel.close(); }, "data,outer,inner"},
      {[](Connection& c) { c.channel.shutdown_output(), c.channel.close(); }, "data,outer,inner"},
      {[](Connection& c) { c.peer.shutdown_output(); }, "data,outer,inner"},
      {[](Connection& c) { c.channel.pipeline().fire_exception_caught(Errc::illegal_state); },
       "data,outer,inner"},
      {[](Connection& c) { c.channel.loop().shutdown_gracefully(); }, "data,outer,inner"},
  };
  for (const auto& [end, expected] : cases) {
    Connection connection = accept({.auto_flush = false}, [](Pipeline& p) {
      p.add_last<Trailer>(",inner");
      p.add_last<HoldUntilFlush>();
      p.add_last<Trailer>(",outer");
    });
    connection.channel.write(bytes("data"), note("data"));
    end(connection);
    EXPECT_EQ(connection.peer.receive_to_end(), expected);
  }
}

TEST_P(Holding, ACloseFromAFinishingHandlerLeavesTheOthersTheirTurn) {
  auto [channel, peer] = accept({}, [](Pipeline& p) {
    p.add_last<Trailer>("b");
    p.add_last<Trailer>("a", true);
  });
  peer.shutdown_output();
  EXPECT_EQ(peer.receive_to_end(), "ab");
}

// X2
TEST_P(Holding, AWriteIntoAHandlerThatTheFlushHasPassedIsFlushedToo) {
  struct WritesLate final : Handler {
    void flush(Context& ctx) override {
      if (!std::exchange(written, true)) ctx.pipeline().write(bytes("late"));
      ctx.flush();
    }
    bool written = false;
  };
  auto [channel, peer] = accept({}, [](Pipeline& p) {
    p.add_last<WritesLate>();
    p.add_last<HoldUntilFlush>();
  });
  channel.write(bytes("first"));
  EXPECT_EQ(peer.receive(9), "firstlate");
  EXPECT_TRUE(rests());
}

TEST_P(Holding, AResetThatAnEarlySendMeetsIsNotTakenForACleanEnd) {
  auto [channel, peer] = accept({.allow_half_closure = true});
  peer.reset();
  channel.write(filler(512 * kib), note("write"));
  await("write failed");
  EXPECT_EQ(failure_of("write"), std::errc::connection_reset);
  EXPECT_EQ(channel.close_reason(), std::errc::connection_reset);
}

}  // namespace
}  // namespace seine::test::stream
