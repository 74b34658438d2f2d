#include "support/log_capture.hpp"
#include "support/probe.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

/// Sends bytes as far as its window goes, into a string or through its parent.
struct Windowed final : ChannelDriver {
  explicit Windowed(Journal& notes) : journal(notes) {}

  bool send(Message& message, Completion& done) override {
    Bytes& bytes = message.get<Bytes>();
    Bytes part = bytes.take(std::min(bytes.size(), window));
    window -= part.size();
    sent += part.view();
    if (const std::optional<Channel> parent = channel().parent()) {
      parent->write(std::move(part), bytes.empty() ? std::move(done) : Completion());
    }
    return bytes.empty();
  }
  void flush() override { ++flushes; }
  void set_reading(bool on) override { journal.note(on ? "driver reads" : "driver pauses"); }
  void shutdown_output() override { journal.note("driver shuts down"); }
  void close(const Result<void>& outcome) override {
    journal.note("driver closes " + (outcome ? "cleanly" : outcome.error().message()));
  }

  void open_window(std::size_t size) {
    window += size;
    resume_sending();
  }

  Journal& journal;
  std::size_t window = SIZE_MAX / 2;
  std::string sent;
  int flushes = 0;
};

struct Sink : InboundHandler<Message> {
  void channel_read(Context&, Message) override {}
};

Bytes text(std::string_view contents) { return Bytes::copy_of(contents); }

class Driver : public SocketTest {
 protected:
  DriverSetup setup(const std::optional<ChannelOptions>& options = {}) {
    const auto fill = [this](Pipeline& p) {
      probe = &p.add_last<Probe>(journal, "P");
      p.add_last<Sink>();
    };
    return {.initializer = fill, .options = options};
  }

  Channel open(const std::optional<ChannelOptions>& options = {}) {
    Channel channel = open_channel(loop(), driver, setup(options)).value();
    take();
    return channel;
  }

  /// The child of a TCP connection whose other end is `peer`.
  Channel open_carried() {
    peer.emplace(join(listen(server())));
    Channel channel = open_child(children[0], driver, setup()).value();
    take();
    return channel;
  }

  std::string take() {
    settle();
    return journal.take();
  }

  Journal journal{{"active", "read", "complete", "error", "inactive", "destroyed"}};
  std::shared_ptr<Windowed> driver = std::make_shared<Windowed>(journal);
  Probe* probe = nullptr;
  std::optional<Peer> peer;
  LogCapture logged;
};
SEINE_ON_EVERY_BACKEND(Driver);

TEST_P(Driver, GetsAPipelineWithTheUsualLife) {
  DriverSetup named = setup();
  named.remote_address = loopback(7);
  const Channel channel = open_channel(loop(), driver, named).value();
  EXPECT_EQ(driver->channel(), channel);
  EXPECT_EQ(channel.remote_address(), loopback(7));
  EXPECT_EQ(take(), "P active, driver reads");
  driver->receive(text("a"));
  driver->receive(text("b"));
  channel.write(text("x"), journal.completion("x"));
  channel.write(text("y"));
  EXPECT_EQ(take(), "P read a, P read b, P complete, x ok");
  EXPECT_EQ(driver->sent, "xy");
  EXPECT_EQ(driver->flushes, 1);
  EXPECT_TRUE(sleeps());

  driver->end_input();
  EXPECT_EQ(take(), "driver pauses, P complete, driver closes cleanly, P inactive, P destroyed");
  EXPECT_EQ(channel.close_reason(), Errc::end_of_stream);
  EXPECT_EQ(driver.use_count(), 1);
  driver->receive(text("late"));
  driver->abort(Errc::aborted);
  EXPECT_EQ(take(), "");
}

// X5
TEST_P(Driver, SeesAHoldOfItsChannelAlsoAfterTheClose) {
  EXPECT_FALSE(driver->is_held_open());
  const Channel channel = open();
  EXPECT_FALSE(driver->is_held_open());
  OpenHold hold = channel.pipeline().context<Probe>().hold_open();
  EXPECT_TRUE(driver->is_held_open());
  await(channel.abort());
  settle();
  EXPECT_TRUE(driver->is_held_open());
  hold.reset();
  settle();
  EXPECT_FALSE(driver->is_held_open());
}

TEST_P(Driver, HoldsInputAndItsEndDuringAPause) {
  ReadPause pause = open().pause_reading();
  driver->receive(text("a"));
  driver->receive(text("b"));
  EXPECT_EQ(take(), "driver pauses");
  EXPECT_TRUE(sleeps());
  pause.reset();
  EXPECT_EQ(take(), "P read a, P read b, driver reads, P complete");

  pause = driver->channel().pause_reading();
  driver->receive(text("c"));
  driver->end_input(failure({Errc::malformed_input, "reset by the peer"}));
  EXPECT_EQ(take(), "driver pauses");
  pause.reset();
  EXPECT_EQ(take(),
            "P read c, P complete, P error reset by the peer, driver closes reset by the peer, P "
            "inactive, P destroyed");
}

// R4
TEST_P(Driver, GivesOneMessageForEachRead) {
  const Channel channel = open({{.auto_read = false}});
  driver->receive(text("a"));
  driver->receive(text("b"));
  EXPECT_EQ(take(), "");
  channel.read();
  EXPECT_EQ(take(), "P read a, P complete");
  channel.read();
  EXPECT_EQ(take(), "P read b, P complete");
  channel.read();
  EXPECT_EQ(take(), "driver reads");
}

TEST_P(Driver, NeverEntersAHandlerFromItsOwnRead) {
  open();
  int depth = 0;
  int reads = 0;
  probe->on("read", [&](Context&) {
    EXPECT_EQ(++depth, 1);
    if (++reads < 3) driver->receive(text("again"));
    --depth;
  });
  driver->receive(text("a"));
  settle();
  EXPECT_EQ(reads, 3);
}

TEST_P(Driver, IsAbortedIfItIgnoresAPause) {
  const Channel channel = open({{.auto_read = false, .max_pending_bytes = 1 << 16}});
  for (int i = 0; i < 3; ++i) driver->receive(text(std::string(1 << 15, 'x')));
  EXPECT_THAT(channel.close_reason()->message(), HasSubstr("max_pending_bytes"));
}

TEST_P(Driver, TurnsUnwritableWithItsWindowAndDrainsBeforeItCloses) {
  const Channel channel = open({{.low_water_mark = 200, .high_water_mark = 400}});
  const std::string contents = pattern(1000);
  driver->window = 0;
  channel.write(text(contents), journal.completion("write"));
  driver->open_window(500);
  settle();
  EXPECT_FALSE(channel.is_writable());
  EXPECT_EQ(channel.bytes_sent(), 500U);
  EXPECT_TRUE(sleeps());
  driver->open_window(450);
  settle();
  EXPECT_TRUE(channel.is_writable());
  channel.shutdown_output();
  channel.close();
  EXPECT_EQ(take(), "");
  driver->open_window(50);
  EXPECT_EQ(take(), "write ok, driver shuts down, driver closes cleanly, P inactive, P destroyed");
  EXPECT_EQ(driver->sent, contents);
}

TEST_P(Driver, HasTheDeadlineOfAClose) {
  const Channel channel = open({{.close_timeout = 10ms}});
  driver->window = 1;
  channel.write(text("abc"), journal.completion("write"));
  EXPECT_EQ(failure_of(channel.close()), Errc::close_timeout);
  EXPECT_THAT(take(), HasSubstr("driver closes close (no address): 2 bytes were still unsent"));
}

TEST_P(Driver, ThatThrowsAbortsItsChannel) {
  const Channel channel = open();
  channel.write(7, journal.completion("write"));
  const std::string cause = "channel driver: the message is of type int, not Bytes";
  EXPECT_EQ(take(), "driver closes " + cause + ", write " + cause + ", P inactive, P destroyed");
}

TEST_P(Driver, IsRefusedWithTheCause) {
  EXPECT_EQ(error_of([&] { (void)driver->channel(); }), Errc::illegal_state);
  EXPECT_EQ(open_channel(loop(), nullptr, setup()).error(), Errc::invalid_argument);
  EXPECT_EQ(open_channel(loop(), driver, setup({{.max_pending_bytes = 1}})).error(),
            Errc::invalid_option);
  const auto throws = [](Pipeline&) { throw std::runtime_error("no"); };
  EXPECT_EQ(open_channel(loop(), driver, {.initializer = throws}).error().message(),
            "initializer: no");
  EXPECT_EQ(take(), "driver closes initializer: no");
  EXPECT_EQ(open_channel(loop(), driver, setup()).error(), Errc::illegal_state);
  EXPECT_EQ(open_child(driver->channel(), std::make_shared<Windowed>(journal), setup()).error(),
            Errc::closed_channel);
}

TEST_P(Driver, AsAChildIsCountedOnlyThroughItsParent) {
  const Channel child = open_carried();
  child.write(text("abc"));
  driver->receive(text("defg"));
  EXPECT_EQ(peer->receive(3), "abc");
  settle();
  const LoopStats stats = loop().stats();
  EXPECT_EQ(stats.total_connections, 1U);
  EXPECT_EQ(stats.bytes_sent, 3U);
  EXPECT_EQ(stats.bytes_received, 0U);
}

// X2
TEST_P(Driver, AsAChildIsFlushedBeforeItsParentInTheSameTurn) {
  const Channel child = open_carried();
  EXPECT_EQ(child.parent(), children[0]);
  EXPECT_EQ(child.remote_address(), children[0].remote_address());
  Journal flushes({"write", "flush"});
  children[0].pipeline().add_last<Probe>(flushes, "parent");
  loop().execute([&] {
    children[0].write(text("a"));
    child.write(text("b"), journal.completion("write"));
  });
  loop().poll();
  EXPECT_EQ(flushes.take(), "parent write a, parent write b, parent flush");
  EXPECT_EQ(peer->receive(2), "ab");
  EXPECT_EQ(take(), "write ok");
  children[0].pipeline().remove<Probe>();
  settle();
}

TEST_P(Driver, AsAChildLosesNothingToItsParentsClose) {
  const Channel child = open_carried();
  ReadPause pause = child.pause_reading();
  driver->receive(text("reply"));
  child.write(text("last"));
  children[0].close();
  EXPECT_EQ(peer->receive_to_end(), "last");
  take();
  child.write(text("late"), journal.completion("write"));
  EXPECT_EQ(take(), "write the channel is closed");
  pause.reset();
  EXPECT_THAT(take(), ::testing::StartsWith(
                          "P read reply, P complete, P error the parent channel has closed"));
  EXPECT_FALSE(child.is_open());
}

TEST_P(Driver, CanEndABurstWithoutWaitingForTheTurn) {
  const Channel channel = open();
  probe->on("read", [this](Context& ctx) {
    ctx.write(text("reply"));
    driver->end_burst();
    EXPECT_EQ(driver->sent, "") << "a handler is still in its read";
  });
  driver->receive(text("a"));
  driver->end_burst();
  EXPECT_EQ(journal.take(), "P read a, P complete");
  EXPECT_EQ(driver->sent, "reply");
  driver->end_input();
  driver->end_burst();
  EXPECT_FALSE(channel.is_open());
  EXPECT_EQ(take(), "driver pauses, P complete, driver closes cleanly, P inactive, P destroyed");
}

TEST_P(Driver, AsAChildIsTornDownRightAfterTheReadThatClosesIt) {
  const Channel child = open_carried();
  children[0].pipeline().add_first<OnBytes>([&](Context& ctx, Bytes) {
    child.write(text("dropped"), [](const Result<void>&) {});
    driver->abort(Errc::aborted);
    ctx.loop().execute([this] { journal.note("task"); });
    journal.note("read returns");
  });
  peer->send("x");
  until([&] { return !child.is_open(); });
  EXPECT_THAT(take(), ::testing::EndsWith("read returns, P inactive, P destroyed, task"));
}

TEST_P(Driver, AsAChildIsTornDownBehindTheTasksFromBeforeItsClose) {
  const Channel child = open_carried();
  const Channel sibling = open_child(children[0], std::make_shared<Windowed>(journal), {}).value();
  children[0].pipeline().add_first<OnBytes>([&](Context& ctx, Bytes) {
    sibling.pipeline().abort();
    ctx.loop().execute([this] { journal.note("task"); });
    driver->abort(Errc::aborted);
  });
  peer->send("x");
  until([&] { return !child.is_open(); });
  EXPECT_THAT(take(), ::testing::EndsWith("task, P inactive, P destroyed"));
}

TEST_P(Driver, AsAChildThatOverflowsInAReadTellsOfItsCloseFirst) {
  const Channel child = open_carried();
  driver->window = 0;
  child.close_future().add_listener([this](const Result<void>&) { journal.note("closed"); });
  children[0].pipeline().add_first<OnBytes>([&](Context&, Bytes) {
    const Bytes block = text(std::string(1 << 20, 'x'));
    while (child.is_open()) child.write(block, [](const Result<void>&) {});
  });
  peer->send("x");
  until([&] { return !child.is_open(); });
  EXPECT_THAT(take(), ::testing::EndsWith("closed, P inactive, P destroyed"));
}

TEST_P(Driver, AsAChildOfAnAcceptedChannelStopsReadingEarlierThanThat) {
  const Channel child = open_carried();
  EXPECT_EQ(child.options().stop_reading_above, 256U << 10);
  EXPECT_EQ(children[0].options().stop_reading_above, 1U << 20);
}

TEST_P(Driver, AsAChildKeepsTheAlignmentOfItsHandlers) {
  struct alignas(256) Aligned : Handler {};
  const Channel child = open_carried();
  for (const Channel& channel : {child, children[0]}) {
    const Aligned& handler = channel.pipeline().add_last<Aligned>();
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&handler) % 256, 0U);
  }
}

TEST_P(Driver, AsAChildFailsAlone) {
  const Channel child = open_carried();
  probe->on("read", [](Context&) { throw std::runtime_error("bad"); });
  driver->receive(text("a"));
  EXPECT_THAT(take(), HasSubstr("driver closes bad"));
  EXPECT_TRUE(echoes(*peer));
}

// X4
TEST_P(Driver, AsAChildDrainsBeforeItsParentWhenTheLoopShutsDown) {
  const Channel child = open_carried();
  driver->window = 2;
  child.write(text("abcd"));
  loop().shutdown_gracefully();
  EXPECT_EQ(peer->receive(2), "ab");
  settle();
  EXPECT_TRUE(children[0].is_open());
  driver->open_window(2);
  EXPECT_EQ(peer->receive_to_end(), "cd");
}

TEST_P(Driver, ThatTakesAMessageAndDeniesItAbortsItsChannel) {
  struct Thief final : ChannelDriver {
    bool send(Message& message, Completion& /*done*/) override {
      const Message taken = std::move(message);
      return false;
    }
    void set_reading(bool /*on*/) override {}
    void shutdown_output() override {}
    void close(const Result<void>& /*outcome*/) override {}
  };
  const Channel channel = open_channel(loop(), std::make_shared<Thief>(), setup()).value();
  channel.write(text("x"), journal.completion("write"));
  EXPECT_THAT(take(), HasSubstr("write a channel driver moved a message out and gave false"));
  EXPECT_FALSE(channel.is_open());
}

}  // namespace
}  // namespace seine::test
