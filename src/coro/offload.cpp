// Work on other threads that may refer to a task's frames.
//
// A task that ends waits for such work by suspending. But a frame can also be destroyed, by a
// group that was not joined or by a shutdown that is out of time. Then its loop has to block.

#include "seine/coro/offload.hpp"

#include <algorithm>
#include <mutex>
#include <thread>
#include <vector>

#include "base/simulator.hpp"
#include "coro/waker.hpp"
#include "loop/loop_core.hpp"

namespace seine::detail {
namespace {

/// The tasks that a blocked loop wants destroyed. Two loops may wait for each other's, so a loop
/// that is blocked serves this list too.
class Doomed {
 public:
  static Doomed& all() {
    // Never destroyed, since the loops of a static group may still be ending while the program
    // exits.
    static auto* const list = new Doomed;
    return *list;
  }

  void add(Spawned& task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(&task);
  }

  void remove(Spawned& task) {
    const std::scoped_lock lock(mutex_);
    std::erase(tasks_, &task);
  }

  /// Destroys those of the calling thread's loop.
  void serve() {
    while (const std::shared_ptr<Spawned> task = take_own()) task->destroy(Errc::cancelled);
  }

 private:
  std::shared_ptr<Spawned> take_own() {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(
        tasks_, [](Spawned* task) { return task->future().loop()->in_loop() && !task->is_busy(); });
    if (found == tasks_.end()) return nullptr;
    std::shared_ptr<Spawned> task((*found)->future().shared_from_this(), *found);
    tasks_.erase(found);
    return task;
  }

  std::mutex mutex_;
  std::vector<Spawned*> tasks_;
};

/// It polls, so that the usual end of such work need not look for anyone to notify.
void block_until_done(const FutureCore& future) {
  const auto is_done = [&] {
    Doomed::all().serve();
    return future.is_done();
  };
  if (Simulator::current) return Simulator::current->block(is_done);
  while (!is_done()) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

struct JobGuard {
  ~JobGuard() {
    if (!job.is_done() && !job.cancel()) block_until_done(job);
  }
  FutureCore& job;
};

struct VisitGuard {
  ~VisitGuard() {
    if (task.future().is_done()) return;
    Doomed::all().add(task);
    // A loop that refuses this is about to destroy all its tasks.
    task.future().loop()->post([] { Doomed::all().serve(); });
    block_until_done(task.future());
    Doomed::all().remove(task);
  }
  Spawned& task;
};

}  // namespace

Task<Result<void>> run_in_pool(const OffloadPool* pool, Runnable work) {
  Strand& self = *running_strand;
  if (self.is_cancelled()) co_return self.interruption();
  std::exception_ptr thrown;
  const auto job = [&] {
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
  };
  const EventLoop loop = self.loop().handle();
  const Future<void> future = pool ? pool->submit(loop, job) : loop.offload(job);
  const JobGuard guard{core_of(future)};
  const Result<void> done = co_await wait_until_done(core_of(future), OnCancel::cancel_and_wait);
  if (!done) co_return done;
  if (thrown) std::rethrow_exception(thrown);
  co_return future.result();
}

Task<Result<void>> run_elsewhere(Spawned& task) {
  Strand& self = *running_strand;
  FutureCore& future = task.future();
  Ending ending;
  const Waker waker;
  future.add_listener([handle = waker.handle()] { handle->wake(); });
  bool passed_on = self.is_cancelled();
  // No other thread has it yet.
  if (passed_on) task.cancel();
  task.launch([&ending](const Ending& how) { ending = how; });
  const VisitGuard guard{task};
  while (!future.is_done()) {
    if (self.is_cancelled() && !std::exchange(passed_on, true)) task.request_cancel();
    co_await Park();
  }
  if (!ending.is_cancellation) co_return ending.pass_on();
  if (self.is_cancelled()) co_return self.interruption();
  co_return failure({Errc::loop_shut_down, "run_on: the other event loop has shut down"});
}

}  // namespace seine::detail
