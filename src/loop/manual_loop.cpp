#include "seine/loop/manual_loop.hpp"

#include "base/simulator.hpp"
#include "loop/loop_core.hpp"

namespace seine {
namespace {

using detail::LoopCore;

/// Says whether the loop can still take turns.
bool check_driver(const ManualLoop& loop, const char* call, bool blocks) {
  if (loop.is_terminated()) return false;
  detail::core_of(loop)->require_in_loop(call);
  if (detail::core_of(loop)->is_in_turn()) {
    Error(Errc::illegal_state, std::string(call) + " was called from inside the loop's own turn")
        .raise();
  }
  if (blocks && LoopCore::current()) {
    Error(Errc::would_deadlock, std::string(call) + " would block another event loop").raise();
  }
  return true;
}

std::shared_ptr<LoopCore> make_real_loop(const LoopOptions& options,
                                         std::shared_ptr<detail::OffloadCore> offload) {
  if (detail::Simulator::current) {
    Error(Errc::illegal_state, "a simulation has no ManualLoop; use SimulatedHost::loops").raise();
  }
  return std::make_shared<LoopCore>(options, std::move(offload));
}

}  // namespace

ManualLoop::ManualLoop(const LoopOptions& options, OffloadOptions offload)
    : ManualLoop(options, std::make_unique<OffloadPool>(offload)) {}

ManualLoop::ManualLoop(const LoopOptions& options, std::unique_ptr<OffloadPool> offload)
    : EventLoop(detail::wrap<EventLoop>(make_real_loop(options, detail::core_of(*offload)))),
      offload_(std::move(offload)) {
  if (const Result<void> attached = detail::core_of(*this)->attach(); !attached)
    attached.error().raise();
}

ManualLoop::~ManualLoop() {
  if (is_terminated()) return;
  detail::core_of(*this)->require_in_loop("ManualLoop::~ManualLoop");
  shutdown_gracefully();
  while (detail::core_of(*this)->take_turn()) {
  }
}

void ManualLoop::run() {
  run_until([] { return false; });
}

void ManualLoop::poll(Duration timeout) {
  if (!check_driver(*this, "ManualLoop::poll", timeout > Duration::zero())) return;
  if (detail::core_of(*this)->take_turn(deadline_after(now(), timeout)))
    detail::core_of(*this)->backend().submit_now();
}

bool ManualLoop::run_until(TimePoint deadline) {
  if (!check_driver(*this, "ManualLoop::run_until", deadline > now())) return false;
  do {
    if (!detail::core_of(*this)->take_turn(deadline)) return false;
  } while (now() < deadline);
  detail::core_of(*this)->backend().submit_now();
  return true;
}

bool ManualLoop::run_until(const std::function<bool()>& condition) {
  if (!check_driver(*this, "ManualLoop::run_until", true)) return condition();
  while (!condition()) {
    if (!detail::core_of(*this)->take_turn()) return condition();
  }
  detail::core_of(*this)->backend().submit_now();
  return true;
}

std::function<void()> ManualLoop::waker() const {
  return [core = detail::core_of(*this)] { core->post([] {}); };
}

}  // namespace seine
