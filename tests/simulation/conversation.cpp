#include "simulation/conversation.hpp"

#include "simulation/witness.hpp"

namespace seine::test {

Bytes Flow::next() {
  const std::size_t index = written_++;
  return payload(key_ << 32 | index, sizes_.at(index));
}

Completion Flow::completion() {
  if (trial_.chance(0.5)) return {};
  return trial_.completion("a write", [this, count = written_](const Result<void>& outcome) {
    if (outcome) return confirm(count);
    trial_.allow_unless_calm(outcome.error());
    first_failed_ = std::min(first_failed_, count - 1);
    confirm(0);
  });
}

void Flow::confirm(std::size_t count) {
  confirmed_ = std::max(confirmed_, count);
  trial_.require(confirmed_ <= first_failed_, "no write succeeds behind one that failed");
}

void Flow::receive(const Bytes& message) {
  const std::size_t index = received_++;
  trial_.require(index < written_ && message == payload(key_ << 32 | index, sizes_[index]),
                 "messages arrive whole, once and in order");
}

void Flow::end_well(const Watched& receiver) {
  has_ended_well_ = !receiver.is_harmed && !receiver.channel.loop().is_shutting_down();
}

void Flow::check() const {
  trial_.require(!has_ended_well_ || received_ >= confirmed_,
                 "what was written with success arrives before a good end");
  trial_.require(!trial_.is_calm || received_ == written_, "all arrives in a calm trial");
}

Conversation::Conversation(Trial& own_trial, std::uint16_t own_port, bool can_half_close)
    : trial(own_trial),
      port(own_port),
      ending(can_half_close ? Ending(trial.random().between(0, 2))
                            : Ending(2 * trial.random().between(0, 1))),
      largest(trial.chance(0.3) ? trial.socket_buffer : trial.up_to(4 * trial.socket_buffer)) {
  const bool floods = largest == trial.socket_buffer && trial.chance(0.5);
  // A client with nothing to say may close during a handshake, which then fails.
  const std::size_t fewest = trial.is_calm ? 1 : 0;
  for (std::size_t left = floods ? 24 : fewest + trial.up_to(23); left > 0; --left) {
    sizes.push_back(floods ? largest - trial.up_to(largest / 2) : trial.up_to(largest));
  }
  if (floods) deafness = 500ms;
}

WatchRules Conversation::rules(std::size_t slack) const {
  return {.max_pending = trial.pending_limit(largest, sizes.size()) + slack};
}

Protocol frames() {
  const auto add = [](Pipeline& pipeline) {
    pipeline.add_last<LengthFieldDecoder>();
    pipeline.add_last<LengthFieldEncoder>();
  };
  return {.add_to_server = add, .add_to_client = add};
}

void listen(Trial& trial, SimulatedHost& host, std::uint16_t port, Initializer initializer) {
  ChannelOptions options = trial.draw_options();
  options.stop_reading_above = options.high_water_mark + trial.up_to(trial.socket_buffer);
  trial.track_bind(ServerBootstrap{}
                       .group(host.loops())
                       .child_options(options)
                       .child_handler(std::move(initializer))
                       .bind("0.0.0.0", port));
}

void converse(Trial& trial, Setting given) {
  const Setting& setting = trial.make<Setting>(std::move(given));
  auto& conversations = trial.make<std::vector<Conversation*>>();
  for (auto port = static_cast<std::uint16_t>(trial.random().between(1, 3)); port > 0; --port) {
    conversations.push_back(
        &trial.make<Conversation>(trial, port, setting.protocol.can_half_close));
  }
  trial.add_host("server", [&](SimulatedHost& host) {
    for (Conversation* conversation : conversations) {
      listen(trial, host, conversation->port, [&, conversation](Pipeline& pipeline) {
        setting.protocol.add_to_server(pipeline);
        conversation->server = trial.watch(pipeline, conversation->rules(setting.protocol.slack));
        setting.speakers.serve(*conversation, pipeline);
      });
    }
  });
  if (setting.add_proxy) setting.add_proxy(trial, conversations);
  SimulatedHost& client = trial.add_host("client");

  for (Conversation* conversation : conversations) {
    const auto initializer = [&, conversation](Pipeline& pipeline) {
      setting.protocol.add_to_client(pipeline);
      conversation->client = trial.watch(pipeline, conversation->rules(setting.protocol.slack));
    };
    trial.some_time([&, conversation, initializer] {
      setting.speakers.call(
          *conversation, client.loops().next(),
          Bootstrap{}.options(trial.draw_options()).handler(initializer),
          Endpoint::parse(setting.add_proxy ? "proxy" : "server", conversation->port).value());
    });
    trial.at_end([&trial, conversation] {
      conversation->up.check();
      conversation->down.check();
      trial.require(!trial.is_calm || conversation->up.is_received(),
                    "a calm trial gets to its end");
    });
  }
}

}  // namespace seine::test
