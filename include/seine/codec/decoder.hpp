#pragma once

#include <cstddef>
#include <utility>

#include "seine/buffer/buffer.hpp"
#include "seine/channel/context.hpp"

namespace seine {

/// The base of handlers that turn a stream of bytes into messages.
///
///     struct NumberDecoder : Decoder {
///       void decode(Context& ctx, Bytes& input) override {
///         if (input.size() >= 4) emit(ctx, input.read<std::uint32_t>());
///       }
///     };
///
/// It joins what arrives to what is unread, and calls `decode` for as long as that consumes bytes
/// and reading is not paused. A throw from `decode` is raised as `Errc::decoder_error`, and leaves
/// the unread bytes for the next input. On removal, unread bytes go on to the next handler.
///
/// A subclass that overrides another callback calls this class's version in place of passing the
/// event on. Loop-only. Its pipeline owns it.
class Decoder : public InboundHandler<Bytes> {
 public:
  /// 16 MiB.
  static constexpr std::size_t default_max_unread = std::size_t{16} << 20;

  /// `decode` sees at most `max_unread` bytes. If it consumes none of that many, they are dropped
  /// and `Errc::frame_too_long` is raised. Throws `Errc::invalid_option` for zero.
  explicit Decoder(std::size_t max_unread = default_max_unread);

  /// When on, each read gives at most one message, so that the next handler can swap the decoder.
  /// It gives more only to keep what is unread below `max_unread` and `default_max_unread`.
  void set_single_decode(bool on) noexcept {
    single_decode_ = on;
    must_return_ = true;
  }

  void channel_read(Context& ctx, Bytes data) final;
  void handler_removed(Context& ctx) final;
  void channel_read_complete(Context& ctx) override;
  void channel_reading_resumed(Context& ctx) override;
  void user_event_triggered(Context& ctx, Message event) override;
  void channel_inactive(Context& ctx) override;

 protected:
  /// Consumes one message from the front of `input` and emits it, or consumes nothing to wait for
  /// more. See `may_go_on` for several. `input` is empty only after `decode_again`.
  virtual void decode(Context& ctx, Bytes& input) = 0;

  /// Called once at the end of the input, with what `decode` left, even if that is nothing. By
  /// default, it raises `Errc::truncated_frame` if bytes are left and this side did not close
  /// first.
  virtual void decode_last(Context& ctx, Bytes& input);

  /// Stands in for `handler_removed`. It comes after any `decode` in progress has returned.
  virtual void decoder_removed(Context& /*ctx*/) {}

  /// Passes a message on, at once. To report bad input and go on, use `ctx.fire_exception_caught`.
  template <class T>
  void emit(Context& ctx, T&& message) {
    emitted_ = true;
    ctx.fire_channel_read(std::forward<T>(message));
  }

  /// After an `emit`: whether `decode` may go on to the next message without returning first, which
  /// saves a few nanoseconds.
  ///
  ///     do emit(ctx, input.take(16)); while (input.size() >= 16 && may_go_on(ctx));
  [[nodiscard]] bool may_go_on(const Context& ctx) const noexcept {
    return !must_return_ && !ctx.state_->failed &&
           ctx.state_->pauses.load(std::memory_order_relaxed) == 0;
  }

  /// Has `decode` called once more, as soon as reading is not paused, even if no input is left.
  /// That call may emit without consuming. It is for bytes that stand for several messages.
  void decode_again() noexcept { call_due_ = true; }

 private:
  void run(Context& ctx);
  void decode_unread(Context& ctx);
  void decode_within_limit(Context& ctx, bool was_due);
  void enforce_boundary(Context& ctx);
  void end_input(Context& ctx);
  void finish_removal(Context& ctx);
  void pass_held_events(Context& ctx);

  Bytes unread_;
  /// Input that arrived from inside `decode`.
  Buffer reentered_;
  std::size_t max_unread_;
  bool single_decode_ = false;
  bool decoding_ = false;
  bool call_due_ = false;
  /// The current call of `decode` has to end after its message, for a reason of this handler's.
  bool must_return_ = false;
  /// An `InputBoundary` came from inside `decode`.
  bool at_boundary_ = false;
  /// By the current call of `decode`, and since the burst began.
  bool emitted_ = false;
  bool burst_emitted_ = false;
  bool burst_read_ = false;
  bool held_by_pause_ = false;
  bool end_pending_ = false;
  bool ended_ = false;
  /// The events that end the input, while they wait behind messages that a pause holds back.
  bool shutdown_held_ = false;
  bool read_complete_held_ = false;
};

/// A `Decoder` that also has `void write(Context&, T message, Completion&& done)` for each `T` of
/// `Out`, for a protocol whose two directions share state.
///
///     struct SessionCodec : Codec<Reply> {
///       void decode(Context& ctx, Bytes& input) override;
///       void write(Context& ctx, Reply reply, Completion&& done) override;
///     };
///
/// A throw from `write` fails its completion. Loop-only. Its pipeline owns it.
template <class... Out>
class Codec : public Decoder, public detail::Writes<Out>... {
 public:
  /// The types that it writes, by which a pipeline routes messages.
  using OutboundTypes = Types<Out...>;
  /// Takes `max_unread`, as `Decoder` does.
  using Decoder::Decoder;
};

}  // namespace seine
