#include "stress/actor.hpp"

namespace seine::test::stress {

Actor::Actor(Arena& arena, std::size_t index)
    : arena_(arena), ledger_(arena.ledger), index_(index), dice_(arena.seed, index) {}

void Actor::step() {
  struct Move {
    std::size_t weight;
    void (Actor::*with_connection)(const Connection&) = nullptr;
    void (Actor::*with_loop)(const EventLoop&) = nullptr;
  };
  static constexpr std::array<Move, 14> moves{{
      {.weight = 40, .with_connection = &Actor::write},
      {.weight = 4, .with_connection = &Actor::flush},
      {.weight = 6, .with_connection = &Actor::pause},
      {.weight = 1, .with_connection = &Actor::end},
      {.weight = 6, .with_connection = &Actor::edit},
      {.weight = 3, .with_connection = &Actor::inspect},
      {.weight = 8, .with_connection = &Actor::use_group},
      {.weight = 4, .with_connection = &Actor::use_pool},
      {.weight = 3, .with_loop = &Actor::execute},
      {.weight = 4, .with_loop = &Actor::submit},
      {.weight = 4, .with_loop = &Actor::schedule},
      {.weight = 3, .with_loop = &Actor::promise},
      {.weight = 6, .with_loop = &Actor::start_coroutine},
      {.weight = 8, .with_loop = &Actor::keep_pace},
  }};
  std::size_t total = 0;
  for (const Move& move : moves) total += move.weight;
  const Move* move = moves.data();
  for (std::size_t roll = dice_.below(total); roll >= move->weight; ++move) roll -= move->weight;

  // A step draws from dice of its own, so what it finds does not shift the later steps' choices.
  const Dice next(dice_.below(SIZE_MAX), index_);
  try {
    if (move->with_loop) {
      (this->*move->with_loop)(dice_.among(arena_.loops));
    } else if (const std::optional<Connection> found = dice_.among(arena_.connections).get()) {
      (this->*move->with_connection)(*found);
      if (!found->channel.is_open() && dice_.one_in(12)) connect();
    }
  } catch (const std::exception& error) {
    ledger_.require(false, std::string("an operation threw: ") + error.what());
  }
  dice_ = next;
}

Bytes Actor::make_record(std::uint32_t number) {
  // Short ones are copied into the send buffer, and the others are queued by reference.
  static constexpr std::array<std::size_t, 6> limits{16, 16, 200, 2000, 8000, Record::max_filling};
  const Bytes bytes =
      Record{.actor = static_cast<std::uint8_t>(index_),
             .stamp = ++stamp_,
             .number = number,
             .filling = static_cast<std::uint32_t>(dice_.below(dice_.among(limits)))}
          .encode();
  if (dice_.one_in(8)) {
    arena_.chores.hand_over([&ledger = ledger_, bytes] {
      ledger.require(Record::decode(bytes).has_value(), "bytes changed while they were shared");
    });
  }
  if (dice_.one_in(2)) return bytes;
  return Bytes::adopt(bytes.span(),
                      [bytes, once = ticket(Kind::buffer)]() mutable { once.punch(); });
}

}  // namespace seine::test::stress
