#include <seine/testing/embedded_channel.hpp>

#include "coro/tasks.hpp"

namespace seine::test {
namespace {

/// Starts a task for each message.
class Starter : public InboundHandler<Bytes> {
 public:
  using Work = std::function<Task<>(Context&, Bytes)>;

  Starter(Work work, std::vector<std::string>& events) : work_(std::move(work)), events_(events) {}
  ~Starter() override { events_.emplace_back("destroyed"); }

  void channel_read(Context& ctx, Bytes data) override {
    spawn(ctx, [this, &ctx, data, hold = ctx.hold_open()] { return work_(ctx, data); });
  }

  void exception_caught(Context& /*ctx*/, const Error& error) override {
    events_.push_back("caught " + error.message());
  }

 private:
  Work work_;
  std::vector<std::string>& events_;
};

class HandlerTask : public TaskTest {
 protected:
  Peer start(const Starter::Work& work) {
    return join(listen(server([=, this](Pipeline& p) { p.add_last<Starter>(work, events); })));
  }
};
SEINE_ON_EVERY_BACKEND(HandlerTask);

TEST_P(HandlerTask, RepliesToAPeerThatHasFinishedSending) {
  Peer peer = start([](Context& ctx, Bytes data) -> Task<> {
    co_await sleep_for(5ms);
    ctx.write(std::move(data));
  });
  peer.send("late");
  peer.shutdown_output();
  EXPECT_EQ(peer.receive_to_end(), "late");
}

TEST_P(HandlerTask, IsCancelledWithItsHandlerWhichOutlivesIt) {
  Peer peer = start([&](Context& ctx, Bytes) -> Task<> {
    co_await linger("ended");
    EXPECT_TRUE(ctx.is_removed());
  });
  peer.send("x");
  until([&] { return alive == 1; });
  children[0].abort();
  until([&] { return events.size() == 2; });
  EXPECT_THAT(events, ElementsAre("ended", "destroyed"));
}

TEST_P(HandlerTask, IsDestroyedBeforeItsHandlerWhenAShutdownIsOutOfTime) {
  Peer peer = start([&](Context&, Bytes) -> Task<> {
    const std::shared_ptr<void> note(nullptr, [&](void*) { events.emplace_back("frame"); });
    const Counted counted(alive);
    co_await shielded(forever());
  });
  peer.send("x");
  until([&] { return alive == 1; });
  loop().shutdown_gracefully({.timeout = {}});
  loop().run();
  EXPECT_THAT(events, ElementsAre("frame", "destroyed"));
}

TEST_P(HandlerTask, GivesItsFailureToTheHandlerOnce) {
  const LogCapture log;
  Peer peer = start([](Context&, Bytes) -> Task<> { co_await throw_soon("boom"); });
  peer.send("x");
  until([&] { return !events.empty(); });
  settle();
  EXPECT_THAT(events, ElementsAre(::testing::AllOf(HasSubstr("caught"), HasSubstr("boom"))));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(HandlerTask, GivesItsFailureToAListenerInstead) {
  EmbeddedChannel channel([&](Pipeline& pipeline) {
    pipeline.add_last<OnBytes>([&](Context& ctx, const Bytes&) {
      spawn(ctx, throw_soon, std::string("boom")).add_listener([&](const Result<int>& result) {
        events.push_back(told(result));
      });
    });
  });
  channel.write_inbound(Bytes::from_static("x"));
  EXPECT_THAT(events, ElementsAre(HasSubstr("boom")));
  EXPECT_TRUE(channel.channel().is_open());
}

}  // namespace
}  // namespace seine::test
