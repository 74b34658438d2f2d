#include "seine/channel/handler.hpp"

#include "seine/channel/context.hpp"

namespace seine {

void Handler::channel_registered(Context& ctx) { ctx.fire_channel_registered(); }

void Handler::channel_active(Context& ctx) { ctx.fire_channel_active(); }

void Handler::channel_read_complete(Context& ctx) { ctx.fire_channel_read_complete(); }

void Handler::channel_reading_resumed(Context& ctx) { ctx.fire_channel_reading_resumed(); }

void Handler::channel_input_ended(Context& ctx, const Result<void>& outcome) {
  ctx.fire_channel_input_ended(outcome);
}

void Handler::channel_writability_changed(Context& ctx) { ctx.fire_channel_writability_changed(); }

void Handler::user_event_triggered(Context& ctx, Message event) {
  ctx.fire_user_event_triggered(std::move(event));
}

void Handler::exception_caught(Context& ctx, const Error& error) {
  ctx.fire_exception_caught(error);
}

void Handler::channel_inactive(Context& ctx) { ctx.fire_channel_inactive(); }

void Handler::channel_unregistered(Context& ctx) { ctx.fire_channel_unregistered(); }

void Handler::bind(Context& ctx, const Address& local, Completion&& done) {
  ctx.bind(local, std::move(done));
}

void Handler::connect(Context& ctx, const Address& remote, Completion&& done) {
  ctx.connect(remote, std::move(done));
}

void Handler::read(Context& ctx) { ctx.read(); }

void Handler::flush(Context& ctx) { ctx.flush(); }

void Handler::shutdown_output(Context& ctx, Completion&& done) {
  ctx.shutdown_output(std::move(done));
}

void Handler::close(Context& ctx, Completion&& done) { ctx.close(std::move(done)); }

}  // namespace seine
