#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "seine/channel/context.hpp"

namespace seine {

namespace detail {
template <class Out, class Base>
class Encoding;
}

/// Collects what one call of `MessageEncoder::encode` makes. Borrowed for that call, and loop-only.
/// A failure to write a part goes to the completion.
class EncoderOutput {
 public:
  EncoderOutput(const EncoderOutput&) = delete;
  EncoderOutput& operator=(const EncoderOutput&) = delete;

  /// Appends a message, to be written when `encode` has returned.
  template <class T>
  void add(T&& message) {
    if (count_ < first_.size()) {
      first_[count_].emplace(std::forward<T>(message));
    } else {
      rest_.emplace_back(std::forward<T>(message));
    }
    ++count_;
  }

 private:
  template <class Out, class Base>
  friend class detail::Encoding;

  EncoderOutput() = default;
  void write(Context& ctx, Completion& done);

  std::size_t count_ = 0;
  /// So that the usual message needs no allocation.
  std::array<std::optional<Message>, 4> first_;
  std::vector<Message> rest_;
};

namespace detail {

/// What a `MessageDecoder` has made that a pause keeps back, and what must not overtake that.
class DecoderBacklog {
 public:
  void note_read() noexcept { burst_read_ = true; }

  template <class T>
  void emit(Context& ctx, T&& message) {
    burst_emitted_ = true;
    if (!held_.empty() || ctx.is_reading_paused() || ctx.has_failed()) [[unlikely]] {
      return hold(ctx, Kind::message, std::forward<T>(message));
    }
    ctx.fire_channel_read(std::forward<T>(message));
  }

  /// Deals with the exception being handled.
  [[gnu::cold]] void raise(Context& ctx);
  void pass_event(Context& ctx, Message event);
  void end_burst(Context& ctx);
  void release(Context& ctx);
  void drop() noexcept;

 private:
  enum class Kind { message, event, error };

  struct Held {
    Kind kind;
    Message value;
  };

  void hold(Context& ctx, Kind kind, Message value);

  /// Those before `next_` have been passed on.
  std::vector<Held> held_;
  std::size_t next_ = 0;
  bool releasing_ = false;
  bool burst_read_ = false;
  bool burst_emitted_ = false;
};

template <class In, class Base>
class Decoding : public Base {
 public:
  void channel_read(Context& ctx, In message) final {
    backlog_.note_read();
    try {
      decode(ctx, std::move(message));
    } catch (...) {
      backlog_.raise(ctx);
    }
  }

  void channel_read_complete(Context& ctx) override { backlog_.end_burst(ctx); }

  void channel_reading_resumed(Context& ctx) override {
    // Later handlers hold older input.
    ctx.fire_channel_reading_resumed();
    backlog_.release(ctx);
  }

  void user_event_triggered(Context& ctx, Message event) override {
    backlog_.pass_event(ctx, std::move(event));
  }

  void channel_inactive(Context& ctx) override {
    backlog_.drop();
    ctx.fire_channel_inactive();
  }

  void handler_removed(Context& ctx) override { backlog_.release(ctx); }

 protected:
  /// Emits what `message` stands for: nothing, one message or many.
  virtual void decode(Context& ctx, In message) = 0;

  /// Passes a message on: at once, or after a pause.
  template <class T>
  void emit(Context& ctx, T&& message) {
    backlog_.emit(ctx, std::forward<T>(message));
  }

 private:
  DecoderBacklog backlog_;
};

template <class Out, class Base>
class Encoding : public Base {
 public:
  void write(Context& ctx, Out message, Completion&& done) final {
    EncoderOutput output;
    encode(ctx, std::move(message), output);
    output.write(ctx, done);
  }

 protected:
  /// Adds to `output` what stands for `message`: nothing, one message or many.
  virtual void encode(Context& ctx, Out message, EncoderOutput& output) = 0;
};

}  // namespace detail

/// The base of handlers that turn each inbound `In` into any number of messages.
///
///     struct NumberDecoder : MessageDecoder<Bytes> {
///       using Emits = Types<int>;
///       void decode(Context& ctx, Bytes line) override {
///         if (!line.empty()) emit(ctx, std::stoi(std::string(line.view())));
///       }
///     };
///
/// What it emits during a `ReadPause` waits for the end of that, or for its removal, and is dropped
/// at a close. A throw from `decode` is raised as `Errc::decoder_error`, behind what was emitted
/// before. With `auto_read` off, a burst that gave no message asks for another read.
///
/// A subclass that overrides another callback calls this class's version in place of passing the
/// event on. Loop-only. Its pipeline owns it.
template <class In>
class MessageDecoder : public detail::Decoding<In, InboundHandler<In>> {};

/// The base of handlers that turn each outbound `Out` into any number of messages.
///
///     struct NumberEncoder : MessageEncoder<int> {
///       void encode(Context&, int number, EncoderOutput& output) override {
///         output.add(Bytes::copy_of(std::to_string(number)));
///       }
///     };
///
/// The output is written when `encode` returns, so a throw fails the write and sends none of it.
/// The write's completion waits for every part and gets the first failure. With no output, it
/// succeeds at once. Loop-only. Its pipeline owns it.
template <class Out>
class MessageEncoder : public detail::Encoding<Out, OutboundHandler<Out>> {};

/// A `MessageDecoder<In>` and a `MessageEncoder<Out>` in one handler, so that they can share state.
///
///     struct NumberCodec : MessageCodec<Bytes, int> {
///       void decode(Context& ctx, Bytes line) override;
///       void encode(Context& ctx, int number, EncoderOutput& output) override;
///     };
///
/// A throw from either function does what it does there. Loop-only. Its pipeline owns it.
template <class In, class Out>
class MessageCodec : public detail::Encoding<Out, detail::Decoding<In, DuplexHandler<In, Out>>> {};

}  // namespace seine
