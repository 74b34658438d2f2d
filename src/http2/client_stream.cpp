#include "client_stream.hpp"

#include "client_connection.hpp"
#include "seine/http/rules.hpp"

namespace seine::http2::detail {

ClientStream::ClientStream(ClientConnection& connection, std::uint64_t its_number) noexcept
    : Stream(connection), number(its_number) {}

ClientConnection& ClientStream::client() const noexcept {
  return static_cast<ClientConnection&>(*connection_);
}

Result<Channel> ClientStream::open(const Channel& parent, std::shared_ptr<ClientStream> self,
                                   const Initializer& initializer) {
  has_channel_ = true;
  Result<Channel> opened = failure(std::errc::not_enough_memory);
  try {
    opened = open_child(parent, std::move(self), {.initializer = initializer});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): `opened` says so
  }
  if (!opened) {
    has_channel_ = false;
    if (connection_ && id == 0) connection_->release(*this, ErrorCode::cancel);
  }
  return opened;
}

void ClientStream::take_head(Message& head) {
  if (!has_channel_) return;
  if (const auto* refusal = head.get_if<Refusal>()) return refuse(*refusal);
  auto& response = head.get<http::ResponseHead>();
  if (response.status < 200) {
    if (const std::size_t limit = connection_->settings().max_interim; ++interim_count_ > limit) {
      return refuse({0,
                     {Errc::frame_too_long,
                      with_option("too many interim responses", "max_interim", limit)}});
    }
    return channel().pipeline().fire_user_event_triggered(
        http::InterimResponse{std::move(response)});
  }
  has_response_ = true;
  const bool opens_tunnel = output_ == Output::tunnel && response.status < 300;
  if (output_ == Output::tunnel && !opens_tunnel) {
    output_ = Output::over;
    session().send_end(*this);
  }
  receive(std::move(head));
  if (opens_tunnel) begin_tunnel_input();
}

void ClientStream::refuse(const Refusal& refusal) {
  session().reset(*this, ErrorCode::cancel);
  fail(refusal.error.with_context("HTTP response"));
}

bool ClientStream::send_own(Message& message) {
  auto* const request = message.get_if<http::Request>();
  const auto* const head = request ? &request->head : message.get_if<http::RequestHead>();
  if (!head) refuse_type(message);
  if (output_ == Output::awaiting_head && !client().may_send(*this)) return false;
  if (request) return send_whole(*request, [&] { return send_head(*head, request); });
  send_head(*head, nullptr);
  return true;
}

/// It throws only before it has changed anything.
bool ClientStream::send_head(const http::RequestHead& head, const http::Request* whole) {
  require_head_due();
  http::check_request(head);
  if (whole) http::check_trailers(whole->trailers);
  std::optional<std::uint64_t> length =
      http::declared_length(head.headers, whole ? &whole->body : nullptr);

  const bool is_connect = head.method == "CONNECT";
  std::string_view scheme = client().is_secure() ? "https" : "http";
  std::string_view path = head.target;
  std::string own_path;
  if (!is_connect && !path.starts_with('/') && path != "*") {
    scheme = path.substr(0, path.find(':'));
    own_path = std::string(head.path()).append(path.substr(std::min(path.find('?'), path.size())));
    path = own_path;
  }
  FieldList& fields = session().fields().add(":method", head.method.view());
  if (!is_connect) fields.add(":scheme", scheme).add(":path", path);
  fields.add(":authority", head.authority()).add_all(head.headers, "host");
  if (head.headers.has_token("te", "trailers")) fields.add("te", "trailers");

  const bool expects_body = http::usually_has_body(head.method);
  if (whole && !length && !is_connect && (expects_body || !whole->body.empty())) {
    fields.add("content-length", whole->body.size());
  }
  // A server may end the whole connection for that.
  if (const std::size_t limit = session().peer().max_header_bytes; fields.weight() > limit) {
    Error(Errc::frame_too_long, "the fields count " + std::to_string(fields.weight()) +
                                    " bytes, but the server takes " + std::to_string(limit))
        .raise();
  }
  const bool has_body = whole
                            ? !whole->body.empty() || !whole->trailers.empty()
                            : length || expects_body || head.headers.contains("transfer-encoding");
  if (!has_body && !is_connect) length = 0;
  if (!session().send_request(*this, head.method, !has_body && !is_connect)) {
    const Error refusal(ErrorCode::refused_stream, "HTTP/2: the connection takes no more streams");
    connection_->release(*this, ErrorCode::refused_stream);
    refusal.raise();
  }
  client().note_sent();
  begin_output(is_connect ? Output::tunnel : Output::in_body, is_connect ? std::nullopt : length);
  return true;
}

void ClientStream::on_channel_closed(const Result<void>& outcome) {
  if (id == 0) return connection_->release(*this, ErrorCode::cancel);
  end_unfinished(outcome, is_tunnel_input_ && outcome ? ErrorCode::no_error : ErrorCode::cancel);
}

void ClientStream::on_closed(ErrorCode code) {
  // A server that has begun to answer has acted on the request, whatever it says later.
  const bool was_acted_on = has_response_ || interim_count_ > 0;
  Stream::on_closed(was_acted_on && code == ErrorCode::refused_stream ? ErrorCode::protocol_error
                                                                      : code);
}

void ClientStream::on_connection_lost(const Error& reason) try {
  if (has_peer_ended_) return wind_up(reason);
  if (!has_begun) {
    return fail({ErrorCode::refused_stream, "the request was not sent: " + reason.message()});
  }
  if (reason != Errc::end_of_stream) return fail(reason);
  fail(has_response_
           ? Error(Errc::truncated_frame, "HTTP/2: the connection ended before the response did")
           : Error(Errc::end_of_stream,
                   "HTTP/2: the server closed the connection without a response"));
} catch (const std::bad_alloc&) {
  fail(Error::from_current_exception());
}

}  // namespace seine::http2::detail
