#include <thread>

#include "faults/scenarios.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

/// Takes every error, as if it could mend it. The stream must not go on with a hole in it.
class TakeErrors final : public InboundHandler<Bytes> {
 public:
  explicit TakeErrors(Trial& trial) : trial_(trial) {}

  void channel_read(Context& ctx, Bytes line) override { ctx.write(std::move(line)); }
  void exception_caught(Context& /*ctx*/, const Error& error) override { trial_.report(error); }

 private:
  Trial& trial_;
};

/// Each part arrives with a read of its own, so that the decoder has to join them.
void talk(Trial& trial, const Initializer& initializer) {
  const Channel listener = trial.keep_listener(trial.server(initializer).bind(trial.host()));
  Client& client = trial.connect(listener.local_address());
  constexpr std::string_view lines =
      "one\ntwo, which is long enough to outgrow the smallest block that the pool has\nthree\n";
  for (std::size_t at = 0; at < lines.size(); at += 30) {
    client.channel->write(Bytes::from_static(lines.substr(at, 30)), trial.completion());
    trial.settle();
  }
  trial.finish(client, lines);
}

void add_lines(Pipeline& pipeline) {
  pipeline.add_last<LineDecoder>();
  pipeline.add_last<LineEncoder>();
}

void decoder(Trial& trial) {
  trial.start_loop();
  talk(trial, [&trial](Pipeline& pipeline) {
    add_lines(pipeline);
    pipeline.add_last<TakeErrors>(trial);
  });
}

Task<> nap() { (void)co_await sleep_for(1ms); }

Task<Result<void>> session(Stream<Bytes> peer) {
  for (;;) {
    Result<Bytes> line = co_await with_deadline(1h, peer.read());
    if (!line) co_return failure(line.error());
    TaskGroup group;
    group.spawn(nap);
    if (const Result<void> joined = co_await group.join(); !joined) co_return joined;
    if (const Result<void> sent = co_await peer.write(std::move(*line)); !sent) co_return sent;
  }
}

Task<Result<int>> await_future(EventLoop loop) {
  const Future<void> timer = loop.schedule(1ms, [] {});
  if (const Result<void> rung = co_await timer; !rung) co_return failure(rung.error());
  co_return 7;
}

void coroutines(Trial& trial) {
  trial.start_loop();
  talk(trial, [](Pipeline& pipeline) {
    add_lines(pipeline);
    serve(pipeline, session);
  });
  const EventLoop loop = trial.loop();
  trial.require(trial.await(spawn(loop, await_future, loop)) == 7, "a task's value is wrong");
}

/// Answers each read from a timer, and keeps the channel open until then.
struct EchoLater : InboundHandler<Bytes> {
  void channel_read(Context& ctx, Bytes data) override {
    ctx.schedule(1ms, [&ctx, data, hold = ctx.hold_open()] { ctx.write(data); });
  }
};

void handler_timers(Trial& trial) {
  trial.start_loop();
  trial.fill_timer_heap();
  talk(trial, [](Pipeline& pipeline) { pipeline.add_last<EchoLater>(); });
}

/// Nobody reads, so only a deadline can end each client. It must, even without memory for its text.
void deadlines(Trial& trial) {
  trial.start_loop();
  trial.fill_timer_heap();
  ChannelOptions impatient = Trial::options();
  impatient.socket.send_buffer = 4 << 10;
  impatient.connect_timeout = 1h;
  impatient.stall_timeout = impatient.close_timeout = 1s;
  const Channel listener = trial.keep_listener(trial.server(add_echo).bind(trial.unix_address()));
  for (const bool closes : {true, false}) {
    impatient.stop_reading_above = closes ? SIZE_MAX : 1 << 10;
    const ReadPause no_accepts = listener.pause_reading();
    const Channel channel = *trial.connect(listener.local_address(), impatient).channel;
    channel.write(Bytes::from_static(payload(64 << 10)), trial.completion());
    if (closes) channel.pipeline().close(trial.completion());
    trial.until([&] { return !channel.is_open(); });
    if (channel.close_reason() != (closes ? Errc::close_timeout : Errc::write_stalled))
      channel.close_reason()->raise();
  }
}

void timers_and_futures(Trial& trial) {
  trial.start_loop();
  trial.fill_timer_heap();
  const EventLoop loop = trial.loop();
  const auto ticks = std::make_shared<int>();
  const Future<void> repeated = loop.schedule_at_fixed_rate(1s, 1s, [ticks] { ++*ticks; });
  trial.until([&] { return *ticks >= 2 || repeated.is_done(); });
  if (!repeated.cancel()) trial.await(repeated);

  const Future<int> chained =
      loop.submit([] { return 1; })
          .then([loop](int one) { return loop.offload([one] { return one + 1; }); })
          .then([](int two) { return two + 1; });
  trial.require(trial.await(chained) == 3, "a future's value is wrong");
}

/// More than the queue holds at first. Each task that was taken must run.
void many_tasks(Trial& trial) {
  trial.start_loop();
  const auto waiting = std::make_shared<int>();
  trial.afterwards([&trial, waiting] { trial.until([&] { return *waiting == 0; }); });
  for (int i = 0; i < 600; ++i) {
    trial.loop().execute([waiting] { --*waiting; });
    ++*waiting;
  }
  trial.loop().execute_tail([waiting] { --*waiting; });
  ++*waiting;
  trial.until([&] { return *waiting == 0; });
}

void other_thread(Trial& trial) {
  trial.start_loop();
  const Channel listener = trial.keep_listener(trial.server(add_echo).bind(trial.host()));
  Client& client = trial.connect(listener.local_address());
  const std::string_view text = payload(100);
  trial.fill_timer_heap();
  std::size_t written = 0;
  std::optional<Future<void>> timer;
  std::thread([&] {
    try {
      for (; written < text.size(); ++written)
        client.channel->write(Bytes::from_static(text.substr(written, 1)));
      timer = trial.loop().schedule(1ms, [] {});
    } catch (const std::bad_alloc&) {
      trial.report(Error::from_current_exception());
    }
  }).join();
  trial.settle();
  if (timer) trial.await(*timer);
  trial.finish(client, text.substr(0, written));
}

/// Each container is as it was after a call that has thrown.
void buffers(Trial& trial) {
  static constexpr std::string_view piece = "forty bytes, give or take one or two....";
  Bytes joined;
  Bytes sharer;
  Buffer buffer;
  ByteQueue queue;
  for (std::size_t count = 0; count < 8; ++count) {
    const auto add = [&](const auto& container, const auto& grow) {
      try {
        grow();
      } catch (const std::bad_alloc&) {
        trial.require(container.size() == count * piece.size(), "it has lost its bytes");
        throw;
      }
    };
    sharer = count == 5 ? joined : Bytes();
    add(joined, [&] { joined.append(Bytes::from_static(piece)); });
    add(buffer, [&] { buffer.write(piece); });
    add(queue, [&] { queue.push(Bytes::from_static(piece)); });
  }
  trial.require(joined == buffer.view(), "the bytes are damaged");
}

}  // namespace

std::vector<Scenario> pipeline_scenarios() {
  return {{"Decoder", decoder},
          {"Coroutines", coroutines},
          {"HandlerTimers", handler_timers},
          {"Deadlines", deadlines},
          {"TimersAndFutures", timers_and_futures},
          {"ManyTasks", many_tasks},
          {"OtherThread", other_thread},
          {"Buffers", buffers}};
}

}  // namespace seine::test
