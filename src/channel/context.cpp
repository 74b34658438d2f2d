#include "seine/channel/context.hpp"

#include <algorithm>

#include "channel/channel_core.hpp"
#include "channel/context_extras.hpp"
#include "loop/stall.hpp"

namespace seine {
namespace {

/// Takes a step on a loop, at most once: with true if it is called, and with false if it is
/// dropped. The step is small enough for a task, so taking it needs no memory.
template <class Step>
class Trigger {
 public:
  Trigger(std::shared_ptr<detail::LoopCore> loop, Step step) noexcept
      : loop_(std::move(loop)), step_(std::move(step)) {}
  Trigger(Trigger&&) noexcept = default;
  Trigger& operator=(Trigger&&) = delete;
  ~Trigger() { pull(false); }

  void operator()() { pull(true); }

 private:
  void pull(bool called) {
    const std::shared_ptr<detail::LoopCore> loop = std::move(loop_);
    if (!loop) return;
    if (loop->in_loop()) return step_(called);
    loop->post([step = std::move(step_), called]() mutable { step(called); });
  }

  std::shared_ptr<detail::LoopCore> loop_;
  Step step_;
};

/// The exception being handled, which an `exception_caught` threw.
Error thrown_on(const Error& error) noexcept try {
  return Error::from_current_exception().with_context("exception_caught threw on \"" +
                                                      error.message() + '"');
} catch (const std::bad_alloc&) {
  return error;
}

}  // namespace

detail::HandlerPin::~HandlerPin() {
  if (channel) detail::core_of(*channel).destroy_unpinned_handlers();
}

void detail::inspect_handler(const Context& ctx, Sighting& sighting) {
  sighting.handler = &ctx.type_->info;
  sighting.stall.local_address = core_of<Invoker>(ctx).local_address();
  sighting.stall.remote_address = core_of<Invoker>(ctx).remote_address();
}

Runnable detail::keep_handler(Context& ctx, Runnable on_removal) {
  return [trigger = ctx.defer([] {}, {}, std::move(on_removal)), pin = ctx.make_pin()] {};
}

Context::Context(const detail::HandlerType& type) noexcept
    : Hop{.on_read = type.read ? type.read : &forward_read,
          .on_write = type.write ? type.write : &forward_write},
      Invoker(nullptr),
      events_(type.events),
      type_(&type) {}

Context::~Context() = default;

void Context::forward_read(Hop& self, void* value, const detail::MessageType* type) noexcept {
  static_cast<Context&>(self).pass_read({value, type});
}

void Context::forward_write(Hop& self, void* value, const detail::MessageType* type,
                            Completion& done) noexcept {
  static_cast<Context&>(self).pass_write({value, type}, done);
}

Pipeline& Context::pipeline() const {
  check_thread("pipeline");
  return core().pipeline();
}

Handler& Context::handler() const {
  check_thread("handler");
  return *handler_;
}

std::string_view Context::name() const {
  check_thread("name");
  return extras_ ? std::string_view(extras_->name) : std::string_view();
}

ReadPause Context::pause_reading() {
  check_thread("pause_reading");
  return core().pause_reading();
}

OpenHold Context::hold_open() {
  check_thread("hold_open");
  return core().hold_open();
}

void Context::break_output() {
  check_thread("break_output");
  core().break_output();
}

bool Context::is_output_broken() const {
  check_thread("is_output_broken");
  return core().is_output_broken();
}

bool Context::is_input_broken() const {
  check_thread("is_input_broken");
  return core().is_input_broken();
}

bool Context::has_peer_finished() const {
  check_thread("has_peer_finished");
  if (core().closes_for_end_of_stream()) return true;
  const std::optional<Error> reason = core().close_reason();
  return reason ? *reason == Errc::end_of_stream : !is_closing() && !is_input_broken();
}

bool Context::was_closed_by_this_side() const {
  check_thread("was_closed_by_this_side");
  const std::optional<Error> reason = core().close_reason();
  return reason == Errc::closed_channel || reason == Errc::aborted ||
         reason == Errc::loop_shut_down;
}

void Context::complete(Completion&& done, const Result<void>& outcome) {
  check_thread("complete");
  core().complete(done, outcome);
}

Result<void> Context::set_held_bytes(std::size_t count) {
  check_thread("set_held_bytes");
  std::size_t& held = extras().held_bytes;
  // What `handler_removed` passes on must not count twice against the cap.
  return core().change_held_bytes(held, removed_ ? std::min(count, held) : count);
}

Future<void> Context::schedule(Duration delay, Runnable task) {
  check_thread("schedule");
  // The timer is made before its trigger, which needs the timer's future to cancel it.
  auto trigger = std::make_shared<Runnable>();
  Future<void> timer = loop().schedule(delay, [trigger] {
    if (*trigger) (*trigger)();
  });
  const detail::Origin origin = detail::Origin::of(task).as(detail::Role::timer);
  *trigger = defer(std::move(task), origin, [timer] { timer.cancel(); });
  return timer;
}

Runnable Context::defer(Runnable work, detail::Origin origin, Runnable on_removal) {
  using Deferred = detail::ContextExtras::Deferred;
  check_thread("listen");
  if (removed_) {
    if (on_removal) on_removal();
    return [] {};
  }
  auto entry = std::make_shared<Deferred>(
      Deferred{.ctx = *this, .work = std::move(work), .on_removal = std::move(on_removal)});
  entry->position = extras().deferred.insert(extras().deferred.end(), entry);

  return Trigger(detail::core_of(loop()), [weak = std::weak_ptr(entry), origin](bool called) {
    const std::shared_ptr<Deferred> deferred = weak.lock();
    if (!deferred || deferred->ctx.removed_) return;
    deferred->ctx.extras().deferred.erase(deferred->position);
    const detail::RunningCallback running(origin, &deferred->ctx);
    try {
      if (called) deferred->work();
    } catch (...) {
      deferred->ctx.catch_exception();
    }
  });
}

Completion Context::make_pin() {
  Completion done = [](const Result<void>&) {};
  pin(done);
  return done;
}

std::shared_ptr<Context*> Context::lifeline() {
  check_thread("guard");
  std::shared_ptr<Context*>& lifeline = extras().lifeline;
  if (!lifeline) lifeline = std::make_shared<Context*>(removed_ ? nullptr : this);
  return lifeline;
}

detail::ContextExtras& Context::extras() {
  if (!extras_) extras_ = std::make_unique<detail::ContextExtras>();
  return *extras_;
}

void Context::drop_extras() noexcept {
  if (!extras_) return;
  if (extras_->kept_pin.use_count() > 1)
    extras_->kept_pin->channel = detail::wrap<Channel>(*state_);
  extras_->kept_pin.reset();
  for (const auto& deferred : std::exchange(extras_->deferred, {})) {
    if (deferred->on_removal) deferred->on_removal();
  }
  (void)core().change_held_bytes(extras_->held_bytes, 0);
}

[[gnu::noinline]] void Context::catch_exception() noexcept {
  const Error error = Error::from_current_exception();
  if ((events_ & bit(detail::Event::exception)) != 0) {
    deliver_exception(error);
  } else {
    fire_exception_caught(error);
  }
  core().fail_if_out_of_memory(error);
}

void Context::fail_operation(Completion& done) noexcept {
  const Error error = Error::from_current_exception();
  core().complete(done, failure(error));
  core().fail_if_out_of_memory(error);
}

void Context::deliver_exception(const Error& error) noexcept {
  const detail::RunningHandler running(this);
  try {
    handler_->exception_caught(*this, error);
  } catch (...) {
    // Nobody has dealt with the error, and the handler's state is unknown.
    core().fail(thrown_on(error));
  }
}

}  // namespace seine
