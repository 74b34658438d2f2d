// Making a loop, and what other threads do to it.

#include "loop/loop_core.hpp"

#include <string>

#include "base/random.hpp"
#include "base/report.hpp"
#include "base/simulator.hpp"
#include "buffer/pool.hpp"

namespace seine::detail {
namespace {

LoopOptions validated(const LoopOptions& options) {
  if (options.io_ratio < 1 || options.io_ratio > 100) {
    Error(Errc::invalid_option,
          "option io_ratio is " + std::to_string(options.io_ratio) + " but must be from 1 to 100")
        .raise();
  }
  if (options.max_pending_tasks == 0U) {
    Error(Errc::invalid_option, "option max_pending_tasks must be at least 1").raise();
  }
  return options;
}

std::uint32_t first_serial(const LoopCore* loop) {
  std::uint64_t seed = Simulator::current ? draw_seed() : reinterpret_cast<std::uintptr_t>(loop);
  return static_cast<std::uint32_t>(draw_bits(seed));
}

std::unique_ptr<io::Backend> provide_backend(Transport transport) {
  Result<std::unique_ptr<io::Backend>> backend = io::make_backend(transport);
  if (!backend) backend.error().raise();
  return std::move(*backend);
}

}  // namespace

LoopCore::LoopCore(const LoopOptions& options, std::shared_ptr<OffloadCore> offload,
                   std::unique_ptr<io::Backend> backend)
    : options_(validated(options)),
      backend_(backend ? std::move(backend) : provide_backend(options.transport)),
      offload_(std::move(offload)),
      termination_(std::make_shared<FutureState<void>>(nullptr)),
      serial_(first_serial(this)) {
  termination_->set_uncancellable();
}

void LoopCore::start_lazily(Runnable start_thread) {
  start_thread_ = std::move(start_thread);
  needs_thread_ = true;
}

Result<void> LoopCore::attach() {
  thread_.store(thread_token(), std::memory_order_relaxed);
  pool::open();
  Result<void> started = backend_->start();
  if (!started) terminate(started);
  return started;
}

bool LoopCore::start_thread() {
  // Others wait here, so that whoever has queued a task knows that the thread exists.
  std::unique_lock lock(start_mutex_);
  Runnable start = std::move(start_thread_);
  if (!start) return true;
  try {
    start();
    needs_thread_ = false;
    return true;
  } catch (...) {
    queue_.close();
    lock.unlock();
    thread_.store(thread_token(), std::memory_order_relaxed);
    pool::open();
    terminate(
        failure(Error::from_current_exception().with_context("start an event loop's thread")));
    return false;
  }
}

bool LoopCore::post(Runnable&& task, TimePoint needed_by) noexcept try {
  return enqueue(task, false, needed_by);
} catch (const std::bad_alloc&) {
  stop_for_memory("an event loop's queue of tasks");
}

LoopCore::Admission LoopCore::admit(Runnable& task, Lane lane) {
  const bool capped = options_.max_pending_tasks != SIZE_MAX;
  if (capped) {
    std::size_t count = counted_tasks_.load(std::memory_order_relaxed);
    do {
      if (count >= options_.max_pending_tasks) return Admission::full;
    } while (!counted_tasks_.compare_exchange_weak(count, count + 1, std::memory_order_relaxed));
  }
  const auto uncount = [&] {
    if (capped) counted_tasks_.fetch_sub(1, std::memory_order_relaxed);
  };
  bool queued = true;
  try {
    if (lane == Lane::ordinary) {
      queued = enqueue(task, capped, TimePoint::min());
    } else if (in_loop() && !queue_closed_) {
      add_tail_task(std::move(task));
    } else {
      queued = post_or_throw(
          [this, tail = std::move(task)]() mutable { add_tail_task(std::move(tail)); });
    }
  } catch (const std::bad_alloc&) {
    uncount();
    throw;
  }
  if (!queued) uncount();
  return queued ? Admission::queued : Admission::shut_down;
}

void LoopCore::add_tail_task(Runnable&& task) {
  tail_tasks_.push_back(std::move(task));
  counters_.queued_tail_tasks.add();
}

bool LoopCore::enqueue(Runnable& task, bool counted, TimePoint needed_by) {
  if (needs_thread_.load(std::memory_order_acquire) && !start_thread()) return false;
  if (!queue_.push(task, counted)) return false;
  if (sleeps_until_.load() > needed_by) wake();
  return true;
}

void LoopCore::wake() noexcept {
  // The loop may wake for another reason and terminate. It stops its back end only at zero.
  ++wakers_;
  if (sleeps_until_.exchange(awake) != awake) backend_->wake();
  --wakers_;
}

void* LoopCore::find_local(const std::type_info& type, std::shared_ptr<void> (*make)()) {
  for (const auto& [key, value] : locals_) {
    if (*key == type) return value.get();
  }
  std::shared_ptr<void> value = make();
  return locals_.emplace_back(&type, std::move(value)).second.get();
}

}  // namespace seine::detail
