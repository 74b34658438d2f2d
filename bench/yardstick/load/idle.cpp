#include <thread>
#include <vector>

#include "engine.hpp"
#include "exchange.hpp"
#include "failure.hpp"
#include "runs.hpp"
#include "snapshot.hpp"

namespace load {
namespace {

struct Silence final : Receiver {
  void on_data(Connection& /*connection*/, std::string_view /*data*/) override {
    fail("data arrived on an idle connection");
  }
};

}  // namespace

Report run_idle(const Options& options, Protocol& protocol) {
  std::vector<Connection> connections = make_connections(options.connections);
  const auto engine = make_epoll_engine();
  const double before = Snapshot::take(options).server_rss_kib;
  for (Connection& connection : connections) {
    establish(*engine, protocol, connection, options.port);
    round_trip(*engine, protocol, connection, protocol.next_batch(connection));
  }
  std::this_thread::sleep_for(options.measured);
  const double settled = Snapshot::take(options).server_rss_kib;
  Silence silence;
  engine->poll(silence);

  Report report(options.workload);
  report.add("connections", options.connections);
  report.add("rss_before_kib", before);
  report.add("rss_kib", settled);
  report.add("bytes_per_connection", (settled - before) * 1024 / options.connections);
  return report;
}

}  // namespace load
