#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "seine/channel/handler_node.hpp"

namespace seine {

/// A name for a handler, given before its constructor's arguments. It must be unique in the
/// pipeline.
struct Named {
  std::string name;
};

/// A channel's handlers, from its head at the socket to its tail.
///
///     pipeline.add_last<LengthFieldDecoder>();
///     pipeline.add_last<Session>(Named{"session"}, database);
///
/// It makes its handlers from the arguments given, and owns them. A change takes effect at once,
/// also for the event in flight. A name in use, or a context that is not in the pipeline, throws
/// `Errc::invalid_argument`. Adding to a channel whose handlers have gone throws
/// `Errc::closed_channel`. Borrowed and loop-only; from another thread, use
/// `Channel::edit_pipeline`.
class Pipeline : public Invoker {
 public:
  template <class H, class... Args>
  H& add_first(Args&&... arguments) {
    return add<H>("add_first", Place::after, nullptr, std::forward<Args>(arguments)...);
  }

  template <class H, class... Args>
  H& add_last(Args&&... arguments) {
    return add<H>("add_last", Place::before, nullptr, std::forward<Args>(arguments)...);
  }

  template <class H, class... Args>
  H& add_before(Context& other, Args&&... arguments) {
    return add<H>("add_before", Place::before, &other, std::forward<Args>(arguments)...);
  }

  template <class H, class... Args>
  H& add_after(Context& other, Args&&... arguments) {
    return add<H>("add_after", Place::after, &other, std::forward<Args>(arguments)...);
  }

  /// Whatever `old` still passes on, in either direction, goes to the new handler.
  template <class H, class... Args>
  H& replace(Context& old, Args&&... arguments) {
    return add<H>("replace", Place::instead, &old, std::forward<Args>(arguments)...);
  }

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
