#include "seine/loop/watch.hpp"

#include <string>

#include "base/report.hpp"
#include "io/signal_source.hpp"
#include "loop/loop_core.hpp"

namespace seine {

/// A watch owns itself from `start` to `end`.
class detail::WatchCore final : public std::enable_shared_from_this<WatchCore>,
                                public LoopMember,
                                private io::WatchEvents {
 public:
  WatchCore(std::shared_ptr<LoopCore> loop, Callback<void(Readiness)> on_ready,
            Callback<void(const Result<void>&)> on_end) noexcept
      : loop_(std::move(loop)), on_ready_(std::move(on_ready)), on_end_(std::move(on_end)) {}

  Result<void> start(NativeHandle descriptor, Readiness interest) {
    if (loop_->is_shutting_down()) return failure(Errc::loop_shut_down);
    Result<io::WatcherPtr> watcher = loop_->backend().watch(descriptor, interest, *this);
    if (!watcher) return failure(watcher.error());
    watcher_ = std::move(*watcher);
    self_ = shared_from_this();
    loop_->channels().push_back(*this);
    return {};
  }

  void cancel() noexcept {
    if (loop_->in_loop()) return end({});
    loop_->post([self = shared_from_this()] { self->end({}); });
  }

  void end(const Result<void>& cause) noexcept {
    // Dropping the callback may drop the `Watch`, whose cancel must not replace the cause.
    if (std::exchange(ended_, true)) return;
    const std::shared_ptr<WatchCore> self = std::move(self_);
    watcher_.reset();
    unlink();
    on_ready_ = {};
    if (auto on_end = std::move(on_end_)) {
      const RunningCallback running(Role::watch, on_end);
      run_logged("the end of a watch", [&] { on_end(cause); });
    }
  }

  [[nodiscard]] bool has_ended() const noexcept { return ended_; }

 private:
  void on_ready(Readiness ready) override {
    // Both stay alive if the callback cancels the watch.
    const std::shared_ptr<WatchCore> self = self_;
    Callback<void(Readiness)> running = std::move(on_ready_);
    const RunningCallback mark(Role::watch, running);
    try {
      running(ready);
    } catch (...) {
      if (!on_end_) log_exception("the callback of a watch");
      end(failure(Error::from_current_exception()));
    }
    if (!ended_) on_ready_ = std::move(running);
  }

  void on_broken(std::error_code error) override { end(failure(error)); }
  void loop_closing() noexcept override { end(failure(Errc::loop_shut_down)); }
  void loop_aborting() noexcept override { loop_closing(); }

  std::shared_ptr<LoopCore> loop_;
  std::shared_ptr<WatchCore> self_;
  io::WatcherPtr watcher_;
  Callback<void(Readiness)> on_ready_;
  Callback<void(const Result<void>&)> on_end_;
  bool ended_ = false;
};

void Watch::cancel() noexcept {
  if (const std::shared_ptr<detail::WatchCore> core = std::move(core_)) core->cancel();
}

Watch EventLoop::watch(NativeHandle descriptor, Readiness interest,
                       Callback<void(Readiness)> on_ready,
                       Callback<void(const Result<void>&)> on_end) const {
  core_->require_in_loop("EventLoop::watch");
  if (interest == Readiness{} || !on_ready) {
    Error(Errc::invalid_argument, "a watch needs an interest and a callback").raise();
  }
  auto core = std::make_shared<detail::WatchCore>(core_, std::move(on_ready), std::move(on_end));
  if (const Result<void> started = core->start(descriptor, interest); !started) {
    started.error().with_context("watch descriptor " + std::to_string(descriptor)).raise();
  }
  return detail::wrap<Watch>(std::move(core));
}

Watch EventLoop::watch_signals(const std::vector<int>& signals,
                               Callback<void(int)> on_signal) const {
  if (!on_signal) Error(Errc::invalid_argument, "a watch needs a callback").raise();
  Result<std::unique_ptr<io::SignalSource>> source = io::SignalSource::create(signals);
  if (!source) source.error().raise();
  const NativeHandle descriptor = (*source)->descriptor();

  auto on_ready = [source = std::move(*source),
                   on_signal = std::move(on_signal)](Readiness) mutable {
    // One for each turn, since the callback may end the watch.
    if (const std::optional<int> signal = source->take()) {
      const detail::RunningCallback running(detail::Role::watch, on_signal);
      detail::run_logged("the callback of a signal", [&] { on_signal(*signal); });
    }
  };
  const auto on_end = [](const Result<void>& cause) {
    if (cause || cause.error() == Errc::loop_shut_down) return;
    log(LogLevel::error, cause.error().with_context("watch signals").message());
  };
  auto core = std::make_shared<detail::WatchCore>(core_, std::move(on_ready), on_end);
  if (!core_->post([core, descriptor] {
        if (core->has_ended()) return;
        if (const Result<void> started = core->start(descriptor, {.read = true}); !started) {
          core->end(started);
        }
      })) {
    Error(Errc::loop_shut_down).with_context("watch signals").raise();
  }
  return detail::wrap<Watch>(std::move(core));
}

}  // namespace seine
