#include <gmock/gmock.h>

#include <thread>

#include <seine/testing/embedded_channel.hpp>

#include "support/log_capture.hpp"
#include "support/probe.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

struct ContextWork : ::testing::Test {
  auto noting(const std::string& text) {
    return [this, text, held = token](auto&&...) { journal.note(text); };
  }

  std::string after(Duration span) {
    channel.advance(span);
    return journal.take();
  }

  void wait_until(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!condition()) {
      ASSERT_LT(std::chrono::steady_clock::now(), deadline);
      std::this_thread::yield();
      channel.run_pending_tasks();
    }
  }

  /// Each callback of `noting` holds a reference.
  const std::shared_ptr<int> token = std::make_shared<int>();
  Journal journal{{"error"}};
  EmbeddedChannel channel;
  Pipeline& pipeline = channel.pipeline();
  Probe& probe = add_probe(pipeline, journal, "A").keep("error");
  Context& ctx = pipeline.context("A");
};

TEST_F(ContextWork, RunsWhileTheHandlerIsThere) {
  Timer timer = ctx.timer(noting("timer"));
  timer.arm(1s);
  const Future<void> scheduled = ctx.schedule(2s, noting("task"));
  Promise<int> promise(channel.loop());
  ctx.listen(promise.future(), [&](Result<int> value) { journal.note(std::to_string(*value)); });
  ctx.guard([&](int a, int b) { journal.note(std::to_string(a + b)); })(1, 2);
  promise.set(4);
  EXPECT_EQ(after(2s - 1ns), "3, 4, timer");
  EXPECT_EQ(after(1ns), "task");
  EXPECT_TRUE(scheduled.result());
}

TEST_F(ContextWork, IsDroppedWhenTheHandlerIsRemoved) {
  const LogCapture log;
  Timer timer = ctx.timer([&] { journal.note("timer"); });
  timer.arm(1s);
  auto guarded = ctx.guard([&] { journal.note("guarded"); });
  const Future<void> scheduled = ctx.schedule(1s, noting("task"));
  Promise<int> promise(channel.loop());
  ctx.listen(promise.future(), noting("listener"));

  pipeline.remove(ctx);
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(scheduled.result().error(), Errc::cancelled);
  EXPECT_EQ(after(1h), "");
  promise.set(1);
  guarded();
  EXPECT_EQ(after(1h), "");
  EXPECT_THAT(log.lines(), ::testing::IsEmpty());
}

TEST_F(ContextWork, IsDroppedWhenTheChannelCloses) {
  ctx.schedule(1s, noting("task"));
  channel.close();
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(after(1h), "");
}

TEST_F(ContextWork, StartedAfterRemovalNeverRuns) {
  pipeline.remove(ctx);
  Promise<void> promise(channel.loop());
  ctx.schedule(0s, noting("task"));
  ctx.listen(promise.future(), noting("listener"));
  ctx.guard(noting("guarded"))();
  promise.set();
  EXPECT_EQ(after(1s), "");
}

TEST_F(ContextWork, CancelledTaskIsFreedAtOnce) {
  EXPECT_TRUE(ctx.schedule(1s, noting("task")).cancel());
  channel.run_pending_tasks();
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(after(1h), "");
}

TEST_F(ContextWork, TaskMayRemoveItsOwnHandler) {
  ctx.schedule(1s, [&, then = noting("finished")] {
    pipeline.remove(ctx);
    then();
  });
  ctx.schedule(1s, noting("second"));
  EXPECT_EQ(after(1s), "finished");
}

TEST_F(ContextWork, ThrowGoesToTheHandler) {
  Timer timer = ctx.timer([] { throw std::runtime_error("timer"); });
  timer.arm(1s);
  ctx.schedule(2s, [] { throw std::runtime_error("task"); });
  ctx.listen(channel.loop().submit([] {}),
             [](const Result<void>&) { throw std::runtime_error("listener"); });
  EXPECT_EQ(after(2s), "A error listener, A error timer, A error task");
}

TEST_F(ContextWork, ListenerForAnotherLoopsFutureRunsOnItsOwn) {
  EventLoopGroup other{1};
  ctx.listen(other.next().submit([] { return std::make_unique<int>(7); }),
             [&](Result<std::unique_ptr<int>> value) {
               EXPECT_TRUE(channel.loop().in_event_loop());
               journal.note(std::to_string(**value));
             });
  wait_until([&] { return journal.has("7"); });
}

// X9
TEST_F(ContextWork, OffloadWorksElsewhereAndReportsOnTheLoop) {
  const auto here = std::this_thread::get_id();
  ctx.offload([] { return std::this_thread::get_id(); },
              [&](Result<std::thread::id> worker) {
                EXPECT_NE(*worker, here);
                EXPECT_EQ(std::this_thread::get_id(), here);
                journal.note("done");
              });
  ctx.offload([] { throw std::runtime_error("oops"); },
              [&](const Result<void>& outcome) { journal.note(outcome.error().message()); });
  wait_until([&] { return journal.has("done") && journal.has("oops"); });
}

TEST_F(ContextWork, OffloadResultIsDroppedWhenTheHandlerIsRemoved) {
  std::promise<void> started;
  std::promise<void> removed;
  ctx.offload(
      [&started, go = removed.get_future(), held = token] {
        started.set_value();
        go.wait();
      },
      noting("result"));
  started.get_future().wait();
  pipeline.remove(ctx);
  removed.set_value();
  wait_until([&] { return token.use_count() == 1; });
  EXPECT_EQ(after(1s), "");
}

TEST_F(ContextWork, CompleteRaisesOnlyAFailureThatNobodyWaitsFor) {
  ctx.complete({});
  ctx.complete(journal.completion("done"), failure(Errc::cancelled));
  ctx.complete({}, failure(Errc::rejected));
  EXPECT_EQ(journal.take(), "done cancelled, A error rejected");
}

// X3
TEST_F(ContextWork, HeldBytesCountUntilTheHandlerIsRemoved) {
  ASSERT_TRUE(ctx.set_held_bytes(100'000));
  EXPECT_EQ(channel.channel().pending_bytes(), 100'000U);
  EXPECT_FALSE(ctx.is_writable());
  pipeline.remove(ctx);
  channel.run_pending_tasks();
  EXPECT_TRUE(pipeline.is_writable());
}

struct ContextDeathTest : ContextWork {
  ContextDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void expect_stop(const std::string& name, const std::function<void()>& call) {
    EXPECT_DEATH(std::thread(call).join(), "seine: " + name + " was called off its event loop");
  }
};

TEST_F(ContextDeathTest, PassingEventsOffTheLoopNamesTheCall) {
  expect_stop("Context::write", [&] { ctx.write(bytes_of("x")); });
  expect_stop("Context::write_and_flush", [&] { ctx.write_and_flush(1); });
  expect_stop("Context::fire_channel_read", [&] { ctx.fire_channel_read(1); });
  expect_stop("Context::close", [&] { ctx.close(); });
  expect_stop("Pipeline::flush", [&] { pipeline.flush(); });
}

TEST_F(ContextDeathTest, StartingWorkOffTheLoopNamesTheCall) {
  auto guarded = ctx.guard([] {});
  expect_stop("Context::guard", guarded);
  expect_stop("Context::timer", [&] { (void)ctx.timer([] {}); });
  expect_stop("Context::schedule", [&] { ctx.schedule(1s, [] {}); });
  expect_stop("Context::offload", [&] { ctx.offload([] {}, [](const Result<void>&) {}); });
}

TEST_F(ContextDeathTest, EditingOffTheLoopNamesTheCall) {
  expect_stop("Pipeline::add_last", [&] { pipeline.add_last<Handler>(); });
  expect_stop("Pipeline::remove", [&] { pipeline.remove<Probe>(); });
  expect_stop("Pipeline::context", [&] { (void)pipeline.context<Probe>(); });
  expect_stop("Channel::pipeline", [&] { (void)channel.pipeline(); });
  expect_stop("EmbeddedChannel", [&] { channel.run_pending_tasks(); });
}

}  // namespace
}  // namespace seine::test
