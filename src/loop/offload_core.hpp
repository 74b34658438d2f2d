#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "seine/loop/offload_pool.hpp"

namespace seine::detail {

/// Waits for a thread, or lets it go if it is the caller's own.
void join_or_detach(std::thread& thread);

/// What an `OffloadPool` shares with its threads and with the loops that use it.
class OffloadCore : public std::enable_shared_from_this<OffloadCore> {
 public:
  explicit OffloadCore(OffloadOptions options);

  /// Takes `job`, or leaves it alone and says why not.
  Result<void> try_execute(Runnable& job);

  void stop();

 private:
  void simulate(Runnable job);
  void work();
  void run_first(std::unique_lock<std::mutex>& lock);

  const OffloadOptions options_;
  const std::vector<unsigned> cpus_;
  std::mutex mutex_;
  std::condition_variable changed_;
  /// Not a deque, which allocates even when it is made empty, as `stop` does.
  std::list<Runnable> jobs_;
  std::vector<std::thread> threads_;
  std::size_t running_ = 0;
  bool stopped_ = false;
};

}  // namespace seine::detail
