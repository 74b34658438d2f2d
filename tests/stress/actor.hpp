#pragma once

#include <memory>
#include <utility>

#include "stress/arena.hpp"
#include "stress/record.hpp"

namespace seine::test::stress {

/// Does at random what the documentation allows any thread to do. One thread at a time.
class Actor {
 public:
  Actor(Arena& arena, std::size_t index);

  void step();

 private:
  // With a connection; in actor_channels.cpp.
  void write(const Connection& connection);
  void flush(const Connection& connection);
  void pause(const Connection& connection);
  void end(const Connection& connection);
  void edit(const Connection& connection);
  void inspect(const Connection& connection);
  void use_group(const Connection& connection);
  void use_pool(const Connection& connection);
  void connect();

  // With a loop; in actor_loops.cpp.
  void execute(const EventLoop& loop);
  void submit(const EventLoop& loop);
  void schedule(const EventLoop& loop);
  void promise(const EventLoop& loop);
  void start_coroutine(const EventLoop& loop);
  void keep_pace(const EventLoop& loop);

  Bytes make_record(std::uint32_t number = Record::unnumbered);
  Ticket ticket(Kind kind) { return {ledger_, kind}; }

  /// Requires that `future` ends, and calls `check` then. A null `loop` stands for any.
  template <class T, class Check>
  void expect_end(const Future<T>& future, const EventLoop* loop, Check check) {
    future.add_listener([&ledger = ledger_, home = loop ? std::optional(*loop) : std::nullopt,
                         check = std::move(check),
                         once = ticket(Kind::listener)](const Result<T>& outcome) mutable {
      once.punch();
      if (home) ledger.require_on(*home, "a listener");
      check(outcome);
    });
  }

  template <class T>
  void expect_end(const Future<T>& future, const EventLoop* loop = nullptr) {
    expect_end(future, loop, [](const Result<T>&) {});
  }

  /// Cancels it here, or has another thread do that.
  template <class T>
  void cancel(const Future<T>& future) {
    Runnable chore = [&ledger = ledger_, future] {
      if (!future.cancel()) return;
      const Result<T> outcome = future.result();
      ledger.require(!outcome && outcome.error() == Errc::cancelled,
                     "a future that was cancelled has another outcome");
    };
    dice_.one_in(3) ? chore() : arena_.chores.hand_over(std::move(chore));
  }

  Arena& arena_;
  Ledger& ledger_;
  const std::size_t index_;
  Dice dice_;
  std::uint32_t stamp_ = 0;
};

}  // namespace seine::test::stress
