#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "seine/channel/detail/handler_node.hpp"

namespace seine {

/// A name for a handler, given before its constructor's arguments. It must be unique in the
/// pipeline.
struct Named {
  /// What `Pipeline::context` finds the handler by.
  std::string name;
};

/// A channel's handlers, from its head at the socket to its tail.
///
///     pipeline.add_last<LengthFieldDecoder>({.max_length = 4096});
///     pipeline.add_last<Session>(Named{"session"}, database);
///
/// It makes its handlers from the arguments given, and owns them. A change takes effect at once,
/// also for the event in flight. A name in use, or a context that is not in the pipeline, throws
/// `Errc::invalid_argument`. Adding to a channel whose handlers have gone throws
/// `Errc::closed_channel`. Borrowed and loop-only; from another thread, use
/// `Channel::edit_pipeline`.
class Pipeline : public Invoker {
 public:
  /// Makes an `H` of `arguments`, at the head.
  template <class H = detail::Unstated, class... Args>
  H& add_first(Args&&... arguments) {
    return add<H>("add_first", Place::after, nullptr, std::forward<Args>(arguments)...);
  }

  /// The same at the tail.
  template <class H = detail::Unstated, class... Args>
  H& add_last(Args&&... arguments) {
    return add<H>("add_last", Place::before, nullptr, std::forward<Args>(arguments)...);
  }

  /// The same beside `other`, towards the head.
  template <class H = detail::Unstated, class... Args>
  H& add_before(Context& other, Args&&... arguments) {
    return add<H>("add_before", Place::before, &other, std::forward<Args>(arguments)...);
  }

  /// The same beside `other`, towards the tail.
  template <class H = detail::Unstated, class... Args>
  H& add_after(Context& other, Args&&... arguments) {
    return add<H>("add_after", Place::after, &other, std::forward<Args>(arguments)...);
  }

  /// The same in place of `old`. Whatever that still passes on, in either direction, goes to the
  /// new handler.
  template <class H = detail::Unstated, class... Args>
  H& replace(Context& old, Args&&... arguments) {
    return add<H>("replace", Place::instead, &old, std::forward<Args>(arguments)...);
  }

  /// Options that are a handler's only argument need no name before their braces.
  ///@{
  template <class H>
  H& add_first(typename H::Options&& options) {
    return add<H>("add_first", Place::after, nullptr, std::move(options));
  }

  template <class H>
  H& add_last(typename H::Options&& options) {
    return add<H>("add_last", Place::before, nullptr, std::move(options));
  }

  template <class H>
  H& add_before(Context& other, typename H::Options&& options) {
    return add<H>("add_before", Place::before, &other, std::move(options));
  }

  template <class H>
  H& add_after(Context& other, typename H::Options&& options) {
    return add<H>("add_after", Place::after, &other, std::move(options));
  }

  template <class H>
  H& replace(Context& old, typename H::Options&& options) {
    return add<H>("replace", Place::instead, &old, std::move(options));
  }
  ///@}

  /// Removes the handler of `ctx`, which may be the caller.
  void remove(Context& ctx);

  /// Removes the first handler that is an `H`.
  template <class H>
  void remove() {
    check_thread("remove");
    remove(context<H>());
  }

  /// The first handler that is an `H`, or null.
  template <class H>
  [[nodiscard]] H* find() const {
    check_thread("find");
    Context* ctx = find_context(&is_a<H>);
    return ctx ? dynamic_cast<H*>(ctx->handler_) : nullptr;
  }

  /// The context of the first handler that is an `H`. Throws if there is none.
  template <class H>
  [[nodiscard]] Context& context() const {
    check_thread("context");
    Context* ctx = find_context(&is_a<H>);
    if (!ctx) throw_absent(typeid(H));
    return *ctx;
  }

  /// The context of the handler that was added as `name`. Throws if there is none.
  [[nodiscard]] Context& context(std::string_view name) const;

  /// The handlers and the messages that they read, such as `[LineEncoder, Chat(Line)]`.
  [[nodiscard]] std::string to_string() const;

 private:
  friend class Invoker;
  friend class detail::ChannelCore;

  enum class Place { before, after, instead };

  struct Destroy {
    void operator()(Context* ctx) const noexcept { ctx->type_->destroy(ctx); }
  };

  explicit Pipeline(detail::ChannelState& state) noexcept : Invoker(&state) {}
  ~Pipeline() = default;

  template <class H>
  static bool is_a(Handler* handler) {
    return dynamic_cast<H*>(handler) != nullptr;
  }

  template <class H>
  H& add(const char* call, Place place, Context* other) {
    return add_named<H>(call, place, other, {});
  }

  template <class H, class First, class... Args>
  H& add(const char* call, Place place, Context* other, First&& first, Args&&... arguments) {
    if constexpr (std::is_same_v<std::decay_t<First>, Named>) {
      return add_named<H>(call, place, other, first.name, std::forward<Args>(arguments)...);
    } else {
      return add_named<H>(call, place, other, {}, std::forward<First>(first),
                          std::forward<Args>(arguments)...);
    }
  }

  template <class H, class... Args>
  H& add_named(const char* call, Place place, Context* other, std::string_view name,
               Args&&... arguments) {
    static_assert(!std::is_same_v<H, detail::Unstated>,
                  "a pipeline makes its own handlers: write add_last<MyHandler>(arguments)");
    static_assert(std::is_abstract_v<H> || std::is_constructible_v<H, Args...>,
                  "this handler has no public constructor for these arguments");
    check_thread(call);
    auto* node = detail::HandlerNode<H>::make(state_->is_carried, std::forward<Args>(arguments)...);
    insert(std::unique_ptr<Context, Destroy>(node), place, other, name);
    return node->instance;
  }

  void insert(std::unique_ptr<Context, Destroy> added, Place place, Context* other,
              std::string_view name);
  void check_member(const Context& ctx) const;
  void link(Context& ctx, Context* previous, Context* next) noexcept;
  void unlink(Context& ctx) noexcept;
  void show_to_removed(Context& added, Place place) noexcept;
  void reroute(const Context& changed, detail::Hop* reader, detail::Hop* writer) noexcept;
  void notify_added(Context& ctx) noexcept;
  void notify_removed(Context& ctx) noexcept;

  [[nodiscard]] Context* find_context(bool (*matches)(Handler*)) const;
  [[nodiscard]] Context* find_named(std::string_view name) const noexcept;
  [[noreturn]] void throw_absent(const std::type_info& type) const;

  /// Fails if a handler can get no message, given that the head reads only `source`.
  [[nodiscard]] Result<void> check_reachable(const detail::MessageType& source) const;
  [[nodiscard]] bool has_unflushed_handler() const noexcept;
  void finish_output() noexcept;
  void remove_all() noexcept;

  /// Destroys the removed handlers that no completion pins.
  void destroy_removed() noexcept;

  /// Those that wait to be destroyed, the latest first.
  Context* removed_ = nullptr;
};

/// Fills a new channel's pipeline. It runs once for each channel, on that channel's loop, so
/// several loops may call it at once. If it throws, that is logged and the channel closes.
using Initializer = std::function<void(Pipeline&)>;

}  // namespace seine
