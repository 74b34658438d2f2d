// The traces of writing, and of closing with writes queued.

#include "traces/replay.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

/// `close` or `abort`.
using Close = void (Invoker::*)(Completion&&);

void writability(Replay& test, bool auto_flush) {
  test.accept_unlogged({.auto_flush = auto_flush, .low_water_mark = 2000, .high_water_mark = 4000});
  test.step(1, [&] {
    for (const char* name : {"write_1", "write_2", "write_3", "write_4"}) {
      test.write(name, *test.child, pattern(1500));
      test.check("writable", test.child->is_writable());
    }
  });
  test.step(2, [&] { test.child->flush(); });
}

// W1 W5 W6
TEST_P(Replay, Writability) { writability(*this, /*auto_flush=*/false); }

// X2
TEST_P(ReplayWithDefaults, Writability) {
  trace.differs("X2: step 1 is flushed by itself", 25, 31, {26, 27, 28, 29, 30, 31, 25, 26});

  writability(*this, /*auto_flush=*/true);
}

void close_unflushed_writes(Replay& test, Close close) {
  test.accept_unlogged({}, test.watching_close());
  test.step(1, [&] {
    test.write("write_a", *test.child, "a");
    test.write("write_b", *test.child, "b");
    (test.child->pipeline().*close)(test.logged("close"));
    test.trace.log("check close_returned");
  });
  test.check_peer_received_to_end();
  test.step(2, [&] { test.write_and_flush("write_c", *test.child, "c"); });
}

// C5 W7
TEST_P(Replay, CloseUnflushedWrites) { close_unflushed_writes(*this, &Pipeline::abort); }

// X4
TEST_P(ReplayWithDefaults, CloseUnflushedWrites) {
  const char* const flush = "child A flush";
  const char* const sent = "future write_a success\nfuture write_b success";
  if (on_io_uring()) {
    trace.differs("X4: close sends what is queued; io_uring: that completes in a later turn", 18,
                  23, {flush, 18, 23, sent, 19, 20});
  } else {
    trace.differs("X4: close sends what is queued", 18, 22, {flush, sent, 18, 19, 20});
  }
  trace.differs("X4", 27, 27, {"check peer_received \"ab\" eof"});

  close_unflushed_writes(*this, &Pipeline::close);
}

void close_blocked_writes(Replay& test, Close close, ChannelOptions options) {
  options.socket.send_buffer = 4096;
  test.accept_unlogged(options);
  test.step(1, [&] {
    test.write_and_flush("write_big", *test.child, std::string(std::size_t{16} << 20, 'x'));
    test.write("write_a", *test.child, "a");
  });
  test.step(2, [&] { (test.child->pipeline().*close)(test.logged("close")); });
  test.await("child A handler_removed");
  test.check("writable", test.child->is_writable());
}

// C5 W5 W7
TEST_P(Replay, CloseBlockedWrites) {
  close_blocked_writes(*this, &Pipeline::abort, {.auto_flush = false});
}

// X2 X4
TEST_P(ReplayWithDefaults, CloseBlockedWrites) {
  trace.differs("X2: the write is flushed by itself", 18, 18, {18, "child A flush"});
  trace.differs("X4: close tries to send until its deadline", 21, 23,
                {"future close failure close_timeout", "future write_big failure close_timeout",
                 "future write_a failure close_timeout"});

  close_blocked_writes(*this, &Pipeline::close, {.close_timeout = 50ms});
}

// W8 X4
TEST_P(Replay, HalfClosureOutput) {
  if (on_io_uring()) {
    trace.differs("X4: shutdown sends what is queued; io_uring: sends complete in a later turn", 19,
                  22, {20, "child A flush", 19, "future write_b success", 21});
  } else {
    trace.differs("X4: shutdown sends what is queued", 21, 22,
                  {"child A flush", "future write_b success", 21});
  }
  trace.differs("X4", 24, 24, {"check peer_received \"ab\" eof"});

  accept_unlogged();
  step(1, [&] {
    write_and_flush("write_a", *child, "a");
    write("write_b", *child, "b");
    child->pipeline().shutdown_output(logged("shutdown_output"));
  });
  check_peer_received_to_end();
  step(2, [&] { write_and_flush("write_c", *child, "c"); });
  step(3);
  peer->send("still");
  await("child A read_request");
  check("active", child->is_active());
}

}  // namespace
}  // namespace seine::test
