#include "options.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <string>

#include "failure.hpp"

namespace load {
namespace {

constexpr const char* usage =
    "usage: load --port N [--workload NAME] [--connections N] [--size BYTES] [--depth N]\n"
    "            [--seconds S] [--warmup S] [--io auto|uring|epoll]\n"
    "            [--server-pid PID]... [--server-core N]\n"
    "workloads: echo frames http churn idle https handshake bulk websocket broadcast udp";

// Each in the order of its enumeration.
constexpr auto workload_names =
    std::to_array<std::string_view>({"echo", "frames", "http", "churn", "idle", "https",
                                     "handshake", "bulk", "websocket", "broadcast", "udp"});
constexpr auto io_names = std::to_array<std::string_view>({"auto", "uring", "epoll"});

struct Flag {
  template <class T>
  void read(T& target, double low, double high) const {
    char* end = nullptr;
    const double value = std::strtod(text, &end);
    if (end == text || *end != '\0' || !(value >= low && value <= high)) refuse();
    target = static_cast<T>(value);
  }

  template <class Enum>
  void read(Enum& target, std::span<const std::string_view> names) const {
    const auto found = std::ranges::find(names, text);
    if (found == names.end()) refuse();
    target = static_cast<Enum>(found - names.begin());
  }

  [[noreturn]] void refuse() const {
    fail("bad value for " + std::string(key) + ": " + text + "\n" + usage);
  }

  std::string_view key;
  const char* text;
};

void apply_flag(const Flag& flag, Options& options) {
  if (flag.key == "--workload") return flag.read(options.workload, workload_names);
  if (flag.key == "--io") return flag.read(options.io, io_names);
  if (flag.key == "--port") return flag.read(options.port, 1, 65535);
  if (flag.key == "--connections") return flag.read(options.connections, 1, 16000);
  if (flag.key == "--size") return flag.read(options.size, 1, 1 << 20);
  if (flag.key == "--depth") return flag.read(options.depth, 1, 4096);
  if (flag.key == "--seconds") return flag.read(options.measured, 0.01, 120);
  if (flag.key == "--warmup") return flag.read(options.warmup, 0, 120);
  if (flag.key == "--server-pid") return flag.read(options.server_pids.emplace_back(), 1, 1 << 22);
  if (flag.key == "--server-core") return flag.read(options.server_core.emplace(), 0, 4095);
  fail(usage);
}

}  // namespace

Options parse_options(int argc, char** argv) {
  if (argc % 2 == 0) fail(usage);
  Options options;
  for (int i = 1; i < argc; i += 2) apply_flag({argv[i], argv[i + 1]}, options);
  if (options.port == 0) fail(usage);
  if (options.size * options.depth > 16 << 20) fail("size times depth is above 16 MiB");
  if (options.workload == Workload::handshake && options.depth != 1) {
    fail("handshake makes one request on each connection, so --depth must be 1");
  }
  return options;
}

std::string_view name_of(Workload workload) {
  return workload_names.at(static_cast<std::size_t>(workload));
}

}  // namespace load
