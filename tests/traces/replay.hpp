#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "support/log_capture.hpp"
#include "support/peer.hpp"
#include "traces/recorder.hpp"

namespace seine::test {

/// A channel of any kind, for a scenario that only feeds it. Each call settles before it returns.
struct Subject {
  std::function<Channel(const Initializer&)> open;
  std::function<void(std::string_view)> feed;
  std::function<void()> close;
};

/// The fixture of a test that replays the trace it is named after, with the options and calls that
/// bring Seine closest to Netty. The lines are compared when the test ends.
///
/// The test's thread drives the loop of whatever is recorded, so the order never depends on timing.
class Replay : public BackendTest {
 public:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] static bool on_io_uring() { return GetParam() == Transport::io_uring; }

  /// Runs `action` on another thread, while the loop stands still.
  template <class F>
  static auto off_loop(F action) {
    return std::async(std::launch::async, std::move(action)).get();
  }

  // Set-up

  /// Runs `set_up` and lets it settle, without logging.
  void unlogged(const std::function<void()>& set_up);

  Channel bind_unlogged(const ServerBootstrap& bootstrap);

  /// Has a server with a loop of its own accept `peer`, as `child` on `loop`. A silent sink ends
  /// its pipeline, since bytes that reach the tail would fail the channel (X6).
  void accept(const Initializer& initializer, const ChannelOptions& options = {});

  /// The same, unlogged, with the recorder "child A" as the pipeline.
  void accept_unlogged(const ChannelOptions& options = {}, const Recorder::Script& script = {});

  /// `child`, fed by `peer`.
  Subject connection();

  /// For a recorder that listens to its channel's close future from the start.
  Recorder::Script watching_close();

  // Steps

  /// Lets the last step settle, and starts the next.
  void step(int number);

  /// A step that is one task on the loop.
  void step(int number, const std::function<void()>& task);

  /// Takes turns until `line` has been logged `count` times, and lets that settle.
  void await(const std::string& line, std::size_t count = 1);

  /// Lets chains of tasks and of sends finish.
  void settle();

  // Lines

  void check(const std::string& what, bool value);

  /// Logs whether `action` throws, and what.
  void check_call(const std::string& what, const std::function<void()>& action);

  void check_peer_received(std::size_t count);
  void check_peer_received_to_end();

  /// A completion that logs its outcome, as a promise that already has its listener.
  Completion logged(const std::string& name);

  /// Logs the outcome of `future`.
  template <class T>
  void watch(const std::string& name, const Future<T>& future) {
    future.add_listener([this, name](const Result<T>& result) {
      logged(name).finish(result ? Result<void>() : failure(result.error()));
    });
  }

  /// Logs the outcome of `operation`, but not before that returns.
  void watch(const std::string& name, const std::function<void(Completion)>& operation);

  /// Each watches a write to a channel or a context.
  template <class Target>
  void write(const std::string& name, Target& target, const std::string& text) {
    watch(name, [&](Completion done) { target.write(Bytes::copy_of(text), std::move(done)); });
  }
  template <class Target>
  void write_and_flush(const std::string& name, Target& target, const std::string& text) {
    watch(name,
          [&](Completion done) { target.write_and_flush(Bytes::copy_of(text), std::move(done)); });
  }

  /// The child's recorder `name`.
  [[nodiscard]] Context& context(std::string_view name) const {
    return child->pipeline().context(name);
  }

  /// Keeps the errors that scenarios provoke off the terminal.
  LogCapture log;
  Trace trace;
  /// What has reached the sink.
  std::vector<std::string> reads;
  std::size_t bursts = 0;

  std::optional<ManualLoop> loop;
  std::optional<EventLoopGroup> boss;
  std::optional<Channel> child;
  /// Last, so that it closes first and no shutdown lingers for it.
  std::optional<Peer> peer;
};

/// For a trace that `Replay` matches through an option or `abort`: what Seine does without them.
using ReplayWithDefaults = Replay;

}  // namespace seine::test
