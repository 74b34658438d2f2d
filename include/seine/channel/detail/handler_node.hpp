#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <span>
#include <typeinfo>
#include <utility>

#include "seine/channel/context.hpp"

namespace seine::detail {

/// Stands for the class in an `add_last` that names none, so that the error can say so.
class Unstated : public Handler {};

using MessageTypes = std::span<const MessageType* const>;

/// What is known about a handler class at compile time.
struct HandlerType {
  const std::type_info& info;
  std::uint32_t events;
  /// Null if it takes no messages in that direction.
  ReadHop read;
  WriteHop write;
  void (*destroy)(Context*) noexcept;
  /// A null element stands for `Message`.
  MessageTypes reads;
  std::optional<MessageTypes> emits;
};

template <class T>
constexpr bool is_any_message = std::is_same_v<std::decay_t<T>, Message>;

template <class... T>
constexpr std::array<const MessageType*, sizeof...(T)> type_table{
    (is_any_message<T> ? nullptr : message_type<std::decay_t<T>>)...};

template <class... T>
constexpr MessageTypes message_types(Types<T...> /*list*/) {
  return type_table<T...>;
}

template <class H>
struct TypesOf {
  using In = Types<>;
  using Out = Types<>;
};

template <class H>
  requires requires { typename H::InboundTypes; }
struct TypesOf<H> {
  using In = typename H::InboundTypes;
  using Out = typename H::OutboundTypes;
};

template <class Member>
constexpr bool is_member_of_handler = false;
template <class Signature>
constexpr bool is_member_of_handler<Signature Handler::*> = true;

/// A pointer to a member that `Handler` itself declares.
template <class Member>
concept OfHandler = is_member_of_handler<Member>;

/// A callback that is private or overloaded counts as overridden.
template <class H>
constexpr std::uint32_t overridden_events() {
  const auto unless = [](bool inherited, Event event) { return inherited ? 0 : bit(event); };
  // clang-format off
  return
    unless(requires { { &H::channel_registered } -> OfHandler; }, Event::registered) |
    unless(requires { { &H::channel_active } -> OfHandler; }, Event::active) |
    unless(requires { { &H::channel_read_complete } -> OfHandler; }, Event::read_complete) |
    unless(requires { { &H::channel_reading_resumed } -> OfHandler; }, Event::reading_resumed) |
    unless(requires { { &H::channel_input_ended } -> OfHandler; }, Event::input_ended) |
    unless(requires { { &H::channel_writability_changed } -> OfHandler; }, Event::writability_changed) |
    unless(requires { { &H::user_event_triggered } -> OfHandler; }, Event::user_event) |
    unless(requires { { &H::exception_caught } -> OfHandler; }, Event::exception) |
    unless(requires { { &H::channel_inactive } -> OfHandler; }, Event::inactive) |
    unless(requires { { &H::channel_unregistered } -> OfHandler; }, Event::unregistered) |
    unless(requires { { &H::bind } -> OfHandler; }, Event::bind) |
    unless(requires { { &H::connect } -> OfHandler; }, Event::connect) |
    unless(requires { { &H::read } -> OfHandler; }, Event::read_request) |
    unless(requires { { &H::flush } -> OfHandler; }, Event::flush) |
    unless(requires { { &H::shutdown_output } -> OfHandler; }, Event::shutdown_output) |
    unless(requires { { &H::close } -> OfHandler; }, Event::close) |
    unless(requires { { &H::finish_output } -> OfHandler; }, Event::finish_output) |
    unless(std::is_same_v<typename TypesOf<H>::In, Types<>>, Event::channel_read) |
    unless(std::is_same_v<typename TypesOf<H>::Out, Types<>>, Event::write);
  // clang-format on
}

/// The cast asks for the exact signature. The call checks access, which GCC leaves out of a cast
/// that picks an overload.
template <class H, class T>
concept HasPublicRead = requires(H& handler, Context& ctx, T message) {
  static_cast<void (H::*)(Context&, T)>(&H::channel_read);
  handler.channel_read(ctx, std::move(message));
};

template <class H, class T>
concept HasPublicWrite = requires(H& handler, Context& ctx, T message, Completion done) {
  static_cast<void (H::*)(Context&, T, Completion&&)>(&H::write);
  handler.write(ctx, std::move(message), std::move(done));
};

/// The memory of a handler, until `release`. A carried channel's comes from the pool, since such
/// channels come and go with each request. For the others, the pool's sizes would waste too much.
class NodeMemory {
 public:
  NodeMemory(std::size_t size, std::size_t alignment, bool is_carried);
  NodeMemory(void* start, std::size_t alignment, bool is_pooled) noexcept
      : start_(start), alignment_(alignment), is_pooled_(is_pooled) {}
  NodeMemory(const NodeMemory&) = delete;
  NodeMemory& operator=(const NodeMemory&) = delete;
  ~NodeMemory() {
    if (start_) free();
  }

  [[nodiscard]] void* start() const noexcept { return start_; }

  /// Says whether it is pooled.
  bool release() noexcept {
    start_ = nullptr;
    return is_pooled_;
  }

 private:
  void free() noexcept;

  void* start_;
  std::size_t alignment_;
  bool is_pooled_;
};

/// A handler and its context in one allocation. The class is known here, so the handler's message
/// callbacks are inlined into the functions that a hop calls.
template <class H>
class HandlerNode final : public Context {
  static_assert(std::derived_from<H, Handler>,
                "a handler must derive publicly from seine::Handler");
  static_assert(!std::is_abstract_v<H>,
                "this handler lacks a channel_read or write for a type that it declares");

 public:
  template <class... Args>
  explicit HandlerNode(std::in_place_t /*tag*/, Args&&... arguments)
      : Context(type), instance(std::forward<Args>(arguments)...) {
    handler_ = &instance;
  }

  template <class... Args>
  static HandlerNode* make(bool is_carried, Args&&... arguments) {
    NodeMemory memory(sizeof(HandlerNode), alignof(HandlerNode), is_carried);
    auto* node =
        ::new (memory.start()) HandlerNode(std::in_place, std::forward<Args>(arguments)...);
    node->pooled_ = memory.release();
    return node;
  }

  H instance;

 private:
  using In = typename TypesOf<H>::In;
  using Out = typename TypesOf<H>::Out;

  static constexpr std::uint32_t events = overridden_events<H>();

  template <class T>
  static bool matches(MessageRef message) noexcept {
    return is_any_message<T> || message.type == message_type<std::decay_t<T>>;
  }

  template <class T>
  static decltype(auto) unwrap(MessageRef message) {
    if constexpr (is_any_message<T>) {
      return Message(message);
    } else {
      return std::move(*static_cast<std::decay_t<T>*>(message.value));
    }
  }

  template <class T>
  [[gnu::always_inline]] void read_as(MessageRef message) noexcept {
    const RunningHandler running(this);
    assume_thread();
    try {
      if constexpr (HasPublicRead<H, T>) {
        instance.H::channel_read(*this, unwrap<T>(message));
      } else {
        static_cast<Reads<T>&>(instance).channel_read(*this, unwrap<T>(message));
      }
    } catch (...) {
      catch_exception();
    }
  }

  template <class T>
  [[gnu::always_inline]] void write_as(MessageRef message, Completion& done) noexcept {
    const RunningHandler running(this);
    ++state_->write_depth;
    try {
      if constexpr ((events & bit(Event::flush)) != 0) {
        // It may keep the message until it is flushed.
        unflushed_ = true;
        state_->mark_unflushed();
      }
      assume_thread();
      if constexpr (HasPublicWrite<H, T>) {
        instance.H::write(*this, unwrap<T>(message), std::move(done));
      } else {
        static_cast<Writes<T>&>(instance).write(*this, unwrap<T>(message), std::move(done));
      }
    } catch (...) {
      fail_operation(done);
    }
    if (--state_->write_depth == 0 && state_->writes_need_finishing) [[unlikely]] {
      state_->finish_writes();
    }
  }

  // Each type has a function of its own where there are several, so that a message which passes by
  // pays for the registers of none.

  template <class T>
  [[gnu::noinline]] void read_apart(void* value, const MessageType* kind) noexcept {
    read_as<T>({value, kind});
  }

  template <class T>
  [[gnu::noinline]] void write_apart(void* value, const MessageType* kind,
                                     Completion& done) noexcept {
    write_as<T>({value, kind}, done);
  }

  template <class... T>
  [[gnu::always_inline]] void read_any(Types<T...> /*list*/, MessageRef message) noexcept {
    const auto [value, kind] = message;
    if constexpr (sizeof...(T) == 1) {
      if (matches<T...>(message)) [[likely]] {
        return read_as<T...>(message);
      }
    } else if (((matches<T>(message) && (read_apart<T>(value, kind), true)) || ...)) {
      return;
    }
    pass_read(message);
  }

  template <class... T>
  [[gnu::always_inline]] void write_any(Types<T...> /*list*/, MessageRef message,
                                        Completion& done) noexcept {
    const auto [value, kind] = message;
    if constexpr (sizeof...(T) == 1) {
      if (matches<T...>(message)) [[likely]] {
        return write_as<T...>(message, done);
      }
    } else if (((matches<T>(message) && (write_apart<T>(value, kind, done), true)) || ...)) {
      return;
    }
    pass_write(message, done);
  }

  static void read_hop(Hop& hop, void* value, const MessageType* kind) noexcept {
    static_cast<HandlerNode&>(hop).read_any(In{}, {value, kind});
  }

  static void write_hop(Hop& hop, void* value, const MessageType* kind, Completion& done) noexcept {
    static_cast<HandlerNode&>(hop).write_any(Out{}, {value, kind}, done);
  }

  static void destroy(Context* ctx) noexcept {
    auto* node = static_cast<HandlerNode*>(ctx);
    const NodeMemory memory(node, alignof(HandlerNode), node->pooled_);
    node->~HandlerNode();
  }

  static constexpr std::optional<MessageTypes> emitted_types() {
    if constexpr (requires { typename H::Emits; }) return message_types(typename H::Emits{});
    return std::nullopt;
  }

  static constexpr HandlerType type{
      .info = typeid(H),
      .events = events,
      .read = (events & bit(Event::channel_read)) != 0 ? &read_hop : nullptr,
      .write = (events & bit(Event::write)) != 0 ? &write_hop : nullptr,
      .destroy = &destroy,
      .reads = message_types(In{}),
      .emits = emitted_types()};
};

}  // namespace seine::detail
