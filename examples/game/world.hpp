#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <seine/seine.hpp>

#include "game/tick_schedule.hpp"

namespace examples::game {

/// The options of a `World`.
struct WorldOptions {
  /// With this many, a snapshot still fits in a datagram that no network has to split.
  static constexpr std::size_t player_limit = 200;

  /// From 1 to `player_limit`.
  std::size_t max_players = 64;
  /// A player who sends no new input for this long is dropped.
  seine::Duration timeout = std::chrono::seconds(5);
};

/// Players who walk about a square field. It knows neither sockets nor clocks: datagrams go in and
/// come out, and time passes in `tick`. One thread at a time.
///
/// A datagram is a letter and big-endian fields, whose sizes are in brackets. Any other is dropped.
///
/// | From a player | Meaning | Answer |
/// |---|---|---|
/// | `H` anything(8) | Hello | `C` token(8) |
/// | `J` token(8) | Join | `W` id(1) token(8) to use from now on, or `F` if it is full |
/// | `I` token(8) sequence(4) dx(1) dy(1) | Walk by -1, 0 or 1 a tick | |
/// | `L` token(8) | Leave | |
///
/// Inputs are numbered from 1, and wrap around. In each tick a player gets `S` tick(4) sequence(4),
/// with its newest input's number, and then id(1) x(2) y(2) for every player.
///
/// Only who can receive at an address learns its token. Anyone else can have the server send no
/// more than a `C` there, which is no longer than the `H`, and for which nothing is kept.
class World {
 public:
  static constexpr int field_size = 1000;
  /// A token can be used to join for at least this long, and at most twice as long.
  static constexpr Ticks token_period = std::chrono::seconds(10);

  /// Throws `Errc::invalid_option`.
  explicit World(const WorldOptions& options = {});

  /// Gives the answer, if there is one.
  std::optional<seine::Datagram> receive(seine::Datagram datagram);

  /// Moves on by one step, and gives each player's snapshot.
  std::vector<seine::Datagram> tick();

 private:
  struct Player {
    seine::Address address;
    /// Where it has joined, which is where its snapshots must come from.
    seine::Address local;
    std::uint64_t token = 0;
    std::uint8_t id = 0;
    Ticks last_heard = {};
    std::uint32_t sequence = 0;
    int x = field_size / 2;
    int y = field_size / 2;
    std::int8_t dx = 0;
    std::int8_t dy = 0;
  };

  [[nodiscard]] std::uint64_t token_for(const seine::Address& address, Ticks time) const;
  Player* find(const seine::Address& address);
  seine::Bytes join(const seine::Datagram& request, std::uint64_t token);
  void steer(Player& player, seine::Bytes input) const;

  WorldOptions options_;
  seine::KeyedHash hash_;
  Ticks now_{0};
  std::vector<Player> players_;
  std::uint8_t last_id_ = 0;
};

}  // namespace examples::game
