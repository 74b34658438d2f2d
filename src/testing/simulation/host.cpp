#include "testing/simulation/host.hpp"

#include <algorithm>

#include "loop/loop_core.hpp"
#include "testing/simulation/world.hpp"

namespace seine::detail::simulation {

void Host::start() {
  kernel.come_up();
  kernel.network.timeline.record(kernel.name, "starts");
  const World::Visit visit(world, {.host = this});
  groups_.emplace_back(options_.group);
  if (!options_.program) return;
  is_starting_ = true;
  try {
    options_.program(facade);
  } catch (...) {
    is_starting_ = false;
    throw;
  }
  is_starting_ = false;
}

void Host::crash() {
  if (kernel.is_up()) kernel.network.timeline.record(kernel.name, "goes down");
  kernel.go_down();
  const std::vector<std::shared_ptr<LoopCore>> loops = std::exchange(loops_, {});
  for (const auto& loop : loops) static_cast<SimulatedLoop&>(loop->backend()).crash();

  Runnable drop = [state = std::exchange(kept_, {})]() mutable {
    while (!state.empty()) state.pop_back();
  };
  // Its own code has asked for this, and may still be using that state.
  const bool is_running = is_starting_ || std::ranges::any_of(loops, &LoopCore::is_in_turn);
  if (is_running) return kernel.network.agenda->after({}, std::move(drop));
  const World::Visit visit(world, {});
  drop();
}

std::shared_ptr<LoopCore> Host::add_loop(const LoopOptions& options,
                                         std::shared_ptr<OffloadCore> offload) {
  if (!kernel.is_up()) Error(Errc::illegal_state, "host " + kernel.name + " is down").raise();
  auto backend = std::make_unique<SimulatedLoop>(*this, world.draw_style());
  SimulatedLoop& simulated = *backend;
  loops_.push_back(std::make_shared<LoopCore>(options, std::move(offload), std::move(backend)));
  simulated.serve(*loops_.back());
  return loops_.back();
}

}  // namespace seine::detail::simulation
