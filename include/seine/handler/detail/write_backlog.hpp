#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "seine/channel/context.hpp"

namespace seine::detail {

/// The writes that a handler lets out bit by bit, and all that holding them entails: they keep
/// their order, count against the channel's limits, keep it open, and go before its close.
///
/// Any call on the context may come back here, so the state is whole before each, and no reference
/// to an entry is used after one.
class WriteBacklog {
 public:
  WriteBacklog(const WriteBacklog&) = delete;
  WriteBacklog& operator=(const WriteBacklog&) = delete;

 protected:
  /// What `close_timeout` bounds while a close waits here.
  enum class CloseBound : std::uint8_t { whole_wait, stalled_peer };
  enum class Ending : std::uint8_t { shutdown_output, close };

  /// What an entry counts besides its bytes. One that may keep a file open counts more, so that the
  /// channel's limits bound those too.
  static constexpr std::size_t message_overhead = 96;
  static constexpr std::size_t source_overhead = 4096;

  explicit WriteBacklog(CloseBound bound) : bound_(bound) {}
  virtual ~WriteBacklog() = default;

  /// Passes on the oldest write or a part of it, or gives false and sees to it that `wake` follows.
  virtual bool release_front(Context& ctx) = 0;

  void attach(Context& ctx);
  void on_flush();
  void on_ending(Ending ending, Completion&& done);

  /// Fails all that is held if the channel is closing, and otherwise passes it on.
  void detach();

  /// Whether a write may go past, and would overtake nothing.
  [[nodiscard]] bool is_clear() const noexcept {
    return held_.empty() && endings_.empty() && !failure_;
  }

  [[nodiscard]] bool is_holding() const noexcept { return !held_.empty(); }

  /// What was passed on from here and is not yet sent, with its overhead.
  [[nodiscard]] std::uint64_t in_flight() const noexcept { return released_ - settled_; }

  /// Queues a write, or fails it and gives false.
  bool hold(Message message, Completion&& done, std::size_t overhead);

  [[nodiscard]] Message& front() noexcept { return held_.front().message; }

  /// Writes `part` of the oldest write, which stays. `freed` of its bytes are no longer held.
  void pass_part(Message part, std::size_t freed);

  /// Ends the oldest write with `rest`, which may be empty.
  void pass_last(Message rest);

  void pass_front() { pass_last(std::move(front())); }
  void pass_all();

  void wake(Duration delay = {});

  /// Wakes when something in flight has been sent.
  void await_progress() noexcept { awaits_progress_ = true; }

  /// Raises `error`, fails all that is held with it, and closes, since the stream has a gap.
  void fail(const Error& error);

  /// The bytes that a message puts on the wire.
  static std::uint64_t length_of(const Message& message) noexcept;

 private:
  struct Held {
    Message message;
    Completion done;
    std::size_t weight;
  };

  /// A timer that can tell whether the peer has taken nothing since it was started.
  struct PeerWatch {
    Timer timer;
    Duration period;
    std::optional<std::uint64_t> stuck_at;
  };

  void pump();
  void send(Message piece, Completion done, bool is_part);
  void let_go(std::size_t bytes);
  std::deque<Held> take_all();
  void finish_if_empty();
  void update_reading();

  void start(PeerWatch& watch, Duration period);
  [[nodiscard]] std::optional<std::uint64_t> progress() const;
  [[nodiscard]] bool has_stalled(PeerWatch& watch);
  void check_close();
  void check_stall();
  void give_up(const Error& error);

  Context* ctx_ = nullptr;
  std::deque<Held> held_;
  /// How many of them have been flushed.
  std::size_t flushed_ = 0;
  std::size_t held_bytes_ = 0;
  std::size_t stop_reading_above_ = SIZE_MAX;
  std::uint64_t released_ = 0;
  std::uint64_t settled_ = 0;
  std::vector<std::pair<Ending, Completion>> endings_;
  std::size_t unfinished_endings_ = 0;
  /// Why a part could not be sent, until the next `pump` acts on it.
  std::optional<Error> broken_;
  std::optional<Error> failure_;
  OpenHold open_;
  ReadPause pause_;
  Timer turn_;
  PeerWatch close_watch_;
  PeerWatch stall_watch_;
  CloseBound bound_;
  bool pumping_ = false;
  bool awaits_progress_ = false;
  bool output_shut_ = false;
};

/// Joins a `WriteBacklog` to the handler base `Base`.
template <class Base>
class BackloggedHandler : public Base, protected WriteBacklog {
 public:
  using Emits = Types<>;

  void flush(Context& /*ctx*/) override { on_flush(); }

  void shutdown_output(Context& /*ctx*/, Completion&& done) final {
    on_ending(Ending::shutdown_output, std::move(done));
  }

  void close(Context& /*ctx*/, Completion&& done) final {
    on_ending(Ending::close, std::move(done));
  }

  void channel_inactive(Context& ctx) final {
    detach();
    ctx.fire_channel_inactive();
  }

 protected:
  explicit BackloggedHandler(CloseBound bound) : WriteBacklog(bound) {}
};

}  // namespace seine::detail
