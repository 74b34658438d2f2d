// SET and GET from redis-benchmark: kv_server beside redis-server, each with one thread.
//
//     ./dev bench kv [ROUNDS [REQUESTS]]
//
// The server has one CPU, and redis-benchmark another. Each round measures every contender, so that
// a change in the machine's speed hits them all alike. Where redis-benchmark is the busier, it sets
// the rate, and only the CPU time tells the servers apart.

#include <unistd.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/harness.hpp"

namespace bench {
namespace {

constexpr std::size_t connections = 50;
constexpr std::size_t keys = 100'000;
constexpr std::size_t value_size = 64;

struct Workload {
  const char* command;
  std::size_t depth;
  /// Of the requests without pipelining, so that each run takes about as long.
  std::size_t multiple;
};

constexpr std::array<Workload, 4> workloads{
    {{"SET", 1, 1}, {"GET", 1, 1}, {"SET", 32, 8}, {"GET", 32, 8}}};

Contender start_redis(std::size_t cpu) {
  return start_rival("redis-server", [&](const std::string& port) {
    const Words words{"redis-server", "--bind", "127.0.0.1", "--port",   port, "--save", "",
                      "--appendonly", "no",     "--logfile", "/dev/null"};
    return std::make_unique<Process>(words, cpu, STDIN_FILENO, STDERR_FILENO);
  });
}

struct Sample {
  double requests_per_second = 0;
  /// CPU seconds for a request.
  double server_cost = 0;
  double load_cost = 0;
};

/// redis-benchmark fails at the first reply that is an error.
Sample measure(const Contender& contender, const Workload& workload, std::size_t requests,
               std::size_t cpu) {
  const Descriptor output = memory_file();
  const double cpu_before = contender.process->cpu_seconds();
  const Process load({"redis-benchmark", "--csv", "-h", "127.0.0.1", "-p",
                      std::to_string(contender.address.port()), "-t", workload.command, "-n",
                      std::to_string(requests), "-c", std::to_string(connections), "-P",
                      std::to_string(workload.depth), "-r", std::to_string(keys), "-d",
                      std::to_string(value_size)},
                     cpu, STDIN_FILENO, output.get());
  const bool succeeded = load.wait();
  const double cpu_seconds = contender.process->cpu_seconds() - cpu_before;

  std::ifstream file("/proc/self/fd/" + std::to_string(output.get()));
  const std::string text(std::istreambuf_iterator<char>(file), {});
  // As in: "SET","181818.17","0.143"
  const std::string label = std::string("\"") + workload.command + "\",\"";
  if (!succeeded || !text.contains(label)) {
    throw std::runtime_error("not all requests to " + contender.name + " succeeded:\n" + text);
  }
  const double rate = std::stod(text.substr(text.find(label) + label.size()));
  const auto count = static_cast<double>(requests);
  return {rate, cpu_seconds / count, load.cpu_seconds() / count};
}

/// `all` has each contender's rounds. The first contender is redis-server.
void report(const Workload& workload, const std::vector<Contender>& contenders,
            const std::vector<std::vector<Sample>>& all) {
  std::printf("\n%s, %2zu in flight %11s %8s %9s %10s %8s %5s %9s\n", workload.command,
              workload.depth, "req/s", "x redis", "min-max", "CPU us/req", "x redis", "busy",
              "load busy");
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    std::vector<double> rates;
    std::vector<double> rate_ratios;
    std::vector<double> costs;
    std::vector<double> cost_ratios;
    std::vector<double> busy;
    std::vector<double> load_busy;
    for (std::size_t round = 0; round < all[i].size(); ++round) {
      const auto& [rate, cost, load_cost] = all[i][round];
      rates.push_back(rate);
      rate_ratios.push_back(rate / all[0][round].requests_per_second);
      costs.push_back(cost * 1e6);
      cost_ratios.push_back(cost / all[0][round].server_cost);
      busy.push_back(100 * cost * rate);
      load_busy.push_back(100 * load_cost * rate);
    }
    const double rate_ratio = median(rate_ratios);
    std::printf("%-19s %9.0f %8.2f %4.2f-%4.2f %10.2f %8.2f %4.0f%% %8.0f%%\n",
                contenders[i].name.c_str(), median(rates), rate_ratio, rate_ratios.front(),
                rate_ratios.back(), median(costs), median(cost_ratios), median(busy),
                median(load_busy));
  }
  std::fflush(stdout);
}

void run(int argc, char** argv) {
  const char* usage = "kv [ROUNDS [REQUESTS]]";
  const std::size_t rounds = argc > 1 ? parse_count(argv[1], "ROUNDS", 99, usage) : 7;
  const std::size_t requests =
      argc > 2 ? parse_count(argv[2], "REQUESTS", 10'000'000, usage) : 100'000;
  const Cpus cpus = take_cpus();

  std::vector<Contender> contenders;
  contenders.push_back(start_redis(cpus.server));
  for (const char* transport : {"epoll", "io_uring"}) {
    if (auto started = start_example("kv_server", transport, {}, cpus.server)) {
      contenders.push_back(std::move(*started));
    }
  }

  std::printf(
      "medians of %zu rounds, on %zu connections, with %zu keys and values of %zu bytes\n"
      "redis-benchmark on CPU %zu, server on CPU %zu\n",
      rounds, connections, keys, value_size, cpus.load, cpus.server);
  // Stores all but one in 3,000 of the keys, so that a GET finds its value.
  for (const Contender& contender : contenders) {
    measure(contender, workloads[2], 8 * keys, cpus.load);
  }
  for (const Workload& workload : workloads) {
    std::vector<std::vector<Sample>> all(contenders.size());
    for (std::size_t round = 0; round < rounds; ++round) {
      for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
        const std::size_t i = (round + turn) % contenders.size();
        all[i].push_back(measure(contenders[i], workload, requests * workload.multiple, cpus.load));
      }
    }
    report(workload, contenders, all);
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  bench::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "kv: %s\n", error.what());
  return 1;
}
