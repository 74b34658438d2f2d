#include "seine/tls/handler.hpp"

#include <utility>

#include "connection.hpp"
#include "seine/channel/file_region.hpp"

namespace seine::tls {

using Ending = detail::Writer::Ending;

StreamHandler::StreamHandler(std::unique_ptr<detail::Connection> connection)
    : connection_(std::move(connection)) {}

StreamHandler::~StreamHandler() = default;

std::optional<HandshakeComplete> StreamHandler::handshake() const {
  return connection_->handshake();
}

void StreamHandler::handler_added(Context& ctx) { connection_->on_added(ctx); }

void StreamHandler::handler_removed(Context& /*ctx*/) { connection_->on_removed(); }

void StreamHandler::channel_active(Context& ctx) {
  connection_->on_active();
  ctx.fire_channel_active();
}

void StreamHandler::channel_read(Context& /*ctx*/, Bytes data) {
  connection_->on_read(std::move(data));
}

void StreamHandler::channel_read_complete(Context& /*ctx*/) { connection_->on_read_complete(); }

void StreamHandler::channel_reading_resumed(Context& /*ctx*/) { connection_->on_resumed(); }

void StreamHandler::channel_input_ended(Context& /*ctx*/, const Result<void>& outcome) {
  connection_->on_input_ended(outcome);
}

void StreamHandler::channel_inactive(Context& ctx) {
  connection_->on_closed();
  ctx.fire_channel_inactive();
}

void StreamHandler::read(Context& /*ctx*/) { connection_->on_read_request(); }

void StreamHandler::write(Context& /*ctx*/, Bytes data, Completion&& done) {
  connection_->writer().write(std::move(data), std::move(done));
}

void StreamHandler::write(Context& ctx, Message message, Completion&& done) {
  if (message.is<FileRegion>()) {
    return connection_->writer().hold(std::move(message), std::move(done));
  }
  const Error error(Errc::unsupported_message,
                    message.type_name() + " reached the TLS handler and cannot be encrypted, in " +
                        ctx.pipeline().to_string() + "; is an encoder missing?");
  connection_->fail(error);
  if (done) ctx.complete(std::move(done), failure(error));
}

void StreamHandler::flush(Context& /*ctx*/) { connection_->writer().flush(); }

void StreamHandler::shutdown_output(Context& /*ctx*/, Completion&& done) {
  connection_->writer().end(Ending::shutdown_output, std::move(done));
}

void StreamHandler::close(Context& /*ctx*/, Completion&& done) {
  connection_->writer().end(Ending::close, std::move(done));
}

void StreamHandler::finish_output(Context& /*ctx*/) { connection_->writer().finish(); }

ServerHandler::ServerHandler(ServerContext context, const ServerHandlerOptions& options)
    : ServerHandler([only = std::move(context)](std::string_view) { return only; }, options) {}

ServerHandler::ServerHandler(ContextChooser choose, const ServerHandlerOptions& options)
    : StreamHandler(std::make_unique<detail::Connection>(std::move(choose), options)) {}

ClientHandler::ClientHandler(const ClientContext& context, std::string_view host,
                             const ClientHandlerOptions& options)
    : StreamHandler(std::make_unique<detail::Connection>(context, host, options)) {}

}  // namespace seine::tls
