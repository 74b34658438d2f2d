#include "seine/loop/offload_pool.hpp"

#include <string>

#include "base/report.hpp"
#include "base/simulator.hpp"
#include "io/system.hpp"
#include "loop/offload_core.hpp"

namespace seine {
namespace detail {

void join_or_detach(std::thread& thread) {
  if (!thread.joinable()) return;
  thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
}

OffloadCore::OffloadCore(OffloadOptions options) : options_(options), cpus_(io::allowed_cpus()) {
  if (options.max_threads == 0) {
    Error(Errc::invalid_option, "option max_threads must be at least 1").raise();
  }
}

Result<void> OffloadCore::try_execute(Runnable& job) {
  std::unique_lock lock(mutex_);
  if (stopped_) return failure({Errc::rejected, "the offload pool has shut down"});
  const std::size_t unfinished = running_ + jobs_.size();
  if (unfinished >= options_.max_threads &&
      unfinished - options_.max_threads >= options_.max_waiting) {
    return failure({Errc::rejected, "the offload pool is full: option max_waiting is " +
                                        std::to_string(options_.max_waiting)});
  }
  if (Simulator::current) {
    lock.unlock();
    simulate(std::move(job));
    return {};
  }
  if (unfinished >= threads_.size() && threads_.size() < options_.max_threads) {
    try {
      threads_.emplace_back([self = shared_from_this()] { self->work(); });
    } catch (const std::system_error& error) {
      if (threads_.empty()) return failure(Error(error.code()).with_context("start a thread"));
    }
  }
  jobs_.push_back(std::move(job));
  changed_.notify_one();
  return {};
}

/// The event stands for the thread that would wake. If it is dropped, as in a crash, so is the job.
void OffloadCore::simulate(Runnable job) {
  const auto shared = std::make_shared<Runnable>(std::move(job));
  jobs_.emplace_back([shared] {
    if (Runnable own = std::move(*shared)) own();
  });
  const auto drop = [queued = std::weak_ptr(shared)](OffloadCore* /*pool*/) {
    if (const std::shared_ptr<Runnable> left = queued.lock()) *left = {};
  };
  std::unique_ptr<OffloadCore, decltype(drop)> unless_run(this, drop);
  Simulator::current->run_elsewhere(
      [self = shared_from_this(), unless_run = std::move(unless_run)]() mutable {
        OffloadCore& pool = *unless_run.release();
        std::unique_lock lock(pool.mutex_);
        while (!pool.jobs_.empty() && pool.running_ < pool.options_.max_threads) {
          pool.run_first(lock);
        }
      });
}

void OffloadCore::work() {
  io::name_this_thread("seine-offload");
  // A loop that is pinned starts this thread, which must not compete for its CPU.
  (void)io::pin_this_thread(cpus_);
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return stopped_ || !jobs_.empty(); });
    if (stopped_) return;
    run_first(lock);
  }
}

void OffloadCore::run_first(std::unique_lock<std::mutex>& lock) {
  Runnable job = std::move(jobs_.front());
  jobs_.pop_front();
  ++running_;
  lock.unlock();
  run_logged("an offloaded job", std::exchange(job, {}));
  lock.lock();
  --running_;
}

void OffloadCore::stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  std::list<Runnable> abandoned = std::exchange(jobs_, {});
  std::vector<std::thread> threads = std::move(threads_);
  lock.unlock();
  changed_.notify_all();
  // First, since a running job may be waiting for one of these.
  abandoned.clear();
  for (std::thread& thread : threads) join_or_detach(thread);
}

}  // namespace detail

OffloadPool::OffloadPool(OffloadOptions options)
    : core_(std::make_shared<detail::OffloadCore>(options)) {}

OffloadPool::~OffloadPool() { core_->stop(); }

Result<void> OffloadPool::try_execute(Runnable& job) const { return core_->try_execute(job); }

}  // namespace seine
