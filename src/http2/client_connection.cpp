#include "client_connection.hpp"

#include "client_stream.hpp"
#include "seine/tls/handler.hpp"

namespace seine::http2 {
namespace detail {

void ClientConnection::on_added(Context& ctx) {
  is_secure_ = ctx.pipeline().find<tls::StreamHandler>() != nullptr;
  change_timer_ = ctx.timer([this, &ctx] {
    if (!session().takes_requests()) {
      // The rest have not been sent, and now never will.
      while (!waiting_.empty()) release(*waiting_.begin()->second, ErrorCode::refused_stream);
      begin_ending();
      advance();
    }
    ctx.fire_user_event_triggered(StreamsChanged{});
  });
  Connection::on_added(ctx);
}

bool ClientConnection::takes_streams() const noexcept {
  return state() != State::over && !is_ending() && !ctx().is_closing() &&
         session().takes_requests();
}

std::optional<std::size_t> ClientConnection::stream_limit() const noexcept {
  if (!session().has_settings()) return std::nullopt;
  return session().peer().max_streams;
}

Result<Channel> ClientConnection::open_stream(const Initializer& initializer) {
  if (!takes_streams()) {
    return failure({ErrorCode::refused_stream, "HTTP/2: the connection takes no more streams"});
  }
  const auto stream = std::make_shared<ClientStream>(*this, ++last_number_);
  adopt(stream);
  try {
    waiting_.emplace(stream->number, stream.get());
  } catch (const std::bad_alloc&) {
    release(*stream, ErrorCode::cancel);
    throw;
  }
  admit_waiting();
  return stream->open(ctx().channel(), stream, initializer);
}

bool ClientConnection::may_send(ClientStream& stream) {
  // The limit may have fallen since it was admitted. And a head cannot be taken back, so none is
  // made that would have to wait.
  const bool is_too_early = !ctx().is_writable() && !stream.has_waited;
  const bool must_wait = sent_ >= stream_limit().value_or(1) || is_too_early;
  if (must_wait && session().takes_requests()) {
    waiting_.emplace(stream.number, &stream);
  }
  return !waiting_.contains(stream.number);
}

void ClientConnection::on_writable() {
  // First, or the bodies that are under way would fill the channel again.
  if (state() != State::over) admit_waiting();
  Connection::on_writable();
}

void ClientConnection::admit_waiting() {
  if (!ctx().is_writable()) return;
  while (!waiting_.empty() && open_streams() - waiting_.size() < stream_limit().value_or(1)) {
    ClientStream& stream = *waiting_.extract(waiting_.begin()).mapped();
    stream.has_waited = stream.has_unsent();
    stream.resume_sending();
  }
}

void ClientConnection::drain(const Draining& /*event*/) {
  if (state() != State::running) return ctx().close();
  begin_ending();
  note_change();
  advance();
}

/// Pushes are turned off, so the session begins none.
WireStream& ClientConnection::make_stream() {
  throw Fault{ErrorCode::protocol_error, {Errc::malformed_input, "the server has opened a stream"}};
}

void ClientConnection::on_event(Message& /*what*/) { note_change(); }

void ClientConnection::on_released(const std::shared_ptr<Stream>& stream) {
  waiting_.erase(static_cast<ClientStream&>(*stream).number);
  if (stream->id != 0) --sent_;
  note_change();
}

void ClientConnection::note_change() {
  if (state() == State::over) return;
  admit_waiting();
  try {
    if (!change_timer_.is_armed()) change_timer_.arm({});
  } catch (const std::bad_alloc&) {
    // Whoever waits for a stream would never hear of the change.
    note_error(Error::from_current_exception());
    ctx().abort();
  }
}

}  // namespace detail

namespace {

detail::ClientConnection& client_of(detail::Connection& connection) noexcept {
  return static_cast<detail::ClientConnection&>(connection);
}

}  // namespace

ClientHandler::ClientHandler(const ClientOptions& options)
    : ConnectionHandler(std::make_unique<detail::ClientConnection>(options)) {}

Result<Channel> ClientHandler::open_stream(const Initializer& initializer) {
  return client_of(*connection_).open_stream(initializer);
}

bool ClientHandler::takes_streams() const noexcept {
  return client_of(*connection_).takes_streams();
}

std::optional<std::size_t> ClientHandler::stream_limit() const noexcept {
  return client_of(*connection_).stream_limit();
}

}  // namespace seine::http2
