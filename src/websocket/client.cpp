#include "seine/websocket/client.hpp"

#include <algorithm>

#include "connection.hpp"
#include "crypto.hpp"
#include "extension.hpp"
#include "handshake.hpp"
#include "seine/base/text.hpp"
#include "seine/channel/pipeline.hpp"
#include "seine/http/client_codec.hpp"

namespace seine::websocket {
namespace {

using namespace detail;

/// What a held write counts besides its bytes.
constexpr std::size_t write_overhead = 96;

std::string basic_credentials(const std::string& user_info) {
  const std::string plain = http::percent_decode(user_info).value_or(user_info);
  return "Basic " + to_base64(user_info.contains(':') ? plain : plain + ':');
}

http::RequestHead make_request(const http::Url& url, const ClientOptions& options) {
  http::RequestHead request{.target = url.target()};
  http::Headers& headers = request.headers;
  if (!options.headers.contains("Host")) headers.add("Host", url.authority());
  for (const auto [name, value] : options.headers) headers.add(name, value);
  for (const std::string_view own :
       {key_header, version_header, protocol_header, extensions_header}) {
    if (headers.contains(own)) refuse_option("headers must not have " + std::string(own));
  }
  if (!url.user_info().empty() && !headers.contains("Authorization")) {
    headers.add("Authorization", basic_credentials(url.user_info()));
  }
  name_upgrade(headers);
  headers.add(key_header, random_key()).add(version_header, protocol_version);
  std::string offer;
  for (const std::string& name : options.subprotocols) offer += (offer.empty() ? "" : ", ") + name;
  if (!offer.empty()) headers.add(protocol_header, offer);
  if (options.connection.deflate) offer_deflate(*options.connection.deflate, headers);
  return request;
}

std::unexpected<Error> bad_reply(std::string why) {
  return failure({Errc::handshake_failed, std::move(why)});
}

}  // namespace

ClientHandler::ClientHandler(const http::Url& url, ClientOptions options)
    : options_(std::move(options)) {
  check_options(options_.connection, options_.subprotocols);
  opened_.request = make_request(url, options_);
}

void ClientHandler::handler_added(Context& ctx) {
  deadline_ = ctx.timer([this, &ctx] {
    fail(ctx, {Errc::handshake_timeout, "the server did not answer: option handshake_timeout is " +
                                            describe(options_.handshake_timeout)});
  });
  if (ctx.channel().is_active()) begin(ctx);
}

void ClientHandler::channel_active(Context& ctx) {
  begin(ctx);
  ctx.fire_channel_active();
}

void ClientHandler::begin(Context& ctx) {
  if (std::exchange(begun_, true)) return;
  if (options_.handshake_timeout > Duration::zero()) deadline_.arm(options_.handshake_timeout);
  ctx.write_and_flush(http::Request{.head = opened_.request});
  ctx.read();
}

void ClientHandler::channel_read(Context& ctx, http::ResponseHead head) {
  opened_.response = std::move(head);
  if (opened_.response.status != 101) ctx.fire_user_event_triggered(Refused{opened_.response});
  if (const Result<void> valid = check_response(); !valid) fail(ctx, valid.error());
}

/// Notes what has been agreed, too.
Result<void> ClientHandler::check_response() {
  const auto& [status, headers, reason, version] = opened_.response;
  if (status != 101) {
    return bad_reply("the server answered " + std::to_string(status) + ' ' + quote(reason));
  }
  if (version == http::Version::http_1_0) return bad_reply("the server answered in HTTP/1.0");
  if (!equals_ignoring_case(only_value(headers, "Upgrade"), "websocket")) {
    return bad_reply("the server's Upgrade is not websocket");
  }
  if (!headers.has_token("Connection", "upgrade")) {
    return bad_reply("the server's Connection does not name Upgrade");
  }
  if (only_value(headers, accept_header) != accept_for(*opened_.request.headers.get(key_header))) {
    return bad_reply("the server's Sec-WebSocket-Accept does not answer the key");
  }
  if (const auto first = headers.get(protocol_header)) {
    opened_.subprotocol = only_value(headers, protocol_header);
    if (std::ranges::count(options_.subprotocols, opened_.subprotocol) == 0) {
      return bad_reply("the server did not choose one of the subprotocols offered: " +
                       quote(*first));
    }
  }
  const auto deflate = confirm_deflate(options_.connection.deflate, headers);
  if (!deflate) return failure(deflate.error());
  options_.connection.deflate = *deflate;
  opened_.is_compressed = deflate->has_value();
  return {};
}

/// Only a refusal has a body.
void ClientHandler::channel_read(Context& /*ctx*/, Bytes /*body*/) {}

void ClientHandler::channel_read(Context& ctx, http::End /*end*/) {
  if (failure_ || ctx.is_closing()) return;
  deadline_.cancel();
  // Next to the codec, so that no handler of HTTP bodies gets the frames.
  Pipeline& pipeline = ctx.pipeline();
  pipeline.add_after<Connection>(pipeline.context<http::ClientCodec>(), Side::client,
                                 options_.connection);
  is_open_ = true;
  // First, since a held write can raise an error. What its handlers write waits behind the rest.
  pipeline.context<Connection>().fire_user_event_triggered(std::move(opened_));
  const bool has_writes = !held_.empty();
  pass_held_writes(ctx);
  pipeline.remove(ctx);
  // Last, since it runs completions and events, whose writes nobody would pass on.
  if (has_writes) ctx.flush();
}

void ClientHandler::write(Context& ctx, Message message, Completion&& done) {
  if (failure_ || ctx.is_closing() || !closers_.empty()) {
    return ctx.complete(std::move(done), failure(failure_.value_or(Errc::closed_channel)));
  }
  const std::size_t weight = message.payload_size() + write_overhead;
  if (const Result<void> room = ctx.set_held_bytes(held_bytes_ + weight); !room) {
    return ctx.complete(std::move(done), room);
  }
  held_bytes_ += weight;
  held_.emplace_back(std::move(message), std::move(done));
}

void ClientHandler::pass_held_writes(Context& ctx) {
  // What is written meanwhile, as from a writability event, joins the end of the list.
  for (std::size_t i = 0; i < held_.size(); ++i) {
    auto [message, done] = std::move(held_[i]);
    held_bytes_ -= message.payload_size() + write_overhead;
    (void)ctx.set_held_bytes(held_bytes_);
    ctx.write(std::move(message), std::move(done));
  }
  held_.clear();
}

void ClientHandler::close(Context& ctx, Completion&& done) {
  if (held_.empty() || failure_) return ctx.close(std::move(done));
  closers_.push_back(std::move(done));
}

void ClientHandler::exception_caught(Context& ctx, const Error& error) {
  is_open_ ? ctx.fire_exception_caught(error) : fail(ctx, error);
}

void ClientHandler::fail(Context& ctx, const Error& error) {
  if (failure_) return;
  failure_ = error.with_context("WebSocket handshake");
  deadline_.cancel();
  ctx.fire_exception_caught(*failure_);
  ctx.abort();
}

void ClientHandler::handler_removed(Context& ctx) {
  deadline_.cancel();
  // The cause has been reported once already, so these raise nothing.
  const Error cause = failure_.value_or(Errc::closed_channel);
  for (auto& [message, done] : std::exchange(held_, {})) done.finish(failure(cause));
  for (Completion& done : std::exchange(closers_, {})) ctx.close(std::move(done));
}

}  // namespace seine::websocket
