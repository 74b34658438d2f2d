#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "seine/channel/handler.hpp"
#include "seine/channel/invoker.hpp"
#include "seine/loop/timer.hpp"

namespace seine {

namespace detail {

struct ContextExtras;
struct HandlerType;
struct Sighting;

void inspect_handler(const Context& ctx, Sighting& sighting);

/// Keeps a handler from being destroyed for as long as the result lives. If the handler is removed
/// meanwhile, `on_removal` runs. Loop-only.
[[nodiscard]] Runnable keep_handler(Context& ctx, Runnable on_removal);

}  // namespace detail

/// A handler's place in its pipeline, and its way to everything else.
///
/// Borrowed and loop-only. It lives as long as its handler. A removed one is destroyed at the end
/// of the loop's turn, or later if operations that it started on this context are unfinished, so
/// their completions may capture `this` and `ctx`. Until then it can still pass events on.
///
/// What a handler starts through `timer`, `schedule`, `listen`, `offload` and `guard` runs on its
/// loop and is dropped when it is removed, so it may capture `this` and `ctx`. A throw from there
/// goes to the handler's `exception_caught`.
class Context : private detail::Hop, public Invoker {
 public:
  /// The pipeline of its channel.
  [[nodiscard]] Pipeline& pipeline() const;
  /// The handler whose place this is.
  [[nodiscard]] Handler& handler() const;

  /// The name that it was added under, or nothing.
  [[nodiscard]] std::string_view name() const;

  /// Whether the handler has been taken out of the pipeline.
  [[nodiscard]] bool is_removed() const noexcept {
    check_thread("is_removed");
    return removed_;
  }

  /// Whether the channel has closed, or is sending its last bytes and takes no more writes.
  [[nodiscard]] bool is_closing() const noexcept {
    check_thread("is_closing");
    return state_->closing;
  }

  /// Stops the channel's reading for as long as the result lives.
  ReadPause pause_reading();
  /// Keeps the channel open past the end of the peer's stream, for as long as the result lives.
  OpenHold hold_open();

  /// Ends an operation that this handler does not pass on. A failure that nobody is waiting for
  /// becomes an `exception_caught` event.
  void complete(Completion&& done, const Result<void>& outcome = {});

  /// Says how many written bytes this handler is holding back, so that they count against the water
  /// marks and `max_pending_bytes`. Past that cap it gives the error, and closes the channel as a
  /// write would; the handler then fails the write. Call it before passing held writes on.
  Result<void> set_held_bytes(std::size_t count);

  /// Says that the output has a gap or ends early. Call it before raising the error, since whoever
  /// takes that may close.
  void break_output();

  /// Whether a handler has said so, or the channel has failed. `finish_output` must then write
  /// nothing that would let the peer take what it got for the whole.
  [[nodiscard]] bool is_output_broken() const;

  /// Whether the input has ended in an error, such as a reset.
  [[nodiscard]] bool is_input_broken() const;

  /// At the end of the input: whether the peer ended it, and not a failure or a close on this side.
  [[nodiscard]] bool has_peer_finished() const;

  /// Whether `close`, `abort` or the loop's shutdown has closed the channel. Input that then stops
  /// short is not the peer's fault.
  [[nodiscard]] bool was_closed_by_this_side() const;

  /// `callback`, made to do nothing once the handler is removed. Call it on the loop.
  template <class F>
  auto guard(F callback) {
    return guard_as<detail::Role::other>(std::move(callback));
  }

  /// A timer for the handler to keep as a member.
  template <class F>
  [[nodiscard]] Timer timer(F on_expiry) {
    check_thread("timer");
    return Timer(loop(), guard_as<detail::Role::timer>(std::move(on_expiry)));
  }

  /// Runs `task` once after `delay`. Cancel it through the future.
  Future<void> schedule(Duration delay, Runnable task);

  /// Calls `listener(Result<T>)` when `future` is done, whichever loop that belongs to.
  template <class T, std::invocable<Result<T>> F>
  void listen(const Future<T>& future, F listener) {
    listen(future, std::move(listener), {});
  }

  /// Runs `work` in the group's `OffloadPool`, then `listener(Result<T>)` here. `work` itself must
  /// not touch the handler or its context.
  template <class Work, std::invocable<Result<detail::ValueFrom<Work>>> F>
  void offload(Work work, F listener) {
    check_thread("offload");
    const auto future = loop().offload(std::move(work));
    listen(future, std::move(listener), [future] { future.cancel(); });
  }

 private:
  template <class H>
  friend class detail::HandlerNode;
  friend class Invoker;
  friend class Pipeline;
  friend void detail::inspect_handler(const Context& ctx, detail::Sighting& sighting);
  friend Runnable detail::keep_handler(Context& ctx, Runnable on_removal);

  explicit Context(const detail::HandlerType& type) noexcept;
  ~Context();

  static void forward_read(Hop& self, void* value, const detail::MessageType* type) noexcept;
  static void forward_write(Hop& self, void* value, const detail::MessageType* type,
                            Completion& done) noexcept;

  template <detail::Role role, class F>
  auto guard_as(F callback) {
    return [alive = lifeline(), callback = std::move(callback)](auto&&... arguments) mutable {
      Context* const ctx = *alive;
      if (!ctx) return;
      ctx->check_thread("guard");
      const detail::RunningCallback running(role, callback, ctx);
      try {
        callback(std::forward<decltype(arguments)>(arguments)...);
      } catch (...) {
        ctx->catch_exception();
      }
    };
  }

  template <class T, class F>
  void listen(const Future<T>& future, F listener, Runnable on_removal) {
    const detail::Origin origin = detail::Origin::of(listener).as(detail::Role::listener);
    Runnable trigger =
        defer([future, listener = std::move(listener)]() mutable { listener(future.result()); },
              origin, std::move(on_removal));
    detail::core_of(future).add_listener(std::move(trigger), lifeline());
  }

  /// Keeps `work` until the returned trigger is called, on any thread, or is dropped. If the
  /// handler is removed first, `on_removal` runs in its place.
  Runnable defer(Runnable work, detail::Origin origin, Runnable on_removal);

  /// The handler is not destroyed before this has finished or been dropped.
  Completion make_pin();

  std::shared_ptr<Context*> lifeline();
  detail::ContextExtras& extras();

  /// Ends what the handler has started, and takes back the bytes that it held.
  void drop_extras() noexcept;

  /// Each deals with the exception being handled, which the handler threw.
  [[gnu::cold]] void catch_exception() noexcept;
  [[gnu::cold]] void fail_operation(Completion& done) noexcept;

  void deliver_exception(const Error& error) noexcept;

  Handler* handler_ = nullptr;
  std::uint32_t events_;
  bool removed_ = false;
  /// It is about to be destroyed.
  bool doomed_ = false;
  /// It overrides `flush`, and has had a write since the last one.
  bool unflushed_ = false;
  bool pooled_ = false;
  const detail::HandlerType* type_;
  std::unique_ptr<detail::ContextExtras> extras_;
  Context* next_removed_ = nullptr;
};

}  // namespace seine
