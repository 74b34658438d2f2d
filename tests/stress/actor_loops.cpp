// What an actor does with loops: tasks, timers, futures and coroutines.

#include "stress/actor.hpp"
#include "support/backend_test.hpp"

namespace seine::test::stress {
namespace {

using namespace std::chrono_literals;

enum class Errand { sleep, yield, offload, visit, push, pop, await, race, count };

Task<int> answer_after_a_turn(Ticket /*ticket*/) {
  co_await yield();
  co_return 42;
}

Task<> nap(Duration span, Ticket /*ticket*/) { co_await sleep_for(span); }

Task<> run_errand(Arena* arena, Errand errand, EventLoop other, Bytes bytes, Ticket once) {
  once.punch();
  Ledger& ledger = arena->ledger;
  const EventLoop home = this_task::loop();
  Result<int> answer = 42;
  if (errand == Errand::sleep) {
    co_await sleep_for(1h);
  } else if (errand == Errand::yield) {
    co_await yield();
  } else if (errand == Errand::offload) {
    const auto work = [&] { return Record::decode(bytes) ? 42 : 0; };
    answer = co_await offload(work);
  } else if (errand == Errand::visit) {
    const auto work = [&] { return answer_after_a_turn(Ticket(ledger, Kind::coroutine)); };
    answer = co_await run_on(other, work);
  } else if (errand == Errand::push) {
    co_await arena->queue.push(bytes);
  } else if (errand == Errand::pop) {
    const Result<Bytes> popped = co_await arena->queue.pop();
    if (popped && !Record::decode(*popped)) answer = 0;
  } else if (errand == Errand::await) {
    Future<int> future = other.submit([] { return 42; });
    answer = co_await std::move(future);
  } else {
    TaskGroup group;
    group.spawn(nap, Duration(1h), Ticket(ledger, Kind::coroutine));
    group.spawn(nap, Duration(100us), Ticket(ledger, Kind::coroutine));
    co_await group.join_first();
  }
  ledger.require(!answer || *answer == 42, "a coroutine got a wrong value");
  ledger.require(home.in_event_loop(), "a coroutine resumed off its loop");
}

}  // namespace

void Actor::execute(const EventLoop& loop) {
  // It is punched by the task, or here if the loop refuses that.
  const auto once = std::make_shared<Ticket>(ticket(Kind::completion));
  Runnable task = [&ledger = ledger_, loop, once] {
    once->punch();
    ledger.require(loop.in_event_loop(), "a task ran off its loop");
  };
  try {
    dice_.one_in(2) ? loop.execute(std::move(task)) : loop.execute_tail(std::move(task));
  } catch (const Exception& refusal) {
    once->punch();
    ledger_.require(refusal.error() == Errc::rejected && loop.is_shutting_down(),
                    "a running loop refused a task");
  }
}

void Actor::submit(const EventLoop& loop) {
  const auto runs = std::make_shared<int>();
  auto work = [runs, task = ticket(Kind::task)] { return ++*runs; };
  const Future<int> future =
      dice_.one_in(2) ? loop.submit(std::move(work)) : loop.offload(std::move(work));
  expect_end(future, &loop, [&ledger = ledger_, runs](const Result<int>& outcome) {
    ledger.require(*runs == (outcome ? 1 : 0), "a task's future does not match what happened");
  });
  if (dice_.one_in(2)) cancel(future);
}

void Actor::schedule(const EventLoop& loop) {
  const auto runs = std::make_shared<int>();
  Runnable work = [&ledger = ledger_, loop, runs, task = ticket(Kind::task)] {
    ledger.require(loop.in_event_loop(), "a timer ran off its loop");
    ++*runs;
  };
  if (dice_.one_in(4)) {
    const Future<void> future = loop.schedule_with_fixed_delay({}, 1ms, std::move(work));
    expect_end(future, &loop);
    return cancel(future);
  }
  static constexpr std::array<Duration, 4> delays{0us, 50us, 2ms, 1h};
  const Duration delay = dice_.among(delays);
  const Future<void> future = loop.schedule(delay, std::move(work));
  expect_end(future, &loop, [&ledger = ledger_, runs](const Result<void>& outcome) {
    ledger.require(*runs == (outcome ? 1 : 0), "a timer's future does not match what happened");
  });
  if (delay == 1h || dice_.one_in(2)) cancel(future);
}

void Actor::promise(const EventLoop& loop) {
  Promise<Bytes> promised(loop);
  const Future<Bytes> future = promised.future();
  arena_.chores.hand_over(
      [promised = std::move(promised), value = make_record(), keeps = !dice_.one_in(4)]() mutable {
        if (keeps) promised.try_set(value);
      });
  const auto heard = std::make_shared<Relaxed<int>>();
  for (int place = 0; place < 3; ++place) {
    expect_end(future, &loop, [&ledger = ledger_, heard, place](const Result<Bytes>& outcome) {
      ledger.require(heard->add() == place, "listeners ran out of order");
      ledger.require(!outcome || Record::decode(*outcome), "a future's value is damaged");
    });
  }
  expect_end(future.then([other = dice_.among(arena_.loops)](const Bytes& value) {
    return other.submit([value] { return value.size(); });
  }));
  if (dice_.one_in(3)) cancel(future);
}

void Actor::start_coroutine(const EventLoop& loop) {
  const auto errand = static_cast<Errand>(dice_.below(static_cast<std::size_t>(Errand::count)));
  const EventLoop& other = dice_.among(arena_.loops);
  const Future<void> future =
      spawn(loop, run_errand, &arena_, errand, other, make_record(), ticket(Kind::coroutine));
  expect_end(future, &loop);
  const bool may_wait_for_ever =
      errand == Errand::sleep || errand == Errand::push || errand == Errand::pop;
  if (may_wait_for_ever || dice_.one_in(2)) cancel(future);
}

/// Or a plain thread would be through its steps before the loops had begun.
void Actor::keep_pace(const EventLoop& loop) {
  const Future<void> future = loop.submit([] {});
  expect_end(future, &loop);
  if (EventLoop::current()) return;
  ledger_.require(future.wait_for(patience), "a loop did not get to a task");
}

}  // namespace seine::test::stress
