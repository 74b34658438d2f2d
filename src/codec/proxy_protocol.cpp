#include "seine/codec/proxy_protocol.hpp"

#include <string>

#include "base/text.hpp"
#include "codec/decoding.hpp"
#include "codec/proxy_format.hpp"
#include "seine/channel/pipeline.hpp"

namespace seine {

Address client_address(const Channel& channel) {
  const ProxyHeader* header = channel.attribute(proxy_header_key);
  return header && header->source ? *header->source : channel.remote_address();
}

ProxyProtocolDecoder::ProxyProtocolDecoder(const Options& options) : options_(options) {
  if (options.max_size < detail::proxy::v1_max_size) {
    Error(Errc::invalid_option, "option max_size must be at least 107").raise();
  }
  if (options.timeout < Duration::zero()) {
    Error(Errc::invalid_option, "option timeout must not be negative").raise();
  }
}

void ProxyProtocolDecoder::handler_added(Context& ctx) {
  if (ctx.channel().is_active()) start_deadline(ctx);
}

void ProxyProtocolDecoder::channel_active(Context& ctx) {
  start_deadline(ctx);
  ctx.fire_channel_active();
}

void ProxyProtocolDecoder::start_deadline(Context& ctx) {
  if (options_.timeout == Duration::zero() || deadline_.is_armed()) return;
  deadline_ = ctx.timer([this, &ctx] { expire(ctx); });
  deadline_.arm(options_.timeout);
}

void ProxyProtocolDecoder::expire(Context& ctx) {
  if (state_ != State::reading || ctx.is_closing()) return;
  const TimePoint now = ctx.loop().now();
  const TimePoint due =
      deadline_after(ctx.channel().reading_since().value_or(now), options_.timeout);
  if (due > now) return deadline_.arm_at(due);
  refuse(ctx, {Errc::read_timeout, "no whole PROXY header arrived within option timeout, " +
                                       describe(options_.timeout) +
                                       "; is the proxy configured to send one?"});
}

void ProxyProtocolDecoder::decode(Context& ctx, Bytes& input) {
  if (state_ == State::reading) {
    read_header(ctx, input);
    // What follows the header waits for the next call, which a pause from the event puts off.
    if (state_ == State::reading || (!input.empty() && !ctx.is_removed())) return;
  }
  if (state_ == State::refused || ctx.is_closing()) return input.skip(input.size());
  if (!ctx.is_removed()) ctx.pipeline().remove(ctx);
  // Whoever asked for this read is still waiting for bytes.
  if (input.empty() && !ctx.channel().auto_read()) ctx.read();
}

void ProxyProtocolDecoder::read_header(Context& ctx, Bytes& input) {
  Result<std::optional<ProxyHeader>> header = detail::proxy::parse(input, options_.max_size);
  if (!header) {
    input.skip(input.size());
    return refuse(ctx, header.error());
  }
  if (!*header) return;
  state_ = State::announced;
  ctx.channel().set_attribute(proxy_header_key, **header);
  ctx.fire_user_event_triggered(std::move(**header));
}

void ProxyProtocolDecoder::decode_last(Context& ctx, Bytes& input) {
  if (state_ != State::reading) return;
  deadline_.cancel();
  if (!ctx.has_peer_finished()) return;
  if (!input.empty()) {
    refuse(ctx, {Errc::truncated_frame, "the stream ended inside the PROXY header, after " +
                                            std::to_string(input.size()) + " bytes"});
  } else if (!ctx.is_closing()) {
    // No error, since a plain TCP health check sends nothing at all.
    ctx.close();
  }
}

void ProxyProtocolDecoder::refuse(Context& ctx, const Error& error) {
  state_ = State::refused;
  ctx.fire_exception_caught(error);
  if (!ctx.is_closing()) ctx.close();
}

ProxyProtocolEncoder::ProxyProtocolEncoder(const ProxyHeader& header) {
  Result<Bytes> encoded = header.encode();
  if (!encoded) encoded.error().raise();
  header_ = std::move(*encoded);
}

void ProxyProtocolEncoder::handler_added(Context& ctx) { send_if_connected(ctx); }

void ProxyProtocolEncoder::channel_active(Context& ctx) {
  send_if_connected(ctx);
  ctx.fire_channel_active();
}

// The listeners of a connect run before `channel_active`, and may call any of these three.

void ProxyProtocolEncoder::write(Context& ctx, Message message, Completion&& done) {
  send(ctx);
  ctx.write(std::move(message), std::move(done));
}

void ProxyProtocolEncoder::shutdown_output(Context& ctx, Completion&& done) {
  send_if_connected(ctx);
  ctx.shutdown_output(std::move(done));
}

void ProxyProtocolEncoder::close(Context& ctx, Completion&& done) {
  send_if_connected(ctx);
  ctx.close(std::move(done));
}

void ProxyProtocolEncoder::send(Context& ctx) {
  if (ctx.is_removed()) return;
  if (ctx.channel().is_active()) ctx.pipeline().remove(ctx);
  if (std::exchange(written_, true)) return;
  Completion done;
  // A flush before the connect drops what is queued, and the channel may live on.
  done.tap([this](const Result<void>& outcome) { written_ = outcome.has_value(); });
  ctx.write(header_, std::move(done));
}

void ProxyProtocolEncoder::send_if_connected(Context& ctx) {
  if (!ctx.channel().is_active() || ctx.is_closing()) return;
  send(ctx);
  // An upstream that speaks first waits for the header, which the user does not know to flush.
  if (!ctx.channel().options().auto_flush) ctx.flush();
}

}  // namespace seine
