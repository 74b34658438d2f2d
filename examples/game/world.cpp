#include "game/world.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

namespace examples::game {
namespace {

using seine::Buffer;
using seine::Bytes;
using seine::Datagram;

constexpr std::size_t header_size = 9;
constexpr std::size_t input_size = 6;

}  // namespace

World::World(const WorldOptions& options) : options_(options) {
  if (options.max_players < 1 || options.max_players > WorldOptions::player_limit) {
    seine::Error(seine::Errc::invalid_option, "option max_players must be from 1 to " +
                                                  std::to_string(WorldOptions::player_limit))
        .raise();
  }
}

std::optional<Datagram> World::receive(Datagram datagram) {
  Bytes input = std::move(datagram.data);
  if (input.size() < header_size) return std::nullopt;
  const auto kind = input.read<std::uint8_t>();
  const auto token = input.read<std::uint64_t>();
  if (input.size() != (kind == 'I' ? input_size : 0)) return std::nullopt;

  if (kind == 'H') {
    datagram.data =
        Buffer().write("C").write<std::uint64_t>(token_for(datagram.peer, now_)).freeze();
    return datagram;
  }
  if (kind == 'J') {
    if (token != token_for(datagram.peer, now_) &&
        token != token_for(datagram.peer, now_ - token_period)) {
      return std::nullopt;
    }
    datagram.data = join(datagram, token);
    return datagram;
  }
  if (Player* const player = find(datagram.peer); player && player->token == token) {
    if (kind == 'I') steer(*player, std::move(input));
    if (kind == 'L') players_.erase(players_.begin() + (player - players_.data()));
  }
  return std::nullopt;
}

std::vector<Datagram> World::tick() {
  ++now_;
  std::erase_if(players_, [this](const Player& player) {
    return seine::Duration(now_ - player.last_heard) > options_.timeout;
  });

  Buffer positions;
  for (Player& player : players_) {
    player.x = std::clamp(player.x + player.dx, 0, field_size);
    player.y = std::clamp(player.y + player.dy, 0, field_size);
    positions.write<std::uint8_t>(player.id)
        .write<std::uint16_t>(static_cast<std::uint16_t>(player.x))
        .write<std::uint16_t>(static_cast<std::uint16_t>(player.y));
  }

  std::vector<Datagram> snapshots;
  snapshots.reserve(players_.size());
  for (const Player& player : players_) {
    Buffer snapshot;
    snapshot.write("S")
        .write<std::uint32_t>(static_cast<std::uint32_t>(now_.count()))
        .write<std::uint32_t>(player.sequence)
        .write(positions.view());
    snapshots.push_back({.data = snapshot.freeze(), .peer = player.address, .local = player.local});
  }
  return snapshots;
}

std::uint64_t World::token_for(const seine::Address& address, Ticks time) const {
  return hash_(address.to_string() + ' ' + std::to_string(time / token_period));
}

World::Player* World::find(const seine::Address& address) {
  const auto found = std::ranges::find(players_, address, &Player::address);
  return found == players_.end() ? nullptr : &*found;
}

/// A join is repeated if its answer was lost, and then changes nothing.
Bytes World::join(const Datagram& request, std::uint64_t token) {
  const Player* player = find(request.peer);
  if (!player) {
    if (players_.size() >= options_.max_players) return Bytes::from_static("F");
    ++last_id_;
    while (std::ranges::count(players_, last_id_, &Player::id) > 0) ++last_id_;
    players_.push_back({.address = request.peer,
                        .local = request.local,
                        .token = token,
                        .id = last_id_,
                        .last_heard = now_});
    player = &players_.back();
  }
  Buffer welcome;
  welcome.write("W").write<std::uint8_t>(player->id).write<std::uint64_t>(player->token);
  return welcome.freeze();
}

void World::steer(Player& player, Bytes input) const {
  const auto sequence = input.read<std::uint32_t>();
  const auto dx = input.read<std::int8_t>();
  const auto dy = input.read<std::int8_t>();
  const bool is_new = static_cast<std::int32_t>(sequence - player.sequence) > 0;
  if (!is_new || std::abs(dx) > 1 || std::abs(dy) > 1) return;
  player.sequence = sequence;
  player.dx = dx;
  player.dy = dy;
  player.last_heard = now_;
}

}  // namespace examples::game
