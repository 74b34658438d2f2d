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

  virtual std::string_view next_batch(Connection& connection) = 0;

  /// Says whether `data` completes the awaited reply. Throws if it is wrong or surplus.
  virtual bool verify(Connection& connection, std::string_view data) = 0;
};

std::unique_ptr<Protocol> make_echo(const Options& options);
std::unique_ptr<Protocol> make_frames(const Options& options);
std::unique_ptr<Protocol> make_plaintext(const Options& options);

}  // namespace load
