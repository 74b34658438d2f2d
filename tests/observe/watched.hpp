#pragma once

#include <mutex>

#include "loop/rigs.hpp"
#include "support/socket_test.hpp"

namespace seine::test {

inline std::atomic<bool> holding = false;
inline std::atomic<bool> released = false;

/// Blocks the calling loop until the test lets it go.
inline void hold() {
  holding = true;
  await([] { return released.load(); });
}

/// A group of one loop, and its watchdog's reports.
class Watched {
 public:
  explicit Watched(Duration threshold = 8ms, const LoopOptions& options = {}) {
    holding = released = false;
    const auto collect = [this](const Stall& stall) {
      const std::scoped_lock lock(mutex_);
      reports_.push_back(stall);
      watchdog_thread = thread_id();
    };
    group.emplace(LoopGroupOptions{.size = 1,
                                   .name = "io",
                                   .loop = options,
                                   .watchdog = {.threshold = threshold, .on_stall = collect}});
  }

  ~Watched() {
    released = true;
    group.reset();
  }

  [[nodiscard]] const EventLoop& loop() const { return (*group)[0]; }

  [[nodiscard]] std::vector<Stall> reports() const {
    const std::scoped_lock lock(mutex_);
    return reports_;
  }

  /// Waits until the loop is in `hold` and has been reported since it got there, or just before.
  [[nodiscard]] Stall stall() const {
    std::vector<Stall> seen;
    await([&] {
      if (!holding) return false;
      seen = reports();
      return seen.size() % 2 == 1 && loop().stats().lag >= seen.back().duration;
    });
    return seen.back();
  }

  Peer connect(const Initializer& initializer) {
    server = ServerBootstrap{}.group(*group).child_handler(initializer).bind(loopback()).get();
    return Peer::connect(server->local_address());
  }

  std::optional<EventLoopGroup> group;
  std::optional<Channel> server;
  std::atomic<std::uint64_t> watchdog_thread = 0;

 private:
  mutable std::mutex mutex_;
  std::vector<Stall> reports_;
};

}  // namespace seine::test
