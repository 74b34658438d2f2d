#include "stress/handlers.hpp"

#include <algorithm>

#include "stress/record.hpp"

namespace seine::test::stress {
namespace {

using namespace std::chrono_literals;

/// What closing, aborting and overfilling the two sides of a connection can lead to.
bool is_expected(const Error& error) {
  return error == std::errc::connection_reset || error == std::errc::broken_pipe ||
         error == std::errc::not_connected || error == Errc::closed_channel ||
         error == Errc::truncated_frame || error == Errc::write_queue_full ||
         error == Errc::loop_shut_down;
}

/// Its members are plain, so ThreadSanitizer sees any event that is not ordered with the last.
class Checker final : public InboundHandler<Bytes> {
 public:
  Checker(Arena& arena, EventLoop loop, Role role)
      : arena_(arena), ledger_(arena.ledger), loop_(std::move(loop)), role_(role) {}

  ~Checker() override {
    ledger_.require(stage_ == Stage::removed, "a handler was destroyed before its removal");
    ledger_.require_on(loop_, "a handler's destructor");
  }

  void handler_added(Context& /*ctx*/) override {
    advance("handler_added", Stage::made, Stage::added);
  }

  void channel_registered(Context& /*ctx*/) override {
    advance("channel_registered", Stage::added, Stage::registered);
  }

  void channel_active(Context& ctx) override {
    advance("channel_active", Stage::registered, Stage::active);
    if (role_ == Role::greets) greet(ctx);
  }

  void channel_read(Context& ctx, Bytes frame) override {
    advance("channel_read", Stage::active, Stage::active);
    if (frame.size() == sizeof(std::uint32_t)) {
      side_.peer = arena_.sides().at(frame.read<std::uint32_t>());
      if (role_ == Role::answers) greet(ctx);
      return;
    }
    check(frame);
    if (dice_.one_in(6)) lend(ctx, std::move(frame));
  }

  void channel_read_complete(Context& /*ctx*/) override {
    advance("channel_read_complete", Stage::active, Stage::active);
  }

  void channel_writability_changed(Context& /*ctx*/) override {
    advance("channel_writability_changed", Stage::active, Stage::active);
  }

  void exception_caught(Context& ctx, const Error& error) override {
    advance("exception_caught", stage_, stage_);
    ledger_.require(is_expected(error), "a handler got the error: " + error.message());
    if (dice_.one_in(2)) ctx.fire_exception_caught(error);
  }

  void channel_inactive(Context& ctx) override {
    advance("channel_inactive", Stage::active, Stage::inactive);
    side_.has_read_all.set(ctx.channel().close_reason() == Error(Errc::end_of_stream));
  }

  void channel_unregistered(Context& /*ctx*/) override {
    const bool never_connected = stage_ == Stage::registered;
    advance("channel_unregistered", never_connected ? stage_ : Stage::inactive,
            Stage::unregistered);
  }

  void handler_removed(Context& /*ctx*/) override {
    advance("handler_removed", Stage::unregistered, Stage::removed);
    side_.is_gone.set(true);
  }

 private:
  enum class Stage { made, added, registered, active, inactive, unregistered, removed };

  void advance(const char* event, Stage from, Stage to) {
    if (!loop_.in_event_loop()) ledger_.require(false, std::string(event) + " ran off its loop");
    if (stage_ != from || stage_ == Stage::removed) {
      ledger_.require(false, std::string(event) + " came out of order, at stage " +
                                 std::to_string(static_cast<int>(stage_)));
    }
    stage_ = to;
  }

  void greet(Context& ctx) {
    Buffer greeting;
    greeting.write<std::uint32_t>(index_);
    ctx.write(std::move(greeting));
    arena_.offer({.channel = ctx.channel(), .side = &side_});
  }

  void check(const Bytes& frame) {
    const std::optional<Record> record = Record::decode(frame);
    if (!record || record->actor >= actor_count) {
      return ledger_.require(false, "a record arrived damaged");
    }
    ledger_.require(std::exchange(stamps_[record->actor], record->stamp) < record->stamp,
                    "a record arrived twice, or behind a later one of its writer");
    if (record->number == Record::unnumbered) return;
    ledger_.require(side_.lanes[record->actor].received.add() == record->number,
                    "a record arrived after a gap");
  }

  /// The frame is a slice of what the loop received, and another thread may be its last owner.
  void lend(Context& ctx, Bytes frame) {
    ReadPause pause = dice_.one_in(8) ? ctx.pause_reading() : ReadPause();
    OpenHold hold = dice_.one_in(4) ? ctx.hold_open() : OpenHold();
    Runnable chore = [&ledger = ledger_, frame = std::move(frame), pause = std::move(pause),
                      hold = std::move(hold)] {
      ledger.require(Record::decode(frame).has_value(), "a slice changed while it was shared");
    };
    arena_.chores.hand_over(std::move(chore));
  }

  [[nodiscard]] std::uint32_t find_index() const {
    const std::vector<Side*> all = arena_.sides();
    return static_cast<std::uint32_t>(std::ranges::find(all, &side_) - all.begin());
  }

  Arena& arena_;
  Ledger& ledger_;
  const EventLoop loop_;
  const Role role_;
  Side& side_ = arena_.add_side();
  const std::uint32_t index_ = find_index();
  Dice dice_{arena_.seed, first_side_stream + index_};
  const Ticket ticket_{ledger_, Kind::handler};
  Stage stage_ = Stage::made;
  std::array<std::uint32_t, actor_count> stamps_{};
};

Task<> sleep_until_cancelled(Ticket /*ticket*/) { co_await sleep_for(1h); }

class Visitor final : public DuplexHandler<Bytes> {
 public:
  explicit Visitor(Arena& arena) : arena_(arena) {}

  void handler_added(Context& ctx) override {
    ctx.schedule(1ms, [this, &ctx, ticket = attach()] { check_present(ctx); });
    ctx.offload([ticket = attach()] {},
                [this, &ctx, ticket = attach()](const Result<void>&) { check_present(ctx); });
    ctx.listen(arena_.loops.front().submit([] {}),
               [this, &ctx, ticket = attach()](const Result<void>&) { check_present(ctx); });
    spawn(ctx, sleep_until_cancelled, attach());
  }

  void handler_removed(Context& ctx) override {
    check_present(ctx);
    is_removed_ = true;
  }

  void channel_read(Context& ctx, Bytes data) override { ctx.fire_channel_read(std::move(data)); }

  void write(Context& ctx, Bytes data, Completion&& done) override {
    // It uses `this`, which the unfinished write must keep alive past a removal.
    if (done) done.tap([this](const Result<void>&) { ++writes_ended_; });
    ctx.write(std::move(data), std::move(done));
  }

 private:
  Ticket attach() { return {arena_.ledger, Kind::attachment}; }

  void check_present(const Context& ctx) {
    arena_.ledger.require(ctx.loop().in_event_loop(), "a handler's work ran off its loop");
    arena_.ledger.require(!is_removed_, "a handler's work ran after its removal");
  }

  Arena& arena_;
  const Ticket ticket_{arena_.ledger, Kind::handler};
  std::size_t writes_ended_ = 0;
  bool is_removed_ = false;
};

}  // namespace

void add_handlers(Pipeline& pipeline, Arena& arena, Role role) {
  pipeline.add_last<LengthFieldDecoder>();
  pipeline.add_last<LengthFieldEncoder>();
  pipeline.add_last<Checker>(arena, pipeline.loop(), role);
}

void toggle_visitor(Pipeline& pipeline, Arena& arena, bool at_head) {
  if (pipeline.find<Visitor>()) {
    pipeline.remove<Visitor>();
  } else if (at_head) {
    pipeline.add_first<Visitor>(arena);
  } else {
    pipeline.add_before<Visitor>(pipeline.context<Checker>(), arena);
  }
}

}  // namespace seine::test::stress
