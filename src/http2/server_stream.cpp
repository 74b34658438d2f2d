#include "server_stream.hpp"

#include "seine/channel/events.hpp"
#include "seine/http/date.hpp"
#include "seine/http/rules.hpp"
#include "server_connection.hpp"

namespace seine::http2::detail {
namespace {

/// At the tail, `Draining` would close the channel without waiting for the response.
struct KeepOpenWhileDraining final : Handler {
  void user_event_triggered(Context& ctx, Message event) override {
    if (!event.is<Draining>()) ctx.fire_user_event_triggered(std::move(event));
  }
};

}  // namespace

ServerStream::ServerStream(ServerConnection& connection) noexcept : Stream(connection) {}

void ServerStream::take_head(Message& head) {
  // One that was reset in the same read costs no work at all.
  if (is_closed && !has_channel_) return;
  if (const auto* refusal = head.get_if<Refusal>()) return refuse(*refusal);
  if (const std::optional<Refusal> refusal = note_request(head.get<http::RequestHead>())) {
    return refuse(*refusal);
  }
  auto& connection = static_cast<ServerConnection&>(*connection_);
  was_admitted_ = connection.admit(*this);
  if (!was_admitted_) return session().turn_away(id, ErrorCode::refused_stream);
  has_channel_ = true;
  try {
    if (!connection.open_channel(*this)) {
      has_channel_ = false;
      return;
    }
  } catch (...) {
    has_channel_ = false;
    throw;
  }
  holds_input_ = is_connect_;
  receive(std::move(head));
  if (is_connect_) begin_tunnel_input();
  if (connection.is_draining()) tell_of_drain(connection.drain_deadline());
}

std::optional<Refusal> ServerStream::note_request(const http::RequestHead& head) {
  is_head_ = head.method == "HEAD";
  is_connect_ = head.method == "CONNECT";
  const std::uint64_t limit = connection_->settings().http.limits.max_body_size;
  // The session has refused the framing that this would throw at.
  if (http::declared_length(head.headers) > limit) {
    return Refusal{
        413, {Errc::frame_too_long, with_option("the body is too large", "max_body_size", limit)}};
  }
  if (!head.headers.contains("expect")) return std::nullopt;
  for (const std::string_view wish : head.headers.get_list("expect")) {
    if (!equals_ignoring_case(wish, "100-continue")) {
      return Refusal{417, {Errc::malformed_input, "only 100-continue can be expected"}};
    }
    is_continue_due_ = true;
  }
  return std::nullopt;
}

void ServerStream::refuse(const Refusal& refusal) {
  if (std::exchange(is_refused_, true)) return;
  is_head_ |= refusal.is_head;
  // It wastes the handlers' work just as a reset does.
  if (has_channel_) session().count_reset();
  if (output_ == Output::awaiting_head) {
    answer(http::status_response(refusal.status, refusal.error.message()));
  } else {
    session().reset_when_framed(*this, ends ? ErrorCode::no_error : ErrorCode::cancel);
  }
  fail(refusal.error.with_context("HTTP request"));
}

void ServerStream::answer(http::Response response) {
  if (is_closed || was_reset) return;
  send_head(response.head, &response);
  if (!ends) session().send_piece(*this, std::move(response.body));
  session().send_end(*this);
  output_ = Output::over;
  session().reset_when_framed(*this, ErrorCode::no_error);
}

bool ServerStream::awaits_body() const noexcept {
  const bool awaits_continue = is_continue_due_ && !has_received();
  return !has_peer_ended_ && !is_connect_ && !awaits_continue && is_reading();
}

void ServerStream::set_reading(bool on) {
  Stream::set_reading(on);
  if (is_continue_due_) flush();
}

void ServerStream::flush() {
  if (is_continue_due_) continue_if_due();
  // Not from `send`, where a handler that reads them could not yet see its own writes go.
  if (holds_input_ && output_ == Output::tunnel) release_input();
  Stream::flush();
}

/// Once the handlers have had the head, and have neither answered nor paused.
void ServerStream::continue_if_due() {
  if (has_peer_ended_ || has_received()) is_continue_due_ = false;
  if (is_continue_due_ && connection_ && connection_->settings().http.auto_continue &&
      is_reading() && channel().pending_bytes() == 0) {
    send_interim(100, {});
  }
}

void ServerStream::send_interim(int status, const http::Headers& headers) {
  if (status == 100) is_continue_due_ = false;
  session()
      .fields()
      .add(":status", static_cast<std::uint64_t>(status))
      .add_all(headers, "content-length");
  session().send_interim(*this);
}

bool ServerStream::send_own(Message& message) {
  if (auto* response = message.get_if<http::Response>()) {
    return send_whole(*response, [&] { return send_head(response->head, response); });
  }
  const auto* head = message.get_if<http::ResponseHead>();
  if (!head) refuse_type(message);
  send_head(*head, nullptr);
  return true;
}

/// It throws only before it has changed anything.
bool ServerStream::send_head(const http::ResponseHead& head, const http::Response* whole) {
  require_head_due();
  const int status = head.status;
  if (status < 100 || status > 999) {
    Error(Errc::invalid_argument, std::to_string(status) + " is no HTTP status").raise();
  }
  if (status == 101) Error(Errc::illegal_state, "a 101 was written, but HTTP/2 has none").raise();
  if (status < 200) {
    send_interim(status, head.headers);
    return false;
  }
  const bool is_tunnel = is_connect_ && status < 300;
  const bool has_no_length = is_tunnel || status == 204;
  const bool has_no_body = !is_tunnel && (status == 204 || status == 304 || is_head_);
  const std::optional<std::uint64_t> length =
      has_no_length
          ? std::nullopt
          : http::declared_length(head.headers, whole && !has_no_body ? &whole->body : nullptr);
  if (whole) http::check_trailers(whole->trailers);

  const bool awaits_continue =
      std::exchange(is_continue_due_, false) && !has_peer_ended_ && !has_received();
  // A success that begins this early is going to use the body.
  const bool continues = awaits_continue && !whole && status < 300;
  if (continues) send_interim(100, {});
  abandons_input_ = (awaits_continue && !continues) || is_connect_ ||
                    head.headers.has_token("connection", "close");

  FieldList& fields = session().fields().add(":status", static_cast<std::uint64_t>(status));
  fields.add_all(head.headers, has_no_length ? "content-length" : "");
  // A handler that knows of HEAD leaves the body out, whatever its length would be.
  if (whole && !length && !has_no_length && status != 304 && !(is_head_ && whole->body.empty())) {
    fields.add("content-length", whole->body.size());
  }
  if (connection_->settings().http.add_date && !head.headers.contains("date")) {
    fields.add("date", http::current_date());
  }
  const bool is_empty = whole && !is_tunnel && whole->body.empty() && whole->trailers.empty();
  session().send_head(*this, has_no_body || is_empty);
  begin_output(is_tunnel     ? Output::tunnel
               : has_no_body ? Output::dropping
                             : Output::in_body,
               length);
  return true;
}

void ServerStream::on_channel_closed(const Result<void>& outcome) {
  if (is_refused_) return;
  // An error that no handler took, or a throw from the initializer.
  const bool has_failed =
      !outcome && outcome.error() != Errc::aborted && outcome.error() != Errc::loop_shut_down;
  if (output_ == Output::awaiting_head && has_failed) return answer(http::status_response(500));
  end_unfinished(outcome, ErrorCode::no_error);
}

bool ServerStream::survives_reset(ErrorCode code) const noexcept {
  return output_ == Output::tunnel && has_peer_ended_ && code == ErrorCode::no_error;
}

bool ServerStream::is_at_work() const {
  if (is_refused_ || !is_complete()) return is_held_open();
  return ended_in_pause_ && has_channel_ && channel().pipeline().is_reading_paused();
}

void ServerStream::on_closed(ErrorCode code) {
  Stream::on_closed(code);
  // Handlers that have answered may never ask for another read, and nothing else would close the
  // channel. At most one window is left.
  if (has_channel_ && !channel().auto_read()) channel().set_auto_read(true);
}

void ServerStream::on_connection_lost(const Error& reason) try {
  if (is_complete()) return on_closed(ErrorCode::no_error);
  // The connection has raised the cause, and for a request it only means that the client has gone.
  fail({std::make_error_code(std::errc::connection_reset),
        "the stream has lost its connection: " + reason.message()});
} catch (const std::bad_alloc&) {
  fail(Error::from_current_exception());
}

void ServerStream::tell_of_drain(TimePoint deadline) {
  if (!has_channel_ || std::exchange(knows_of_drain_, true)) return;
  Pipeline& pipeline = channel().pipeline();
  if (output_ != Output::tunnel) pipeline.add_last<KeepOpenWhileDraining>();
  pipeline.fire_user_event_triggered(Draining{deadline});
}

}  // namespace seine::http2::detail
