#include "seine/handler/detail/write_backlog.hpp"

#include "base/text.hpp"
#include "seine/channel/file_region.hpp"

namespace seine::detail {
namespace {

/// After either, the loop's other channels get a turn.
constexpr std::uint64_t max_burst_bytes = std::uint64_t{256} << 10;
constexpr int max_burst_steps = 1024;

}  // namespace

std::uint64_t WriteBacklog::length_of(const Message& message) noexcept {
  const auto* region = message.get_if<FileRegion>();
  return region ? region->length() : message.payload_size();
}

void WriteBacklog::attach(Context& ctx) {
  ctx_ = &ctx;
  turn_ = ctx.timer([this] { pump(); });
  close_watch_.timer = ctx.timer([this] { check_close(); });
  stall_watch_.timer = ctx.timer([this] { check_stall(); });
}

void WriteBacklog::detach() {
  if (!ctx_) return;
  if (!ctx_->is_closing() && is_holding()) {
    pass_all();
    ctx_->flush();
  }
  if (is_holding()) {
    const Error reason = ctx_->channel().close_reason().value_or(Errc::closed_channel);
    // As in the channel's own queue: an abort fails the writes, and lets a close succeed.
    if (reason != Errc::aborted) failure_ = reason;
    const Result<void> outcome = failure(failure_.value_or(Errc::closed_channel));
    // The last completion speaks for the parts before it.
    bool observed = true;
    for (Held& write : take_all()) observed = write.done.finish(outcome);
    if (!observed && !ctx_->has_failed()) ctx_->complete({}, outcome);
  }
  finish_if_empty();
  close_watch_.timer.cancel();
}

bool WriteBacklog::hold(Message message, Completion&& done, std::size_t overhead) {
  // Kept for a while, so it must not pin a larger block than it counts for.
  message.compact();
  const std::size_t weight = message.payload_size() + overhead;
  const bool refused = ctx_->is_closing() || output_shut_ || failure_ || !endings_.empty();
  const Result<void> room =
      refused ? failure(Errc::closed_channel) : ctx_->set_held_bytes(held_bytes_ + weight);
  if (!room) {
    ctx_->complete(std::move(done), room);
    return false;
  }
  held_bytes_ += weight;
  held_.push_back({.message = std::move(message), .done = std::move(done), .weight = weight});
  if (!open_) {
    open_ = ctx_->hold_open();
    stop_reading_above_ = ctx_->channel().options().stop_reading_above.value_or(SIZE_MAX);
  }
  update_reading();
  return true;
}

void WriteBacklog::on_flush() {
  flushed_ = held_.size();
  if (is_holding() && !pumping_) return pump();
  wake();
  ctx_->flush();
}

void WriteBacklog::on_ending(Ending ending, Completion&& done) {
  if ((held_.empty() && endings_.empty()) || ctx_->is_closing() || !ctx_->channel().is_active()) {
    if (ending == Ending::close) return ctx_->close(std::move(done));
    ctx_->shutdown_output(std::move(done));
    // Only now, since other handlers' `finish_output` has had trailers to write.
    output_shut_ = true;
    return;
  }
  endings_.emplace_back(ending, std::move(done));
  if (unfinished_endings_++ == 0) start(close_watch_, ctx_->channel().options().close_timeout);
  flushed_ = held_.size();
  // Not now: this may be an abort, which closes the channel as soon as this returns.
  wake();
}

void WriteBacklog::wake(Duration delay) {
  if (is_holding()) turn_.arm(delay);
}

void WriteBacklog::pump() {
  // A callback that drives the loop could bring the timer here.
  if (std::exchange(pumping_, true)) return;
  awaits_progress_ = false;
  const std::uint64_t before = released_;
  for (int steps = 0; flushed_ > 0 && !broken_ && !ctx_->is_closing(); ++steps) {
    if (steps == max_burst_steps || released_ - before >= max_burst_bytes) {
      wake();
      break;
    }
    if (!release_front(*ctx_)) break;
  }
  if (broken_ && is_holding() && !ctx_->is_closing()) fail(Error(*broken_));
  ctx_->flush();
  pumping_ = false;
  finish_if_empty();
}

void WriteBacklog::pass_part(Message part, std::size_t freed) {
  Held& oldest = held_.front();
  Completion done = oldest.done.split();
  oldest.weight -= freed;
  let_go(freed);
  send(std::move(part), std::move(done), /*is_part=*/true);
}

void WriteBacklog::pass_last(Message rest) {
  Held oldest = std::move(held_.front());
  held_.pop_front();
  --flushed_;
  let_go(oldest.weight);
  if (rest) return send(std::move(rest), std::move(oldest.done), /*is_part=*/false);
  oldest.done.finish();
}

void WriteBacklog::pass_all() {
  flushed_ = held_.size();
  while (flushed_ > 0 && !ctx_->is_closing()) pass_front();
  // The next `pump` lets go of the channel.
  if (open_) turn_.arm({});
}

void WriteBacklog::send(Message piece, Completion done, bool is_part) {
  const std::uint64_t length = length_of(piece) + message_overhead;
  released_ += length;
  done.tap([this, length, is_part](const Result<void>& outcome) {
    settled_ += length;
    if (!outcome && is_part && is_holding() && !broken_) broken_ = outcome.error();
    if (std::exchange(awaits_progress_, false) || broken_) wake();
  });
  ctx_->write(std::move(piece), std::move(done));
}

void WriteBacklog::let_go(std::size_t bytes) {
  held_bytes_ -= bytes;
  (void)ctx_->set_held_bytes(held_bytes_);
  update_reading();
}

std::deque<WriteBacklog::Held> WriteBacklog::take_all() {
  flushed_ = 0;
  let_go(held_bytes_);
  return std::exchange(held_, {});
}

void WriteBacklog::fail(const Error& error) {
  failure_ = error;
  ctx_->break_output();
  std::deque<Held> lost = take_all();
  // Before a completion can close the channel, so that this is the reason if no handler takes it.
  ctx_->fire_exception_caught(error);
  for (Held& write : lost) write.done.finish(failure(error));
  if (!ctx_->is_closing()) ctx_->close();
}

void WriteBacklog::finish_if_empty() {
  if (is_holding()) return;
  turn_.cancel();
  broken_.reset();
  open_.reset();
  for (auto& [ending, caller] : std::exchange(endings_, {})) {
    Completion done = [this, waiter = std::move(caller)](const Result<void>& outcome) mutable {
      if (--unfinished_endings_ == 0) close_watch_.timer.cancel();
      waiter.finish(failure_ ? failure(*failure_) : outcome);
    };
    ending == Ending::close ? ctx_->close(std::move(done)) : ctx_->shutdown_output(std::move(done));
    output_shut_ |= ending == Ending::shutdown_output;
  }
}

void WriteBacklog::update_reading() {
  const bool stop = held_bytes_ > stop_reading_above_;
  if (stop == static_cast<bool>(pause_)) return;
  pause_ = stop ? ctx_->pause_reading() : ReadPause();
  start(stall_watch_, stop ? ctx_->channel().options().stall_timeout : Duration());
}

void WriteBacklog::start(PeerWatch& watch, Duration period) {
  if (period <= Duration::zero()) return watch.timer.cancel();
  watch.period = period;
  watch.stuck_at = progress();
  watch.timer.arm(period);
}

/// A number that grows as the peer reads, or nothing if it is not the peer that is waited for.
std::optional<std::uint64_t> WriteBacklog::progress() const {
  if (in_flight() == 0) return std::nullopt;
  return settled_ + ctx_->channel().output_progress();
}

/// Starts another period if the answer is no.
bool WriteBacklog::has_stalled(PeerWatch& watch) {
  if (watch.stuck_at && watch.stuck_at == progress()) return true;
  start(watch, watch.period);
  return false;
}

void WriteBacklog::check_close() {
  if (bound_ == CloseBound::stalled_peer && !has_stalled(close_watch_)) return;
  give_up({Errc::close_timeout, "close: writes were still unsent after " +
                                    describe(close_watch_.period) + "; see option close_timeout"});
}

void WriteBacklog::check_stall() {
  if (!has_stalled(stall_watch_)) return;
  give_up({Errc::write_stalled, "write: the peer has stopped reading: option stall_timeout is " +
                                    describe(stall_watch_.period)});
}

void WriteBacklog::give_up(const Error& error) {
  if (!ctx_->channel().is_open()) return;
  fail(error);
  // A close would wait for the very writes that are stuck.
  ctx_->abort();
  finish_if_empty();
}

}  // namespace seine::detail
