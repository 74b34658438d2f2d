#include "connection.hpp"
#include "seine/channel/events.hpp"
#include "seine/http2/connection.hpp"

namespace seine::http2 {

ConnectionHandler::ConnectionHandler(std::unique_ptr<detail::Connection> connection)
    : connection_(std::move(connection)) {}

ConnectionHandler::~ConnectionHandler() = default;

std::size_t ConnectionHandler::open_streams() const noexcept { return connection_->open_streams(); }

void ConnectionHandler::handler_added(Context& ctx) { connection_->on_added(ctx); }

void ConnectionHandler::handler_removed(Context& ctx) {
  connection_->on_closed(ctx.channel().close_reason().value_or(Errc::closed_channel));
  if (!ctx.is_closing()) ctx.close();
}

void ConnectionHandler::channel_active(Context& ctx) {
  connection_->on_active();
  ctx.fire_channel_active();
}

void ConnectionHandler::channel_read(Context& /*ctx*/, Bytes data) {
  connection_->on_read(std::move(data));
}

void ConnectionHandler::channel_writability_changed(Context& ctx) {
  if (ctx.is_writable()) connection_->on_writable();
  ctx.fire_channel_writability_changed();
}

void ConnectionHandler::user_event_triggered(Context& ctx, Message event) {
  if (const auto* drain = event.get_if<Draining>()) return connection_->drain(*drain);
  // Without input there would be no more window.
  const bool closes = event.is<InputShutdown>();
  if (closes) connection_->note_error(Errc::end_of_stream);
  ctx.fire_user_event_triggered(std::move(event));
  if (closes) ctx.close();
}

void ConnectionHandler::exception_caught(Context& ctx, const Error& error) {
  connection_->note_error(error);
  ctx.fire_exception_caught(error);
}

void ConnectionHandler::channel_inactive(Context& ctx) {
  connection_->on_closed(ctx.channel().close_reason().value_or(Errc::closed_channel));
  ctx.fire_channel_inactive();
}

void ConnectionHandler::close(Context& /*ctx*/, Completion&& done) {
  connection_->on_close(std::move(done));
}

void ConnectionHandler::finish_output(Context& /*ctx*/) { connection_->on_finish_output(); }

}  // namespace seine::http2
