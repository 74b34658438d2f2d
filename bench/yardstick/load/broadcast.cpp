#include "exchange.hpp"
#include "runs.hpp"
#include "timed_run.hpp"

namespace load {
namespace {

/// An op is one message at one client. Latency lasts until the last client has the whole batch.
class Broadcast final : public TimedRun {
 public:
  Broadcast(const Options& options, Protocol& protocol)
      : TimedRun(options, protocol.reply_size()), protocol_(protocol) {}

 private:
  void begin() override {
    for (Connection& each : connections_) {
      establish(*engine_, protocol_, each, options_.port);
      each.turn = 0;
    }
    start(Clock::now());
  }

  void start(Clock::time_point time) {
    // All are at the same turn, so each now awaits the same batch, which only one sends.
    std::string_view batch;
    for (Connection& each : connections_) batch = protocol_.next_batch(each);
    sender().started = time;
    engine_->send(sender(), batch);
    in_flight_ = connections_.size();
  }

  void on_data(Connection& connection, std::string_view data) override {
    if (!protocol_.verify(connection, data)) return;
    ops_ += options_.depth;
    if (--in_flight_ != 0) return;
    const Clock::time_point time = Clock::now();
    latency_.add(time - sender().started);
    if (phase_ != Phase::draining) start(time);
  }

  /// The last, whose batch is the one that `start` is left with.
  Connection& sender() { return connections_.back(); }

  Protocol& protocol_;
};

}  // namespace

Report run_broadcast(const Options& options, Protocol& protocol) {
  return Broadcast(options, protocol).run();
}

}  // namespace load
