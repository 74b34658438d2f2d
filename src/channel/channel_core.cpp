// A channel's life, from its initializer to its teardown.

#include "channel/channel_core.hpp"

#include <algorithm>
#include <mutex>

#include "base/report.hpp"
#include "base/text.hpp"
#include "seine/channel/events.hpp"

namespace seine::detail {
namespace {

/// How long a channel that has failed may take to send what it holds, such as an error reply.
constexpr Duration failure_drain = std::chrono::seconds(1);

constexpr unsigned max_nested_failures = 8;

/// What any server sees all day, and nobody can act on.
bool is_routine(const Error& error) {
  return error == std::errc::connection_reset || error == std::errc::broken_pipe ||
         error == Errc::closed_channel || error == Errc::truncated_stream;
}

}  // namespace

void ChannelState::release() noexcept {
  if (references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete static_cast<ChannelCore*>(this);
  }
}

ChannelCore::ChannelCore(EventLoop loop, std::shared_ptr<const ChannelOptions> options)
    : auto_read_(options->auto_read),
      loop_(std::move(loop)),
      options_(std::move(options)),
      published_room_(options_->high_water_mark),
      published_cap_(options_->max_pending_bytes) {
  serial = core_of(loop_)->next_serial();
  core_of(loop_)->channels().push_back(*this);
}

ChannelCore::~ChannelCore() { delete close_promise_.load(); }

std::optional<Error> ChannelCore::close_reason() const {
  return is_open() ? std::nullopt : std::optional(close_reason_);
}

Future<void> ChannelCore::close_future() {
  Promise<void>* promise = close_promise_.load();
  if (!promise) {
    auto made = std::make_unique<Promise<void>>(loop_);
    made->set_uncancellable();
    if (close_promise_.compare_exchange_strong(promise, made.get())) promise = made.release();
  }
  // Either this sees the close, or `finish_close` sees the promise.
  if (!is_open()) promise->try_set();
  return promise->future();
}

std::string ChannelCore::describe() const {
  if (!was_active()) return "pipeline of an unconnected channel";
  return "pipeline of " + peer().to_string();
}

/// Most clients of a Unix socket have no name, and the socket's own says more.
const Address& ChannelCore::peer() const noexcept {
  return remote_.is_ip() || !remote_.name().empty() ? remote_ : local_;
}

Error ChannelCore::error_of(const char* operation, const Error& cause) const noexcept {
  return error_of(operation, peer(), cause);
}

Error ChannelCore::error_of(const char* operation, const Address& address,
                            const Error& cause) noexcept try {
  return cause.with_context(operation + (' ' + address.to_string()));
} catch (const std::bad_alloc&) {
  return cause;
}

void ChannelCore::post_call(Runnable task) {
  posted_calls_.fetch_add(1, std::memory_order_relaxed);
  try {
    if (loop().post_or_throw(std::move(task))) return;
  } catch (const std::bad_alloc&) {
    posted_calls_.fetch_sub(1, std::memory_order_relaxed);
    throw;
  }
  task();  // NOLINT(bugprone-use-after-move): a failed post leaves it alone
}

Result<void> ChannelCore::initialize(const Initializer& initializer) {
  Result<void> outcome;
  try {
    if (initializer) {
      const RunningCallback running(Role::initializer, initializer);
      initializer(pipeline_);
    }
    if (const MessageType* source = inbound_type()) outcome = pipeline_.check_reachable(*source);
  } catch (...) {
    outcome = failure(Error::from_current_exception().with_context("initializer"));
  }
  if (!outcome) {
    log_failure(outcome.error());
    abort(outcome.error());
  }
  pipeline_.fire_channel_registered();
  if (outcome && closing) return failure(close_reason_);
  return outcome;
}

void ChannelCore::set_addresses(const Address& local, const Address& remote) {
  local_ = local;
  remote_ = remote;
  activated_.store(true, std::memory_order_release);
  if (flush_due_) schedule_end_of_turn();
}

void ChannelCore::bind(const Address& /*local*/, Completion& done) {
  complete(done, failure({Errc::illegal_state, "this kind of channel cannot bind"}));
}

void ChannelCore::connect(const Address& /*remote*/, Completion& done) {
  complete(done, failure({Errc::illegal_state, "this kind of channel cannot connect"}));
}

void ChannelCore::shutdown_output(Completion& done) {
  complete(done, failure({Errc::illegal_state, "this kind of channel has no output"}));
}

Result<Descriptor> ChannelCore::duplicate_socket() {
  return failure(
      {Errc::illegal_state, "only a listening socket or a UDP socket can be duplicated"});
}

Result<PeerCredentials> ChannelCore::peer_credentials() const {
  return failure(
      {Errc::illegal_state, "only an open Unix connection knows its peer's credentials"});
}

void ChannelCore::complete(Completion& done, const Result<void>& outcome) noexcept {
  if (!outcome && write_depth > 0) {
    writes_need_finishing = true;
    return survive([&] { rare().failed_parts.emplace_back(std::move(done), outcome.error()); },
                   &done);
  }
  // A completion that writes again when its write is refused would otherwise use up the stack.
  if (done && nested_failures_ >= max_nested_failures && !loop().has_stopped()) {
    const auto postpone = [&] {
      std::size_t& postponed = rare().postponed;
      loop().post([self = wrap<Channel>(*this), done = std::move(done), outcome]() mutable {
        ChannelCore& core = core_of(self);
        core.complete(done, outcome);
        if (--core.rare().postponed == 0 && core.torn_down_) core.let_go();
      });
      ++postponed;
    };
    return survive(postpone, &done);
  }
  ++nested_failures_;
  const bool observed = done.finish(outcome);
  --nested_failures_;
  if (!outcome && !observed) raise_unobserved(outcome.error());
}

/// A message's completion may go with only one of its parts, and then speaks for all.
void ChannelCore::complete_failed_parts() noexcept {
  auto parts = std::exchange(rare().failed_parts, {});
  const bool observed =
      std::ranges::any_of(parts, [](auto& part) { return part.first.is_observed(); });
  for (auto& [done, error] : parts) {
    const bool speaks = observed ? done.is_observed() : &done == &parts.back().first;
    if (speaks) {
      complete(done, failure(error));
    } else {
      done.finish(failure(error));
    }
  }
}

void ChannelCore::raise_unobserved(const Error& error) noexcept {
  // A handler that answers the event with a write that fails too must not get another.
  if (raising_unobserved_) return fail(error);
  raising_unobserved_ = true;
  pipeline_.fire_exception_caught(error);
  raising_unobserved_ = false;
}

void ChannelCore::take_unhandled(MessageRef message) {
  if (failed) return;
  fail({Errc::unhandled_message,
        type_name(message.type->info) + " reached the tail unhandled, after " +
            pipeline_.to_string() +
            (message.type == message_type<Bytes> ? "; is a decoder missing?"
                                                 : "; is a handler missing?")});
}

void ChannelCore::refuse_type(MessageRef message, Completion& done) {
  const Error error(Errc::unsupported_message,
                    type_name(message.type->info) + " reached the head and cannot be sent, after " +
                        pipeline_.to_string() + "; is an encoder missing?");
  complete(done, failure(error));
  if (!failed) fail(error);
}

void ChannelCore::log_failure(const Error& error) const noexcept {
  const LogLevel level = is_routine(error) ? LogLevel::debug : LogLevel::warning;
  log_composed(level, [&] { return describe() + ": " + error.message(); });
}

void ChannelCore::fail(const Error& error) {
  if (!close_reason_logged_ || error.code() != close_reason_.code()) log_failure(error);
  close_for_failure(error);
}

void ChannelCore::abort_for_failure(const Error& error) {
  log_failure(error);
  close_reason_logged_ = !failed;
  abort(error);
}

[[gnu::noinline]] void ChannelCore::abort_for_memory(Completion* done) noexcept {
  const Error error = std::errc::not_enough_memory;
  if (is_open()) {
    inside_write_ = true;
    abort_for_failure(was_active() ? error_of("serve", error) : error);
  }
  if (done) done->finish(failure(error));
}

void ChannelCore::fail_if_out_of_memory(const Error& error) noexcept {
  if (error != std::errc::not_enough_memory || failed || !is_open()) return;
  // A close would have the handlers write their marks of the end into half a message.
  write_depth > 0 && !survives_overflow_ ? abort_for_memory(nullptr) : fail(error);
}

void ChannelCore::close_for_failure(const Error& error) {
  // A write that was refused since the channel is closing is no reason to cut its drain short.
  if (closing && error == Errc::closed_channel) return;
  failed = true;
  const Duration usual = options().close_timeout;
  close_for(error, usual > Duration::zero() ? std::min(usual, failure_drain) : failure_drain);
}

void ChannelCore::close(Completion& done) {
  if (!is_open()) return complete(done, {});
  if (done) survive([&] { rare().close_waiters.push_back(std::move(done)); }, &done);
  if (aborting_) return finish_abort();
  begin_close(Errc::closed_channel, options().close_timeout);
}

void ChannelCore::close_for(const Error& reason, Duration timeout) {
  flush_before_closing();
  begin_close(reason, timeout);
}

void ChannelCore::begin_close(const Error& reason, Duration timeout) {
  finish_output();
  if (!is_open()) return;
  if (!std::exchange(closing, true)) close_reason_ = reason;
  writable.store(false, std::memory_order_relaxed);
  survive([&] { drain_queue(timeout > Duration::zero() ? timeout : Duration(Duration::max())); });
}

void ChannelCore::begin_abort(const Error& reason) noexcept {
  if (is_open() && !std::exchange(aborting_, true) && !failed) close_reason_ = reason;
}

void ChannelCore::finish_abort() {
  if (is_open()) abort(Error(close_reason_));
}

void ChannelCore::finish_close(const Result<void>& outcome) {
  if (!is_open()) return;
  if (!outcome && !failed) close_reason_ = outcome.error();
  closing = true;
  writable.store(false, std::memory_order_relaxed);
  close_transport(outcome.has_value());
  unlink();
  closed_.store(true);
  if (rare_) {
    rare_->slow_peer_pause.reset();
    rare_->deadlines.reset();
  }

  if (Promise<void>* promise = close_promise_.load(); promise && inside_write_) {
    // A listener may edit the very list of channels that a broadcast is walking.
    loop().post([promise] { promise->try_set(); });
  } else if (promise) {
    promise->try_set();
  }
  if (rare_) {
    for (Completion& waiter : std::exchange(rare_->close_waiters, {})) {
      waiter.finish(aborting_ ? Result<void>() : outcome);
    }
  }
  fail_pending(outcome || aborting_ ? Error(Errc::closed_channel) : outcome.error());
  if (is_carried) return loop().tear_down_soon(*this);
  loop().post([this] { tear_down(); });
}

void ChannelCore::tear_down() noexcept {
  if (was_active()) pipeline_.fire_channel_inactive();
  // Only now, since a decoder may have had last messages for them.
  if (rare_)
    rare_->children.for_each([this](ChildLink& link) { link.child.lose_parent(close_reason_); });
  pipeline_.fire_channel_unregistered();
  torn_down_ = true;
  pipeline_.remove_all();
  after_teardown();
  if (!rare_ || rare_->postponed == 0) let_go();
}

void ChannelCore::let_go() noexcept {
  if (std::exchange(loop_lets_go_, true)) return;
  pipeline_.destroy_removed();
  if (rare_) std::exchange(rare_->attributes, {}).clear();
  if (is_carried && std::exchange(scheduled_, false)) loop().strike_off_early(turn_place_);
  if (!scheduled_) release();
}

void ChannelCore::note_removal() {
  has_new_removals_ = true;
  schedule_end_of_turn();
}

void ChannelCore::destroy_unpinned_handlers() noexcept {
  const Channel self = wrap<Channel>(*this);
  if (loop().post([self] { core_of(self).pipeline_.destroy_removed(); })) return;
  // Without their loop, whichever threads let go of the last pins take turns.
  loop().termination().add_listener([self](const Result<void>&) {
    static std::recursive_mutex mutex;
    const std::scoped_lock lock(mutex);
    core_of(self).pipeline_.destroy_removed();
  });
}

void ChannelCore::drain(Duration timeout, Completion done) {
  // First, so that the abort never comes before the time that the handlers are told.
  const Draining event{deadline_after(loop_.now(), timeout)};
  const Future<void> deadline =
      loop_.schedule(timeout, [self = wrap<Channel>(*this)] { core_of(self).pipeline().abort(); });
  close_future().add_listener([deadline, done = std::move(done)](const Result<void>&) mutable {
    deadline.cancel();
    done.finish();
  });
  if (!closing) pipeline_.fire_user_event_triggered(event);
}

void ChannelCore::close_when_released() {
  if (!is_held_open()) return pipeline_.close();
  if (std::exchange(close_when_released_, true)) return;
  // A pause for good, or new requests could take new holds for ever.
  pauses.fetch_add(1, std::memory_order_relaxed);
  update_reading();
}

void ChannelCore::loop_closing() noexcept {
  // Behind the writes that are still on their way from other threads.
  const auto close = [](ChannelCore& core, bool /*on_loop*/) {
    core.waits_for_children_ = core.has_children();
    if (!core.waits_for_children_)
      core.close_for(Errc::loop_shut_down, core.options().close_timeout);
  };
  survive([&] { run_in_order(close); });
}

void ChannelCore::loop_aborting() noexcept { abort(Errc::loop_shut_down); }

void ChannelCore::join_turn_enders() {
  if (!is_open()) return;
  try {
    if (is_carried) {
      turn_place_ = static_cast<std::uint32_t>(loop().early_at_end_of_turn(*this));
    } else {
      loop().at_end_of_turn(*this);
    }
    scheduled_ = true;
  } catch (const std::bad_alloc&) {
    // Not now: the caller may be in the middle of anything, such as an edit of the pipeline.
    // And only once, or each further write would add a task.
    if (std::exchange(failed, true)) return;
    loop().post([self = wrap<Channel>(*this)] { core_of(self).abort_for_memory(nullptr); });
  }
}

/// Before the connect, what is written waits; `set_addresses` schedules the flush again.
bool ChannelCore::wants_flush() const noexcept {
  return flush_due_ && !closing && options().auto_flush && was_active();
}

void ChannelCore::catch_up() {
  if (std::exchange(input_deferred_, false)) resume_input();
  if (wants_flush()) flush_if_due();
}

void ChannelCore::end_of_turn() noexcept {
  survive([this] {
    catch_up();
    if (std::exchange(output_deferred_to_turn_, false)) resume_output();
  });
  // What their destructors remove waits for the next turn.
  if (std::exchange(has_new_removals_, false)) pipeline_.destroy_removed();

  scheduled_ = false;
  if (loop_lets_go_) return release();
  if (wants_flush() || input_deferred_ || output_deferred_to_turn_ || has_new_removals_)
    schedule_end_of_turn();
}

void ChannelCore::join_parent(ChannelCore& parent, ChildLink& link) {
  parent.rare().children.push_back(link);
  accepted_ = parent.accepted_;
  is_carried = true;
}

void ChannelCore::leave_parent(ChildLink& link) noexcept {
  if (!link.is_linked()) return;
  link.unlink();
  if (ChannelCore& carrier = *parent(); carrier.waits_for_children_ && !carrier.has_children()) {
    // In a task, since the child may still have a last word for it.
    loop().post([self = wrap<Channel>(carrier)] { core_of(self).loop_closing(); });
  }
}

void* ChannelCore::find_attribute(const void* key) const noexcept {
  if (!rare_) return nullptr;
  for (const auto& [candidate, value] : rare_->attributes) {
    if (candidate == key) return value.get();
  }
  return nullptr;
}

void ChannelCore::store_attribute(const void* key, std::shared_ptr<void> value) {
  if (torn_down_) Error(Errc::closed_channel).with_context("set an attribute").raise();
  for (auto& [candidate, stored] : rare().attributes) {
    if (candidate == key) return stored.swap(value);
  }
  rare().attributes.emplace_back(key, std::move(value));
}

ChannelCore::Rare& ChannelCore::rare() {
  if (!rare_) rare_ = std::make_unique<Rare>();
  return *rare_;
}

}  // namespace seine::detail
