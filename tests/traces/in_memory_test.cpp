// The traces that were recorded on an in-memory channel. Each is replayed on an `EmbeddedChannel`,
// and on a connection of each back end.

#include <seine/testing/embedded_channel.hpp>

#include "traces/replay.hpp"

namespace seine::test {
namespace {

/// Cuts frames of 3 bytes. The frames END, BAD and NOP provoke the base class's special cases.
class Triples final : public Decoder {
 public:
  explicit Triples(Trace& trace) : trace_(trace) {}

 private:
  void decode(Context& ctx, Bytes& input) override {
    trace_.log("embedded D decode " + describe(input));
    if (input.size() < 3) return;
    if (input.view().starts_with("NOP") && !std::exchange(saw_nop_, true)) {
      return emit(ctx, Bytes::from_static("nop"));
    }
    const Bytes frame = input.take(3);
    if (frame == "BAD") boom().raise();
    emit(ctx, frame);
    if (frame == "END") ctx.pipeline().remove(ctx);
  }

  void decode_last(Context& ctx, Bytes& input) override {
    trace_.log("embedded D decode_last " + describe(input));
    if (!input.empty()) emit(ctx, input.take(input.size()));
  }

  void decoder_removed(Context& /*ctx*/) override { trace_.log("embedded D handler_removed"); }

  Trace& trace_;
  bool saw_nop_ = false;
};

void feed_in_steps(Trace& trace, const Subject& subject,
                   std::initializer_list<std::string_view> inputs) {
  int number = 0;
  for (const std::string_view input : inputs) {
    trace.log("step " + std::to_string(++number));
    subject.feed(input);
  }
}

void pipeline_mutation(Trace& trace, const Subject& subject) {
  const Recorder::Script plain{.only = {"handler_added", "handler_removed", "channel_read"}};
  Recorder::Script a = plain;
  Recorder::Script b = plain;
  Recorder::Script d = plain;
  b.on["channel_read \"1\""] = [](Context& ctx) { ctx.pipeline().remove(ctx); };
  a.on["channel_read \"3\""] = [&](Context& ctx) {
    ctx.pipeline().add_after<Recorder>(ctx, trace, "embedded D", d);
    ctx.pipeline().add_first<Recorder>(trace, "embedded E", plain);
  };
  d.on["channel_read \"4\""] = [&](Context& ctx) {
    ctx.pipeline().replace<Recorder>(ctx, Named{"F"}, trace, "embedded F", plain);
  };
  a.on["channel_read \"5\""] = [](Context& ctx) {
    ctx.pipeline().remove(ctx.pipeline().context("F"));
  };
  subject.open([&](Pipeline& p) {
    add_recorder(p, trace, "embedded A", a);
    add_recorder(p, trace, "embedded B", b);
    add_recorder(p, trace, "embedded C", plain);
  });
  feed_in_steps(trace, subject, {"1", "2", "3", "4", "5", "6"});
}

void decoder_removed_leftover(Trace& trace, const Subject& subject) {
  const Channel channel = subject.open([&](Pipeline& p) {
    p.add_last<Triples>(trace);
    add_recorder(p, trace, "embedded A");
  });
  feed_in_steps(trace, subject, {"ab", "cdefg", "hiENDrest", "raw"});
  trace.log("step 5");
  channel.pipeline().add_first<Triples>(trace);
  subject.feed("xy");
  channel.pipeline().remove<Triples>();
}

void decoder_errors_and_last(Trace& trace, const Subject& subject) {
  subject.open([&](Pipeline& p) {
    p.add_last<Triples>(trace);
    add_recorder(p, trace, "embedded A", {.swallows_errors = true});
  });
  feed_in_steps(trace, subject, {"abcBADdef", "NOP", "xy"});
  trace.log("step 4");
  subject.close();
}

void replay_embedded(void (*scenario)(Trace&, const Subject&)) {
  Trace trace;
  std::optional<EmbeddedChannel> embedded;
  const auto open = [&](const Initializer& initializer) {
    trace.mute(true);
    embedded.emplace(initializer);
    trace.mute(false);
    return embedded->channel();
  };
  const auto feed = [&](std::string_view input) { embedded->write_inbound(Bytes::copy_of(input)); };
  scenario(trace, {.open = open, .feed = feed, .close = [&] { embedded->close(); }});
  embedded->run_pending_tasks();
  trace.verify();
}

// P4 P5 P6
TEST(ReplayEmbedded, PipelineMutation) { replay_embedded(pipeline_mutation); }
TEST_P(Replay, PipelineMutation) { pipeline_mutation(trace, connection()); }

// D1 D2 D5
TEST(ReplayEmbedded, DecoderRemovedLeftover) { replay_embedded(decoder_removed_leftover); }
TEST_P(Replay, DecoderRemovedLeftover) { decoder_removed_leftover(trace, connection()); }

// D3 D4 D6
TEST(ReplayEmbedded, DecoderErrorsAndLast) { replay_embedded(decoder_errors_and_last); }
TEST_P(Replay, DecoderErrorsAndLast) { decoder_errors_and_last(trace, connection()); }

}  // namespace
}  // namespace seine::test
