// Writing handlers: their callbacks, their context, messages, completions and the pipeline.

#include <chrono>
#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include <seine/seine.hpp>
#include <seine/testing.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

using Calls = std::set<std::string>;

/// Notes each callback, and passes it on.
class Witness : public Handler {
 public:
  explicit Witness(Calls& calls) : Handler(), calls_(calls) {}

  void handler_added(Context& /*ctx*/) override { calls_.insert("added"); }
  void handler_removed(Context& /*ctx*/) override { calls_.insert("removed"); }
  void finish_output(Context& /*ctx*/) override { calls_.insert("finish_output"); }

  void channel_registered(Context& ctx) override {
    calls_.insert("registered");
    ctx.fire_channel_registered();
  }
  void channel_active(Context& ctx) override {
    calls_.insert("active");
    ctx.fire_channel_active();
  }
  void channel_read_complete(Context& ctx) override {
    calls_.insert("read_complete");
    ctx.fire_channel_read_complete();
  }
  void channel_reading_resumed(Context& ctx) override {
    calls_.insert("reading_resumed");
    ctx.fire_channel_reading_resumed();
  }
  void channel_input_ended(Context& ctx, const Result<void>& outcome) override {
    calls_.insert("input_ended");
    ctx.fire_channel_input_ended(outcome);
  }
  void channel_writability_changed(Context& ctx) override {
    calls_.insert("writability_changed");
    ctx.fire_channel_writability_changed();
  }
  void user_event_triggered(Context& ctx, Message event) override {
    calls_.insert("user_event");
    ctx.fire_user_event_triggered(std::move(event));
  }
  void exception_caught(Context& ctx, const Error& error) override {
    calls_.insert("exception");
    ctx.fire_exception_caught(error);
  }
  void channel_inactive(Context& ctx) override {
    calls_.insert("inactive");
    ctx.fire_channel_inactive();
  }
  void channel_unregistered(Context& ctx) override {
    calls_.insert("unregistered");
    ctx.fire_channel_unregistered();
  }
  void bind(Context& ctx, const Address& local, Completion&& done) override {
    calls_.insert("bind");
    ctx.bind(local, std::move(done));
  }
  void connect(Context& ctx, const Address& remote, Completion&& done) override {
    calls_.insert("connect");
    ctx.connect(remote, std::move(done));
  }
  void read(Context& ctx) override {
    calls_.insert("read");
    ctx.read();
  }
  void flush(Context& ctx) override {
    calls_.insert("flush");
    ctx.flush();
  }
  void shutdown_output(Context& ctx, Completion&& done) override {
    calls_.insert("shutdown_output");
    ctx.shutdown_output(std::move(done));
  }
  void close(Context& ctx, Completion&& done) override {
    calls_.insert("close");
    ctx.close(std::move(done));
  }

 private:
  Calls& calls_;
};

struct Shout : InboundHandler<std::string> {
  using Emits = Types<std::string>;
  void channel_read(Context& ctx, std::string text) override { ctx.fire_channel_read(text + "!"); }
};

struct Spell : OutboundHandler<int> {
  void write(Context& ctx, int number, Completion&& done) override {
    ctx.write(Bytes::copy_of(std::to_string(number)), std::move(done));
  }
};

struct Tag : DuplexHandler<Types<std::string&&, Message>, Message> {
  struct Options {
    char letter;
  };

  explicit Tag(Options options) : letter(options.letter) {}

  void channel_read(Context& ctx, std::string&& text) override {
    ctx.fire_channel_read(text + letter);
  }
  void channel_read(Context& ctx, Message other) override {
    ctx.fire_channel_read(std::move(other));
  }
  void write(Context& ctx, Message any, Completion&& done) override {
    ctx.write(std::move(any), std::move(done));
  }

  char letter;
};

static_assert(std::is_same_v<Shout::InboundTypes, Types<std::string>>);
static_assert(std::is_same_v<Spell::OutboundTypes, Types<int>>);

void check_callbacks() {
  Calls calls;
  {
    EmbeddedChannel test([&](Pipeline& pipeline) { pipeline.add_last<Witness>(calls); },
                         {.allow_half_closure = true});
    Invoker& pipeline = test.pipeline();
    const auto ignore = [](const Result<void>& /*outcome*/) {};
    pipeline.bind(Address::local("here"), ignore);
    pipeline.connect(Address::local("there"), ignore);
    pipeline.read();
    pipeline.write_and_flush(Bytes::from_static("out"));
    pipeline.fire_channel_reading_resumed();
    pipeline.fire_channel_writability_changed();
    test.write_inbound(Bytes::from_static("in"));
    test.end_inbound();
    pipeline.shutdown_output();
    test.close();
  }
  check(calls == Calls{"added", "registered", "active", "read_complete", "reading_resumed",
                       "input_ended", "writability_changed", "user_event", "inactive",
                       "unregistered", "bind", "connect", "read", "flush", "shutdown_output",
                       "close", "finish_output", "removed"});

  EmbeddedChannel test([&](Pipeline& pipeline) { pipeline.add_last<Witness>(calls); });
  check(!test.pipeline().has_failed());
  test.pipeline().fire_exception_caught(Errc::malformed_input);
  check(throws(Errc::malformed_input, [&] { test.run_pending_tasks(); }));
  check(calls.contains("exception") && !test.channel().is_open());
}

void check_editing() {
  EmbeddedChannel test;
  Pipeline& pipeline = test.pipeline();
  const auto order = [&] {
    test.write_inbound(std::string());
    return test.read_inbound<std::string>().value();
  };
  const Tag& middle = pipeline.add_last<Tag>(Named{.name = "middle"}, Tag::Options{'m'});
  Context& ctx = pipeline.context("middle");
  check(&ctx.handler() == &middle && ctx.name() == "middle" && &ctx.pipeline() == &pipeline);
  pipeline.add_first<Tag>({.letter = 'a'});
  pipeline.add_last<Tag>({.letter = 'z'});
  pipeline.add_before<Tag>(ctx, {.letter = 'l'});
  pipeline.add_after<Tag>(ctx, {.letter = 'n'});
  check(order() == "almnz" && pipeline.find<Tag>()->letter == 'a' && !pipeline.find<Shout>());

  pipeline.add_first<Shout>();
  pipeline.add_before<Shout>(ctx);
  pipeline.add_after<Shout>(ctx);
  check(order() == "!al!m!nz" && pipeline.to_string().contains("Shout"));

  pipeline.remove(ctx);
  check(ctx.is_removed());
  pipeline.remove<Shout>();
  pipeline.replace<Tag>(pipeline.context<Tag>(), {.letter = 'b'});
  pipeline.replace<Spell>(pipeline.context<Shout>());
  check(order() == "bl!nz");
  test.write_outbound(42);
  check(test.read_outbound<Bytes>() == "42");
}

void check_messages() {
  const Message empty{};
  Message message = Bytes::copy_of("four");
  check(!static_cast<bool>(empty) && message.is<Bytes>() && message.payload_size() == 4);
  check(message.get_if<Bytes>() && !std::as_const(message).get_if<int>());
  message.compact();
  check(message.get<Bytes>() == "four" && message.type_name().contains("Bytes"));
  check(throws(Errc::invalid_argument, [&] { return std::as_const(message).get<int>(); }));
}

void check_completions() {
  std::string order;
  Completion whole = [&](const Result<void>& outcome) { order += outcome ? "fine" : "failed"; };
  whole.tap([&](const Result<void>& /*outcome*/) { order += "tap "; });
  check(static_cast<bool>(whole) && whole.is_observed() && !Completion());
  Completion part = whole.split();
  part.finish(failure(Errc::rejected));
  check(order.empty());
  whole.finish();
  check(order == "tap failed");

  const ManualLoop loop;
  Promise<void> promise(loop);
  const Future<void> written = promise.future();
  check(Completion(std::move(promise)).finish() && written.result());
}

void check_writing() {
  EmbeddedChannel test([](Pipeline& pipeline) { pipeline.add_last<Shout>(); });
  Context& ctx = test.pipeline().context<Shout>();
  check(ctx.channel() == test.channel() && ctx.loop() == test.loop());
  ctx.write_prefixed(Bytes::from_static("<").span(), Bytes::from_static("body"));
  ctx.write_in_place(8, [](std::span<std::byte> room) {
    room[0] = std::byte{'>'};
    return std::size_t{1};
  });
  test.run_pending_tasks();
  check(test.read_outbound_bytes() == "<body>");

  check(ctx.is_writable() && ctx.set_held_bytes(test.channel().options().high_water_mark + 1));
  check(!ctx.is_writable() && ctx.set_held_bytes(0));
  bool is_done = false;
  ctx.complete([&](const Result<void>& outcome) { is_done = outcome.has_value(); });
  test.run_pending_tasks();
  check(is_done && !ctx.is_output_broken());
  ctx.break_output();
  check(ctx.is_output_broken() && !ctx.is_closing());
  ctx.abort();
  test.run_pending_tasks();
  check(test.channel().close_reason() == Errc::aborted);
}

void check_pauses_and_holds() {
  EmbeddedChannel test([](Pipeline& pipeline) { pipeline.add_last<Shout>(); });
  Context& ctx = test.pipeline().context<Shout>();
  ReadPause pause;
  pause = ctx.pause_reading();
  test.write_inbound(1);
  check(static_cast<bool>(pause) && ctx.is_reading_paused() && !test.read_inbound());
  pause.reset();
  test.run_pending_tasks();
  check(test.read_inbound<int>() == 1);

  OpenHold hold = ctx.hold_open();
  test.end_inbound();
  check(test.channel().is_open() && ctx.has_peer_finished());
  check(!ctx.is_input_broken() && !ctx.was_closed_by_this_side());
  hold.reset();
  test.run_pending_tasks();
  check(!test.channel().is_open());
}

void check_work_of_a_handler() {
  ManualLoop loop;
  Context* ctx = nullptr;
  const Channel server = loop.run_until(ServerBootstrap{}
                                            .group(loop)
                                            .handler([&](Pipeline& pipeline) {
                                              pipeline.add_last<Handler>();
                                              ctx = &pipeline.context<Handler>();
                                            })
                                            .child_handler([](Pipeline& /*child*/) {})
                                            .bind("local:work"));
  int sum = 0;
  Timer timer = ctx->timer([&] { sum += 1; });
  timer.arm(0s);
  ctx->schedule(0s, [&] { sum += 2; });
  ctx->listen(loop.submit([] { return 4; }), [&](Result<int> four) { sum += four.value(); });
  ctx->offload([] { return 8; }, [&](Result<int> eight) { sum += eight.value(); });
  auto guarded = ctx->guard([&](int more) { sum += more; });
  guarded(16);
  check(loop.run_until([&] { return sum == 31; }));

  server.pipeline().remove(*ctx);
  guarded(16);
  check(sum == 31);
}

/// Notes the events that Seine defines.
struct Events : Handler {
  explicit Events(Calls& calls) : seen(calls) {}

  void user_event_triggered(Context& ctx, Message event) override {
    if (event.is<InputShutdown>()) seen.insert("input");
    if (event.is<InputShutdownReadComplete>()) seen.insert("all input");
    if (event.is<OutputShutdown>()) seen.insert("output");
    const auto* drain = event.get_if<Draining>();
    if (drain && drain->deadline > ctx.loop().now()) seen.insert("draining");
    if (const auto* end = event.get_if<MessagesEnded>(); end && end->outcome) seen.insert("end");
  }

  Calls& seen;
};

void check_events() {
  Calls seen;
  const Initializer watch = [&](Pipeline& pipeline) { pipeline.add_last<Events>(seen); };
  EmbeddedChannel reader(watch, {.allow_half_closure = true});
  reader.end_inbound();
  reader.pipeline().fire_user_event_triggered(MessagesEnded{.outcome = {}});
  check(seen == Calls{"input", "all input", "end"});

  seen.clear();
  EmbeddedChannel writer(watch);
  writer.channel().shutdown_output();
  writer.run_pending_tasks();
  writer.channel().drain(1h);
  writer.run_pending_tasks();
  check(seen == Calls{"output", "draining"});
}

}  // namespace

int main() {
  check_callbacks();
  check_editing();
  check_messages();
  check_completions();
  check_writing();
  check_pauses_and_holds();
  check_work_of_a_handler();
  check_events();
}
