#include "seine/handler/logging.hpp"

#include "seine/channel/events.hpp"
#include "seine/channel/file_region.hpp"
#include "seine/handler/hex_dump.hpp"

namespace seine {
namespace {

/// Such as `[wire 127.0.0.1:80 - 127.0.0.1:51234] `.
std::string prefix_of(Context& ctx) {
  const Channel channel = ctx.channel();
  std::string prefix = "[";
  if (!ctx.name().empty()) prefix.append(ctx.name()).append(" ");
  prefix += channel.local_address().to_string();
  if (const Address remote = channel.remote_address(); remote != Address()) {
    prefix.append(" - ").append(remote.to_string());
  }
  return prefix + "] ";
}

std::string size_text(std::uint64_t size) {
  return std::to_string(size) + (size == 1 ? " byte" : " bytes");
}

std::string describe(const Message& message) {
  if (const auto* connection = message.get_if<IncomingConnection>()) {
    return "IncomingConnection from " + connection->remote_address.to_string();
  }
  const auto* region = message.get_if<FileRegion>();
  const std::uint64_t size = region ? region->length() : message.payload_size();
  return size == 0 ? message.type_name() : message.type_name() + " of " + size_text(size);
}

}  // namespace

void LoggingHandler::note(Context& ctx, std::string_view what, std::string_view detail) const {
  if (!is_on()) return;
  log(options_.level,
      prefix_of(ctx).append(what).append(detail.empty() ? "" : ": ").append(detail));
}

void LoggingHandler::note_bytes(Context& ctx, std::string_view what, const Bytes& data) const {
  note(ctx, what, size_text(data.size()));
  if (options_.max_dump_bytes == 0) return;
  // Each row has the prefix, since other loops' lines may come between them.
  const std::string prefix = prefix_of(ctx);
  const std::string dump = hex_dump(data.span(), options_.max_dump_bytes);
  for (std::string_view rest = dump; !rest.empty();) {
    const std::size_t end = rest.find('\n');
    log(options_.level, std::string(prefix).append(rest.substr(0, end)));
    rest.remove_prefix(end + 1);
  }
}

void LoggingHandler::channel_read(Context& ctx, Message message) {
  if (is_on()) note(ctx, "channel_read", describe(message));
  ctx.fire_channel_read(std::move(message));
}

void LoggingHandler::write(Context& ctx, Message message, Completion&& done) {
  if (is_on()) note(ctx, "write", describe(message));
  ctx.write(std::move(message), std::move(done));
}

void LoggingHandler::channel_registered(Context& ctx) {
  note(ctx, "channel_registered");
  ctx.fire_channel_registered();
}

void LoggingHandler::channel_active(Context& ctx) {
  note(ctx, "channel_active");
  ctx.fire_channel_active();
}

void LoggingHandler::channel_read_complete(Context& ctx) {
  note(ctx, "channel_read_complete");
  ctx.fire_channel_read_complete();
}

void LoggingHandler::channel_reading_resumed(Context& ctx) {
  note(ctx, "channel_reading_resumed");
  ctx.fire_channel_reading_resumed();
}

void LoggingHandler::channel_writability_changed(Context& ctx) {
  note(ctx, "channel_writability_changed", ctx.is_writable() ? "writable" : "unwritable");
  ctx.fire_channel_writability_changed();
}

void LoggingHandler::user_event_triggered(Context& ctx, Message event) {
  if (is_on()) note(ctx, "user_event_triggered", describe(event));
  ctx.fire_user_event_triggered(std::move(event));
}

void LoggingHandler::exception_caught(Context& ctx, const Error& error) {
  if (is_on()) note(ctx, "exception_caught", error.message());
  ctx.fire_exception_caught(error);
}

void LoggingHandler::channel_inactive(Context& ctx) {
  if (is_on()) {
    const std::optional<Error> reason = ctx.channel().close_reason();
    note(ctx, "channel_inactive", reason ? reason->message() : "");
  }
  ctx.fire_channel_inactive();
}

void LoggingHandler::channel_unregistered(Context& ctx) {
  note(ctx, "channel_unregistered");
  ctx.fire_channel_unregistered();
}

void LoggingHandler::bind(Context& ctx, const Address& local, Completion&& done) {
  if (is_on()) note(ctx, "bind", local.to_string());
  ctx.bind(local, std::move(done));
}

void LoggingHandler::connect(Context& ctx, const Address& remote, Completion&& done) {
  if (is_on()) note(ctx, "connect", remote.to_string());
  ctx.connect(remote, std::move(done));
}

void LoggingHandler::read(Context& ctx) {
  note(ctx, "read");
  ctx.read();
}

void LoggingHandler::flush(Context& ctx) {
  note(ctx, "flush");
  ctx.flush();
}

void LoggingHandler::shutdown_output(Context& ctx, Completion&& done) {
  note(ctx, "shutdown_output");
  ctx.shutdown_output(std::move(done));
}

void LoggingHandler::close(Context& ctx, Completion&& done) {
  note(ctx, "close");
  ctx.close(std::move(done));
}

}  // namespace seine
