#include "support/serve.hpp"

#include <csignal>
#include <cstdio>
#include <optional>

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
  const ServerFlags flags = parse_server_flags(argc, argv, description, own_flags);
  auto activated = seine::take_activated_sockets();
  if (!activated) activated.error().raise();

  seine::EventLoopGroup workers({.size = flags.threads, .name = "worker", .loop = flags.loop});
  std::optional<seine::EventLoopGroup> boss;
  if (workers.size() > 1) {
    boss.emplace(seine::LoopGroupOptions{
        .size = 1, .name = "boss", .loop = {.transport = flags.loop.transport}});
  }

  const auto bootstrap = seine::ServerBootstrap{}
                             .group(boss ? *boss : workers, workers)
                             .child_handler(set_up(workers));
  const seine::Channel server = activated->empty()
                                    ? bootstrap.bind(flags.endpoint.host, flags.endpoint.port).get()
                                    : bootstrap.adopt(std::move(activated->front().socket)).get();
  run_until_signal(server, workers);
  return 0;
} catch (const std::exception& error) {
  return report_failure(argv[0], error);
}

void run_until_signal(const seine::Channel& server, seine::EventLoopGroup& workers) {
  const seine::Watch signals =
      server.loop().watch_signals({SIGINT, SIGTERM}, [server](int) { server.close(); });

  prepare_console();
  std::printf("listening on %s (%s)\n", server.local_address().to_string().c_str(),
              std::string(to_string(server.loop().transport())).c_str());
  std::fflush(stdout);

  server.close_future().wait();
  server.drain(std::chrono::seconds(5)).get();
  workers.shutdown_gracefully({.timeout = std::chrono::seconds(2)}).get();
}

}  // namespace examples
