// A closed-loop load generator for a server on 127.0.0.1.
//
// Each connection writes a batch of `depth` requests, waits until every reply has arrived and has
// been verified, and then writes the next batch. Latency is the round trip of one batch. The
// generator polls and never sleeps, so the server does not pay for waking it. It has one core and
// must cost less than the server, so its virtual calls are for a read or a batch, never a message.
//
// Prints one JSON line, or exits with status 1 at the first wrong, surplus or missing reply. Of
// datagrams, a few may be lost.

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <exception>
#include <utility>

#include "options.hpp"
#include "protocol.hpp"
#include "runs.hpp"

namespace load {
namespace {

void prepare_process(const Options& options) {
  // Ends the process whatever the server does.
  alarm(static_cast<unsigned>((options.measured + options.warmup).count()) + 30);
  std::signal(SIGPIPE, SIG_IGN);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

Report run_workload(const Options& options) {
  switch (options.workload) {
    case Workload::echo:
    case Workload::churn:
      return run_closed_loop(options, *make_echo(options));
    case Workload::frames:
      return run_closed_loop(options, *make_frames(options));
    case Workload::http:
      return run_closed_loop(options, *make_plaintext(options));
    case Workload::idle:
      return run_idle(options, *make_echo(options));
    case Workload::https:
    case Workload::handshake:
      return run_closed_loop(options, *make_tls(options, make_plaintext(options)));
    case Workload::bulk:
      return run_closed_loop(options, *make_tls(options, make_bulk(options)));
    case Workload::websocket:
      return run_closed_loop(options, *make_websocket(options));
    case Workload::broadcast:
      return run_broadcast(options, *make_websocket(options));
    case Workload::udp:
      return run_udp(options);
  }
  std::unreachable();
}

}  // namespace
}  // namespace load

int main(int argc, char** argv) try {
  const load::Options options = load::parse_options(argc, argv);
  load::prepare_process(options);
  std::puts(load::run_workload(options).json().c_str());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "load: %s\n", error.what());
  return 1;
}
