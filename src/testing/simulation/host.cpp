#include "testing/simulation/host.hpp"

#include "loop/loop_core.hpp"
#include "testing/simulation/world.hpp"

namespace seine::detail::simulation {

HostState::~HostState() {
  const World::Visit visit(world_, {});
  while (!kept_.empty()) kept_.pop_back();
}

void Host::start() {
  const std::shared_ptr<HostState> state = state_;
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
  const std::shared_ptr<HostState> state = state_;
  // First, since a loop that is ending may wait for one of these.
  std::exchange(planned_, {}).clear();
  for (const auto& loop : std::exchange(loops_, {})) {
    static_cast<SimulatedLoop&>(loop->backend()).crash();
  }
  state_ = std::make_shared<HostState>(world);
}

void Host::after(Duration delay, Runnable work) {
  if (!kernel.is_up()) return;
  planned_.emplace(++plans_made_, std::move(work));
  kernel.network.agenda->after(delay, [this, number = plans_made_] {
    const std::shared_ptr<HostState> state = state_;
    const World::Visit visit(world, {.host = this});
    if (const auto due = planned_.extract(number)) due.mapped()();
  });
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
