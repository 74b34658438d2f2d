// Every way to stop a task, at every kind of place where one can be suspended.

#include <future>
#include <optional>
#include <thread>

#include "coro/tasks.hpp"

namespace seine::test {
namespace {

template <class T>
Task<Result<void>> without_value(Task<Result<T>> task) {
  const Result<T> result = co_await std::move(task);
  if (!result) co_return failure(result.error());
  co_return {};
}

/// A loop, and things that never become ready.
struct World {
  explicit World(const LoopOptions& options)
      : other(LoopGroupOptions{.size = 1, .loop = options}), loop(options) {
    busy_pool.submit(loop, [released = release.get_future()] { released.wait(); });
    (void)full.try_push(0);
    const auto tail = [this](Pipeline& pipeline) { stream.emplace(pipeline); };
    loop.run_until(Bootstrap{}
                       .group(loop)
                       .handler(tail)
                       .options({.socket = {.send_buffer = 4096}, .linger_timeout = {}})
                       .connect(deaf.address()));
  }

  World(const World&) = delete;
  World& operator=(const World&) = delete;

  ~World() {
    release.set_value();
    loop.shutdown_gracefully({.timeout = {}});
    loop.run();
  }

  std::atomic<int> alive{0};
  std::promise<void> release;
  OffloadPool busy_pool{{.max_threads = 1}};
  PeerListener deaf;
  Queue<int> empty{1};
  Queue<int> full{1};
  EventLoopGroup other;
  ManualLoop loop;
  Promise<> pending{loop};
  Promise<std::vector<Address>> addresses{loop};
  std::optional<Stream<Bytes>> stream;
};

using Wait = Task<Result<void>> (*)(World&);

struct Place {
  const char* name;
  Wait wait;
};

Task<Result<void>> counted_forever(World& world) {
  const Counted counted(world.alive);
  co_return co_await forever();
}

std::vector<Place> places() {
  using Waits = Task<Result<void>>;
  return {
      {"sleep_for", [](World&) { return sleep_for(1h); }},
      {"sleep_until", [](World& w) { return sleep_until(w.loop.now() + 1h); }},
      {"yield",
       [](World&) -> Waits {
         Result<void> result;
         while (result) result = co_await yield();
         co_return result;
       }},
      {"the end of its share of a turn",
       [](World& w) -> Waits {
         Result<void> result;
         while (result) {
           result = co_await without_value(w.full.pop());
           (void)w.full.try_push(0);
         }
         co_return result;
       }},
      {"a task", [](World& w) -> Waits { co_return co_await counted_forever(w); }},
      {"a temporary future", [](World& w) -> Waits { co_return co_await w.pending.future(); }},
      {"a named future",
       [](World& w) -> Waits {
         const Future<void> future = w.pending.future();
         co_return co_await future;
       }},
      {"with_deadline", [](World& w) { return with_deadline(1h, counted_forever(w)); }},
      {"offload", [](World& w) { return offload(w.busy_pool, [] { ADD_FAILURE(); }); }},
      {"run_on", [](World& w) { return run_on(w.other[0], counted_forever, std::ref(w)); }},
      {"join",
       [](World& w) -> Waits {
         TaskGroup group;
         group.spawn(counted_forever, std::ref(w));
         co_return co_await group.join();
       }},
      {"join_first",
       [](World& w) -> Waits {
         TaskGroup group;
         group.spawn(counted_forever, std::ref(w));
         group.spawn(counted_forever, std::ref(w));
         co_return co_await without_value(group.join_first());
       }},
      {"push", [](World& w) { return w.full.push(1); }},
      {"pop", [](World& w) { return without_value(w.empty.pop()); }},
      {"read",
       [](World& w) -> Waits {
         const Result<Bytes> read = co_await w.stream->read();
         co_return failure(read.error());
       }},
      {"read with a deadline",
       [](World& w) { return without_value(with_deadline(1h, w.stream->read())); }},
      {"write",
       [](World& w) -> Waits {
         const Bytes large = Bytes::copy_of(std::string(std::size_t{1} << 20, 'x'));
         co_return co_await w.stream->write(large);
       }},
      {"connect_stream",
       [](World& w) {
         Bootstrap bootstrap;
         bootstrap.resolver([&w](const auto&...) { return w.addresses.future(); });
         return without_value(connect_stream<Bytes>(bootstrap, "never.invalid", 1));
       }},
  };
}

class Cancel : public BackendTest {
 protected:
  /// What the wait gave, and then what the same wait gave again.
  using Outcomes = std::vector<Result<void>>;
  using Subject = std::function<Task<>()>;

  /// Gives `stop` a task that waits at each place. It must make that end.
  static void at_each_place(const std::function<void(World&, const Subject&)>& stop,
                            const ::testing::Matcher<Outcomes>& expected) {
    for (const Place& place : places()) {
      SCOPED_TRACE(place.name);
      const LogCapture log;
      Outcomes outcomes;
      bool has_started = false;
      World world(loop_options());
      stop(world, [&]() -> Task<> {
        const Counted counted(world.alive);
        has_started = true;
        outcomes.push_back(co_await place.wait(world));
        outcomes.push_back(co_await place.wait(world));
      });
      drive_until(world.loop, [&] { return has_started && world.alive == 0; });
      EXPECT_THAT(outcomes, expected);
      EXPECT_EQ(world.empty.size(), 0U);
      EXPECT_EQ(world.full.size(), 1U);
      // A channel that is aborted reports the write that its peer never took.
      if (world.stream->channel().is_open()) {
        EXPECT_THAT(log.lines(), IsEmpty());
      }
    }
  }

  static Future<void> start(World& world, const Subject& subject) {
    Future<void> future = spawn(world.loop, subject);
    for (int i = 0; i < 8; ++i) world.loop.poll();
    EXPECT_FALSE(future.is_done());
    return future;
  }

  const Outcomes cancelled_twice = {failure(Errc::cancelled), failure(Errc::cancelled)};
};
SEINE_ON_EVERY_BACKEND(Cancel);

TEST_P(Cancel, BeforeTheTaskStarts) {
  at_each_place([](World& w, const Subject& subject) { spawn(w.loop, subject).cancel(); },
                cancelled_twice);
}

TEST_P(Cancel, ThroughTheFuture) {
  at_each_place([](World& w, const Subject& subject) { start(w, subject).cancel(); },
                cancelled_twice);
}

TEST_P(Cancel, FromAnotherThread) {
  at_each_place(
      [](World& w, const Subject& subject) {
        std::thread([future = start(w, subject)] { future.cancel(); }).join();
      },
      cancelled_twice);
}

TEST_P(Cancel, ByADeadline) {
  at_each_place(
      [](World& w, const Subject& subject) {
        w.loop.run_until(spawn(w.loop, [&]() -> Task<> {
          EXPECT_EQ(co_await with_deadline(2ms, subject()), failure(Errc::deadline_passed));
          EXPECT_EQ(w.alive, 0);
        }));
      },
      cancelled_twice);
}

TEST_P(Cancel, ByASiblingThatFails) {
  at_each_place(
      [](World& w, const Subject& subject) {
        w.loop.run_until(spawn(w.loop, [&]() -> Task<> {
          TaskGroup group;
          group.spawn(subject);
          group.spawn([]() -> Task<Result<void>> {
            co_await take_turns(8);
            co_return failure(Errc::rejected);
          });
          EXPECT_EQ(co_await group.join(), failure(Errc::rejected));
          EXPECT_EQ(w.alive, 0);
        }));
      },
      cancelled_twice);
}

TEST_P(Cancel, ByAShutdown) {
  at_each_place(
      [](World& w, const Subject& subject) {
        const Future<void> future = start(w, subject);
        w.loop.shutdown_gracefully();
        EXPECT_TRUE(w.loop.run_until([&] { return future.is_done(); }));
        EXPECT_EQ(future.result(), failure(Errc::cancelled));
        w.stream->channel().abort();
      },
      cancelled_twice);
}

TEST_P(Cancel, ByDestroyingItsGroup) {
  at_each_place(
      [](World& w, const Subject& subject) {
        w.loop.run_until(spawn(w.loop, [&]() -> Task<> {
          std::optional<TaskGroup> group(std::in_place);
          const Future<void> child = group->spawn(subject);
          co_await take_turns(8);
          group.reset();
          EXPECT_EQ(w.alive, 0);
          EXPECT_EQ(child.result(), failure(Errc::cancelled));
        }));
      },
      IsEmpty());
}

TEST_P(Cancel, ByAShutdownThatIsOutOfTime) {
  at_each_place(
      [](World& w, const Subject& subject) {
        const Future<void> future = start(w, [&]() -> Task<> {
          TaskGroup group;
          group.spawn([&]() -> Task<> { co_await shielded(subject()); });
          co_await shielded(forever());
        });
        w.loop.shutdown_gracefully({.timeout = {}});
        w.loop.run();
        EXPECT_EQ(w.alive, 0);
        EXPECT_EQ(future.result(), failure(Errc::loop_shut_down));
      },
      // The channel is aborted first, which a read or a write still gets to see.
      ::testing::Each(failure(Errc::loop_shut_down)));
}

}  // namespace
}  // namespace seine::test
