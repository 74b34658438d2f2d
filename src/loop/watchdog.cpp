#include "loop/watchdog.hpp"

#include "base/report.hpp"
#include "io/system.hpp"

namespace seine::detail {
namespace {

constexpr int looks_per_threshold = 4;

WatchdogOptions validated(WatchdogOptions options) {
  if (options.threshold != Duration::zero() && options.threshold < std::chrono::milliseconds(1)) {
    Error(Errc::invalid_option, "option watchdog.threshold must be zero or at least 1 ms").raise();
  }
  return options;
}

}  // namespace

Watchdog::Watchdog(WatchdogOptions options)
    : options_(validated(std::move(options))),
      interval_((options_.threshold - std::chrono::nanoseconds(1)) / looks_per_threshold +
                std::chrono::nanoseconds(1)),
      cpus_(io::allowed_cpus()) {}

void Watchdog::watch(const std::string& name, LoopCounters& counters,
                     const std::function<void()>& serve) {
  if (options_.threshold == Duration::zero()) return serve();
  std::unique_lock lock(mutex_);
  try {
    subjects_.emplace_back(name, counters);
  } catch (const std::bad_alloc&) {
    lock.unlock();
    log(LogLevel::warning, "out of memory, so the watchdog leaves a loop unwatched");
    return serve();
  }
  Subject& subject = subjects_.back();
  const Result<void> started = subjects_.size() == 1 ? start() : Result<void>();
  lock.unlock();
  if (!started) log_composed(LogLevel::warning, [&] { return started.error().message(); });

  {
    // A thread factory may run the loop inside a callback, within which no step would count.
    const RunningCallback outside(Origin{});
    inspection_mutex = &subject.inspection;
    serve();
    inspection_mutex = nullptr;
  }

  lock.lock();
  subject.counters = nullptr;
  subject.activity = nullptr;
}

Result<void> Watchdog::start() {
  try {
    thread_ = std::thread([self = shared_from_this()] { self->run(); });
    return {};
  } catch (const std::bad_alloc&) {
    return failure(Error::from_current_exception().with_context("start the watchdog's thread"));
  } catch (const std::system_error& error) {
    return failure(Error(error.code()).with_context("start the watchdog's thread"));
  }
}

void Watchdog::wake() noexcept {
  const std::scoped_lock lock(mutex_);
  resting_ = false;
  changed_.notify_one();
}

void Watchdog::stop() noexcept {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_one();
}

std::thread Watchdog::release_thread() {
  const std::scoped_lock lock(mutex_);
  return std::move(thread_);
}

void Watchdog::run() {
  io::name_this_thread("seine-watchdog");
  // It must not be left on the CPU of a pinned loop, which may be the one that spins.
  (void)io::pin_this_thread(cpus_);
  for (bool over = false; !over;) {
    std::vector<Sighting> reports;
    std::unique_lock lock(mutex_);
    over = changed_.wait_until(lock, deadline_after(std::chrono::steady_clock::now(), interval_),
                               [this] { return stopped_; });
    bool idle = true;
    for (Subject& subject : subjects_) idle &= look_at(subject, reports);
    if (resting_.exchange(idle) && idle) {
      changed_.wait(lock, [this] { return !resting_ || stopped_; });
    }
    lock.unlock();
    for (const Sighting& sighting : reports) report(sighting);
  }
}

bool Watchdog::look_at(Subject& subject, std::vector<Sighting>& reports) {
  LoopCounters* const counters = subject.counters;
  const bool in_turn = counters && counters->meter.is_in_turn();
  // A read is a step too, so that hops need not count any.
  const std::uint64_t progress = counters ? counters->turns.get() + counters->bytes_received.get() +
                                                subject.activity->steps.load()
                                          : subject.progress;
  const bool moved = std::exchange(subject.progress, progress) != progress;
  if (in_turn && !moved) {
    subject.stuck_for += interval_;
    if (subject.stall || subject.stuck_for < options_.threshold) return false;
    subject.stall = {.stall = {.loop = subject.name, .duration = subject.stuck_for}};
    inspect(*subject.activity, subject.inspection, *subject.stall);
    counters->stalls.add();
    reports.push_back(*subject.stall);
    return false;
  }

  const Duration lasted = std::exchange(subject.stuck_for, {});
  std::optional<Sighting> ended = std::exchange(subject.stall, {});
  if (!ended) return !in_turn && !moved;
  ended->stall.duration = lasted;
  ended->stall.has_recovered = true;
  reports.push_back(std::move(*ended));
  return false;
}

void Watchdog::report(const Sighting& sighting) const noexcept {
  run_logged("the watchdog's on_stall", [&] {
    const Stall stall = name_culprit(sighting);
    if (options_.on_stall) return options_.on_stall(stall);
    log(LogLevel::warning, stall.to_string());
  });
}

}  // namespace seine::detail
