#pragma once

#include "seine/base/address.hpp"
#include "seine/base/error.hpp"
#include "seine/channel/completion.hpp"
#include "seine/channel/message.hpp"

namespace seine {

class Context;

/// A list of message types.
template <class... T>
struct Types {};

/// A stage of a pipeline. Derive from it for events alone, and from `InboundHandler`,
/// `OutboundHandler` or `DuplexHandler` for messages too.
///
/// Each callback passes its event on, and one that is not overridden is skipped at no cost. A throw
/// from an inbound callback, `flush` or `read` goes to this handler's `exception_caught`. A throw
/// from another outbound one fails its completion.
///
/// A handler may declare `using Emits = Types<...>`: all the types that it passes towards the tail
/// besides those that it got. Then Seine can prove more often that a later handler is misplaced.
///
/// Loop-only. Its pipeline owns it, and calls and destroys it on the channel's loop.
class Handler {
 public:
  /// It has no context until `handler_added`.
  Handler() = default;
  Handler(const Handler&) = delete;
  Handler& operator=(const Handler&) = delete;
  virtual ~Handler() = default;

  /// The first call that it gets.
  virtual void handler_added(Context& /*ctx*/) {}
  /// The last call that it gets, on its removal or after the channel's close.
  virtual void handler_removed(Context& /*ctx*/) {}

  // Inbound events, from head to tail.

  /// The channel has joined its loop. A new socket is not yet bound or connected.
  virtual void channel_registered(Context& ctx);
  /// The channel is connected, or a listener is bound.
  virtual void channel_active(Context& ctx);
  /// A burst of reads is over.
  virtual void channel_read_complete(Context& ctx);
  /// The last `ReadPause` has gone. A handler that held messages back passes them on now.
  virtual void channel_reading_resumed(Context& ctx);
  /// The transport has no more input, since the peer has finished or reading has failed. This is
  /// for a handler that carries a stream with an end of its own, as TLS does: it may put the event
  /// off, change its outcome, or fire it earlier. The channel acts on the first that reaches the
  /// tail. Other handlers wait for what follows from that: `InputShutdown` or `channel_inactive`.
  virtual void channel_input_ended(Context& ctx, const Result<void>& outcome);
  /// `is_writable` has changed. Ask it, since it may have changed again.
  virtual void channel_writability_changed(Context& ctx);
  /// Any other news, such as `InputShutdown` or an `IdleEvent`. Pass on what is not for this
  /// handler.
  virtual void user_event_triggered(Context& ctx, Message event);
  /// Something has failed. An error that reaches the tail is logged, and closes a connection.
  virtual void exception_caught(Context& ctx, const Error& error);
  /// A channel that was active has closed; see `Channel::close_reason`.
  virtual void channel_inactive(Context& ctx);
  /// The channel has left its loop. The removal of the handlers follows.
  virtual void channel_unregistered(Context& ctx);

  // Outbound operations, from tail to head.

  /// A request to bind to `local`, and for a listener to listen there.
  virtual void bind(Context& ctx, const Address& local, Completion&& done);
  /// A request to connect to `remote`.
  virtual void connect(Context& ctx, const Address& remote, Completion&& done);
  /// A request for more input.
  virtual void read(Context& ctx);
  /// A request to send what has been written. A handler that gathers writes passes them on first.
  virtual void flush(Context& ctx);
  /// A request to end this side's stream, behind what is queued.
  virtual void shutdown_output(Context& ctx, Completion&& done);
  /// A request to close. It also stands for `abort`, which goes on even if the handler does not
  /// pass it on.
  virtual void close(Context& ctx, Completion&& done);

  /// The last chance to write, as for a trailer. It comes once, when the output of an active
  /// channel is about to end for any reason but an abort, also where `close` is bypassed. Each
  /// handler gets it in turn, from tail to head, with a flush between; it is not passed on.
  virtual void finish_output(Context& /*ctx*/) {}
};

namespace detail {

template <class T>
constexpr bool check_message_type() {
  using Value = std::decay_t<T>;
  static_assert(
      (std::is_same_v<T, Value> || std::is_same_v<T, Value&&>) && !std::is_same_v<Value, Buffer>,
      "name a message type as T or T&&, and Bytes in place of Buffer");
  return true;
}

template <class T>
class Reads {
  static_assert(check_message_type<T>());

 public:
  virtual void channel_read(Context& ctx, T message) = 0;

 protected:
  ~Reads() = default;
};

template <class T>
class Writes {
  static_assert(check_message_type<T>());

 public:
  virtual void write(Context& ctx, T message, Completion&& done) = 0;

 protected:
  ~Writes() = default;
};

template <class In, class Out>
class TypedHandler;

template <class... In, class... Out>
class TypedHandler<Types<In...>, Types<Out...>>
    : public Handler, public Reads<In>..., public Writes<Out>... {
 public:
  using InboundTypes = Types<In...>;
  using OutboundTypes = Types<Out...>;
};

template <class T>
struct AsTypes : std::type_identity<Types<T>> {};
template <class... T>
struct AsTypes<Types<T...>> : std::type_identity<Types<T...>> {};

}  // namespace detail

/// A handler with `void channel_read(Context&, T message)` for each `T` of `In`. Other messages
/// pass it by. `Message` stands for any type, and goes last.
///
///     struct Echo : InboundHandler<Bytes> {
///       void channel_read(Context& ctx, Bytes data) override { ctx.write(std::move(data)); }
///     };
///
/// A `T` such as `http::Request&&` spares a large message a move. The object then stays the
/// sender's, and is valid only during the call. That works in all the lists of message types.
///
/// A throw from `channel_read` goes to its `exception_caught`. Loop-only. Its pipeline owns it.
template <class... In>
class InboundHandler : public detail::TypedHandler<Types<In...>, Types<>> {};

/// A handler with `void write(Context&, T message, Completion&& done)` for each `T` of `Out`.
///
///     struct TextEncoder : OutboundHandler<std::string> {
///       void write(Context& ctx, std::string text, Completion&& done) override {
///         ctx.write(Bytes::copy_of(text), std::move(done));
///       }
///     };
///
/// What one call writes stays together on the wire. A throw fails the completion. Loop-only. Its
/// pipeline owns it.
template <class... Out>
class OutboundHandler : public detail::TypedHandler<Types<>, Types<Out...>> {};

/// An `InboundHandler` and an `OutboundHandler` in one. `In` and `Out` are each a type or a
/// `Types<...>`. A throw does what it does there. Loop-only. Its pipeline owns it.
template <class In, class Out = In>
class DuplexHandler : public detail::TypedHandler<typename detail::AsTypes<In>::type,
                                                  typename detail::AsTypes<Out>::type> {};

}  // namespace seine
