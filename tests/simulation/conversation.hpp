#pragma once

#include <functional>
#include <vector>

#include "simulation/trial.hpp"

namespace seine::test {

/// The numbered messages of one direction of a connection.
class Flow {
 public:
  Flow(Trial& trial, std::uint64_t key, const std::vector<std::size_t>& sizes)
      : trial_(trial), key_(key), sizes_(sizes) {}

  [[nodiscard]] bool is_written() const noexcept { return written_ == sizes_.size(); }
  [[nodiscard]] bool is_received() const noexcept { return received_ == sizes_.size(); }

  /// The next message to write.
  Bytes next();

  /// For the message that `next` gave last. It may be empty.
  Completion completion();

  /// The sender has been told that all that it wrote has gone.
  void confirm_all() { confirm(written_); }

  void receive(const Bytes& message);

  /// `receiver` has been told that the stream is whole. That counts unless it was cut short itself.
  void end_well(const Watched& receiver);

  /// For when all is over.
  void check() const;

 private:
  void confirm(std::size_t count);

  Trial& trial_;
  const std::uint64_t key_;
  const std::vector<std::size_t>& sizes_;
  std::size_t written_ = 0;
  std::size_t confirmed_ = 0;
  std::size_t first_failed_ = SIZE_MAX;
  std::size_t received_ = 0;
  bool has_ended_well_ = false;
};

/// A client's messages to a server on a port of its own, and their echoes.
struct Conversation {
  enum class Ending {
    after_echoes,
    /// The client shuts its output down after its last write.
    half_close,
    /// It closes then, and the server does not echo.
    close,
  };

  Conversation(Trial& own_trial, std::uint16_t own_port, bool can_half_close);

  /// `slack` is what the protocol may hold besides.
  [[nodiscard]] WatchRules rules(std::size_t slack) const;

  Trial& trial;
  const std::uint16_t port;
  const Ending ending;
  const std::size_t largest;
  std::vector<std::size_t> sizes;
  Flow up{trial, port, sizes};
  Flow down{trial, port, sizes};
  /// The client reads nothing for this long, so that all between them fills up.
  Duration deafness;
  /// Each side, once it has a channel.
  std::shared_ptr<const Watched> client;
  std::shared_ptr<const Watched> server;
};

/// What turns a connection into one that reads and writes whole `Bytes`.
struct Protocol {
  Initializer add_to_server;
  Initializer add_to_client;
  std::size_t slack = 0;
  bool can_half_close = true;
};

/// Length-prefixed frames.
Protocol frames();

/// The two sides of a conversation.
struct Speakers {
  /// Ends the server's pipeline, which has the protocol.
  std::function<void(Conversation&, Pipeline&)> serve;
  /// Connects with `bootstrap`, which has the protocol, and speaks.
  std::function<void(Conversation&, const EventLoop&, Bootstrap, const Endpoint&)> call;
};

Speakers handlers();

/// The hosts of a scenario in which clients hold conversations with a server.
struct Setting {
  Protocol protocol = frames();
  Speakers speakers = handlers();
  /// Adds a host `proxy`, to which the clients then connect.
  std::function<void(Trial&, const std::vector<Conversation*>&)> add_proxy = {};
};

/// Sets a few conversations going, and has them checked at the end.
void converse(Trial& trial, Setting setting);

/// Listens with the trial's options.
void listen(Trial& trial, SimulatedHost& host, std::uint16_t port, Initializer initializer);

}  // namespace seine::test
