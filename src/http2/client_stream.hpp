#pragma once

#include <cstdint>
#include <memory>

#include "stream.hpp"

namespace seine::http2::detail {

class ClientConnection;

/// One request and its response. It does for them what `http::ClientCodec` does.
class ClientStream final : public Stream {
 public:
  ClientStream(ClientConnection& connection, std::uint64_t its_number) noexcept;

  Result<Channel> open(const Channel& parent, std::shared_ptr<ClientStream> self,
                       const Initializer& initializer);

  void on_closed(ErrorCode code) override;
  void on_connection_lost(const Error& reason) override;

  /// Streams are counted as they are opened, and wait for the server's limit in that order.
  const std::uint64_t number;
  /// Its head has had to wait, and now goes even if others have filled the channel again.
  bool has_waited = false;

 private:
  void take_head(Message& head) override;
  void refuse(const Refusal& refusal) override;
  bool send_own(Message& message) override;
  void on_channel_closed(const Result<void>& outcome) override;

  /// A server may answer early, and then reset to be spared the rest of the request.
  [[nodiscard]] bool survives_reset(ErrorCode /*code*/) const noexcept override {
    return has_peer_ended_;
  }

  [[nodiscard]] ClientConnection& client() const noexcept;

  /// Says whether it has gone out.
  bool send_head(const http::RequestHead& head, const http::Request* whole);

  std::size_t interim_count_ = 0;
  bool has_response_ = false;
};

}  // namespace seine::http2::detail
