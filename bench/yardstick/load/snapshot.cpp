#include "snapshot.hpp"

#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <fstream>
#include <sstream>
#include <string>

namespace load {
namespace {

double read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

std::string line_starting(const std::string& path, const std::string& prefix) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(prefix)) return line;
  }
  return "";
}

double column(const std::string& line, int index) {
  std::istringstream words(line);
  std::string word;
  for (int i = 0; i <= index; ++i) words >> word;
  return std::strtod(word.c_str(), nullptr);
}

}  // namespace

Snapshot Snapshot::take(const Options& options) {
  Snapshot snapshot{.wall = read_clock(CLOCK_MONOTONIC),
                    .own_cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID)};
  const auto ticks = static_cast<double>(sysconf(_SC_CLK_TCK));
  for (const pid_t pid : options.server_pids) {
    const std::string folder = "/proc/" + std::to_string(pid);
    const std::string stat = line_starting(folder + "/stat", "");
    clockid_t clock{};
    if (stat.empty() || clock_getcpuclockid(pid, &clock) != 0) continue;
    snapshot.server_cpu += read_clock(clock);
    // The name may have spaces in it.
    const std::string after_name = stat.substr(stat.rfind(')') + 1);
    snapshot.server_user += column(after_name, 11) / ticks;
    snapshot.server_sys += column(after_name, 12) / ticks;
    snapshot.server_rss_kib += column(line_starting(folder + "/status", "VmRSS:"), 1);
  }
  if (options.server_core) {
    const std::string core =
        line_starting("/proc/stat", "cpu" + std::to_string(*options.server_core) + " ");
    const double idle = column(core, 4);
    const double awaiting_io = column(core, 5);
    snapshot.server_core_idle = (idle + awaiting_io) / ticks;
  }
  return snapshot;
}

}  // namespace load
