// How each kind of peer behaves, and what it demands of the server.

#include "soak/program/crowd.hpp"

#include <algorithm>
#include <stdexcept>

#include <seine/testing/seeds.hpp>

#include "support/backend_test.hpp"

namespace soak {
namespace {

using namespace seine;
using namespace std::chrono_literals;

/// A server that takes this much from a peer that reads nothing has no back-pressure.
constexpr std::size_t max_backlog = std::size_t{4} << 20;
/// With an upload at a standstill for this long, the server has stopped reading.
constexpr Duration standstill = 250ms;
/// On a busy machine, more handshakes at once would time out in the queue.
constexpr std::size_t max_arriving = 32;

struct Share {
  /// For every 10,000 connections that are held.
  std::size_t peers;
  /// On average, between two rounds. This is what bounds the rates.
  Duration rest;
};

constexpr std::array<Share, habit_names.size()> shares{{
    {.peers = 9900, .rest = 25s},
    {.peers = 100, .rest = 200ms},
    {.peers = 56, .rest = 1s},
    {.peers = 28, .rest = 1s},
    {.peers = 28, .rest = 1s},
    {.peers = 28, .rest = 1s},
    {.peers = 7, .rest = 2s},
    {.peers = 7, .rest = 2s},
}};

bool holds_on(Habit habit) { return habit == Habit::idle || habit == Habit::busy; }

std::size_t peers_with(Habit habit, std::size_t connections) {
  if (habit == Habit::idle) return connections - peers_with(Habit::busy, connections);
  const std::size_t share = shares[static_cast<std::size_t>(habit)].peers;
  return std::max(protocol_names.size(), share * connections / 10'000);
}

class Peer {
 public:
  Peer(Crowd& crowd, Habit habit, Protocol protocol, std::size_t number)
      : crowd_(crowd), habit_(habit), protocol_(protocol), random_(number) {}

  Task<> live() {
    if (holds_on(habit_)) co_return co_await hold();
    do {
      co_await rest();
      Link link(protocol_, below(1 << 16), crowd_.echoed_bytes);
      co_await play(link);
      count_round();
    } while (!crowd_.is_leaving);
  }

 private:
  std::size_t below(std::size_t limit) { return random_.between(0, limit - 1); }
  std::size_t any_size() { return 1 + below(below(16) == 0 ? Link::max_message : 512); }

  void count_round() {
    ++crowd_.rounds[static_cast<std::size_t>(habit_)][static_cast<std::size_t>(protocol_)];
  }

  Task<> rest() {
    const Duration usual = shares[static_cast<std::size_t>(habit_)].rest;
    Duration left = random_.between(usual / 2, usual + usual / 2);
    for (; left > 0s && !crowd_.is_leaving; left -= 1s) {
      co_await sleep_for(std::min<Duration>(left, 1s));
    }
  }

  Task<> open(Link& link, Temper temper = Temper::patient) {
    ++crowd_.connects;
    return link.open(crowd_.target, temper);
  }

  /// Several messages at once, which HTTP/1.1 pipelines and HTTP/2 gives a stream each.
  Task<> exchange(Link& link, bool surely_several = false) {
    for (std::size_t count = surely_several || below(4) == 0 ? 3 : 1; count > 0; --count) {
      link.send_message(any_size());
    }
    return link.await(&Link::is_echoed, "its echo");
  }

  Task<> hold() {
    Link link(protocol_, below(1 << 16), crowd_.echoed_bytes);
    co_await open(link);
    // What a connection allocates on first use must not pass for a leak later.
    co_await exchange(link, /*surely_several=*/true);
    ++crowd_.held;
    do {
      co_await rest();
      co_await exchange(link);
      count_round();
    } while (!crowd_.is_leaving);
    --crowd_.held;
    co_await link.close();
  }

  Task<> play(Link& link) {
    switch (habit_) {
      case Habit::resetting:
        return reset(link);
      case Habit::half_closing:
        return half_close(link);
      case Habit::vanishing:
        return vanish(link);
      case Habit::slow:
        return read_slowly(link);
      case Habit::stalled:
        return stall(link);
      default:
        return churn(link);
    }
  }

  Task<> churn(Link& link) {
    co_await open(link);
    co_await exchange(link);
    co_await link.close();
  }

  /// Stops within the first bytes: of the handshake, the preface, the head or the frame.
  Task<> stop_at_the_start(Link& link, Temper temper) {
    link.cut_after(1 + below(20));
    co_await open(link, temper);
    if (!link.is_cut()) link.send_message(100);
    co_await link.await(&Link::is_cut, "its first bytes");
  }

  Task<> stop_anywhere(Link& link) {
    if (below(3) == 0) co_return co_await stop_at_the_start(link, Temper::patient);
    co_await open(link);
    co_await exchange(link);
    const std::size_t size = 1 + any_size();
    link.cut_after(1 + below(size - 1));
    link.send_message(size);
    co_await link.await(&Link::is_cut, "a part of its message");
  }

  /// The link's destructor sends the reset, which may or may not overtake the server's read.
  Task<> reset(Link& link) {
    co_await stop_anywhere(link);
    co_await sleep_for(below(4) * 1ms);
  }

  Task<> half_close(Link& link) {
    // WebSocket and HTTP/2 owe no reply after the end of their input.
    if (protocol_ <= Protocol::https && below(2) == 0) {
      co_await open(link);
      link.send_message(any_size());
      link.half_close();
      co_await link.await(&Link::is_echoed, "its echo");
    } else {
      co_await stop_anywhere(link);
      link.half_close();
    }
    co_await link.await(&Link::is_closed, "the server to close");
  }

  Task<> vanish(Link& link) {
    co_await stop_at_the_start(link, Temper::impatient);
    co_await link.await(&Link::is_closed, "the server to give up on it");
  }

  /// Uploads until that has been at a standstill for `limit`, or the server has dropped it.
  Task<> flood(Link& link, Duration limit) {
    std::size_t& peak = crowd_.peak_backlog[static_cast<std::size_t>(protocol_)];
    for (bool moves = true; moves && !link.is_dropped();) {
      while (link.is_writable()) link.upload(Link::max_message);
      peak = std::max(peak, link.unanswered());
      if (peak > max_backlog) throw std::runtime_error("the server never stopped reading");
      moves = co_await link.await_event(limit);
    }
  }

  Task<> read_slowly(Link& link) {
    co_await open(link);
    co_await exchange(link);
    link.begin_upload();
    ReadPause pause = link.pause_reading();
    co_await flood(link, standstill);
    link.end_upload();
    while (link.unanswered() > 0 && !link.is_dropped()) {
      pause.reset();
      const bool has_read = co_await link.await_event(test::patience);
      if (!has_read) throw std::runtime_error("it waited in vain for the rest of its echo");
      pause = link.pause_reading();
      co_await sleep_for(20ms);
    }
    pause.reset();
    co_await link.await(&Link::is_echoed, "its echo");
    co_await link.close();
  }

  Task<> stall(Link& link) {
    co_await open(link, Temper::impatient);
    link.begin_upload();
    // WebSocket's handshake has to be read first.
    link.upload(1);
    while (link.unanswered() > 0 && !link.is_dropped()) co_await link.await_event(test::patience);
    const ReadPause pause = link.pause_reading();
    co_await flood(link, test::patience);
    if (!link.is_dropped()) throw std::runtime_error("the server never cut it off");
  }

  Crowd& crowd_;
  const Habit habit_;
  const Protocol protocol_;
  SeededRandom random_;
};

Task<> run_peer(Crowd* crowd, Habit habit, Protocol protocol, std::size_t number) {
  Peer peer(*crowd, habit, protocol, number);
  try {
    co_await peer.live();
  } catch (const std::exception& error) {
    if (crowd->first_fault.empty()) {
      crowd->first_fault = std::string(habit_names[static_cast<std::size_t>(habit)]) + ' ' +
                           protocol_names[static_cast<std::size_t>(protocol)] +
                           " peer: " + error.what();
    }
  }
  --crowd->present;
}

Task<> admit_peers(Crowd* crowd, std::size_t connections) {
  const EventLoop loop = this_task::loop();
  std::size_t holders = 0;
  // The idle peers come first, or the load of the others would slow their arrival.
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const auto habit = static_cast<Habit>(i);
    for (std::size_t n = 0; n < peers_with(habit, connections); ++n) {
      while (holds_on(habit) && holders >= crowd->held + max_arriving) {
        co_await sleep_for(10ms);
        if (crowd->is_leaving) co_return;
      }
      if (holds_on(habit)) ++holders;
      const auto protocol = static_cast<Protocol>(n % protocol_names.size());
      spawn(loop, run_peer, crowd, habit, protocol, crowd->present++);
    }
  }
}

}  // namespace

std::size_t Crowd::size_for(std::size_t connections) {
  std::size_t size = 0;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    size += peers_with(static_cast<Habit>(i), connections);
  }
  return size;
}

void Crowd::start(const EventLoop& loop, std::size_t connections) {
  spawn(loop, admit_peers, this, connections);
}

}  // namespace soak
