#include "seine/bootstrap/reconnector.hpp"

#include <mutex>

#include "base/report.hpp"
#include "base/text.hpp"
#include "bootstrap/connect_attempt.hpp"
#include "bootstrap/loop_resident.hpp"
#include "loop/loop_core.hpp"

namespace seine {
namespace detail {

/// At any time it is waiting on its timer, has an attempt under way, or has a connection. A stop
/// waits for a later task, so the callbacks are never destroyed while one of them runs.
class ReconnectorCore final : public LoopResident,
                              public std::enable_shared_from_this<ReconnectorCore> {
 public:
  ReconnectorCore(const EventLoop& loop, Reconnector::Connector connector, Unwanted unwanted,
                  ReconnectOptions options)
      : loop_(loop),
        connector_(std::move(connector)),
        unwanted_(unwanted),
        options_(std::move(options)),
        backoff_(options_.backoff),
        timer_(loop, [this] { survive([this] { stopping_ ? wind_down() : attempt(); }); }),
        next_(make_next()),
        stopped_(loop),
        ended_(loop) {
    stopped_.set_uncancellable();
    ended_.set_uncancellable();
  }

  // Any thread.

  void start() {
    run_on(loop_, [self = shared_from_this()](bool on_loop) {
      if (!on_loop || self->loop_.is_shutting_down()) return self->loop_shut_down();
      try {
        self->move_in(self->loop_, self);
        self->timer_.arm({});
      } catch (const std::bad_alloc&) {
        self->finish(failure(Error::from_current_exception()));
      }
    });
  }

  Future<void> stop() {
    if (!stopping_.exchange(true)) {
      core_of(loop_)->post([self = shared_from_this()] {
        if (self->is_resident()) self->survive([&] { self->wind_down(); });
      });
    }
    return ended_.future();
  }

  [[nodiscard]] std::optional<Channel> channel() const {
    const std::scoped_lock lock(mutex_);
    return is_up() ? channel_ : std::nullopt;
  }

  [[nodiscard]] Future<Channel> when_connected() const {
    const std::scoped_lock lock(mutex_);
    if (!is_up()) return next_.future();
    Promise<Channel> ready(loop_);
    ready.set(*channel_);
    return ready.future();
  }

  [[nodiscard]] Future<void> stop_future() const { return stopped_.future(); }

 private:
  [[nodiscard]] bool is_up() const noexcept {
    return channel_ && channel_->is_open() && !stopping_;
  }

  /// A step that runs out of memory counts as a failed attempt.
  template <class F>
  void survive(F step) noexcept try {
    step();
  } catch (const std::bad_alloc&) {
    if (const auto connect = std::exchange(connect_, {})) abandon_connect(*connect);
    if (const auto channel = take_channel()) abort_unwanted(*channel);
    retry(Error::from_current_exception(), false);
  }

  void attempt() {
    if (loop_.is_shutting_down()) return loop_shut_down();
    report(options_.on_attempt, ++attempts_);
    if (stopping_) return;
    const Future<Channel> connect = attempt_connect(
        loop_, [this] { return connector_(loop_); }, unwanted_, options_.connect_timeout);
    connect_ = connect;
    connect.add_listener([self = shared_from_this()](const Result<Channel>& channel) {
      self->survive([&] { self->finish_attempt(channel); });
    });
  }

  void finish_attempt(const Result<Channel>& channel) {
    if (!is_resident()) {
      if (channel) abort_unwanted(*channel);
      return;
    }
    if (!channel) return retry(channel.error(), false);
    if (!channel->is_open()) return retry(*channel->close_reason(), false);
    connected_at_ = loop_.now();
    Promise<Channel> awaited = make_next();
    connect_.reset();
    {
      const std::scoped_lock lock(mutex_);
      channel_ = *channel;
      std::swap(next_, awaited);
    }
    if (stopping_) {
      awaited.set(failure(Errc::cancelled));
    } else {
      // First, so that what it writes, such as a login, goes before what the waiting callers do.
      report(options_.on_connected, *channel);
      awaited.set(channel);
    }
    channel->close_future().add_listener([self = shared_from_this()](const Result<void>&) {
      if (self->is_resident() && self->channel_) self->survive([&] { self->lose_channel(); });
    });
  }

  void lose_channel() {
    const Channel lost = *take_channel();
    const std::string peer = escape(lost.remote_address().to_string());
    retry(lost.close_reason()->with_context("lost the connection to " + peer), true);
  }

  std::optional<Channel> take_channel() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(channel_, {});
  }

  void retry(const Error& error, bool was_connected) noexcept try {
    connect_.reset();
    if (stopping_ || loop_.is_shutting_down()) return timer_.arm({});
    ReconnectFailure failed{
        .error = error, .attempt = attempts_, .was_connected = was_connected, .retry_in = {}};
    if (was_connected && loop_.now() - connected_at_ >= options_.stable_after) {
      backoff_.reset();
      attempts_ = 0;
    }
    const bool used_up = attempts_ >= options_.max_attempts;
    const bool is_mistake = error == Errc::invalid_option || error == Errc::illegal_state;
    if (!used_up && !is_mistake) {
      failed.retry_in = backoff_.next();
      timer_.arm(*failed.retry_in);
    }
    options_.on_failure ? report(options_.on_failure, failed) : log_failure(failed);
    if (failed.retry_in) return;
    finish(failure(error.with_context(used_up ? "gave up reconnecting: option max_attempts is " +
                                                    std::to_string(attempts_)
                                              : "gave up reconnecting")));
  } catch (const std::bad_alloc&) {
    // Without a timer, nothing would ever try again.
    finish(stopping_ ? Result<void>() : failure(Error::from_current_exception()));
  }

  void wind_down() {
    if (!channel_) return finish({});
    Channel(*channel_).close();
  }

  void loop_shut_down() override {
    finish(stopping_ ? Result<void>() : failure(Errc::loop_shut_down));
  }

  void finish(const Result<void>& outcome) {
    const std::shared_ptr<ReconnectorCore> self = shared_from_this();
    timer_.cancel();
    move_out();
    if (const auto connect = std::exchange(connect_, {})) connect->cancel();
    take_channel();
    // These may hold a handle.
    connector_ = {};
    options_ = {};
    next_.try_set(failure(outcome ? Errc::cancelled : outcome.error()));
    stopped_.try_set(outcome);
    ended_.try_set();
  }

  [[nodiscard]] Promise<Channel> make_next() const {
    Promise<Channel> promise(loop_);
    promise.set_uncancellable();
    // `stopped_` has the same error, and logs it if nobody looks.
    promise.future().add_listener([](const Result<Channel>&) {});
    return promise;
  }

  template <class F, class Argument>
  static void report(const F& callback, const Argument& argument) {
    if (callback) run_logged("a reconnector's callback", [&] { callback(argument); });
  }

  static void log_failure(const ReconnectFailure& failed) {
    log_composed(LogLevel::warning, [&] {
      return failed.error.message() +
             (failed.retry_in ? "; trying again in " + describe(*failed.retry_in) : "; giving up");
    });
  }

  const EventLoop loop_;
  Reconnector::Connector connector_;
  const Unwanted unwanted_;
  ReconnectOptions options_;
  Backoff backoff_;
  Timer timer_;
  /// Since the last connection that lasted.
  std::size_t attempts_ = 0;
  std::optional<Future<Channel>> connect_;
  TimePoint connected_at_;

  std::atomic<bool> stopping_{false};
  /// Guards the next two, which only the loop replaces.
  mutable std::mutex mutex_;
  std::optional<Channel> channel_;
  Promise<Channel> next_;

  Promise<void> stopped_;
  /// Succeeds however it has ended.
  Promise<void> ended_;
};

}  // namespace detail

namespace {

using detail::ReconnectorCore;

/// Gives the pointer that the handles share, whose last copy stops the core.
std::shared_ptr<ReconnectorCore> launch(const Loops& loops, Reconnector::Connector connector,
                                        detail::Unwanted unwanted, ReconnectOptions options) {
  if (!connector) Error(Errc::invalid_argument, "Reconnector: the connector is empty").raise();
  if (options.max_attempts == 0) {
    Error(Errc::invalid_option, "option max_attempts must be at least 1").raise();
  }
  for (const auto& [name, span] : {std::pair("stable_after", options.stable_after),
                                   std::pair("connect_timeout", options.connect_timeout)}) {
    if (span >= Duration::zero()) continue;
    Error(Errc::invalid_option, std::string("option ") + name + " must not be negative").raise();
  }
  const auto core = std::make_shared<ReconnectorCore>(
      detail::core_of(loops)->next(), std::move(connector), unwanted, std::move(options));
  core->start();
  return {core.get(), [core](ReconnectorCore*) { core->stop(); }};
}

}  // namespace

Reconnector::Reconnector(const Loops& loops, Connector connector, ReconnectOptions options)
    : core_(launch(loops, std::move(connector), detail::Unwanted::abort_when_done,
                   std::move(options))) {}

Reconnector::Reconnector(const Loops& loops, const Bootstrap& bootstrap, const Endpoint& remote,
                         ReconnectOptions options) {
  Connector connector = [bootstrap, remote](const EventLoop& loop) {
    return Bootstrap(bootstrap).group(loop).connect(remote);
  };
  core_ = launch(loops, std::move(connector), detail::Unwanted::cancel, std::move(options));
}

ReconnectorCore& Reconnector::core() const noexcept {
  if (!core_) detail::stop_for_empty("Reconnector");
  return *core_;
}

std::optional<Channel> Reconnector::channel() const { return core().channel(); }

Future<Channel> Reconnector::when_connected() const { return core().when_connected(); }

Future<void> Reconnector::stop() const { return core().stop(); }

Future<void> Reconnector::stop_future() const { return core().stop_future(); }

}  // namespace seine
