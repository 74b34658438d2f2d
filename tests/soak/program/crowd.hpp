#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "soak/program/link.hpp"

namespace soak {

/// The first two keep one connection for the whole run. The others make a new one for each round.
enum class Habit { idle, busy, churning, resetting, half_closing, vanishing, slow, stalled };

constexpr std::array habit_names{"idle",         "busy",      "churning", "resetting",
                                 "half-closing", "vanishing", "slow",     "stalled"};

template <class T>
using PerProtocol = std::array<T, protocol_names.size()>;

/// All the peers, each a task on the loop, and what they have done. Loop-only.
struct Crowd {
  /// Starts peers that hold `connections` open, and others in proportion that come and go.
  void start(const seine::EventLoop& loop, std::size_t connections);

  /// How many peers `start` starts. Each has one connection at a time.
  static std::size_t size_for(std::size_t connections);

  const Target target;
  /// Once set, each peer plays one more round and leaves.
  bool is_leaving = false;

  std::size_t present = 0;
  /// The idle and busy peers that have had their first echo, and are still connected.
  std::size_t held = 0;
  std::size_t connects = 0;
  std::size_t echoed_bytes = 0;
  /// Rounds that ended as their habit demands.
  std::array<PerProtocol<std::size_t>, habit_names.size()> rounds = {};
  /// The most that a peer that does not read got rid of.
  PerProtocol<std::size_t> peak_backlog = {};
  std::string first_fault = {};
};

}  // namespace soak
