#include "seine/channel/invoker.hpp"

#include <algorithm>
#include <string>

#include "base/report.hpp"
#include "channel/channel_core.hpp"
#include "channel/context_extras.hpp"
#include "seine/channel/events.hpp"

namespace seine {

using detail::Event;

/// Each says whether a handler took the call.
template <class Call>
[[gnu::always_inline]] inline bool Invoker::pass_event(const char* name, Event event, Call call) {
  check_thread(name);
  detail::this_activity.note_progress();
  Context* const ctx = event < Event::bind ? next_with(event) : previous_with(event);
  if (!ctx) return false;
  const detail::RunningHandler running(ctx);
  try {
    std::invoke(call, *ctx->handler_, *ctx);
  } catch (...) {
    ctx->catch_exception();
  }
  return true;
}

template <class Call>
bool Invoker::pass_operation(Event event, Completion& done, Call call) {
  if (done) pin(done);
  Context* ctx = previous_with(event);
  if (!ctx) return false;
  const detail::RunningHandler running(ctx);
  try {
    std::invoke(call, *ctx->handler_, *ctx, std::move(done));
  } catch (...) {
    ctx->fail_operation(done);
  }
  return true;
}

Context* Invoker::next_with(Event event) const noexcept {
  Context* ctx = next_;
  while (ctx && (ctx->events_ & bit(event)) == 0) ctx = ctx->next_;
  return ctx;
}

Context* Invoker::previous_with(Event event) const noexcept {
  Context* ctx = previous_;
  while (ctx && (ctx->events_ & bit(event)) == 0) ctx = ctx->previous_;
  return ctx;
}

detail::ChannelCore& Invoker::core() const noexcept {
  return static_cast<detail::ChannelCore&>(*state_);
}

[[gnu::noinline]] void Invoker::stop_off_loop(const char* call) const noexcept {
  const bool is_pipeline = this == &core().pipeline();
  detail::wrong_thread((std::string(is_pipeline ? "Pipeline::" : "Context::") + call).c_str());
}

Channel Invoker::channel() const {
  check_thread("channel");
  return detail::wrap<Channel>(*state_);
}

const EventLoop& Invoker::loop() const {
  check_thread("loop");
  return core().event_loop();
}

void Invoker::pin(Completion& done) {
  if (done.node_->pin || this == &core().pipeline()) return;
  auto& ctx = static_cast<Context&>(*this);
  detail::ContextExtras& extras = ctx.extras();
  std::shared_ptr<detail::HandlerPin> shared = extras.pin.lock();
  if (!shared) {
    extras.pin = shared = std::make_shared<detail::HandlerPin>();
    if (ctx.removed_) {
      shared->channel = detail::wrap<Channel>(*state_);
    } else {
      extras.kept_pin = shared;
    }
  }
  done.node_->pin = std::move(shared);
}

void Invoker::read_at_tail(void* value, const detail::MessageType* type) noexcept try {
  core().take_unhandled({value, type});
} catch (...) {
  core().survive([this] { core().fail(Error::from_current_exception()); });
}

void Invoker::write_at_head(void* value, const detail::MessageType* type, Completion& done) noexcept
    try {
  core().survive([&] { core().write({value, type}, done); }, &done);
} catch (...) {
  // From the move constructor of a message that the channel keeps.
  core().complete(done, failure(Error::from_current_exception()));
}

void Invoker::write_in_parts(std::span<const std::byte> prefix, Bytes body, Completion& done) {
  if (body.size() <= detail::max_copied_write) {
    const std::size_t size = prefix.size() + body.size();
    Buffer joined(size);
    // Not `Buffer::write`, where the analyser pairs a size of zero with parts that are not empty.
    std::ranges::copy(body.span(), std::ranges::copy(prefix, joined.prepare(size).begin()).out);
    joined.commit(size);
    return write(joined.freeze(), std::move(done));
  }
  Bytes first = Bytes::copy_of(prefix);
  if (done) pin(done);
  Completion none;
  // As within a handler's `write`, so that nothing comes between the two.
  ++state_->write_depth;
  pass_write({&first, detail::message_type<Bytes>}, none);
  pass_write({&body, detail::message_type<Bytes>}, done);
  if (--state_->write_depth == 0 && state_->writes_need_finishing) state_->finish_writes();
}

void Invoker::stop_for_fill() noexcept {
  detail::stop_program("the function that write_in_place calls has used the channel");
}

void Invoker::fire_channel_registered() {
  pass_event("fire_channel_registered", Event::registered, &Handler::channel_registered);
}

void Invoker::fire_channel_active() {
  pass_event("fire_channel_active", Event::active, &Handler::channel_active);
  if (this == &core().pipeline() && core().auto_read()) read();
}

void Invoker::fire_channel_read_complete() {
  pass_event("fire_channel_read_complete", Event::read_complete, &Handler::channel_read_complete);
  if (this == &core().pipeline() && core().auto_read()) read();
}

void Invoker::fire_channel_reading_resumed() {
  pass_event("fire_channel_reading_resumed", Event::reading_resumed,
             &Handler::channel_reading_resumed);
}

void Invoker::fire_channel_input_ended(const Result<void>& outcome) {
  const bool taken = pass_event(
      "fire_channel_input_ended", Event::input_ended,
      [&](Handler& handler, Context& ctx) { handler.channel_input_ended(ctx, outcome); });
  if (!taken) core().finish_input(outcome ? Error(Errc::end_of_stream) : outcome.error());
}

void Invoker::fire_channel_writability_changed() {
  pass_event("fire_channel_writability_changed", Event::writability_changed,
             &Handler::channel_writability_changed);
}

void Invoker::fire_user_event_triggered(Message event) {
  const bool taken = pass_event(
      "fire_user_event_triggered", Event::user_event,
      [&](Handler& handler, Context& ctx) { handler.user_event_triggered(ctx, std::move(event)); });
  if (!taken && event.is<Draining>()) core().close_when_released();
}

void Invoker::fire_exception_caught(const Error& error) {
  check_thread("fire_exception_caught");
  if (Context* ctx = next_with(Event::exception)) return ctx->deliver_exception(error);
  core().fail(error);
}

void Invoker::fire_channel_inactive() {
  pass_event("fire_channel_inactive", Event::inactive, &Handler::channel_inactive);
}

void Invoker::fire_channel_unregistered() {
  pass_event("fire_channel_unregistered", Event::unregistered, &Handler::channel_unregistered);
}

void Invoker::flush() {
  const bool taken = pass_event("flush", Event::flush, [](Handler& handler, Context& ctx) {
    ctx.unflushed_ = false;
    handler.flush(ctx);
  });
  if (!taken) core().survive([this] { core().flush(); });
}

void Invoker::read() {
  if (!pass_event("read", Event::read_request, &Handler::read)) core().request_read();
}

void Invoker::bind(const Address& local, Completion&& done) {
  check_thread("bind");
  const auto call = [&](Handler& handler, Context& ctx, Completion&& next) {
    handler.bind(ctx, local, std::move(next));
  };
  if (!pass_operation(Event::bind, done, call))
    core().survive([&] { core().bind(local, done); }, &done);
}

void Invoker::connect(const Address& remote, Completion&& done) {
  check_thread("connect");
  const auto call = [&](Handler& handler, Context& ctx, Completion&& next) {
    handler.connect(ctx, remote, std::move(next));
  };
  if (!pass_operation(Event::connect, done, call))
    core().survive([&] { core().connect(remote, done); }, &done);
}

void Invoker::shutdown_output(Completion&& done) {
  check_thread("shutdown_output");
  core().flush_before_closing();
  if (!pass_operation(Event::shutdown_output, done, &Handler::shutdown_output)) {
    core().finish_output();
    core().survive([&] { core().shutdown_output(done); }, &done);
  }
}

void Invoker::close(Completion&& done) {
  check_thread("close");
  core().flush_before_closing();
  if (!pass_operation(Event::close, done, &Handler::close)) core().close(done);
}

void Invoker::abort(Completion&& done) {
  check_thread("abort");
  core().begin_abort(Errc::aborted);
  close(std::move(done));
  core().finish_abort();
}

}  // namespace seine
