#include "seine/channel/pipeline.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "channel/channel_core.hpp"
#include "channel/context_extras.hpp"
#include "loop/stall.hpp"

namespace seine {
namespace {

using detail::Event;

/// Only a handler that was removed lately can still be in a call. Looking no further among the
/// removed keeps an edit cheap, however many a turn has made.
constexpr int recently_removed = 16;

std::string describe(const detail::HandlerType& type) {
  std::string text = detail::type_name(type.info);
  const char* separator = "(";
  for (const detail::MessageType* read : type.reads) {
    text.append(std::exchange(separator, ", "))
        .append(read ? detail::type_name(read->info) : "any");
  }
  return type.reads.empty() ? text : text + ')';
}

Error callback_error(const detail::HandlerType& type, const char* callback) noexcept try {
  const Error cause = Error::from_current_exception();
  return (cause == std::errc::not_enough_memory ? cause : Error(Errc::pipeline_error, cause))
      .with_context(detail::type_name(type.info) + "::" + callback);
} catch (const std::bad_alloc&) {
  return std::errc::not_enough_memory;
}

}  // namespace

void Pipeline::insert(std::unique_ptr<Context, Destroy> added, Place place, Context* other,
                      std::string_view name) {
  if (core().is_torn_down()) Error(Errc::closed_channel).with_context("add a handler").raise();
  if (other) check_member(*other);
  if (!name.empty()) {
    const Context* namesake = find_named(name);
    if (namesake && !(place == Place::instead && namesake == other)) {
      Error(Errc::invalid_argument, "the pipeline already has a handler named " + quote(name))
          .raise();
    }
    added->extras().name = name;
  }

  Context& ctx = *added.release();
  ctx.state_ = state_;
  detail::wait_for_inspection();
  if (place == Place::after) {
    link(ctx, other, other ? other->next_ : next_);
  } else {
    link(ctx, other ? other->previous_ : previous_, other);
  }
  show_to_removed(ctx, place);
  if (place != Place::instead || !other) return notify_added(ctx);

  unlink(*other);
  other->reader_ = other->writer_ = other->next_ = other->previous_ = &ctx;
  notify_added(ctx);
  notify_removed(*other);
}

void Pipeline::remove(Context& ctx) {
  check_thread("remove");
  check_member(ctx);
  unlink(ctx);
  notify_removed(ctx);
}

void Pipeline::remove_all() noexcept {
  while (Context* last = previous_) {
    unlink(*last);
    notify_removed(*last);
  }
}

void Pipeline::check_member(const Context& ctx) const {
  if (ctx.state_ == state_ && !ctx.removed_) return;
  Error(Errc::invalid_argument,
        detail::type_name(ctx.type_->info) + " is not in the pipeline " + to_string())
      .raise();
}

void Pipeline::link(Context& ctx, Context* previous, Context* next) noexcept {
  ctx.previous_ = previous;
  ctx.next_ = next;
  (previous ? previous->next_ : next_) = &ctx;
  (next ? next->previous_ : previous_) = &ctx;
  const bool next_reads = next && (next->events_ & bit(Event::channel_read)) != 0;
  const bool previous_writes = previous && (previous->events_ & bit(Event::write)) != 0;
  ctx.reader_ = next && !next_reads ? next->reader_ : next;
  ctx.writer_ = previous && !previous_writes ? previous->writer_ : previous;
  reroute(ctx, &ctx, &ctx);
}

void Pipeline::unlink(Context& ctx) noexcept {
  (ctx.previous_ ? ctx.previous_->next_ : next_) = ctx.next_;
  (ctx.next_ ? ctx.next_->previous_ : previous_) = ctx.previous_;
  reroute(ctx, ctx.reader_, ctx.writer_);

  // It keeps its links and only forwards, so an event that is in it, or gets to it from another
  // removed handler, finds its way back.
  ctx.removed_ = true;
  ctx.events_ = 0;
  ctx.on_read = &Context::forward_read;
  ctx.on_write = &Context::forward_write;
  ctx.reader_ = ctx.next_;
  ctx.writer_ = ctx.previous_;
  if (ctx.extras_ && ctx.extras_->lifeline) *ctx.extras_->lifeline = nullptr;

  ctx.next_removed_ = std::exchange(removed_, &ctx);
  core().note_removal();
}

/// Lets the order of a removal and an addition make no difference to what the removed one forwards.
void Pipeline::show_to_removed(Context& added, Place place) noexcept {
  // A replacement is linked just before the handler that it replaces.
  const Context* const follows = place == Place::instead ? added.next_ : added.previous_;
  Context* old = removed_;
  for (int left = recently_removed; old && left > 0; old = old->next_removed_, --left) {
    const bool was_replaced = old->next_ && old->next_ == old->previous_;
    if (was_replaced) continue;
    if (place != Place::after && old->next_ == added.next_) {
      old->reader_ = old->next_ = &added;
    } else if (place != Place::before && old->previous_ == follows) {
      old->writer_ = old->previous_ = &added;
    }
  }
}

/// Sends the messages that `changed` takes to `reader` and `writer` from now on.
void Pipeline::reroute(const Context& changed, detail::Hop* reader, detail::Hop* writer) noexcept {
  const auto redirect = [&](Event event, Context* Invoker::* away, detail::Hop* Invoker::* link,
                            detail::Hop* target) {
    if ((changed.events_ & bit(event)) == 0) return;
    for (Context* ctx = changed.*away; ctx; ctx = ctx->*away) {
      ctx->*link = target;
      if ((ctx->events_ & bit(event)) != 0) return;
    }
    this->*link = target;
  };
  redirect(Event::channel_read, &Invoker::previous_, &Invoker::reader_, reader);
  redirect(Event::write, &Invoker::next_, &Invoker::writer_, writer);
}

void Pipeline::notify_added(Context& ctx) noexcept {
  const detail::RunningHandler running(&ctx);
  try {
    ctx.handler_->handler_added(ctx);
  } catch (...) {
    const Error error = callback_error(*ctx.type_, "handler_added");
    if (!ctx.removed_) remove(ctx);
    fire_exception_caught(error);
    core().fail_if_out_of_memory(error);
  }
}

void Pipeline::notify_removed(Context& ctx) noexcept {
  const detail::RunningHandler running(&ctx);
  try {
    ctx.handler_->handler_removed(ctx);
  } catch (...) {
    const Error error = callback_error(*ctx.type_, "handler_removed");
    fire_exception_caught(error);
    core().fail_if_out_of_memory(error);
  }
  ctx.drop_extras();
}

void Pipeline::destroy_removed() noexcept {
  for (Context* ctx = removed_; ctx; ctx = ctx->next_removed_) {
    ctx->doomed_ = !ctx->extras_ || ctx->extras_->pin.expired();
  }
  // A destructor may drop a completion that uses another of these, so none may lead to a freed one.
  Context* doomed = nullptr;
  Context** doomed_end = &doomed;
  for (Context** place = &removed_; Context* ctx = *place;) {
    if (ctx->doomed_) {
      *place = std::exchange(ctx->next_removed_, nullptr);
      *std::exchange(doomed_end, &ctx->next_removed_) = ctx;
      continue;
    }
    while (ctx->next_ && ctx->next_->doomed_) ctx->next_ = ctx->next_->next_;
    while (ctx->previous_ && ctx->previous_->doomed_) ctx->previous_ = ctx->previous_->previous_;
    ctx->reader_ = ctx->next_;
    ctx->writer_ = ctx->previous_;
    place = &ctx->next_removed_;
  }
  for (Context* ctx = doomed; ctx; ctx = ctx->next_removed_) {
    ctx->reader_ = ctx->writer_ = ctx->next_ = ctx->previous_ = nullptr;
  }
  if (doomed) detail::wait_for_inspection();
  while (doomed) {
    const detail::RunningCallback running(
        detail::Origin(doomed->type_->info).as(detail::Role::destructor));
    Destroy()(std::exchange(doomed, doomed->next_removed_));
  }
}

Context* Pipeline::find_context(bool (*matches)(Handler*)) const {
  Context* ctx = next_;
  while (ctx && !matches(ctx->handler_)) ctx = ctx->next_;
  return ctx;
}

Context* Pipeline::find_named(std::string_view name) const noexcept {
  Context* ctx = next_;
  while (ctx && (name.empty() || ctx->name() != name)) ctx = ctx->next_;
  return ctx;
}

Context& Pipeline::context(std::string_view name) const {
  check_thread("context");
  if (Context* ctx = find_named(name)) return *ctx;
  Error(Errc::invalid_argument,
        "no handler is named " + quote(name) + " in the pipeline " + to_string())
      .raise();
}

void Pipeline::throw_absent(const std::type_info& type) const {
  Error(Errc::invalid_argument, detail::type_name(type) + " is not in the pipeline " + to_string())
      .raise();
}

std::string Pipeline::to_string() const {
  check_thread("to_string");
  std::string text = "[";
  for (const Context* ctx = next_; ctx; ctx = ctx->next_) {
    text.append(ctx == next_ ? "" : ", ").append(describe(*ctx->type_));
  }
  return text + ']';
}

Result<void> Pipeline::check_reachable(const detail::MessageType& source) const {
  for (const Context* ctx = next_; ctx; ctx = ctx->next_) {
    const detail::HandlerType& type = *ctx->type_;
    const auto can_arrive = [&](const detail::MessageType* read) {
      if (!read || read == &source) return true;
      for (const Context* earlier = next_; earlier != ctx; earlier = earlier->next_) {
        const detail::MessageTypes emits = earlier->type_->emits.value_or(detail::MessageTypes());
        if (std::ranges::any_of(emits,
                                [&](auto* emitted) { return !emitted || emitted == read; })) {
          return true;
        }
      }
      return false;
    };
    if (type.read && !type.write && std::ranges::none_of(type.reads, can_arrive)) {
      return failure({Errc::unreachable_handler,
                      describe(type) + " can get no message in " + to_string() + ", which reads " +
                          detail::type_name(source.info) + "; is a decoder missing or after it?"});
    }
    // It has not said what it emits, so anything may follow.
    if (!type.emits) break;
  }
  return {};
}

void Pipeline::finish_output() noexcept {
  constexpr detail::Event event = detail::Event::finish_output;
  // Each is struck off first, so that a close from inside goes on with the rest.
  for (Context* ctx = previous_with(event); ctx && !state_->closing; ctx = previous_with(event)) {
    ctx->events_ &= ~bit(event);
    try {
      ctx->handler_->finish_output(*ctx);
    } catch (...) {
      ctx->catch_exception();
    }
    core().flush_if_due();
  }
}

bool Pipeline::has_unflushed_handler() const noexcept {
  const Context* ctx = next_;
  while (ctx && !ctx->unflushed_) ctx = ctx->next_;
  return ctx != nullptr;
}

}  // namespace seine
