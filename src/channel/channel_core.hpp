#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "channel/progress_watch.hpp"
#include "loop/loop_core.hpp"
#include "seine/channel/pipeline.hpp"

namespace seine::detail {

/// Fails with an error that names the first option that is out of range.
Result<void> validate(const ChannelOptions& options);

/// What all kinds of channel share: the life cycle, both ends of the pipeline, and flow control.
/// A kind adds the transport, through the virtual functions.
///
/// - The loop holds one reference from construction until the turn of the teardown ends. So no call
///   on the loop needs a reference of its own.
/// - Closing has three steps: `begin_close` refuses writes and drains; `finish_close` gives up the
///   transport and ends all futures and writes; a task then fires the last events and removes the
///   handlers. Any callback may close the channel, so code checks `closing` again after one.
///
/// Loop-only, but where it says otherwise.
class ChannelCore : public ChannelState, public LoopMember {
 public:
  ChannelCore(EventLoop loop, std::shared_ptr<const ChannelOptions> options);
  virtual ~ChannelCore();

  // Any thread.

  [[nodiscard]] const EventLoop& event_loop() const noexcept { return loop_; }
  [[nodiscard]] LoopCore& loop() const noexcept { return *core_of(loop_); }
  [[nodiscard]] Pipeline& pipeline() noexcept { return pipeline_; }
  [[nodiscard]] virtual ChannelCore* parent() const noexcept { return nullptr; }
  [[nodiscard]] bool is_open() const noexcept { return !closed_.load(); }
  [[nodiscard]] bool was_active() const noexcept {
    return activated_.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool auto_read() const noexcept {
    return auto_read_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] Address local_address() const noexcept { return was_active() ? local_ : Address(); }
  [[nodiscard]] Address remote_address() const noexcept {
    return was_active() ? remote_ : Address();
  }
  [[nodiscard]] std::optional<Error> close_reason() const;
  [[nodiscard]] Future<void> close_future();

  /// `pipeline of 127.0.0.1:51234`, for errors.
  [[nodiscard]] std::string describe() const;

  /// Whether a call on `Channel` may run now, and would overtake none from another thread.
  [[nodiscard]] bool can_run_inline() const noexcept {
    return loop().in_loop() && posted_calls_.load(std::memory_order_acquire) == 0;
  }

  /// Runs `call(*this, on_loop)` behind the calls that are on their way. If the loop has
  /// terminated, it runs here with false, and may do no more than end its completion.
  template <class Call>
  void run_in_order(Call call) {
    if (can_run_inline()) return call(*this, true);
    run_as_task(std::move(call));
  }

  /// The same, but never inline.
  template <class Call>
  void run_as_task(Call call) {
    Runnable task = [self = wrap<Channel>(*this), call = std::move(call)]() mutable {
      ChannelCore& core = core_of(self);
      core.posted_calls_.fetch_sub(1, std::memory_order_relaxed);
      core.survive([&] { call(core, core.loop().in_loop()); });
    };
    post_call(std::move(task));
  }

  void post_write(MessageRef message, Completion& done);
  ReadPause pause_reading();

  // Life cycle.

  /// Runs `initializer` and fires `channel_registered`. On failure the channel has closed.
  Result<void> initialize(const Initializer& initializer);

  /// Logs an error that no handler took, and closes a connection.
  virtual void fail(const Error& error);

  /// Flushes the pipeline and closes, without calling the handlers' `close`.
  void close_for(const Error& reason, Duration timeout);

  /// Makes the `close` that is about to travel the pipeline an abort.
  void begin_abort(const Error& reason) noexcept;
  void finish_abort();

  /// Closes now, without calling the handlers.
  void abort(const Error& reason) { finish_close(failure(reason)); }

  /// Runs a step of the channel's own work. One that runs out of memory may have lost bytes or be
  /// half done, so the channel is aborted, and `done` fails.
  template <class Step>
  void survive(Step step, Completion* done = nullptr) {
    try {
      step();
    } catch (const std::bad_alloc&) {
      abort_for_memory(done);
    }
  }

  /// For what a handler threw. No handler can mend a stream that has lost a part for want of
  /// memory, so that error counts as one that none has taken.
  void fail_if_out_of_memory(const Error& error) noexcept;

  /// See `Channel::drain`.
  virtual void drain(Duration timeout, Completion done);

  /// Closes through the pipeline, once no handler holds the channel open. It reads no more.
  void close_when_released();
  [[nodiscard]] bool closes_when_released() const noexcept { return close_when_released_; }

  /// Flushes the children that it carries, and then itself, ahead of a close or a shutdown.
  void flush_before_closing();

  /// Gives the handlers their `finish_output`, if that is due.
  void finish_output();

  [[nodiscard]] bool is_torn_down() const noexcept { return torn_down_; }
  void schedule_end_of_turn() {
    if (!scheduled_) join_turn_enders();
  }

  /// Has the removed handlers destroyed at the end of the turn, but for those that are pinned.
  void note_removal();

  /// Any thread.
  void destroy_unpinned_handlers() noexcept;

  // The head.

  virtual void bind(const Address& local, Completion& done);
  virtual void connect(const Address& remote, Completion& done);
  virtual void write(MessageRef message, Completion& done) = 0;
  virtual void shutdown_output(Completion& done);
  void flush();
  void request_read();
  void close(Completion& done);

  /// Flushes from the tail if anything was written since the last flush.
  void flush_if_due();

  /// Ends an operation, and raises a failure that nobody observes as an event.
  void complete(Completion& done, const Result<void>& outcome) noexcept;

  virtual Result<Descriptor> duplicate_socket();
  [[nodiscard]] virtual Result<PeerCredentials> peer_credentials() const;

  // The tail.

  virtual void take_unhandled(MessageRef message);

  /// Acts on the end of the input, the first time.
  void finish_input(const Error& reason);

  // Flow control and settings.

  void set_auto_read(bool on);
  void end_pause();
  OpenHold hold_open();
  void end_hold();
  [[nodiscard]] bool is_held_open() const noexcept { return rare_ && rare_->holds > 0; }
  [[nodiscard]] std::optional<TimePoint> reading_since() const noexcept;

  /// Sets a handler's `held` bytes to `count`, unless that is refused.
  Result<void> change_held_bytes(std::size_t& held, std::size_t count);
  [[nodiscard]] std::size_t pending_bytes() noexcept;
  [[nodiscard]] virtual std::uint64_t bytes_sent() const noexcept { return 0; }

  /// How many of the bytes sent the peer has yet to acknowledge, if the kernel tells.
  [[nodiscard]] virtual std::optional<std::size_t> bytes_in_flight() const { return 0; }

  [[nodiscard]] virtual std::uint64_t output_progress() const {
    return bytes_sent() - bytes_in_flight().value_or(0);
  }

  /// Whether a message of `size` bytes would pass `max_pending_bytes`, behind `ahead` more.
  [[nodiscard]] bool exceeds_cap(std::size_t size, std::size_t ahead = 0) noexcept;
  [[nodiscard]] std::size_t posted_bytes() const noexcept { return posted_bytes_.load(); }

  [[nodiscard]] bool has_output_ended() const noexcept { return output_ended_; }

  void break_output() noexcept { output_broken_ = true; }
  [[nodiscard]] bool is_output_broken() const noexcept { return output_broken_ || failed; }
  [[nodiscard]] bool is_input_broken() const noexcept { return input_broken_; }

  /// Whether the end of the peer's stream began the close, even if the last writes then failed.
  [[nodiscard]] bool closes_for_end_of_stream() const noexcept { return closes_for_end_; }

  /// The option `stop_reading_above`, or its default for this channel.
  [[nodiscard]] std::size_t stop_reading_mark() const noexcept;

  [[nodiscard]] const ChannelOptions& options() const noexcept { return *options_; }
  const std::shared_ptr<const ChannelOptions>& options_for_children();
  Result<void> configure(const ChannelOptions& changed);

  [[nodiscard]] void* find_attribute(const void* key) const noexcept;
  void store_attribute(const void* key, std::shared_ptr<void> value);

  /// The end that a `Stream` has met, for one that takes its place.
  enum class StreamEnd : std::uint8_t { none, clean, draining, broken };
  StreamEnd stream_end = StreamEnd::none;

 protected:
  /// What each queued piece and completion counts besides its bytes.
  static constexpr std::size_t entry_overhead = 96;

  /// A child's place among those that its parent carries, as a connection carries its streams.
  struct ChildLink : ListNode {
    explicit ChildLink(ChannelCore& channel) noexcept : child(channel) {}
    ChannelCore& child;
  };

  // What a kind of channel provides.

  /// The type of what its head reads, if there is only one.
  [[nodiscard]] virtual const MessageType* inbound_type() const noexcept = 0;

  /// Brings the transport in line with `wants_input`.
  virtual void update_reading() = 0;

  /// Starts sending all that is queued.
  virtual void flush_queue() {}

  /// Sends what is queued, and calls `finish_close` no later than `timeout` from now. It may be
  /// called again with a shorter time.
  virtual void drain_queue(Duration /*timeout*/) { finish_close({}); }

  /// Gives up the transport. `graceful` says that all was sent, and the peer should get no reset.
  virtual void close_transport(bool graceful) noexcept = 0;

  /// Fails the operations that the transport had not finished.
  virtual void fail_pending(const Error& /*error*/) noexcept {}

  /// The queue's bytes with their overhead, and its largest message. Both close the write window.
  [[nodiscard]] virtual std::size_t queued_bytes() noexcept { return 0; }
  [[nodiscard]] virtual std::size_t largest_queued() noexcept { return 0; }

  /// The part of `queued_bytes` that has been sent, and only waits for its completions to run.
  [[nodiscard]] virtual std::size_t settling_bytes() const noexcept { return 0; }

  /// Goes on with output that had to wait; see `defer_output`.
  virtual void resume_output() { update_writability(); }

  /// Goes on with input, at the end of a turn with a `defer_input` in it.
  virtual void resume_input() {}

  /// The bytes that are flushed and not sent.
  [[nodiscard]] virtual std::uint64_t unsent_bytes() const noexcept { return 0; }

  /// The handlers have gone.
  virtual void after_teardown() noexcept {}

  /// The parent that carries it has closed.
  virtual void lose_parent(const Error& /*reason*/) {}

  virtual Result<void> apply_options(const ChannelOptions& /*changed*/) { return {}; }

  // What it calls.

  /// For a child that `parent` carries, on the same loop. It calls `leave_parent` as it closes.
  void join_parent(ChannelCore& parent, ChildLink& link);
  void leave_parent(ChildLink& link) noexcept;

  /// Makes it active. It then fires `channel_active` itself.
  void set_addresses(const Address& local, const Address& remote);

  [[nodiscard]] bool wants_input() const noexcept {
    return read_requested_ && !input_ended_ && !transport_ended_ &&
           pauses.load(std::memory_order_relaxed) == 0;
  }

  /// Passes one message up, and says whether the burst may go on.
  template <class T>
  bool deliver(T&& message) {
    if (!auto_read()) read_requested_ = false;
    pipeline_.fire_channel_read(std::forward<T>(message));
    return after_delivery();
  }

  /// The peer has finished sending, or reading has failed.
  void end_input(const Error& reason);

  /// Closes if the input has ended and nothing keeps the channel open.
  void close_if_finished();

  /// Stops reading while too much is `unsent`, and closes if the peer then takes nothing. Decoders
  /// obey that pause too, or one read of small requests for large replies could overflow the queue.
  void update_slow_peer(std::size_t unsent) {
    // A writable channel is below the default mark.
    if (!rare_ && writable.load(std::memory_order_relaxed) && !options().stop_reading_above) return;
    if (unsent > 0 || is_reading_stopped()) review_slow_peer(unsent);
  }

  /// Aborts after `timeout`, unless an earlier deadline is set or the limit is lifted.
  void limit_drain(Duration timeout);
  void lift_drain_limit() noexcept;

  /// Sets `output_closing_`, and turns the channel unwritable for good, without an event.
  void close_output() noexcept;

  /// The cap leaves out the largest message, so it cannot refuse one that is alone.
  [[nodiscard]] bool takes_any_lone_message() const noexcept {
    return !rare_ && closes_on_overflow();
  }

  /// Whether `max_pending_bytes` refuses a write of `size` bytes.
  [[nodiscard]] bool refuses(std::size_t size) noexcept;
  Error overflow(Completion& done);

  /// The first is for after a write. The second may also turn the channel writable.
  void check_high_mark();
  void update_writability();

  /// What is left below the high mark beside `queued` bytes, or zero unless the channel is writable
  /// and has told its handlers so. If there is room, those two have nothing to do.
  [[nodiscard]] std::size_t publish_room(std::size_t queued) noexcept {
    const std::size_t high = options().high_water_mark;
    const std::size_t settled = queued + held_bytes();
    const std::size_t pending = settled + posted_bytes_.load();
    if (pending >= high || !reported_writable_ || !writable.load(std::memory_order_relaxed)) {
      return 0;
    }
    published_room_.store(high - settled, std::memory_order_relaxed);
    return high - pending;
  }

  /// Has `resume_output` called once no handler is inside `write`, or at the end of the turn.
  void defer_output(bool until_end_of_turn);

  void defer_input() {
    input_deferred_ = true;
    schedule_end_of_turn();
  }

  /// Does the deferred input and the automatic flush, ahead of the end of the turn.
  void catch_up();

  /// With success after a complete drain. A failure goes to the writes and to those who asked for
  /// the close, unless that was an abort.
  void finish_close(const Result<void>& outcome);

  /// Fails the `done` of each. A later one speaks for those before it, which may be parts of its
  /// message.
  template <class Queue>
  void fail_writes(Queue& writes, const Error& error) noexcept {
    bool unobserved = false;
    while (!writes.empty()) unobserved = !writes.pop_front().done.finish(failure(error));
    if (unobserved) raise_unobserved(error);
  }

  /// Fails the write, and the channel with it.
  void refuse_type(MessageRef message, Completion& done);
  void raise_unobserved(const Error& error) noexcept;
  void close_for_failure(const Error& error);
  void log_failure(const Error& error) const noexcept;

  /// `cause`, with the operation and the peer's address before it.
  [[nodiscard]] Error error_of(const char* operation, const Error& cause) const noexcept;
  [[nodiscard]] static Error error_of(const char* operation, const Address& address,
                                      const Error& cause) noexcept;

  /// Logs the error once, though the writes that it fails may also bring it to the tail.
  void abort_for_failure(const Error& error);

  [[nodiscard]] bool is_flush_due() const noexcept { return flush_due_; }
  [[nodiscard]] std::size_t held_bytes() const noexcept { return rare_ ? rare_->held_bytes : 0; }

  /// It came from a listener, or is carried by one that did.
  bool accepted_ = false;
  /// It serves many peers, so `close_on_overflow` would let one close it for all.
  bool survives_overflow_ = false;
  /// A handler can end the input before the transport does, or after.
  bool transport_ended_ = false;
  /// Writes are refused, though the queue may not have drained yet.
  bool output_closing_ = false;
  bool output_ended_ = false;

 private:
  friend struct ChannelState;

  /// For output that does not go at once.
  struct Deadlines {
    EssentialTimer drain;
    TimePoint drain_ends = TimePoint::max();
    std::optional<ProgressWatch> stall;
  };

  /// What most channels never need.
  struct Rare {
    std::vector<std::pair<const void*, std::shared_ptr<void>>> attributes;
    std::vector<Completion> close_waiters;
    TimePoint reading_since;
    std::size_t held_bytes = 0;
    std::size_t largest_held = 0;
    std::size_t holds = 0;
    /// Completions that wait in a task.
    std::size_t postponed = 0;
    ReadPause slow_peer_pause;
    std::unique_ptr<Deadlines> deadlines;
    IntrusiveList<ChildLink> children;
    std::shared_ptr<const ChannelOptions> options_for_children;
    /// The parts of the message being written that have failed.
    std::vector<std::pair<Completion, Error>> failed_parts;
  };

  void loop_closing() noexcept final;
  void loop_aborting() noexcept final;
  void end_of_turn() noexcept final;
  void tear_down() noexcept final;

  [[nodiscard]] bool wants_flush() const noexcept;
  void join_turn_enders();
  bool after_delivery();
  [[nodiscard]] bool is_reading_stopped() const noexcept { return rare_ && rare_->slow_peer_pause; }
  void review_slow_peer(std::size_t unsent);
  void cancel_stall_check() noexcept;
  Deadlines& deadlines();
  [[nodiscard]] bool has_children() const noexcept { return rare_ && !rare_->children.empty(); }
  [[nodiscard]] const Address& peer() const noexcept;
  void post_call(Runnable task);
  [[gnu::cold]] void abort_for_memory(Completion* done) noexcept;
  [[nodiscard]] bool is_finished() const noexcept;
  void begin_close(const Error& reason, Duration timeout);
  void let_go() noexcept;
  void complete_failed_parts() noexcept;
  [[nodiscard]] bool closes_on_overflow() const noexcept {
    return options().close_on_overflow && !survives_overflow_;
  }
  Rare& rare();

  bool read_requested_ = false;
  bool flush_due_ = false;
  bool flushing_ = false;
  bool scheduled_ = false;
  bool output_deferred_ = false;
  bool output_deferred_to_turn_ = false;
  bool input_deferred_ = false;
  /// The loop is shutting down, and it closes after its last child.
  bool waits_for_children_ = false;
  bool reported_writable_ = true;
  bool over_cap_ = false;
  /// A handler has let go of held bytes, and the next write is taken to be those.
  bool passes_held_on_ = false;
  bool input_ended_ = false;
  bool input_broken_ = false;
  bool closes_for_end_ = false;
  bool output_broken_ = false;
  bool aborting_ = false;
  bool close_reason_logged_ = false;
  bool raising_unobserved_ = false;
  bool torn_down_ = false;
  bool loop_lets_go_ = false;
  bool close_when_released_ = false;
  bool has_new_removals_ = false;
  /// A write is closing the channel.
  bool inside_write_ = false;
  std::uint8_t nested_failures_ = 0;
  std::atomic<bool> auto_read_;
  std::atomic<bool> activated_{false};
  std::atomic<bool> closed_{false};
  std::atomic<std::uint32_t> posted_calls_{0};
  /// Of a carried channel, while it is `scheduled_`.
  std::uint32_t turn_place_ = 0;

  Pipeline pipeline_{*this};
  const EventLoop loop_;
  std::shared_ptr<const ChannelOptions> options_;
  std::unique_ptr<Rare> rare_;

  /// Writes from other threads count from the moment that they are made, so those threads need
  /// these too. The room is what is left below the high mark without them.
  std::atomic<std::size_t> posted_bytes_{0};
  std::atomic<std::size_t> largest_posted_{0};
  std::atomic<std::size_t> published_room_;
  std::atomic<std::size_t> published_cap_;

  /// Made on demand, by any thread.
  std::atomic<Promise<void>*> close_promise_{nullptr};
  Error close_reason_ = Errc::closed_channel;
  Address local_;
  Address remote_;
};

}  // namespace seine::detail
