#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "seine/testing/simulation.hpp"
#include "testing/simulation/kernel.hpp"

namespace seine::detail::simulation {

/// What a host keeps from a start to a crash. Its code shares that while it runs, since it may wait
/// or be what crashes the host.
class HostState {
 public:
  explicit HostState(World& world) noexcept : world_(world) {}
  HostState(const HostState&) = delete;
  HostState& operator=(const HostState&) = delete;
  ~HostState();

  void keep(std::shared_ptr<void> value) { kept_.push_back(std::move(value)); }

 private:
  World& world_;
  std::vector<std::shared_ptr<void>> kept_;
};

/// What runs on a kernel: a program, with its loops and its state.
class Host {
 public:
  Host(World& owner, Kernel& own_kernel, HostOptions options)
      : world(owner), kernel(own_kernel), options_(std::move(options)) {}

  void start();
  void crash();

  [[nodiscard]] bool may_crash_at_random() const noexcept {
    return options_.program && kernel.is_up() && !is_starting_;
  }

  /// Goes up with each start.
  [[nodiscard]] std::size_t life() const noexcept { return groups_.size(); }
  [[nodiscard]] EventLoopGroup& loops() { return groups_.back(); }

  std::shared_ptr<LoopCore> add_loop(const LoopOptions& options,
                                     std::shared_ptr<OffloadCore> offload);
  [[nodiscard]] const std::shared_ptr<HostState>& state() const noexcept { return state_; }

  /// Runs `work` after `delay`, on no loop. A crash drops it.
  void after(Duration delay, Runnable work);

  World& world;
  Kernel& kernel;
  SimulatedHost facade{*this};

 private:
  const HostOptions options_;
  /// One for each life, since references to the old ones may be left.
  std::deque<EventLoopGroup> groups_;
  std::vector<std::shared_ptr<LoopCore>> loops_;
  std::shared_ptr<HostState> state_ = std::make_shared<HostState>(world);
  std::map<std::uint64_t, Runnable> planned_;
  std::uint64_t plans_made_ = 0;
  bool is_starting_ = false;
};

}  // namespace seine::detail::simulation
