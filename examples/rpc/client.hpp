#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include <seine/seine.hpp>

namespace examples::rpc {

/// The longest request or reply: with its id, it fills a frame of 1 MiB.
constexpr std::size_t max_body_size = (std::size_t{1} << 20) - 8;

/// The options of a `Client`.
struct ClientOptions {
  /// The most calls that may be under way. One more fails with `Errc::rejected`.
  std::size_t max_calls = 1024;
  /// After this much silence the server is pinged, and after as much again it counts as dead.
  seine::Duration heartbeat = std::chrono::seconds(5);
  /// The delays between attempts to connect.
  seine::BackoffOptions backoff = {.max_delay = std::chrono::seconds(5)};
};

/// Makes many calls at once over one connection, which it keeps up.
///
///     rpc::Client client(this_task::loop(), Endpoint::parse("localhost:8007").value());
///     Result<Bytes> reply = co_await client.call(Bytes::from_static("hello"), 2s);
///
/// A frame is a 4-byte length, an 8-byte id and a body. The server answers each with a frame of the
/// same id, in any order. Id 0 is a ping, which it must answer at once.
///
/// Destroying it closes the connection and fails the calls under way. Loop-only.
class Client {
 public:
  /// Starts to connect. Throws `Errc::invalid_option`.
  Client(const seine::EventLoop& loop, const seine::Endpoint& server,
         const ClientOptions& options = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Waits for a connection, sends `request`, and gives the reply. It is never sent twice.
  ///
  /// | Error | Cause | Did the server get it? |
  /// |---|---|---|
  /// | `rejected`, `frame_too_long` | A limit | No |
  /// | `not_connected` | `timeout` passed before it could be sent | No |
  /// | `deadline_passed` | `timeout` passed without a reply | Perhaps |
  /// | `closed_channel` | Its connection was lost, or the client was destroyed | Perhaps |
  /// | `cancelled` | The caller was cancelled | Perhaps |
  seine::Task<seine::Result<seine::Bytes>> call(seine::Bytes request,
                                                seine::Duration timeout) const;

 private:
  class Exchange;

  /// Shared with the calls and the connection's task, which may outlive the client.
  std::shared_ptr<Exchange> exchange_;
  seine::Reconnector reconnector_;
};

}  // namespace examples::rpc
