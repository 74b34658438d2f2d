// Small requests over HTTP/2 in clear text: http_server, nghttpd and h2o, each with one thread.
//
//     ./dev bench http2 [ROUNDS [REQUESTS]]
//
// The server has one CPU, and h2load another. Each round measures every contender, so that a change
// in the machine's speed hits them all alike. Where h2load is the busier, it sets the rate, and
// only the CPU time tells the servers apart.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/harness.hpp"

namespace bench {
namespace {

constexpr std::size_t connections = 16;
constexpr std::size_t streams = 50;
constexpr std::size_t body_size = std::string_view("Hello, World!").size();

/// It keeps the file open, and is faster without the tree of priorities.
Contender start_nghttpd(std::size_t cpu) {
  return start_rival("nghttpd", [&](const std::string& port) {
    const Words words{"nghttpd",
                      "--no-tls",
                      "--no-rfc7540-pri",
                      "--workers=1",
                      "--address=127.0.0.1",
                      "--htdocs",
                      SEINE_BENCH_DATA_DIR,
                      port};
    return std::make_unique<Process>(words, cpu, STDIN_FILENO, STDERR_FILENO);
  });
}

/// A file is faster than a handler in mruby. It logs no requests unless it is told to.
Contender start_h2o(std::size_t cpu) {
  return start_rival("h2o", [&](const std::string& port) {
    std::string config = "listen: {host: 127.0.0.1, port: " + port +
                         "}\n"
                         "num-threads: 1\ncrash-handler: /bin/true\nfile.etag: OFF\n"
                         "hosts: {default: {paths: {/plaintext: {file.file: '" SEINE_BENCH_DATA_DIR
                         "/plaintext'}}}}\n";
    // It would become nobody, and then not end with this process.
    if (::geteuid() == 0) config += "user: root\n";
    return std::make_unique<Process>(Words{"h2o", "-c", "/dev/stdin"}, cpu,
                                     memory_file(config).get(), STDERR_FILENO);
  });
}

struct Sample {
  double requests_per_second = 0;
  /// CPU seconds for a request.
  double server_cost = 0;
  double load_cost = 0;
};

Sample measure(const Contender& contender, std::size_t requests, std::size_t cpu) {
  const Descriptor output = memory_file();
  const double cpu_before = contender.process->cpu_seconds();
  const Process h2load(
      {"h2load", "-n" + std::to_string(requests), "-c" + std::to_string(connections),
       "-m" + std::to_string(streams), "--connection-inactivity-timeout=10",
       "http://" + contender.address.to_string() + "/plaintext"},
      cpu, STDIN_FILENO, output.get());
  const bool succeeded = h2load.wait();
  const double cpu_seconds = contender.process->cpu_seconds() - cpu_before;

  std::ifstream file("/proc/self/fd/" + std::to_string(output.get()));
  const std::string text(std::istreambuf_iterator<char>(file), {});
  if (!succeeded || !text.contains("status codes: " + std::to_string(requests) + " 2xx") ||
      !text.contains(" succeeded, 0 failed") ||
      !text.contains('(' + std::to_string(requests * body_size) + ") data")) {
    throw std::runtime_error("not all requests to " + contender.name + " succeeded:\n" + text);
  }
  // As in: finished in 3.49s, 114701.33 req/s
  const double rate = std::stod(text.substr(text.find(',', text.find("finished in")) + 1));
  const auto count = static_cast<double>(requests);
  return {rate, cpu_seconds / count, h2load.cpu_seconds() / count};
}

/// `all` has each contender's rounds. The first two contenders are nghttpd and h2o.
void report(const std::vector<Contender>& contenders, const std::vector<std::vector<Sample>>& all) {
  std::printf("\n%-21s %9s %15s %9s %6s %10s %5s %11s\n", "", "req/s", "min-max", "x nghttpd",
              "x h2o", "CPU us/req", "busy", "h2load busy");
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    std::vector<double> rates;
    std::vector<double> to_nghttpd;
    std::vector<double> to_h2o;
    std::vector<double> costs;
    std::vector<double> busy;
    std::vector<double> load_busy;
    for (std::size_t round = 0; round < all[i].size(); ++round) {
      const auto& [rate, cost, load_cost] = all[i][round];
      rates.push_back(rate);
      to_nghttpd.push_back(rate / all[0][round].requests_per_second);
      to_h2o.push_back(rate / all[1][round].requests_per_second);
      costs.push_back(cost * 1e6);
      busy.push_back(100 * cost * rate);
      load_busy.push_back(100 * load_cost * rate);
    }
    const double rate = median(rates);
    std::printf("%-21s %9.0f %7.0f-%-7.0f %9.2f %6.2f %10.2f %4.0f%% %10.0f%%\n",
                contenders[i].name.c_str(), rate, rates.front(), rates.back(), median(to_nghttpd),
                median(to_h2o), median(costs), median(busy), median(load_busy));
  }
}

void run(int argc, char** argv) {
  const char* usage = "http2 [ROUNDS [REQUESTS]]";
  const std::size_t rounds = argc > 1 ? parse_count(argv[1], "ROUNDS", 99, usage) : 7;
  const std::size_t requests =
      std::max(connections * streams,
               argc > 2 ? parse_count(argv[2], "REQUESTS", 10'000'000, usage) : 500'000);
  const Cpus cpus = take_cpus();

  std::vector<Contender> contenders;
  contenders.push_back(start_nghttpd(cpus.server));
  contenders.push_back(start_h2o(cpus.server));
  for (const char* transport : {"epoll", "io_uring"}) {
    if (auto started = start_example("http_server", transport, {}, cpus.server)) {
      contenders.push_back(std::move(*started));
    }
  }

  std::printf(
      "medians of %zu rounds of %zu requests, on %zu connections with %zu streams each\n"
      "h2load on CPU %zu, server on CPU %zu\n",
      rounds, requests, connections, streams, cpus.load, cpus.server);
  std::fflush(stdout);
  for (const Contender& contender : contenders) measure(contender, requests / 5, cpus.load);
  std::vector<std::vector<Sample>> all(contenders.size());
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
      const std::size_t i = (round + turn) % contenders.size();
      all[i].push_back(measure(contenders[i], requests, cpus.load));
    }
  }
  report(contenders, all);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  bench::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "http2: %s\n", error.what());
  return 1;
}
