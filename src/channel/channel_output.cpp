// When a channel flushes, and how much it lets wait.

#include <algorithm>

#include "channel/channel_core.hpp"

namespace seine::detail {
namespace {

/// What a write counts while it is a task.
std::size_t posted_size(const Message& message) noexcept {
  constexpr std::size_t task_overhead = 32;
  return task_overhead + message.payload_size();
}

Error queue_full(const ChannelOptions& options) {
  return {Errc::write_queue_full,
          "too many bytes are waiting to be sent: option max_pending_bytes is " +
              std::to_string(options.max_pending_bytes)};
}

/// A loop that takes no more tasks may still be running its last, the completions of earlier writes
/// among them. A later one must neither overtake nor overlap those.
void fail_after_termination(LoopCore& loop, Completion done) {
  if (!done) return;
  loop.termination().add_listener([done = std::move(done)](const Result<void>&) mutable {
    done.finish(failure(Errc::closed_channel));
  });
}

}  // namespace

void ChannelState::mark_unflushed() {
  auto& core = static_cast<ChannelCore&>(*this);
  core.flush_due_ = true;
  core.schedule_end_of_turn();
}

void ChannelState::finish_writes() noexcept {
  auto& core = static_cast<ChannelCore&>(*this);
  writes_need_finishing = core.passes_held_on_ = false;
  if (core.rare_) core.complete_failed_parts();
  core.check_high_mark();
  if (std::exchange(core.output_deferred_, false)) core.survive([&] { core.resume_output(); });
}

void ChannelCore::defer_output(bool until_end_of_turn) {
  if (until_end_of_turn) {
    output_deferred_to_turn_ = true;
    schedule_end_of_turn();
  } else {
    output_deferred_ = writes_need_finishing = true;
  }
}

void ChannelCore::flush() {
  // A handler may have had a write since this flush passed it, or be behind where it began.
  flush_due_ = pipeline_.has_unflushed_handler();
  // What a completion writes, flushes or closes is no part of the flush that runs it.
  const bool was_flushing = std::exchange(flushing_, false);
  if (is_open()) flush_queue();
  flushing_ = was_flushing;
}

void ChannelCore::close_output() noexcept {
  output_closing_ = true;
  writable.store(false, std::memory_order_relaxed);
}

// A send overwrites the CPU's stack of return addresses, so each frame above it costs a stall.
[[gnu::flatten]] void ChannelCore::flush_if_due() {
  if (!flush_due_ || flushing_ || aborting_ || closing || !was_active()) return;
  flush_due_ = false;
  // Closes the write window, since the next write has to mark the channel again.
  (void)queued_bytes();
  flushing_ = true;
  pipeline_.flush();
  flushing_ = false;
}

void ChannelCore::flush_before_closing() {
  if (rare_ && !aborting_) {
    rare_->children.for_each([](ChildLink& link) { link.child.flush_before_closing(); });
  }
  flush_if_due();
}

void ChannelCore::finish_output() {
  if (was_active() && !aborting_ && !output_closing_) pipeline_.finish_output();
}

void ChannelCore::post_write(MessageRef message, Completion& done) {
  Message owned(message);
  const std::size_t size = posted_size(owned);
  const std::size_t before = posted_bytes_.fetch_add(size);
  const std::size_t largest = std::max(size, before > 0 ? largest_posted_.load() : 0);
  largest_posted_.store(largest);
  const bool ends_writability =
      before + size > published_room_.load(std::memory_order_relaxed) && writable.exchange(false);

  if (before + size - std::min(largest, before + size) >
      published_cap_.load(std::memory_order_relaxed)) {
    posted_bytes_.fetch_sub(size);
    owned = {};
  }
  const std::size_t counted = owned ? size : 0;
  auto call = [owned = std::move(owned), done = std::move(done)](ChannelCore& core,
                                                                 bool on_loop) mutable {
    if (owned) core.posted_bytes_.fetch_sub(posted_size(owned));
    if (!on_loop) {
      fail_after_termination(core.loop(), std::move(done));
    } else if (!owned) {
      core.overflow(done);
    } else {
      core.pipeline_.write(std::move(owned), std::move(done));
    }
    if (on_loop && !(core.reported_writable_ && core.writable.load())) core.update_writability();
  };
  try {
    run_in_order(std::move(call));
  } catch (const std::bad_alloc&) {
    // No task is on its way to undo these.
    posted_bytes_.fetch_sub(counted);
    if (ends_writability) writable.store(is_open());
    throw;
  }
}

std::size_t ChannelCore::pending_bytes() noexcept {
  return queued_bytes() + held_bytes() + posted_bytes_.load();
}

Result<void> ChannelCore::change_held_bytes(std::size_t& held, std::size_t count) {
  const bool grows = count > held;
  // Also without a change: what it holds may be a source, of which it is about to write a part.
  if (count < held || (count == held && write_depth == 0)) {
    passes_held_on_ = !writable.load(std::memory_order_relaxed);
  }
  if (count == held) return {};
  if (grows && !closing && refuses(count - held)) {
    // The handler fails the write, so nothing is completed here.
    if (!closes_on_overflow()) return failure(queue_full(options()));
    Completion none;
    return failure(overflow(none));
  }
  Rare& state = rare();
  state.held_bytes = state.held_bytes - held + count;
  state.largest_held = grows ? std::max(state.largest_held, count - held)
                             : std::min(state.largest_held, state.held_bytes);
  held = count;
  if (grows) {
    check_high_mark();
  } else if (!writable.load(std::memory_order_relaxed)) {
    // The handler may be about to write what it let go of.
    defer_output(true);
  }
  return {};
}

bool ChannelCore::exceeds_cap(std::size_t size, std::size_t ahead) noexcept {
  const std::size_t cap = options().max_pending_bytes;
  const std::size_t total = queued_bytes() - settling_bytes() + held_bytes() + ahead + size;
  if (total <= cap) return false;
  return total - std::max({size, largest_queued(), rare_ ? rare_->largest_held : 0}) > cap;
}

bool ChannelCore::refuses(std::size_t size) noexcept {
  if (closes_on_overflow()) return exceeds_cap(size);
  // On a channel that stays open, a message gets one verdict: for all its parts, and not another
  // when a handler that held it passes it on.
  if (write_depth == 0) return !std::exchange(passes_held_on_, false) && exceeds_cap(size);
  writes_need_finishing |= passes_held_on_;
  return over_cap_ && !passes_held_on_;
}

Error ChannelCore::overflow(Completion& done) {
  if (closing) {
    complete(done, failure(Errc::closed_channel));
    return Errc::closed_channel;
  }
  Error error = queue_full(options());
  if (closes_on_overflow()) {
    inside_write_ = true;
    abort_for_failure(error);
    done.finish(failure(error));
  } else {
    complete(done, failure(error));
  }
  return error;
}

void ChannelCore::check_high_mark() {
  if (closing || output_closing_) return;
  const std::size_t high = options().high_water_mark;
  const std::size_t settled = queued_bytes() + held_bytes();
  published_room_.store(high - std::min(settled, high), std::memory_order_relaxed);
  if (settled + posted_bytes_.load() > high) writable.store(false, std::memory_order_relaxed);
  if (writable.load(std::memory_order_relaxed)) return;

  if (write_depth > 0) {
    // Only if there is something to decide, since `finish_writes` closes the write window.
    writes_need_finishing |= reported_writable_ || passes_held_on_ || !closes_on_overflow();
    return;
  }
  over_cap_ = !closes_on_overflow() && exceeds_cap(0);
  if (!std::exchange(reported_writable_, false)) return;
  // As in `flush`: if a handler closes now, what others still hold has to be flushed first.
  const bool was_flushing = std::exchange(flushing_, false);
  pipeline_.fire_channel_writability_changed();
  flushing_ = was_flushing;
}

void ChannelCore::update_writability() {
  check_high_mark();
  if (closing || output_closing_ || reported_writable_) return;
  if (const std::size_t pending = pending_bytes();
      pending > 0 && pending >= options().low_water_mark) {
    return;
  }
  reported_writable_ = true;
  writable.store(true);
  pipeline_.fire_channel_writability_changed();
}

/// With a count of their own, since that of `options_` may be shared with other loops.
const std::shared_ptr<const ChannelOptions>& ChannelCore::options_for_children() {
  std::shared_ptr<const ChannelOptions>& own = rare().options_for_children;
  if (own != options_) own = {std::make_shared<decltype(options_)>(options_), options_.get()};
  return own;
}

Result<void> ChannelCore::configure(const ChannelOptions& changed) {
  if (Result<void> valid = validate(changed); !valid) return valid;
  // First, so that running out of memory changes nothing.
  auto kept = std::make_shared<ChannelOptions>(changed);
  // Children start with the option, and must not inherit what `set_auto_read` has done meanwhile.
  if (changed.auto_read == auto_read()) kept->auto_read = options().auto_read;
  if (Result<void> applied = apply_options(changed); !applied) return applied;
  // `update_slow_peer` starts it anew.
  if (changed.stall_timeout != options().stall_timeout) cancel_stall_check();
  options_ = std::move(kept);
  published_cap_.store(changed.max_pending_bytes, std::memory_order_relaxed);
  // First, since a handler may answer a writability event by changing it.
  set_auto_read(changed.auto_read);
  check_high_mark();
  defer_output(true);
  close_if_finished();
  return {};
}

}  // namespace seine::detail
