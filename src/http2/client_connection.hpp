#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "connection.hpp"

namespace seine::http2::detail {

class ClientStream;

/// Streams wait here for the server's limit and for a writable channel. They have no id yet, and
/// can be dropped.
class ClientConnection final : public Connection {
 public:
  explicit ClientConnection(const ClientOptions& options) : Connection(Settings(options)) {}

  Result<Channel> open_stream(const Initializer& initializer);
  [[nodiscard]] bool takes_streams() const noexcept;
  [[nodiscard]] std::optional<std::size_t> stream_limit() const noexcept;
  [[nodiscard]] bool is_secure() const noexcept { return is_secure_; }

  /// Whether the stream's head may go out now. If not, it is resumed when its turn has come.
  [[nodiscard]] bool may_send(ClientStream& stream);
  void note_sent() noexcept { ++sent_; }

  void on_added(Context& ctx) override;
  void on_writable() override;
  void drain(const Draining& event) override;

 private:
  WireStream& make_stream() override;
  void on_event(Message& what) override;
  void on_released(const std::shared_ptr<Stream>& stream) override;
  void note_change();
  void admit_waiting();

  /// By their numbers.
  std::map<std::uint64_t, ClientStream*> waiting_;
  std::uint64_t last_number_ = 0;
  /// The open streams whose head the session has been given.
  std::size_t sent_ = 0;
  Timer change_timer_;
  bool is_secure_ = false;
};

}  // namespace seine::http2::detail
