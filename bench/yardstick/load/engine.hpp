#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "connection.hpp"
#include "options.hpp"

namespace load {

class Receiver {
 public:
  virtual ~Receiver() = default;

  /// `data` is one read. It is not empty, and is gone after the call.
  virtual void on_data(Connection& connection, std::string_view data) = 0;
};

/// Moves bytes, and never sleeps. Any error throws, as does a server that closes a connection.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  [[nodiscard]] virtual const char* name() const = 0;

  /// Starts to read from `connection`, which must stay where it is.
  virtual void add(Connection& connection) = 0;

  /// `data` must stay as it is until it has been answered. One at a time for each connection.
  virtual void send(Connection& connection, std::string_view data) = 0;

  /// Passes on what has arrived, and says whether there was anything to do.
  virtual bool poll(Receiver& receiver) = 0;
};

std::unique_ptr<Engine> make_epoll_engine();

/// Gives null if the kernel lacks a feature or forbids io_uring. Its connections cannot be closed.
/// A read has room for more than `reply_size`, up to 64 KiB.
std::unique_ptr<Engine> make_uring_engine(unsigned connections, std::size_t reply_size);

/// The cheapest engine that suits `options`.
std::unique_ptr<Engine> make_engine(const Options& options, std::size_t reply_size);

}  // namespace load
