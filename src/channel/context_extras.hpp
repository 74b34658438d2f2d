#pragma once

#include <list>
#include <memory>
#include <string>

#include "seine/channel/context.hpp"

namespace seine::detail {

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
  /// Shared with the unfinished completions that the handler has started.
  std::shared_ptr<void> pin;
  std::list<std::shared_ptr<Deferred>> deferred;
};

}  // namespace seine::detail
