#include <sys/socket.h>
#include <unistd.h>

#include "exchange.hpp"
#include "runs.hpp"
#include "timed_run.hpp"

namespace load {
namespace {

class ClosedLoop final : public TimedRun {
 public:
  ClosedLoop(const Options& options, Protocol& protocol)
      : TimedRun(options, protocol.reply_size()), protocol_(protocol) {}

 private:
  void begin() override {
    if (!options_.reconnects()) {
      for (Connection& each : connections_) establish(*engine_, protocol_, each, options_.port);
    }
    for (Connection& each : connections_) start(each, Clock::now());
    in_flight_ = connections_.size();
  }

  void start(Connection& connection, Clock::time_point time) {
    connection.started = time;
    if (options_.reconnects()) {
      connection.fd = connect_tcp(options_.port, SOCK_NONBLOCK);
      engine_->add(connection);
    }
    engine_->send(connection, protocol_.next_batch(connection));
  }

  void on_data(Connection& connection, std::string_view data) override {
    if (!protocol_.verify(connection, data)) return;
    const Clock::time_point time = Clock::now();
    latency_.add(time - connection.started);
    ops_ += options_.depth;
    if (options_.reconnects()) close(connection.fd);
    if (phase_ == Phase::draining) {
      --in_flight_;
    } else {
      start(connection, time);
    }
  }

  Protocol& protocol_;
};

}  // namespace

Report run_closed_loop(const Options& options, Protocol& protocol) {
  return ClosedLoop(options, protocol).run();
}

}  // namespace load
