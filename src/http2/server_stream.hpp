#pragma once

#include "stream.hpp"

namespace seine::http2::detail {

class ServerConnection;

/// One request and its response. It does for them what `http::ServerCodec` does.
class ServerStream final : public Stream {
 public:
  explicit ServerStream(ServerConnection& connection) noexcept;

  [[nodiscard]] bool was_admitted() const noexcept { return was_admitted_; }

  /// Of one that has closed on the wire: whether its handlers are not yet done with the request.
  [[nodiscard]] bool is_at_work() const;

  /// Fires `Draining`, which does not close the channel here.
  void tell_of_drain(TimePoint deadline);

  void on_closed(ErrorCode code) override;
  void on_connection_lost(const Error& reason) override;

 private:
  void take_head(Message& head) override;
  void refuse(const Refusal& refusal) override;
  bool send_own(Message& message) override;
  void on_channel_closed(const Result<void>& outcome) override;
  [[nodiscard]] bool survives_reset(ErrorCode code) const noexcept override;
  [[nodiscard]] bool awaits_body() const noexcept override;
  void set_reading(bool on) override;
  void flush() override;

  [[nodiscard]] std::optional<Refusal> note_request(const http::RequestHead& head);
  void continue_if_due();
  void send_interim(int status, const http::Headers& headers);

  /// Says whether it was a final one.
  bool send_head(const http::ResponseHead& head, const http::Response* whole);

  /// Answers in the handlers' place.
  void answer(http::Response response);

  bool was_admitted_ = false;
  bool is_head_ = false;
  bool is_connect_ = false;
  bool is_continue_due_ = false;
  bool knows_of_drain_ = false;
  /// `refuse` has the last word on the stream.
  bool is_refused_ = false;
};

}  // namespace seine::http2::detail
