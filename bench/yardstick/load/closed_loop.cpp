#include <sys/socket.h>
#include <unistd.h>

#include <utility>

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
      const std::string_view greeting = protocol_.greeting(connection);
      connection.is_greeting = !greeting.empty();
      if (connection.is_greeting) return engine_->send(connection, greeting);
    }
    send_batch(connection);
  }

  void send_batch(Connection& connection) {
    engine_->send(connection, protocol_.next_batch(connection));
  }

  void hang_up(Connection& connection) {
    // The engine is epoll's, which sends at once.
    const std::string_view farewell = protocol_.farewell(connection);
    if (!farewell.empty()) engine_->send(connection, farewell);
    close(connection.fd);
  }

  void on_data(Connection& connection, std::string_view data) override {
    if (!protocol_.verify(connection, data)) return;
    if (std::exchange(connection.is_greeting, false)) return send_batch(connection);
    const Clock::time_point time = Clock::now();
    latency_.add(time - connection.started);
    ops_ += options_.depth;
    if (options_.reconnects()) hang_up(connection);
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
