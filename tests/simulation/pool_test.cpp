#include <gtest/gtest.h>

#include <unordered_set>

#include "simulation/conversation.hpp"

namespace seine::test {
namespace {

struct Echo : InboundHandler<Bytes> {
  void channel_read(Context& ctx, Bytes frame) override { ctx.write(std::move(frame)); }
};

std::size_t one_call(const Trial& trial) { return 2 * trial.socket_buffer + 512; }

/// One request at a time, and its reply.
class Caller final : public InboundHandler<Bytes> {
 public:
  explicit Caller(Trial& trial) : trial_(trial) {}

  /// Any thread.
  static Future<void> call(const Channel& channel, Bytes request) {
    Promise<void> answered(channel.loop());
    Future<void> future = answered.future();
    channel
        .edit_pipeline([request, answered = std::move(answered)](Pipeline& pipeline) mutable {
          if (auto* caller = pipeline.find<Caller>()) caller->expect(request, std::move(answered));
          pipeline.write(request);
        })
        .add_listener([](const Result<>&) {});
    return future;
  }

  void channel_read(Context& /*ctx*/, Bytes reply) override {
    trial_.require(answered_ && reply == request_, "a lease reads only the reply to its request");
    if (answered_) std::exchange(answered_, std::nullopt)->try_set();
  }

 private:
  void expect(const Bytes& request, Promise<void> answered) {
    trial_.require(!answered_, "no connection with a reply under way is lent");
    request_ = request;
    answered_.emplace(std::move(answered));
  }

  Trial& trial_;
  Bytes request_;
  std::optional<Promise<void>> answered_;
};

class Borrowers {
 public:
  Borrowers(Trial& trial, SimulatedHost& host)
      : trial_(trial),
        host_(host),
        options_(draw_options()),
        pool_(host.loops(), bootstrap(), options_) {}

  void borrow_from_anywhere() {
    Runnable task = [this] { borrow(); };
    if (trial_.chance(0.5) || !host_.loops().next().try_execute(task)) task();
  }

  void end() {
    const bool drains = trial_.chance(0.5);
    trial_.track("the pool's end", drains ? pool_.drain(trial_.up_to(10s)) : pool_.close());
  }

  void check_empty() const {
    const PoolStats counts = pool_.stats();
    trial_.require(counts == PoolStats{.opened = counts.opened, .reused = counts.reused},
                   "a pool holds nothing in the end");
  }

 private:
  PoolOptions draw_options() {
    PoolOptions options{.max_connections = trial_.random().between(1, 3),
                        .max_idle = 1 + trial_.up_to(3),
                        .idle_timeout = 1ms + trial_.up_to(10s)};
    if (trial_.chance(0.3)) options.max_lifetime = 1ms + trial_.up_to(1s);
    if (trial_.chance(0.3)) {
      options.health_check = [](const Channel& channel) {
        return Caller::call(channel, payload(0, 4));
      };
    }
    if (!trial_.is_calm && trial_.chance(0.3)) options.max_waiting = trial_.up_to(4);
    if (!trial_.is_calm && trial_.chance(0.3)) options.acquire_timeout = 1ms + trial_.up_to(1s);
    return options;
  }

  Bootstrap bootstrap() {
    return Bootstrap{}.options(trial_.draw_options()).handler([this](Pipeline& pipeline) {
      frames().add_to_client(pipeline);
      trial_.watch(pipeline, {.max_pending = one_call(trial_), .may_read_by_hand = false});
      pipeline.add_last<Caller>(trial_);
      open_.insert(pipeline.channel());
      std::erase_if(open_, [](const Channel& channel) { return !channel.is_open(); });
      trial_.require(open_.size() <= options_.max_connections * host_.loops().size(),
                     "a pool opens no more than max_connections on each loop");
    });
  }

  void borrow() {
    const PoolKey key{Endpoint::parse("server:7").value()};
    if (trial_.chance(0.3)) {
      if (Lease lease = pool_.try_acquire(key)) return use(std::move(lease));
    }
    const Future<Lease> acquired = pool_.acquire(key);
    acquired.add_listener([this, acquired, ticket = Ticket(trial_, "an acquire")](const auto&) {
      ticket.end();
      Result<Lease> lease = acquired.result();
      if (lease) return use(std::move(*lease));
      if (lease.error() != Errc::cancelled) trial_.allow_unless_calm(lease.error());
    });
    if (trial_.chance(0.15)) {
      trial_.simulation().after(trial_.up_to(20ms), [acquired] { acquired.cancel(); });
    }
  }

  void use(Lease lease) {
    // Unused, it goes back by itself.
    if (trial_.chance(0.1)) return;
    const Channel channel = lease.channel();
    trial_.require(lent_.insert(channel).second, "a connection has one lease at a time");
    Caller::call(channel, payload(++requests_, trial_.up_to(2 * trial_.socket_buffer)))
        .add_listener([this, lease = std::move(lease),
                       ticket = Ticket(trial_, "a call")](const Result<>& outcome) mutable {
          ticket.end();
          if (!outcome) trial_.allow_unless_calm({Errc::aborted, "a call has no reply"});
          Runnable end = [this, lease = std::move(lease), is_good = outcome.has_value()]() mutable {
            give_back(std::move(lease), is_good);
          };
          trial_.chance(0.5) ? end() : trial_.simulation().after(trial_.up_to(5ms), std::move(end));
        });
  }

  void give_back(Lease lease, bool is_good) {
    lent_.erase(lease.channel());
    if (is_good && trial_.chance(0.8)) return lease.release();
    if (trial_.chance(0.5)) lease.discard();
  }

  Trial& trial_;
  SimulatedHost& host_;
  const PoolOptions options_;
  const ConnectionPool pool_;
  std::unordered_set<Channel> open_;
  std::unordered_set<Channel> lent_;
  std::uint64_t requests_ = 0;
};

TEST(Trials, Pool) {
  run_trials(600, [](Trial& trial) {
    trial.add_host("server", [&](SimulatedHost& host) {
      listen(trial, host, 7, [&](Pipeline& pipeline) {
        frames().add_to_server(pipeline);
        trial.watch(pipeline, {.max_pending = one_call(trial)});
        pipeline.add_last<Echo>();
      });
    });
    auto& borrowers = trial.make<Borrowers>(trial, trial.add_host("client"));
    for (std::size_t left = 1 + trial.up_to(20); left > 0; --left) {
      trial.some_time([&] { borrowers.borrow_from_anywhere(); });
    }
    if (!trial.is_calm && trial.chance(0.2)) trial.some_time([&] { borrowers.end(); });
    trial.settle();
    borrowers.check_empty();
    borrowers.end();
  });
}

}  // namespace
}  // namespace seine::test
