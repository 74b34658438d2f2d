#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "connection.hpp"
#include "options.hpp"

namespace load {

/// Makes the requests of a stream and verifies its replies. It does no I/O. The bytes that it
/// gives for a connection stay valid until it is asked for more for that connection.
class Protocol {
 public:
  Protocol() = default;
  Protocol(const Protocol&) = delete;
  Protocol& operator=(const Protocol&) = delete;
  virtual ~Protocol() = default;

  /// Roughly the size of the reply to a batch.
  [[nodiscard]] virtual std::size_t reply_size() const = 0;

  /// Starts a connection. If this gives any bytes, their reply comes before the first batch.
  virtual std::string_view greeting(Connection& /*connection*/) { return {}; }

  virtual std::string_view next_batch(Connection& connection) = 0;

  /// Says whether `data` completes the awaited reply. Throws if it is wrong or surplus.
  virtual bool verify(Connection& connection, std::string_view data) = 0;

  /// What to send before closing, if anything.
  virtual std::string_view farewell(Connection& /*connection*/) { return {}; }
};

std::unique_ptr<Protocol> make_echo(const Options& options);
std::unique_ptr<Protocol> make_frames(const Options& options);
std::unique_ptr<Protocol> make_plaintext(const Options& options);
std::unique_ptr<Protocol> make_bulk(const Options& options);
std::unique_ptr<Protocol> make_websocket(const Options& options);

/// Carries `inner`, which must have no greeting, in TLS.
std::unique_ptr<Protocol> make_tls(const Options& options, std::unique_ptr<Protocol> inner);

}  // namespace load
