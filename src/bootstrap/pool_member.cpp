// A pooled connection, and the handlers that watch it.

#include "bootstrap/pool_member.hpp"

#include "bootstrap/connect_attempt.hpp"
#include "bootstrap/pool_bucket.hpp"
#include "channel/channel_core.hpp"
#include "seine/bootstrap/pool_guard.hpp"
#include "seine/channel/events.hpp"
#include "seine/channel/pipeline.hpp"

namespace seine {
namespace {

constexpr AttributeKey<std::shared_ptr<detail::PoolMember>> member_key;

}  // namespace

namespace detail {

/// Sits at the head of each member's pipeline.
class PoolMember::Sentry final : public InboundHandler<Bytes, Message> {
 public:
  using Emits = Types<>;

  Sentry(std::shared_ptr<PoolMember> member, bool guards)
      : member_(std::move(member)), guards_(guards) {}

  void handler_added(Context& ctx) override { member_->sentry_ = &ctx; }
  void handler_removed(Context& /*ctx*/) override { member_->sentry_ = nullptr; }

  void channel_read(Context& ctx, Bytes data) override { pass(ctx, std::move(data)); }
  void channel_read(Context& ctx, Message message) override { pass(ctx, std::move(message)); }

  void channel_reading_resumed(Context& ctx) override {
    ++member_->reads_in_progress_;
    ctx.fire_channel_reading_resumed();
    --member_->reads_in_progress_;
  }

  void user_event_triggered(Context& ctx, Message event) override {
    const bool ends =
        event.is<InputShutdown>() || event.is<OutputShutdown>() || event.is<Draining>();
    member_->ending_ |= ends;
    ctx.fire_user_event_triggered(std::move(event));
    if (ends && member_->bucket && member_->stage == PoolStage::idle) {
      member_->bucket->retire(*member_);
    }
  }

 private:
  template <class T>
  void pass(Context& ctx, T&& message) {
    if (guards_ && !member_->admit_input()) return;
    ++member_->reads_in_progress_;
    ctx.fire_channel_read(std::forward<T>(message));
    --member_->reads_in_progress_;
  }

  std::shared_ptr<PoolMember> member_;
  bool guards_;
};

Result<void> PoolMember::adopt(const Channel& connected) try {
  channel = connected;
  connected.set_attribute(member_key, shared_from_this());
  Pipeline& pipeline = connected.pipeline();
  pipeline.add_first<Sentry>(shared_from_this(), pipeline.find<PoolGuard>() == nullptr);
  connected.close_future().add_listener([self = shared_from_this()](const Result<void>&) {
    if (self->bucket) self->bucket->remove(*self);
  });
  return {};
} catch (const std::bad_alloc&) {
  abort_unwanted(connected);
  return failure(Error::from_current_exception());
}

bool PoolMember::admit_input() {
  Input seen = input.load(std::memory_order_relaxed);
  if (seen == Input::greeting) {
    input.compare_exchange_strong(seen, Input::expected, std::memory_order_relaxed);
  }
  if (seen != Input::unsolicited) return true;
  if (bucket) bucket->evict(*this, "it got input that nobody had asked for");
  return false;
}

bool PoolMember::is_sound(TimePoint now) const noexcept {
  return sentry_ && !sentry_->is_closing() && !ending_ && now < retire_at;
}

bool PoolMember::is_quiet() const noexcept {
  return reads_in_progress_ == 0 && sentry_ && !sentry_->is_reading_paused() &&
         channel->auto_read();
}

void PoolMember::start_watching() {
  input.store(Input::unsolicited, std::memory_order_relaxed);
  if (channel->auto_read()) return;
  reads_on_request_ = true;
  core_of(*channel).survive([this] { channel->set_auto_read(true); });
}

void PoolMember::stop_watching() {
  if (!std::exchange(reads_on_request_, false)) return;
  core_of(*channel).survive([this] { channel->set_auto_read(false); });
}

}  // namespace detail

void PoolGuard::channel_read(Context& ctx, Bytes data) {
  if (admits(ctx)) ctx.fire_channel_read(std::move(data));
}

void PoolGuard::channel_read(Context& ctx, Message message) {
  if (admits(ctx)) ctx.fire_channel_read(std::move(message));
}

bool PoolGuard::admits(Context& ctx) {
  if (!member_) {
    const auto* found = ctx.channel().attribute(member_key);
    if (!found) return true;
    member_ = *found;
  }
  return member_->admit_input();
}

}  // namespace seine
