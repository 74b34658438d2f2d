// The traces of how events, operations and errors travel a pipeline.

#include "traces/replay.hpp"

namespace seine::test {
namespace {

constexpr const char* flushed = "child C flush\nchild B flush\nchild A flush";

constexpr const char* closed = R"(child A channel_inactive
child B channel_inactive
child C channel_inactive
child A channel_unregistered
child B channel_unregistered
child C channel_unregistered
child C handler_removed
child B handler_removed
child A handler_removed)";

Initializer three_recorders(Trace& trace, const Recorder::Script& b = {},
                            const Recorder::Script& c = {}) {
  return [&trace, b, c](Pipeline& p) {
    add_recorder(p, trace, "child A");
    add_recorder(p, trace, "child B", b);
    add_recorder(p, trace, "child C", c);
  };
}

Recorder::Script throwing_on(std::initializer_list<const char*> events) {
  Recorder::Script script;
  for (const char* event : events) script.on[event] = [](Context&) { boom().raise(); };
  return script;
}

void pipeline_order(Replay& test, const ChannelOptions& options) {
  test.unlogged([&] { test.accept(three_recorders(test.trace), options); });
  test.step(1);
  test.peer->send("in");
  test.await("child A read_request");
  test.step(2, [&] { test.write("write_1", *test.child, "1"); });
  test.step(3, [&] { test.write("write_2", test.context("B"), "2"); });
  test.step(4, [&] { test.write("write_3", test.context("A"), "3"); });
  test.step(5, [&] { test.child->flush(); });
  test.check_peer_received(3);
  test.step(6, [&] { test.write_and_flush("write_4", test.context("C"), "4"); });
  test.step(7, [&] { test.context("B").fire_channel_read(Bytes::from_static("up")); });
  test.step(8, [&] {
    test.watch("close", [&](Completion done) { test.context("B").close(std::move(done)); });
  });
}

// C5 P1 P2 W1
TEST_P(Replay, PipelineOrder) { pipeline_order(*this, {.auto_flush = false}); }

// X2
TEST_P(ReplayWithDefaults, PipelineOrder) {
  trace.differs("X2: each write is flushed by itself, from the tail", 33, 43,
                {33, flushed, 41, 34, 35, flushed, 42, 36, flushed, 43, 37, flushed});

  pipeline_order(*this, {});
}

// P7 P8 P9 P10 W2 X4 X6
TEST_P(Replay, ExceptionPropagation) {
  trace.differs("X6: what is not bytes fails the channel", 43, 43, {closed, "check active false"});
  trace.differs(
      "X7: a throw from exception_caught leaves the error unhandled. X4: the close "
      "flushes first, as step 3's flush never got past B",
      34, 34, {34, 28, 29, 30, 31, closed});

  // C swallows errors, or the first would close the channel (X7).
  const Recorder::Script c{.swallows_errors = true};
  bool throws_from_exception_caught = false;
  Recorder::Script b = throwing_on({"channel_read \"bad\"", "write \"bad\"", "flush"});
  b.on["exception_caught boom"] = [&](Context&) {
    if (std::exchange(throws_from_exception_caught, false)) boom().raise();
  };
  unlogged([&] { accept(three_recorders(trace, b, c), {.auto_flush = false}); });
  step(1, [&] { child->pipeline().fire_channel_read(Bytes::from_static("bad")); });
  step(2, [&] { write("write", *child, "bad"); });
  step(3, [&] { child->flush(); });
  settle();
  throws_from_exception_caught = true;
  step(4, [&] { child->pipeline().fire_exception_caught(boom()); });
  settle();
  unlogged([&] { accept(three_recorders(trace, {}, c), {.auto_flush = false}); });
  step(5, [&] {
    child->pipeline().add_after<Recorder>(context("A"), trace, "child X",
                                          throwing_on({"handler_added"}));
  });
  step(6,
       [&] { watch("write", [&](Completion done) { context("A").write(42, std::move(done)); }); });
  check("active", child->is_active());
}

// X7
TEST_P(ReplayWithDefaults, ExceptionPropagation) {
  trace.differs("X7: the first error reaches the tail and closes the channel", 23, 43, {closed});

  unlogged([&] { accept(three_recorders(trace, throwing_on({"channel_read \"bad\""}))); });
  step(1, [&] { child->pipeline().fire_channel_read(Bytes::from_static("bad")); });
}

}  // namespace
}  // namespace seine::test
