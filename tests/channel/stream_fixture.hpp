#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "support/backend_test.hpp"
#include "support/log_capture.hpp"
#include "support/peer.hpp"

namespace seine::test::stream {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::size_t kib = 1024;

/// More than the fixture's sockets hold, and too little to stop an accepted channel's reading.
constexpr std::size_t jam = 768 * kib;

inline Bytes bytes(std::string_view text) { return Bytes::copy_of(text); }
inline Bytes filler(std::size_t size) { return bytes(std::string(size, 'x')); }

/// What a connection's last handler has seen, and what it does then.
struct Record {
  std::vector<std::string> events;
  std::string received;
  std::vector<std::size_t> read_sizes;
  std::vector<Error> errors;
  std::map<std::string, Error> failures;

  /// Keep errors and user events from the tail.
  bool swallows = false;
  std::function<void(Context&, Bytes)> on_read;
  std::function<void(Context&, const std::string& event)> on_event;
};

class Recorder final : public InboundHandler<Bytes> {
 public:
  explicit Recorder(Record& record) : record_(record) {}

  void channel_read(Context& ctx, Bytes data) override;
  void user_event_triggered(Context& ctx, Message event) override;
  void exception_caught(Context& ctx, const Error& error) override;
  void close(Context& ctx, Completion&& done) override;

  void handler_added(Context& ctx) override { note(ctx, "added"); }
  void handler_removed(Context& ctx) override { note(ctx, "removed"); }
  void channel_registered(Context& ctx) override { note(ctx, "registered"); }
  void channel_active(Context& ctx) override { note(ctx, "active"); }
  void channel_read_complete(Context& ctx) override { note(ctx, "read_complete"); }
  void channel_reading_resumed(Context& ctx) override { note(ctx, "resumed"); }
  void channel_inactive(Context& ctx) override { note(ctx, "inactive"); }
  void channel_unregistered(Context& ctx) override { note(ctx, "unregistered"); }
  void channel_writability_changed(Context& ctx) override {
    note(ctx, ctx.is_writable() ? "writable" : "unwritable");
  }

 private:
  void note(Context& ctx, const std::string& event);

  Record& record_;
};

struct Echo final : InboundHandler<Bytes> {
  void channel_read(Context& ctx, Bytes data) override { ctx.write(std::move(data)); }
};

/// Writes a string in two parts: its length, and its text.
struct TwoPartEncoder final : OutboundHandler<std::string> {
  static std::string header(std::string_view text) { return std::to_string(text.size()) + ':'; }

  void write(Context& ctx, std::string text, Completion&& done) override {
    ctx.write(bytes(header(text)), done.split());
    ctx.write(bytes(text), std::move(done));
  }
};

/// Keeps what is written until it is flushed, as TLS does.
class HoldUntilFlush final : public OutboundHandler<Bytes> {
 public:
  void write(Context& ctx, Bytes data, Completion&& done) override;
  void flush(Context& ctx) override;

 private:
  std::deque<std::pair<Bytes, Completion>> held_;
};

struct Connection {
  Channel channel;
  Peer peer;
};

/// A loop on the test's thread, and connections with small socket buffers to plain peers.
class StreamTest : public BackendTest, protected Record {
 protected:
  void SetUp() override;
  void TearDown() override;

  ManualLoop& loop() { return *loop_; }

  /// An accepted channel and a client. A `Recorder` follows what `initializer` adds. `accept` drops
  /// the events of the start.
  Connection accept(const ChannelOptions& options = {}, const Initializer& initializer = {});
  Connection connect(ChannelOptions options = {}, const Initializer& initializer = {});

  /// An accepted channel that has only the handlers of `initializer`, on any loop.
  Connection accept_on(const EventLoop& target, ChannelOptions options,
                       const Initializer& initializer);

  /// A completion that adds `name`, or `name failed`, to the events.
  Completion note(const std::string& name);
  [[nodiscard]] std::optional<Error> failure_of(const std::string& name) const;

  [[nodiscard]] std::ptrdiff_t count(const std::string& event) const;
  void await(const std::string& event);
  void until(const std::function<bool()>& condition) { drive_until(loop(), condition); }

  /// Runs the loop briefly, and says whether it slept for most of that.
  bool rests();

  /// Whether another connection on the same loop gets its echo.
  bool serves_others();

  /// Runs `action` on another thread, while the loop stands still.
  static void off_loop(const std::function<void()>& action);

  /// Sends a byte, and says whether the other end's socket has gone.
  static bool is_cut_off(Peer& peer);

  LogCapture logged;

 private:
  std::optional<ManualLoop> loop_;
};

}  // namespace seine::test::stream
