#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "seine/channel/context.hpp"

namespace seine::detail {

/// Shared by the unfinished completions that a handler has started. A removed handler is destroyed
/// only after the last of them has let go, which may happen on any thread.
struct HandlerPin {
  ~HandlerPin();

  /// Set once the handler is removed.
  std::optional<Channel> channel;
};

/// What few handlers need, kept out of their contexts.
struct ContextExtras {
  struct Deferred {
    Context& ctx;
    Runnable work;
    Runnable on_removal;
    std::list<std::shared_ptr<Deferred>>::iterator position = {};
  };

  std::string name;
  std::size_t held_bytes = 0;
  /// Points to the context until it is removed.
  std::shared_ptr<Context*> lifeline;
  std::weak_ptr<HandlerPin> pin;
  /// Until the removal, so that not every completion makes a new one.
  std::shared_ptr<HandlerPin> kept_pin;
  std::list<std::shared_ptr<Deferred>> deferred;
};

}  // namespace seine::detail
