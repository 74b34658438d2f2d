#include <gmock/gmock.h>

#include <thread>

#include <seine/testing/embedded_channel.hpp>

#include "support/log_capture.hpp"
#include "support/probe.hpp"

namespace seine::test {
namespace {

using ::testing::ElementsAre;

/// Each event that a handler passes on, by the name that a probe gives it.
const std::map<std::string, void (*)(Invoker&)> inbound{
    {"registered", [](Invoker& from) { from.fire_channel_registered(); }},
    {"active", [](Invoker& from) { from.fire_channel_active(); }},
    {"read", [](Invoker& from) { from.fire_channel_read(1); }},
    {"complete", [](Invoker& from) { from.fire_channel_read_complete(); }},
    {"resumed", [](Invoker& from) { from.fire_channel_reading_resumed(); }},
    {"writability", [](Invoker& from) { from.fire_channel_writability_changed(); }},
    {"event", [](Invoker& from) { from.fire_user_event_triggered(1); }},
    {"inactive", [](Invoker& from) { from.fire_channel_inactive(); }},
    {"unregistered", [](Invoker& from) { from.fire_channel_unregistered(); }}};

const std::map<std::string, void (*)(Invoker&)> requests{
    {"request", [](Invoker& from) { from.read(); }},
    {"flush", [](Invoker& from) { from.flush(); }}};

const std::map<std::string, void (*)(Invoker&, Completion)> operations{
    {"bind", [](Invoker& from, Completion done) { from.bind(loopback(), std::move(done)); }},
    {"connect", [](Invoker& from, Completion done) { from.connect(loopback(), std::move(done)); }},
    {"write", [](Invoker& from, Completion done) { from.write(1, std::move(done)); }},
    {"shutdown", [](Invoker& from, Completion done) { from.shutdown_output(std::move(done)); }},
    {"close", [](Invoker& from, Completion done) { from.close(std::move(done)); }}};

/// Probes A, B and C, with handlers between them that override nothing.
struct ThreeProbes {
  explicit ThreeProbes(std::set<std::string> kinds = {}) : journal(std::move(kinds)) {
    pipeline.add_before<Handler>(pipeline.context("B"));
    pipeline.add_after<InboundHandler<>>(pipeline.context("B"));
  }

  /// The names of the probes that `kind` visits during `action`.
  std::string visits(const std::string& kind, const std::function<void()>& action) {
    std::string names;
    for (Probe* probe : {&a, &b, &c}) probe->on(kind, [&](Context& ctx) { names += ctx.name(); });
    action();
    for (Probe* probe : {&a, &b, &c}) probe->on(kind, {});
    return names;
  }

  Journal journal;
  EmbeddedChannel channel;
  Pipeline& pipeline = channel.pipeline();
  Probe& a = add_probe(pipeline, journal, "A");
  Probe& b = add_probe(pipeline, journal, "B");
  Probe& c = add_probe(pipeline, journal, "C");
};

// P1, P2
TEST(PipelineEvents, InboundGoFromHeadToTailOrFromAContextsNeighbour) {
  for (const auto& [kind, fire] : inbound) {
    ThreeProbes t;
    EXPECT_EQ(t.visits(kind, [&] { fire(t.pipeline); }), "ABC") << kind;
    EXPECT_EQ(t.visits(kind, [&] { fire(t.pipeline.context("A")); }), "BC") << kind;
    t.b.keep(kind);
    EXPECT_EQ(t.visits(kind, [&] { fire(t.pipeline); }), "AB") << kind;
  }
}

// P1, P2
TEST(PipelineEvents, OutboundGoFromTailToHeadOrFromAContextsNeighbour) {
  ThreeProbes t;
  for (const auto& [kind, start] : requests) {
    EXPECT_EQ(t.visits(kind, [&] { start(t.pipeline); }), "CBA") << kind;
    EXPECT_EQ(t.visits(kind, [&] { start(t.pipeline.context("C")); }), "BA") << kind;
  }
  for (const auto& [kind, start] : operations) {
    Context& last = t.pipeline.context("C");
    EXPECT_EQ(t.visits(kind, [&] { start(t.pipeline, t.journal.completion("")); }), "CBA") << kind;
    EXPECT_EQ(t.visits(kind, [&] { start(last, t.journal.completion("")); }), "BA") << kind;
  }
}

// P2
TEST(PipelineEvents, ChannelCallsStartAtTheTail) {
  ThreeProbes t;
  const Channel& channel = t.channel.channel();
  EXPECT_EQ(t.visits("write", [&] { channel.write(1); }), "CBA");
  EXPECT_EQ(t.visits("write", [&] { channel.write(bytes_of("x")); }), "CBA");
  EXPECT_EQ(t.visits("flush", [&] { channel.flush(); }), "CBA");
  EXPECT_EQ(t.visits("request", [&] { channel.read(); }), "CBA");
  EXPECT_EQ(t.visits("shutdown", [&] { channel.shutdown_output(); }), "CBA");
  EXPECT_EQ(t.visits("close", [&] { channel.close(); }), "CBA");
}

TEST(PipelineEvents, AbortGoesOnEvenIfAHandlerKeepsIt) {
  ThreeProbes t;
  t.b.keep("close");
  EXPECT_EQ(t.visits("close", [&] { t.pipeline.abort(); }), "CB");
  EXPECT_EQ(t.channel.channel().close_reason(), Errc::aborted);
}

// P3, X10
TEST(PipelineEvents, CallsFromAnotherThreadRunOnTheLoopInOrder) {
  ThreeProbes t({"write", "added"});
  t.journal.take();
  t.c.keep("write");
  std::jthread([&, channel = t.channel.channel()] {
    channel.write(1, [](const Result<void>&) {});
    channel.edit_pipeline([&](Pipeline& p) { add_probe(p, t.journal, "D"); });
    channel.write(2, [](const Result<void>&) {});
  }).join();
  EXPECT_EQ(t.journal.take(), "");
  t.channel.run_pending_tasks();
  EXPECT_EQ(t.journal.take(), "C write 1, D added, D write 2, C write 2");
}

// P7
TEST(PipelineErrors, ThrowFromAnEventGoesToThatHandlerAndOnward) {
  for (const auto& kinds : {inbound, requests}) {
    for (const auto& [kind, fire] : kinds) {
      ThreeProbes t({"error"});
      t.b.on(kind, &throw_oops);
      t.c.keep("error");
      fire(t.pipeline);
      EXPECT_EQ(t.journal.take(), "B error oops, C error oops") << kind;
    }
  }
}

// P7
TEST(PipelineErrors, ThrowSkipsAThrowerWithoutExceptionCaughtAndKeepsItsType) {
  struct Thrower : InboundHandler<int> {
    void channel_read(Context&, int number) override { throw number; }
  };
  ThreeProbes t({"error"});
  t.pipeline.replace<Thrower>(t.pipeline.context("B"));
  EXPECT_THROW(t.channel.write_inbound(1), int);
  EXPECT_EQ(t.journal.take(), "C error unknown exception");
}

// P7, X7
TEST(PipelineErrors, ThrowFromExceptionCaughtReachesNoHandlerAndClosesTheChannel) {
  ThreeProbes t({"error"});
  t.a.on("error", &throw_oops);
  t.pipeline.fire_exception_caught(Errc::rejected);
  EXPECT_THROW(t.channel.run_pending_tasks(), std::exception);
  EXPECT_EQ(t.journal.take(), "A error rejected");
  EXPECT_EQ(t.channel.channel().close_reason()->message(),
            "exception_caught threw on \"rejected\": oops");
}

// P8
TEST(PipelineEvents, TailDropsUserEvents) {
  EmbeddedChannel channel;
  const auto event = std::make_shared<int>();
  channel.pipeline().fire_user_event_triggered(event);
  EXPECT_EQ(event.use_count(), 1);
  EXPECT_TRUE(channel.channel().is_open());
}

// X4
TEST(PipelineEvents, DrainingClosesTheChannelUnlessAHandlerKeepsIt) {
  ThreeProbes t;
  EXPECT_EQ(t.visits("close", [&] { t.pipeline.fire_user_event_triggered(Draining{}); }), "CBA");
  ThreeProbes keeping;
  keeping.c.keep("event");
  keeping.pipeline.fire_user_event_triggered(Draining{});
  EXPECT_FALSE(keeping.pipeline.context("C").is_closing());
}

// P9
TEST(PipelineErrors, ThrowFromAnOperationFailsItsCompletionAndFiresNothing) {
  for (const auto& [kind, start] : operations) {
    ThreeProbes t({"error"});
    t.b.on(kind, &throw_oops);
    start(t.pipeline, t.journal.completion("done"));
    EXPECT_EQ(t.journal.take(), "done oops") << kind;
    EXPECT_TRUE(t.channel.channel().is_open());
  }
}

// P9; Pitfall: encoder error
TEST(PipelineErrors, ThrowFromAnOperationWithoutCompletionFiresFromTheHead) {
  for (const auto& [kind, start] : operations) {
    ThreeProbes t({"error"});
    t.b.on(kind, &throw_oops);
    t.a.keep("error");
    start(t.pipeline, {});
    EXPECT_EQ(t.journal.take(), "A error oops") << kind;
  }
}

TEST(PipelineErrors, AnsweringAFailedWriteWithAnotherDoesNotRecurse) {
  ThreeProbes t({"error"});
  t.a.on("write", &throw_oops);
  t.c.keep("error").on("error", [](Context& ctx) { ctx.write(2); });
  EXPECT_THROW(t.channel.write_outbound(1), std::runtime_error);
  EXPECT_EQ(t.journal.take(), "A error oops, B error oops, C error oops");
}

struct Celsius {
  int degrees;
};

/// All of its callbacks are private.
class Thermometer : public DuplexHandler<Types<int, Celsius>, Types<Celsius, std::string>> {
  void channel_read(Context& ctx, int number) override { ctx.fire_channel_read(Celsius{number}); }
  void channel_read(Context& ctx, Celsius value) override { ctx.fire_channel_read(value.degrees); }
  void write(Context& ctx, Celsius value, Completion&& done) override {
    ctx.write(value.degrees, std::move(done));
  }
  void write(Context& ctx, std::string text, Completion&& done) override {
    ctx.write(Buffer().write(text).freeze(), std::move(done));
  }
  void channel_read_complete(Context& ctx) override { ctx.write('c'); }
};

TEST(TypedHandlers, TakeTheirTypesThroughPrivateOverridesAndPassOthersBy) {
  EmbeddedChannel channel([](Pipeline& p) { p.add_last<Thermometer>(); });
  channel.write_outbound(Celsius{1});
  channel.write_outbound(std::string("two"));
  channel.write_outbound(3L);
  EXPECT_EQ(channel.read_outbound<int>(), 1);
  EXPECT_EQ(channel.read_outbound<Bytes>(), "two");
  EXPECT_EQ(channel.read_outbound<long>(), 3);
  channel.write_inbound(4);
  channel.write_inbound(Celsius{5});
  channel.write_inbound(6L);
  EXPECT_EQ(channel.read_inbound<Celsius>()->degrees, 4);
  EXPECT_EQ(channel.read_inbound<int>(), 5);
  EXPECT_EQ(channel.read_inbound<long>(), 6);
  EXPECT_EQ(channel.read_outbound<char>(), 'c');
}

struct Sorter : InboundHandler<int, Message> {
  void channel_read(Context& ctx, int) override { ctx.fire_channel_read(std::string("number")); }
  void channel_read(Context& ctx, Message any) override { ctx.fire_channel_read(any.type_name()); }
};

TEST(TypedHandlers, MessageTakesWhatTheOtherTypesLeaveAlsoInASubclassThatHidesIt) {
  struct Subclass : Sorter {
    void channel_read(Context& ctx, int) override { ctx.fire_channel_read(std::string("mine")); }

   private:
    using Sorter::channel_read;
  };
  EmbeddedChannel channel([](Pipeline& p) { p.add_last<Subclass>(); });
  channel.write_inbound(1);
  channel.write_inbound(Celsius{});
  EXPECT_EQ(channel.read_inbound<std::string>(), "mine");
  EXPECT_EQ(channel.read_inbound<std::string>(), "Celsius");
}

TEST(TypedHandlers, GetACopyOfAnLvalueAndBytesForABuffer) {
  EmbeddedChannel channel([](Pipeline& p) { p.add_last<Thermometer>(); });
  std::string text(100, 'x');
  channel.pipeline().write(text);
  EXPECT_EQ(text.size(), 100U);
  channel.pipeline().write(std::move(Buffer().write("y")));
  channel.pipeline().write_prefixed(std::as_bytes(std::span(text).first(1)), Bytes::copy_of("z"));
  channel.run_pending_tasks();
  EXPECT_EQ(channel.read_outbound_bytes(), text + "yxz");
}

/// Overrides each callback, so that none is skipped, and leaves it to its base.
struct Deferring : Handler {
  void channel_registered(Context& ctx) override { Handler::channel_registered(ctx); }
  void channel_active(Context& ctx) override { Handler::channel_active(ctx); }
  void channel_read_complete(Context& ctx) override { Handler::channel_read_complete(ctx); }
  void channel_reading_resumed(Context& ctx) override { Handler::channel_reading_resumed(ctx); }
  void channel_writability_changed(Context& ctx) override {
    Handler::channel_writability_changed(ctx);
  }
  void user_event_triggered(Context& ctx, Message event) override {
    Handler::user_event_triggered(ctx, std::move(event));
  }
  void exception_caught(Context& ctx, const Error& error) override {
    Handler::exception_caught(ctx, error);
  }
  void channel_inactive(Context& ctx) override { Handler::channel_inactive(ctx); }
  void channel_unregistered(Context& ctx) override { Handler::channel_unregistered(ctx); }
  void bind(Context& ctx, const Address& local, Completion&& done) override {
    Handler::bind(ctx, local, std::move(done));
  }
  void connect(Context& ctx, const Address& remote, Completion&& done) override {
    Handler::connect(ctx, remote, std::move(done));
  }
  void read(Context& ctx) override { Handler::read(ctx); }
  void flush(Context& ctx) override { Handler::flush(ctx); }
  void shutdown_output(Context& ctx, Completion&& done) override {
    Handler::shutdown_output(ctx, std::move(done));
  }
  void close(Context& ctx, Completion&& done) override { Handler::close(ctx, std::move(done)); }
};

TEST(PipelineEvents, AnOverrideMayLeaveThemToItsBase) {
  const auto expect_passed = [](const std::string& kind, const char* order, const auto& start) {
    ThreeProbes t;
    t.c.keep("error");
    t.pipeline.add_before<Deferring>(t.pipeline.context("B"));
    EXPECT_EQ(t.visits(kind, [&] { start(t); }), order) << kind;
  };
  for (const auto& event : inbound)
    expect_passed(event.first, "ABC", [&](ThreeProbes& t) { event.second(t.pipeline); });
  for (const auto& request : requests)
    expect_passed(request.first, "CBA", [&](ThreeProbes& t) { request.second(t.pipeline); });
  for (const auto& operation : operations) {
    expect_passed(operation.first, "CBA",
                  [&](ThreeProbes& t) { operation.second(t.pipeline, t.journal.completion("")); });
  }
  expect_passed("error", "ABC",
                [](ThreeProbes& t) { t.pipeline.fire_exception_caught(Errc::rejected); });
}

TEST(PipelineErrors, ThrowFromFinishOutputIsRaisedAndTheCloseGoesOn) {
  struct Unfinished : Handler {
    void finish_output(Context& ctx) override { throw_oops(ctx); }
  };
  ThreeProbes t({"error"});
  t.pipeline.add_first<Unfinished>();
  t.a.keep("error");
  t.channel.close();
  EXPECT_THAT(t.journal.take(), ::testing::HasSubstr("oops"));
  EXPECT_FALSE(t.channel.channel().is_open());
}

}  // namespace
}  // namespace seine::test
