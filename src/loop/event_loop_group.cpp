#include "seine/loop/event_loop_group.hpp"

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <mutex>

#include "base/report.hpp"
#include "base/simulator.hpp"
#include "io/system.hpp"
#include "loop/loop_core.hpp"
#include "loop/offload_core.hpp"
#include "loop/watchdog.hpp"
#include "seine/base/log.hpp"

namespace seine {
namespace {

using detail::LoopCore;
using detail::Simulator;

const EventLoop& loop_at(std::span<const EventLoop> loops, std::size_t index) {
  if (index >= loops.size()) {
    Error(Errc::out_of_bounds, "there is no loop " + std::to_string(index) + " in a group of " +
                                   std::to_string(loops.size()))
        .raise();
  }
  return loops[index];
}

std::size_t default_size() {
  // A seed must replay on any machine.
  if (Simulator::current) return 2;
  const std::size_t cpus = std::max<std::size_t>(io::allowed_cpus().size(), 1);
  return std::min(cpus, io::cpu_quota().value_or(cpus));
}

void check_cpus(const std::vector<unsigned>& wanted) {
  if (wanted.empty()) return;
  if (!io::can_pin_threads()) Error(Errc::unsupported_feature).with_context("option cpus").raise();
  const std::vector<unsigned> allowed = io::allowed_cpus();
  for (const unsigned cpu : wanted) {
    if (std::ranges::find(allowed, cpu) != allowed.end()) continue;
    Error(Errc::invalid_option,
          "option cpus names CPU " + std::to_string(cpu) + ", which this process may not use")
        .raise();
  }
}

void serve(LoopCore& loop, detail::Watchdog& watchdog, const std::string& name,
           std::span<const unsigned> cpus) {
  io::name_this_thread(name);
  if (const Result<void> pinned = cpus.empty() ? Result<void>() : io::pin_this_thread(cpus);
      !pinned) {
    log(LogLevel::warning, pinned.error().with_context("pin thread " + name).message());
  }
  watchdog.watch(name, loop.counters(), [&] {
    if (loop.attach()) loop.run(watchdog);
  });
}

}  // namespace

detail::LoopSet::LoopSet(std::vector<EventLoop> loops, Chooser chooser)
    : loops_(std::move(loops)), chooser_(std::move(chooser)) {}

const EventLoop* detail::LoopSet::callers() const {
  const std::optional<EventLoop> current = EventLoop::current();
  // The thread of a `ManualLoop` is in it between turns too.
  const auto found = current ? std::ranges::find(loops_, *current)
                             : std::ranges::find_if(loops_, &EventLoop::in_event_loop);
  return found == loops_.end() ? nullptr : &*found;
}

const EventLoop& detail::LoopSet::next() {
  if (chooser_) return loop_at(loops_, chooser_(loops_));
  const std::size_t size = loops_.size();
  if (size == 1) return loops_.front();
  const std::size_t turn = turn_.fetch_add(1, std::memory_order_relaxed);
  return loops_[std::has_single_bit(size) ? turn & (size - 1) : turn % size];
}

struct EventLoopGroup::Threads {
  void start(const std::shared_ptr<LoopCore>& loop, std::size_t index) {
    std::vector<unsigned> pinned;
    if (!options.cpus.empty()) pinned.push_back(options.cpus[index % options.cpus.size()]);
    Runnable body = [loop, dog = watchdog, pinned, home = home_cpus, inherited = io::allowed_cpus(),
                     name = options.name + '-' + std::to_string(index)] {
      // A pinned loop may have started this thread, which must not be left on that loop's CPU.
      const bool strayed = pinned.empty() && inherited != home && io::allowed_cpus() == inherited;
      serve(*loop, *dog, name, strayed ? home : pinned);
    };
    started[index] = options.thread_factory ? options.thread_factory(index, std::move(body))
                                            : std::thread(std::move(body));
  }

  void note_termination() {
    std::unique_lock lock(mutex);
    if (--running > 0) return;
    lock.unlock();
    watchdog->stop();
    all_terminated.notify_all();
    termination->try_set({});
  }

  /// Joining is not enough, since a thread factory may have kept its thread.
  void wait_for_termination() {
    const auto have_ended = [this] { return running == 0; };
    if (are_simulated && !have_ended()) return Simulator::current->block(have_ended);
    std::unique_lock lock(mutex);
    all_terminated.wait(lock, have_ended);
  }

  const bool are_simulated = Simulator::current != nullptr;
  LoopGroupOptions options;
  std::shared_ptr<detail::Watchdog> watchdog;
  const std::vector<unsigned> home_cpus = io::allowed_cpus();
  /// Giving a loop a task waits until its entry here is written, so that needs no lock.
  std::vector<std::thread> started;
  std::mutex mutex;
  std::condition_variable all_terminated;
  std::size_t running = 0;
  std::shared_ptr<detail::FutureState<void>> termination =
      std::make_shared<detail::FutureState<void>>(nullptr);
};

EventLoopGroup::EventLoopGroup(LoopGroupOptions options)
    : offload_(options.offload), threads_(std::make_shared<Threads>()) {
  check_cpus(options.cpus);
  threads_->watchdog = std::make_shared<detail::Watchdog>(std::move(options.watchdog));
  const std::size_t size = options.size > 0 ? options.size : default_size();
  std::vector<EventLoop> loops;
  while (loops.size() < size) {
    loops.push_back(detail::wrap<EventLoop>(
        Simulator::current ? Simulator::current->make_loop(options.loop, detail::core_of(offload_))
                           : std::make_shared<LoopCore>(options.loop, detail::core_of(offload_))));
  }
  set_ = std::make_shared<detail::LoopSet>(std::move(loops), std::move(options.chooser));
  threads_->options = std::move(options);
  threads_->started.resize(size);
  threads_->running = size;
  threads_->termination->set_uncancellable();
  for (std::size_t index = 0; index < size; ++index) {
    LoopCore* loop = detail::core_of(set_->loops()[index]).get();
    if (!threads_->are_simulated) {
      loop->start_lazily(
          [threads = threads_, loop, index] { threads->start(loop->shared_from_this(), index); });
    }
    loop->termination().add_listener([threads = threads_](const Result<void>& outcome) {
      if (!outcome)
        detail::log_composed(LogLevel::error, [&] { return outcome.error().message(); });
      threads->note_termination();
    });
  }
}

EventLoopGroup::~EventLoopGroup() {
  shutdown_gracefully();
  // Waiting here would keep one of the group's own loops from ending.
  const bool on_own_loop = std::ranges::any_of(*this, &EventLoop::in_event_loop);
  if (!on_own_loop) threads_->wait_for_termination();
  const auto finish = [&](std::thread thread) {
    if (on_own_loop && thread.joinable()) thread.detach();
    detail::join_or_detach(thread);
  };
  for (std::thread& thread : threads_->started) finish(std::move(thread));
  finish(threads_->watchdog->release_thread());
}

const EventLoop& EventLoopGroup::operator[](std::size_t index) const {
  return loop_at(set_->loops(), index);
}

LoopStats EventLoopGroup::stats() const noexcept {
  LoopStats sum;
  for (const EventLoop& loop : *this) sum += loop.stats();
  return sum;
}

Future<void> EventLoopGroup::shutdown_gracefully(ShutdownOptions options) {
  for (const EventLoop& loop : *this) loop.shutdown_gracefully(options);
  return termination_future();
}

Future<void> EventLoopGroup::termination_future() const {
  return detail::wrap<Future<void>>(threads_->termination);
}

}  // namespace seine
