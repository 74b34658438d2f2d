#include <gtest/gtest.h>

#include "simulation/secure.hpp"
#include "simulation/witness.hpp"

namespace seine::test {
namespace {

using Ending = Conversation::Ending;

/// A task's frame must be destroyed, once.
struct Alive {
  explicit Alive(Trial& trial) : ticket(trial, "a task's frame") {}
  Alive(const Alive&) = delete;
  ~Alive() { ticket.end(); }
  const Ticket ticket;
};

/// Reads under deadlines that often pass, which must cost no message.
Task<Result<Bytes>> read_impatiently(Trial& trial, Stream<Bytes>& peer) {
  for (int tries = trial.chance(0.3) ? 3 : 0; tries > 0; --tries) {
    Result<Bytes> message = co_await with_deadline(trial.up_to(10ms), peer.read());
    if (message || message.error() != Errc::deadline_passed) co_return message;
  }
  co_return co_await peer.read();
}

Task<> visit(Trial& trial) {
  const Alive alive(trial);
  (void)co_await sleep_for(trial.up_to(2ms));
}

/// Leaves the loop for a moment, in one of the ways that there are.
Task<> dawdle(Trial& trial) {
  const std::uint64_t way = trial.random().between(0, 15);
  if (way == 0) (void)co_await yield();
  if (way == 1) (void)co_await sleep_for(trial.up_to(5ms));
  if (way == 2) (void)co_await offload([&] { trial.simulation().note("works"); });
  if (way == 3) {
    const EventLoop other = trial.hosts().front()->loops().next();
    (void)co_await run_on(other, [&] { return visit(trial); });
  }
}

/// Queues each message as a reply, if there are to be any, and tells `flow` how the stream ended.
Task<Result<void>> receive_all(Trial& trial, Stream<Bytes>& peer, Flow& flow,
                               const Watched& watched, std::optional<Queue<Bytes>> replies) {
  const Alive alive(trial);
  for (;;) {
    Result<Bytes> message = co_await read_impatiently(trial, peer);
    if (!message) {
      if (replies) replies->close();
      if (message.error() != Errc::end_of_stream) co_return failure(message.error());
      flow.end_well(watched);
      co_return {};
    }
    flow.receive(*message);
    co_await dawdle(trial);
    if (replies) {
      const Result<void> pushed = co_await replies->push(std::move(*message));
      if (!pushed) co_return pushed;
    }
  }
}

Task<Result<void>> send_echoes(Conversation& conversation, Stream<Bytes>& peer,
                               Queue<Bytes> replies) {
  const Alive alive(conversation.trial);
  while (Result<Bytes> reply = co_await replies.pop()) {
    conversation.down.next();
    const Result<void> written = co_await peer.write(std::move(*reply));
    if (!written) co_return written;
  }
  co_return {};
}

/// A close that succeeds says that all has gone, unless the channel had closed for another reason.
Task<> finish(Trial& trial, const Channel& channel, Flow& sent, const Watched& watched) {
  const Result<void> closed = co_await channel.close();
  if (!closed) co_return trial.allow_unless_calm(closed.error());
  if (!watched.is_harmed && channel.close_reason() == Errc::closed_channel) sent.confirm_all();
}

Task<> session(Stream<Bytes> peer, Conversation* conversation) {
  Trial& trial = conversation->trial;
  const Alive alive(trial);
  const std::shared_ptr<const Watched> watched = conversation->server;
  std::optional<Queue<Bytes>> replies;
  if (conversation->ending != Ending::close) replies.emplace(1 + trial.up_to(3));
  TaskGroup group;
  group.spawn([&] { return receive_all(trial, peer, conversation->up, *watched, replies); });
  if (replies) group.spawn([&] { return send_echoes(*conversation, peer, *replies); });
  const Result<void> joined = co_await group.join();
  if (!joined) co_return trial.allow_unless_calm(joined.error());
  co_await finish(trial, peer.channel(), conversation->down, *watched);
}

Task<Result<void>> send_all(Conversation& conversation, Stream<Bytes>& peer) {
  const Alive alive(conversation.trial);
  while (!conversation.up.is_written()) {
    const Result<void> written = co_await peer.write(conversation.up.next());
    if (!written) co_return written;
    co_await dawdle(conversation.trial);
  }
  if (conversation.ending != Ending::half_close) co_return {};
  co_return co_await peer.channel().shutdown_output();
}

Task<Result<void>> receive_echoes(Conversation& conversation, Stream<Bytes>& peer) {
  Trial& trial = conversation.trial;
  (void)co_await sleep_for(conversation.deafness);
  if (conversation.ending == Ending::half_close) {
    co_return co_await receive_all(trial, peer, conversation.down, *conversation.client,
                                   std::nullopt);
  }
  while (!conversation.down.is_received()) {
    const Result<Bytes> message = co_await read_impatiently(trial, peer);
    if (!message) co_return failure(message.error());
    conversation.down.receive(*message);
  }
  co_return {};
}

Task<Result<void>> talk(Conversation* conversation, Bootstrap bootstrap, Endpoint remote) {
  Trial& trial = conversation->trial;
  const Alive alive(trial);
  const StreamOptions options{.max_queued_messages = 1 + trial.up_to(8)};
  Result<Stream<Bytes>> peer = co_await connect_stream<Bytes>(bootstrap, remote, options);
  if (!peer) co_return failure(peer.error());
  TaskGroup group;
  group.spawn([&] { return send_all(*conversation, *peer); });
  if (conversation->ending != Ending::close) {
    group.spawn([&] { return receive_echoes(*conversation, *peer); });
  }
  // The group's destructor then ends tasks that may be anywhere.
  if (!trial.is_calm && trial.chance(0.1)) co_return co_await sleep_for(trial.up_to(20ms));
  const Result<void> joined = co_await group.join();
  if (joined) co_await finish(trial, peer->channel(), conversation->up, *conversation->client);
  co_return joined;
}

void serve_with_tasks(Conversation& conversation, Pipeline& pipeline) {
  Trial& trial = conversation.trial;
  const StreamOptions options{.max_queued_messages = 1 + trial.up_to(8),
                              .cancel_on_close = !trial.is_calm && trial.chance(0.3)};
  serve(pipeline, options, session, &conversation);
}

void call_with_tasks(Conversation& conversation, const EventLoop& loop, Bootstrap bootstrap,
                     const Endpoint& remote) {
  Trial& trial = conversation.trial;
  const Future<void> done = spawn(loop, talk, &conversation, std::move(bootstrap), remote);
  done.add_listener([&trial, ticket = Ticket(trial, "a client's task")](const Result<>& outcome) {
    ticket.end();
    if (!outcome) trial.allow_unless_calm(outcome.error());
  });
  if (!trial.is_calm && trial.chance(0.2)) {
    trial.simulation().after(trial.up_to(100ms), [done] { done.cancel(); });
  }
}

TEST(Trials, Coroutines) {
  prepare_tls();
  run_trials(600, [](Trial& trial) {
    Setting setting;
    if (trial.chance(0.05)) setting.protocol = over_tls(trial, frames());
    const std::uint64_t sides = trial.random().between(1, 3);
    if ((sides & 1) != 0) setting.speakers.serve = serve_with_tasks;
    if ((sides & 2) != 0) setting.speakers.call = call_with_tasks;
    converse(trial, std::move(setting));
  });
}

}  // namespace
}  // namespace seine::test
