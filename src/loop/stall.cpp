#include "loop/stall.hpp"

#include "base/text.hpp"
#include "io/symbols.hpp"

namespace seine {
namespace detail {
namespace {

const char* name_of(Role role) {
  switch (role) {
    case Role::task:
      return "task";
    case Role::timer:
      return "timer";
    case Role::listener:
      return "listener";
    case Role::completion:
      return "completion";
    case Role::watch:
      return "watch callback";
    case Role::shutdown_hook:
      return "shutdown hook";
    case Role::initializer:
      return "initializer";
    case Role::destructor:
      return "destructor of";
    case Role::coroutine:
      return "coroutine";
    case Role::other:
      break;
  }
  return "callback";
}

std::string name_of(Origin origin) {
  if (origin.is_function()) return io::describe_function(origin.address());
  return demangle(static_cast<const std::type_info*>(origin.address())->name());
}

}  // namespace

void inspect(const Activity& activity, std::mutex& inspection, Sighting& sighting) {
  const std::scoped_lock lock(inspection);
  sighting.callback = activity.callback();
  if (const Context* ctx = activity.handler.load(std::memory_order_relaxed)) {
    inspect_handler(*ctx, sighting);
  }
}

Stall name_culprit(const Sighting& sighting) {
  Stall stall = sighting.stall;
  if (sighting.handler) stall.handler = demangle(sighting.handler->name());
  if (const Origin origin = sighting.callback; origin.address()) {
    stall.callback = name_of(origin.role()) + (' ' + name_of(origin));
  }
  return stall;
}

}  // namespace detail

std::string Stall::to_string() const {
  std::string text = "loop " + loop +
                     (has_recovered ? " runs again after " : " has been stuck for ") +
                     describe(duration) + " in ";
  if (!handler.empty()) {
    const Address& address = remote_address == Address() ? local_address : remote_address;
    text += "handler " + handler + " of " +
            (address == Address() ? "an unconnected channel" : address.to_string());
    if (!callback.empty()) text += ", within ";
  } else if (callback.empty()) {
    text += "no handler or callback: in a system call, a destructor, or waiting for a CPU";
  }
  return detail::escape(text + callback);
}

}  // namespace seine
