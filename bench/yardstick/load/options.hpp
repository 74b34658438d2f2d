#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "clock.hpp"

namespace load {

enum class Workload {
  echo,
  frames,
  http,
  churn,
  idle,
  https,
  handshake,
  bulk,
  websocket,
  broadcast,
  udp
};

enum class Io { automatic, uring, epoll };

struct Options {
  Workload workload = Workload::echo;
  Io io = Io::automatic;
  std::uint16_t port = 0;
  unsigned connections = 128;
  std::size_t size = 64;
  /// The number of requests in a batch.
  std::size_t depth = 1;
  Seconds measured{2};
  Seconds warmup{0.2};
  std::vector<pid_t> server_pids;
  std::optional<unsigned> server_core;

  /// Whether each batch has a connection of its own.
  [[nodiscard]] bool reconnects() const {
    return workload == Workload::churn || workload == Workload::handshake;
  }
};

/// Throws if the command line is wrong.
Options parse_options(int argc, char** argv);

std::string_view name_of(Workload workload);

}  // namespace load
