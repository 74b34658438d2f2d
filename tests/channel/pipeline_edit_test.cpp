#include <gmock/gmock.h>

#include <seine/testing/embedded_channel.hpp>

#include "support/probe.hpp"

namespace seine::test {
namespace {

struct PipelineEdit : ::testing::Test {
  PipelineEdit() { journal.take(); }

  std::string read() {
    pipeline.fire_channel_read(1);
    return journal.take();
  }

  std::string write() {
    pipeline.write(1);
    return journal.take();
  }

  Journal journal{{"added", "removed", "read", "write", "error"}};
  EmbeddedChannel channel;
  Pipeline& pipeline = channel.pipeline();
  Probe& a = add_probe(pipeline, journal, "A");
  Probe& b = add_probe(pipeline, journal, "B");
};

// P4
TEST_F(PipelineEdit, AddsAtEachPlaceAndCallsHandlerAddedInline) {
  pipeline.add_first<Probe>(journal, "F");
  pipeline.add_last<Probe>(journal, "L");
  pipeline.add_before<Probe>(pipeline.context("B"), journal, "X");
  pipeline.add_after<Probe>(pipeline.context("A"), journal, "Y");
  EXPECT_EQ(journal.take(), "F added, L added, X added, Y added");
  EXPECT_EQ(read(), "F read 1, A read 1, Y read 1, X read 1, B read 1, L read 1");
}

// P4, P11, C5
TEST(PipelineLife, RunsFromTheInitializerToDestruction) {
  Journal journal(
      {"added", "registered", "active", "inactive", "unregistered", "removed", "destroyed"});
  EmbeddedChannel channel([&](Pipeline& p) {
    add_probe(p, journal, "A");
    add_probe(p, journal, "B");
  });
  EXPECT_EQ(journal.take(), "A added, B added, A registered, B registered, A active, B active");
  channel.close();
  EXPECT_EQ(journal.take(),
            "A inactive, B inactive, A unregistered, B unregistered, B removed, A removed, "
            "A destroyed, B destroyed");
}

// P5
TEST_F(PipelineEdit, EventInFlightVisitsWhatIsAddedAheadAndSkipsWhatIsRemoved) {
  a.on("read", [&](Context& ctx) {
    pipeline.add_before<Probe>(ctx, journal, "behind");
    pipeline.add_after<Probe>(ctx, journal, "ahead");
    pipeline.remove(pipeline.context("B"));
  });
  EXPECT_EQ(read(), "A read 1, behind added, ahead added, B removed, ahead read 1");
}

// P5
TEST_F(PipelineEdit, RemovedContextStillForwardsPastOthersThatWereRemoved) {
  add_probe(pipeline, journal, "C");
  a.on("read", [&](Context& ctx) {
    pipeline.remove(ctx);
    pipeline.remove(pipeline.context("B"));
    EXPECT_TRUE(ctx.is_removed());
  });
  EXPECT_EQ(read(), "C added, A read 1, A removed, B removed, C read 1");
}

// P5
TEST_F(PipelineEdit, HandlerMayRemoveItselfBeforeItAddsItsSuccessor) {
  b.on("read", [&](Context& ctx) {
    pipeline.remove(ctx);
    add_probe(pipeline, journal, "C");
  });
  EXPECT_EQ(read(), "A read 1, B read 1, B removed, C added, C read 1");
  a.on("write", [&](Context& ctx) {
    pipeline.remove(ctx);
    pipeline.add_first<Probe>(journal, "F");
  });
  EXPECT_EQ(write(), "C write 1, A write 1, A removed, F added, F write 1");
}

// P6
TEST_F(PipelineEdit, ReplacementIsAddedFirstAndGetsWhatTheOldOneForwards) {
  a.on("removed", [](Context& ctx) {
    ctx.fire_channel_read(1);
    ctx.write(2);
  });
  pipeline.replace<Probe>(pipeline.context("A"), Named{"A"}, journal, "N");
  EXPECT_EQ(journal.take(), "N added, A removed, N read 1, B read 1, N write 2");
}

// P10
TEST_F(PipelineEdit, ThrowFromHandlerAddedRemovesItAndFiresFromTheHead) {
  a.keep("error");
  pipeline.add_last<Probe>(journal, "X", &throw_oops);
  EXPECT_EQ(journal.take(),
            "X added, X removed, A error Probe::handler_added: pipeline error: oops");
  EXPECT_EQ(a.errors.at(0), Errc::pipeline_error);
  EXPECT_EQ(read(), "A read 1, B read 1");
}

// P10
TEST_F(PipelineEdit, ThrowFromHandlerRemovedFiresFromTheHead) {
  a.keep("error");
  b.on("removed", &throw_oops);
  pipeline.remove(pipeline.context("B"));
  EXPECT_EQ(journal.take(), "B removed, A error Probe::handler_removed: pipeline error: oops");
}

// P10
TEST_F(PipelineEdit, HandlerMayRemoveItselfInHandlerAdded) {
  pipeline.add_first<Probe>(journal, "X", [&](Context& ctx) { pipeline.remove(ctx); });
  EXPECT_EQ(read(), "X added, X removed, A read 1, B read 1");
}

TEST_F(PipelineEdit, ThrowFromAConstructorChangesNothing) {
  EXPECT_EQ(error_of([&] {
              pipeline.replace<LengthFieldDecoder>(pipeline.context("A"),
                                                   LengthFieldOptions{.width = 0});
            }),
            Errc::invalid_option);
  EXPECT_EQ(read(), "A read 1, B read 1");
}

// P12
TEST_F(PipelineEdit, NameInUseIsRefusedUntilItsHandlerIsRemoved) {
  EXPECT_EQ(error_of([&] { add_probe(pipeline, journal, "A"); }).message(),
            "the pipeline already has a handler named \"A\"");
  EXPECT_EQ(error_of([&] { pipeline.replace<Handler>(pipeline.context("B"), Named{"A"}); }),
            Errc::invalid_argument);
  pipeline.remove(pipeline.context("A"));
  add_probe(pipeline, journal, "A");
  EXPECT_EQ(read(), "A removed, A added, B read 1, A read 1");
}

// P12
TEST_F(PipelineEdit, AbsentHandlersAreRefused) {
  Context& removed = pipeline.context("A");
  pipeline.remove(removed);
  const EmbeddedChannel other([](Pipeline& p) { p.add_last<Handler>(); });
  for (Context* absent : {&removed, &other.pipeline().context<Handler>()}) {
    EXPECT_EQ(error_of([&] { pipeline.remove(*absent); }), Errc::invalid_argument);
    EXPECT_EQ(error_of([&] { pipeline.add_after<Handler>(*absent); }), Errc::invalid_argument);
    EXPECT_EQ(error_of([&] { pipeline.add_before<Handler>(*absent); }), Errc::invalid_argument);
    EXPECT_EQ(error_of([&] { pipeline.replace<Handler>(*absent); }), Errc::invalid_argument);
  }
  EXPECT_EQ(error_of([&] { pipeline.remove<Decoder>(); }).message(),
            "Decoder is not in the pipeline [Probe(any)]");
  EXPECT_EQ(error_of([&] { (void)pipeline.context("A"); }).message(),
            "no handler is named \"A\" in the pipeline [Probe(any)]");
}

TEST_F(PipelineEdit, FindsTheFirstHandlerOfATypeOrItsBase) {
  EXPECT_EQ(pipeline.find<Decoder>(), nullptr);
  const auto& decoder = pipeline.add_last<LengthFieldDecoder>();
  pipeline.add_last<LengthFieldEncoder>();
  EXPECT_EQ(pipeline.find<Decoder>(), &decoder);
  EXPECT_EQ(pipeline.find<Probe>(), &a);
  EXPECT_EQ(&pipeline.context("B").handler(), &b);
  EXPECT_EQ(&pipeline.context("B").pipeline(), &pipeline);
  EXPECT_EQ(pipeline.context<Decoder>().name(), "");
  EXPECT_EQ(error_of([&] { (void)pipeline.context(""); }), Errc::invalid_argument);
  EXPECT_EQ(pipeline.to_string(),
            "[Probe(any), Probe(any), LengthFieldDecoder(Bytes), LengthFieldEncoder]");
}

TEST_F(PipelineEdit, ChannelWhoseHandlersHaveGoneTakesNoMore) {
  channel.close();
  EXPECT_EQ(pipeline.to_string(), "[]");
  EXPECT_EQ(error_of([&] { pipeline.add_last<Handler>(); }), Errc::closed_channel);
}

// X8
TEST_F(PipelineEdit, OwnsHandlersAndMovesArgumentsIntoThem) {
  struct Owner : Handler {
    explicit Owner(std::unique_ptr<int> given) : value(std::move(given)) {}
    std::unique_ptr<int> value;
  };
  static_assert(!std::is_copy_constructible_v<Handler> && !std::is_move_constructible_v<Handler>);
  EXPECT_EQ(*pipeline.add_last<Owner>(Named{"owner"}, std::make_unique<int>(7)).value, 7);
}

struct RemovedHandler : ::testing::Test {
  std::string settle() {
    channel.run_pending_tasks();
    return journal.take();
  }

  /// Writes from B, with a completion that uses B's context.
  void write_from_b() {
    ctx.write(1, [this](const Result<void>&) { journal.note(std::string(ctx.name()) + " done"); });
  }

  Journal journal{{"destroyed"}};
  EmbeddedChannel channel;
  Pipeline& pipeline = channel.pipeline();
  Probe& a = add_probe(pipeline, journal, "A");
  Probe& b = add_probe(pipeline, journal, "B");
  Context& ctx = pipeline.context("B");
};

TEST_F(RemovedHandler, IsDestroyedAtTheEndOfTheTurn) {
  b.on("read", [&](Context&) {
    pipeline.remove(ctx);
    journal.note("still here");
  });
  channel.write_inbound(1);
  EXPECT_EQ(journal.take(), "still here, B destroyed");
}

TEST_F(RemovedHandler, OutlivesQueuedCompletions) {
  channel.block_outbound(true);
  write_from_b();
  pipeline.remove(ctx);
  EXPECT_EQ(settle(), "");
  channel.block_outbound(false);
  EXPECT_EQ(journal.take(), "B done, B destroyed");
}

TEST_F(RemovedHandler, OutlivesCompletionsThatAnAbortFails) {
  channel.block_outbound(true);
  write_from_b();
  pipeline.remove(ctx);
  settle();
  pipeline.abort();
  EXPECT_EQ(settle(), "B done, B destroyed, A destroyed");
}

TEST_F(RemovedHandler, OutlivesCompletionsThatAnotherHandlerHolds) {
  a.keep("write");
  write_from_b();
  pipeline.remove(ctx);
  EXPECT_EQ(settle(), "");
  a.held.clear();
  EXPECT_EQ(settle(), "B done, B destroyed");
}

TEST_F(RemovedHandler, OutlivesCompletionsThatAnotherRemovedOneDrops) {
  a.keep("write");
  write_from_b();
  pipeline.remove(pipeline.context("A"));
  pipeline.remove(ctx);
  EXPECT_EQ(settle(), "A destroyed, B done, B destroyed");
}

TEST_F(RemovedHandler, OutlivesAChainOfCompletionsAndItsNeighbours) {
  Journal sent{{"write"}};
  pipeline.add_first<Probe>(sent, "F");
  channel.block_outbound(true);
  ctx.write(1, [this](const Result<void>&) {
    channel.block_outbound(true);
    write_from_b();
  });
  pipeline.remove(ctx);
  pipeline.remove(pipeline.context("A"));
  EXPECT_EQ(settle(), "A destroyed");
  channel.block_outbound(false);
  EXPECT_EQ(journal.take(), "");
  channel.block_outbound(false);
  EXPECT_EQ(journal.take(), "B done, B destroyed");
  EXPECT_EQ(sent.take(), "F write 1, F write 1");
  channel.close();
}

TEST_F(RemovedHandler, OutlivesTheChannelsCloseWhileACompletionIsKeptElsewhere) {
  a.keep("write");
  write_from_b();
  Completion kept = std::move(a.held.front());
  channel.close();
  EXPECT_EQ(journal.take(), "A destroyed");
  kept.finish();
  EXPECT_EQ(settle(), "B done, B destroyed");
}

TEST_F(RemovedHandler, IsDestroyedWithItsLastCompletionAfterTheLoopHasTerminated) {
  a.keep("write");
  write_from_b();
  Completion kept = std::move(a.held.front());
  channel.loop().shutdown_gracefully();
  EXPECT_EQ(settle(), "A destroyed");
  ASSERT_TRUE(channel.loop().is_terminated());
  kept.finish();
  EXPECT_EQ(journal.take(), "B done, B destroyed");
}

TEST_F(RemovedHandler, OutlivesItsClose) {
  channel.block_outbound(true);
  pipeline.write(1);
  ctx.close([this](const Result<void>&) { journal.note(std::string(ctx.name()) + " closed"); });
  pipeline.remove(ctx);
  EXPECT_EQ(settle(), "");
  channel.block_outbound(false);
  EXPECT_EQ(journal.take(), "B closed, B destroyed, A destroyed");
}

TEST_F(RemovedHandler, OutlivesAChainOfWritesToItsClosedChannel) {
  const std::function<void(int)> write_from = [&](int left) {
    if (left == 0) return journal.note(std::string(ctx.name()) + " done");
    ctx.write(left, [&, left](const Result<void>&) { write_from(left - 1); });
  };
  pipeline.abort();
  write_from(100);
  EXPECT_EQ(settle(), "B done, A destroyed, B destroyed");
}

TEST_F(RemovedHandler, LeavesNoListenerOnAFutureThatStaysPending) {
  const Promise<void> promise(channel.loop());
  const long references = detail::core_of(channel.loop()).use_count();
  for (int i = 0; i < 1000; ++i) {
    pipeline.add_last<Probe>(journal, "L", [&](Context& added) {
      added.listen(promise.future(), [](Result<void>) {});
      pipeline.remove(added);
    });
    settle();
  }
  // Each listener that is left refers to the loop.
  EXPECT_LT(detail::core_of(channel.loop()).use_count(), references + 10);
}

TEST(PipelineLife, TeardownBreaksACycleThroughTheChannelHandle) {
  struct Keeper : Handler {
    Keeper(Channel own, std::shared_ptr<int> shared)
        : channel(std::move(own)), token(std::move(shared)) {}
    Channel channel;
    std::shared_ptr<int> token;
  };
  const auto token = std::make_shared<int>();
  EmbeddedChannel channel([&](Pipeline& p) { p.add_last<Keeper>(p.channel(), token); });
  channel.close();
  EXPECT_EQ(token.use_count(), 1);
}

}  // namespace
}  // namespace seine::test
