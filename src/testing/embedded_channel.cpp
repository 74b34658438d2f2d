#include "seine/testing/embedded_channel.hpp"

#include <algorithm>

#include "testing/embedded_core.hpp"
#include "testing/virtual_clock_backend.hpp"

namespace seine {
namespace {

using detail::EmbeddedCore;

Channel make_channel(const ChannelOptions& options, const OffloadPool& offload) {
  if (const Result<void> valid = detail::validate(options); !valid) valid.error().raise();
  const auto loop = detail::wrap<EventLoop>(std::make_shared<detail::LoopCore>(
      LoopOptions{.io_ratio = 100, .rebuild_after_spins = 0}, detail::core_of(offload),
      std::make_unique<io::VirtualClockBackend>()));
  if (const Result<void> attached = detail::core_of(loop)->attach(); !attached)
    attached.error().raise();
  return detail::wrap<Channel>(*new EmbeddedCore(loop, options));
}

EmbeddedCore& core_of(const Channel& channel) {
  detail::core_of(channel.loop())->require_in_loop("EmbeddedChannel");
  return static_cast<EmbeddedCore&>(detail::core_of(channel));
}

void set_time(detail::LoopCore& loop, TimePoint time) {
  static_cast<io::VirtualClockBackend&>(loop.backend()).set_time(std::max(time, loop.now()));
}

}  // namespace

template <class Step>
void EmbeddedChannel::drive(Step step) {
  EmbeddedCore& core = core_of(channel_);
  if (driving_ || core.loop().is_in_turn()) return step(core);
  driving_ = true;
  try {
    step(core);
  } catch (...) {
    driving_ = false;
    throw;
  }
  run_until_idle();
  driving_ = false;
  if (const std::optional<Error> error = std::exchange(core.unhandled_error, {})) error->raise();
}

EmbeddedChannel::EmbeddedChannel(const Initializer& initializer, const ChannelOptions& options)
    : channel_(make_channel(options, offload_)) {
  try {
    drive([&](EmbeddedCore& core) {
      const Result<void> ready = core.initialize(initializer);
      if (ready) return core.pipeline().fire_channel_active();
      const bool on_purpose =
          ready.error() == Errc::closed_channel || ready.error() == Errc::aborted;
      if (!on_purpose) core.unhandled_error = ready.error();
    });
  } catch (...) {
    shut_down();
    throw;
  }
}

EmbeddedChannel::~EmbeddedChannel() { shut_down(); }

void EmbeddedChannel::shut_down() noexcept {
  if (loop().is_terminated()) return;
  EmbeddedCore& core = core_of(channel_);
  core.abort(Errc::aborted);
  core.loop().request_shutdown({.timeout = {}});
  // A shutdown that the test itself began may be waiting for its quiet period.
  while (core.loop().take_turn()) set_time(core.loop(), TimePoint::max());
  // These may refer to the channel.
  core.at_tail.clear();
  core.sent.clear();
}

void EmbeddedChannel::write_inbound(Message message) {
  if (!message) Error(Errc::invalid_argument, "the message is empty; was it moved from?").raise();
  drive([&](EmbeddedCore& core) { core.feed(std::move(message)); });
}

void EmbeddedChannel::write_outbound(Message message, Completion&& done) {
  drive([&](EmbeddedCore& core) {
    core.pipeline().write_and_flush(std::move(message), std::move(done));
  });
}

void EmbeddedChannel::end_inbound() {
  drive([](EmbeddedCore& core) { core.feed({}); });
}

Bytes EmbeddedChannel::read_outbound_bytes() {
  Buffer joined;
  while (const std::optional<Bytes> piece = read_outbound<Bytes>()) joined.write(*piece);
  return joined.freeze();
}

void EmbeddedChannel::block_outbound(bool blocked) {
  drive([blocked](EmbeddedCore& core) { core.set_blocked(blocked); });
}

void EmbeddedChannel::advance(Duration span) {
  if (driving_) Error(Errc::illegal_state, "a handler cannot advance its own channel").raise();
  drive([&](EmbeddedCore& core) {
    detail::LoopCore& loop = core.loop();
    const TimePoint end = deadline_after(loop.now(), span);
    for (run_until_idle(); loop.timers().next_deadline() < end; run_until_idle()) {
      set_time(loop, loop.timers().next_deadline());
    }
    set_time(loop, end);
  });
}

void EmbeddedChannel::run_pending_tasks() {
  drive([](EmbeddedCore&) {});
}

void EmbeddedChannel::close() {
  drive([](EmbeddedCore& core) { core.pipeline().close(); });
}

Message* EmbeddedChannel::peek(Side side) {
  EmbeddedCore& core = core_of(channel_);
  std::deque<Message>& messages = side == Side::inbound ? core.at_tail : core.sent;
  return messages.empty() ? nullptr : &messages.front();
}

void EmbeddedChannel::pop(Side side) {
  EmbeddedCore& core = core_of(channel_);
  (side == Side::inbound ? core.at_tail : core.sent).pop_front();
}

void EmbeddedChannel::run_until_idle() {
  auto& core = static_cast<EmbeddedCore&>(detail::core_of(channel_));
  detail::LoopCore& loop = core.loop();
  const auto timer_is_due = [&] {
    return !loop.timers().empty() && loop.timers().next_deadline() <= loop.now();
  };
  while (!loop.has_stopped() && (core.read_once() || loop.has_work() || timer_is_due())) {
    loop.take_turn(loop.now());
  }
}

}  // namespace seine
