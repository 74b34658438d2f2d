#include "simulation/witness.hpp"

#include <stdexcept>

#include "simulation/meddler.hpp"

namespace seine::test {
namespace {

/// In the order in which they must come.
enum class Stage { made, added, registered, active, inactive, unregistered, removed };

template <class Base>
class Witness : public Base {
 public:
  using Emits = Types<>;

  Witness(std::shared_ptr<Watched> watched, bool is_resident)
      : watched_(std::move(watched)), trial_(watched_->trial), is_resident_(is_resident) {}

  ~Witness() override {
    trial_.require(stage_ == Stage::removed || stage_ == Stage::made,
                   "a handler is removed before it is destroyed");
    ticket_.end();
  }

  void handler_added(Context& ctx) override {
    enter(ctx, Stage::added);
    if (!is_resident_) watched_->visitors.push_back(&ctx);
  }

  void handler_removed(Context& ctx) override {
    trial_.require(!is_resident_ || stage_ == Stage::unregistered,
                   "channel_unregistered comes before the teardown");
    enter(ctx, Stage::removed);
    std::erase(watched_->visitors, &ctx);
  }

  void channel_registered(Context& ctx) override {
    enter(ctx, Stage::registered);
    ctx.fire_channel_registered();
  }

  void channel_active(Context& ctx) override {
    enter(ctx, Stage::active);
    meddle_around([&] { ctx.fire_channel_active(); });
  }

  void channel_read(Context& ctx, Message message) override {
    see(ctx);
    trial_.require(is_resident_ ? stage_ == Stage::active : stage_ < Stage::inactive,
                   "reads come between channel_active and channel_inactive");
    // Only a resident is sure to be behind the decoders, which obey a pause between messages.
    trial_.require(!is_resident_ || watched_->pauses == 0 || *watched_->messages_under_way > 0,
                   "nothing is read during a pause");
    const int sets_out = !is_resident_ && watched_->pauses == 0 ? 1 : 0;
    *watched_->messages_under_way += sets_out;
    meddle_around([&] { ctx.fire_channel_read(std::move(message)); });
    *watched_->messages_under_way -= sets_out;
    if (is_resident_ && watched_->meddler.wants_a_throw(*watched_))
      throw std::runtime_error("meddled");
  }

  void channel_read_complete(Context& ctx) override {
    see(ctx);
    meddle_around([&] { ctx.fire_channel_read_complete(); });
  }

  void channel_writability_changed(Context& ctx) override {
    see(ctx);
    meddle_around([&] { ctx.fire_channel_writability_changed(); });
  }

  void user_event_triggered(Context& ctx, Message event) override {
    see(ctx);
    meddle_around([&] { ctx.fire_user_event_triggered(std::move(event)); });
  }

  void exception_caught(Context& ctx, const Error& error) override {
    see(ctx);
    meddle_around([&] { ctx.fire_exception_caught(error); });
  }

  void channel_inactive(Context& ctx) override {
    trial_.require(!is_resident_ || stage_ == Stage::active, "only what was active turns inactive");
    trial_.require(!ctx.channel().is_open(), "an inactive channel is closed");
    enter(ctx, Stage::inactive);
    meddle_around([&] { ctx.fire_channel_inactive(); });
  }

  void channel_unregistered(Context& ctx) override {
    trial_.require(!is_resident_ || stage_ != Stage::active, "what was active turns inactive");
    enter(ctx, Stage::unregistered);
    ctx.fire_channel_unregistered();
  }

 protected:
  void see(Context& ctx) {
    trial_.require(stage_ > Stage::made && stage_ < Stage::removed,
                   "events come between handler_added and handler_removed");
    trial_.require(ctx.loop().in_event_loop(), "events come on the channel's loop");
    trial_.require(ctx.channel().pending_bytes() <= watched_->rules.max_pending,
                   "a channel's pending bytes stay within its limits");
  }

  template <class PassOn>
  void meddle_around(PassOn pass_on) {
    watched_->meddler.maybe_meddle(watched_);
    pass_on();
    watched_->meddler.maybe_meddle(watched_);
  }

 private:
  void enter(Context& ctx, Stage stage) {
    trial_.require(ctx.loop().in_event_loop(), "events come on the channel's loop");
    trial_.require(stage > stage_, "the events of a channel's life come once, and in order");
    stage_ = stage;
  }

  const std::shared_ptr<Watched> watched_;
  Trial& trial_;
  const bool is_resident_;
  const Ticket ticket_{trial_, "a handler's life"};
  Stage stage_ = Stage::made;
};

/// It leaves writes their fast path.
using InboundWitness = Witness<InboundHandler<Message>>;

class DuplexWitness final : public Witness<DuplexHandler<Message>> {
 public:
  using Witness::Witness;

  void write(Context& ctx, Message message, Completion&& done) override {
    see(ctx);
    meddle_around([&] { ctx.write(std::move(message), std::move(done)); });
  }

  void flush(Context& ctx) override {
    see(ctx);
    meddle_around([&] { ctx.flush(); });
  }

  void close(Context& ctx, Completion&& done) override {
    see(ctx);
    meddle_around([&] { ctx.close(std::move(done)); });
  }
};

template <class Visitor>
void add(Pipeline& pipeline, const std::shared_ptr<Watched>& watched, Where where, Context* other) {
  switch (where) {
    case Where::first:
      return void(pipeline.add_first<Visitor>(watched, false));
    case Where::last:
      return void(pipeline.add_last<Visitor>(watched, false));
    case Where::before:
      return void(pipeline.add_before<Visitor>(*other, watched, false));
    case Where::after:
      return void(pipeline.add_after<Visitor>(*other, watched, false));
    case Where::instead:
      return void(pipeline.replace<Visitor>(*other, watched, false));
  }
}

}  // namespace

void add_resident_witness(Pipeline& pipeline, const std::shared_ptr<Watched>& watched) {
  pipeline.add_last<InboundWitness>(watched, true);
}

void add_visiting_witness(Pipeline& pipeline, const std::shared_ptr<Watched>& watched, Where where,
                          Context* other) {
  (watched->trial.chance(0.5) ? add<InboundWitness> : add<DuplexWitness>)(pipeline, watched, where,
                                                                          other);
}

}  // namespace seine::test
