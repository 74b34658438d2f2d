#include "support/serve.hpp"

#include <atomic>
#include <csignal>
#include <memory>
#include <optional>
#include <stdexcept>

#include "support/console.hpp"

namespace examples {

int serve(int argc, char** argv, const std::string& description,
          const seine::Initializer& initializer, const std::vector<OwnFlag>& own_flags) {
  return serve_with(
      argc, argv, description, [&](const auto& /*workers*/) { return initializer; }, own_flags);
}

int serve_with(
    int argc, char** argv, const std::string& description,
    const std::function<seine::Initializer(const seine::EventLoopGroup& workers)>& set_up,
    const std::vector<OwnFlag>& own_flags) try {
  std::optional<std::string> hand_over;
  std::vector<OwnFlag> all_flags = own_flags;
  all_flags.push_back({"--hand-over",
                       "The path of a Unix socket, at which to take the listener over from a "
                       "running server, and to hand it to the next",
                       [&](const std::string& path) { hand_over = path; }, false});
  const ServerFlags flags = parse_server_flags(argc, argv, description, all_flags);
  auto activated = seine::take_activated_sockets().value();

  seine::EventLoopGroup workers({.size = flags.threads, .name = "worker", .loop = flags.loop});
  std::optional<seine::EventLoopGroup> boss;
  if (workers.size() > 1) {
    boss.emplace(seine::LoopGroupOptions{
        .size = 1, .name = "boss", .loop = {.transport = flags.loop.transport}});
  }

  const auto bootstrap = seine::ServerBootstrap{}
                             .group(boss ? *boss : workers, workers)
                             .child_handler(set_up(workers));
  const auto listen = [&] {
    if (!activated.empty()) {
      if (hand_over) throw std::runtime_error("--hand-over does not go with socket activation");
      return bootstrap.adopt(std::move(activated.front().socket));
    }
    if (!hand_over) return bootstrap.bind(flags.endpoint.host, flags.endpoint.port);
    const auto local = seine::Endpoint::parse(flags.endpoint.host, flags.endpoint.port);
    return bootstrap.take_over_or_bind(*hand_over, local.value());
  };
  run_until_signal(listen().get(), workers);
  return 0;
} catch (const std::exception& error) {
  return report_failure(argv[0], error);
}

void run_until_signal(const seine::Channel& server, seine::EventLoopGroup& workers) {
  using namespace std::chrono_literals;
  const auto is_signalled = std::make_shared<std::atomic<bool>>();
  const seine::Watch signals =
      server.loop().watch_signals({SIGINT, SIGTERM}, [server, is_signalled](int) {
        *is_signalled = true;
        // If a successor has closed it, a longer drain is under way.
        server.is_open() ? server.close() : server.drain(5s);
      });

  announce(server);
  server.close_future().wait();
  server.drain(*is_signalled ? 5s : 120s).get();
  workers.shutdown_gracefully({.timeout = std::chrono::seconds(2)}).get();
}

}  // namespace examples
