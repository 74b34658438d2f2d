#include "connection.hpp"

#include <utility>

#include "seine/base/text.hpp"
#include "seine/channel/events.hpp"

namespace seine::tls::detail {
namespace {

/// A fatal `unrecognized_name`, for a client that gets no context to write one with.
constexpr std::string_view unknown_name_alert("\x15\x03\x03\x00\x02\x02\x70", 7);

Duration checked_timeout(Duration timeout) {
  if (timeout < Duration::zero()) {
    Error(Errc::invalid_option, "option handshake_timeout must not be negative").raise();
  }
  return timeout;
}

}  // namespace

Connection::Connection(ContextChooser choose, const ServerHandlerOptions& options)
    : choose_(std::move(choose)),
      hello_(options.max_client_hello),
      handshake_timeout_(checked_timeout(options.handshake_timeout)),
      allow_plaintext_(options.allow_plaintext) {
  if (!choose_) Error(Errc::invalid_argument, "ServerHandler: the chooser is empty").raise();
  if (options.max_client_hello == 0) {
    Error(Errc::invalid_option, "option max_client_hello must be at least 1").raise();
  }
}

Connection::Connection(const ClientContext& context, std::string_view host,
                       const ClientHandlerOptions& options)
    : handshake_timeout_(checked_timeout(options.handshake_timeout)) {
  engine_.connect(context, host, options.alpn);
}

std::optional<HandshakeComplete> Connection::handshake() const {
  return was_established_ ? std::optional(engine_.summary()) : std::nullopt;
}

void Connection::on_added(Context& ctx) {
  ctx_ = &ctx;
  writer_.emplace(ctx, engine_, [this](const Error& error) { fail(error); });
  timer_ = ctx.timer([this] {
    if (was_established_) return catch_up();
    if (ctx_->is_closing()) return;
    fail_to_read({Errc::handshake_timeout,
                  "timed out: option handshake_timeout is " + describe(handshake_timeout_)});
  });
  if (!ctx.channel().is_active()) return;
  // For STARTTLS: what a decoder has read in the clear must not pass for protected input.
  ctx.fire_user_event_triggered(InputBoundary{});
  on_active();
}

void Connection::on_active() {
  if (state_ != State::inactive || ctx_->is_closing()) return;
  const Channel channel = ctx_->channel();
  state_ = engine_.is_client() ? State::handshaking : State::awaiting_hello;
  if (handshake_timeout_ > Duration::zero()) timer_.arm(handshake_timeout_);
  if (engine_.is_client()) {
    engine_.resume(channel.remote_address().port());
    process();
  }
  if (!channel.auto_read()) ctx_->read();
}

void Connection::on_read(Bytes data) {
  if (state_ == State::over || input_ended_ || discards_input()) return;
  engine_.feed(std::move(data));
  process();
}

/// A close that waits for the backlog discards input, as one that waits in the channel does.
bool Connection::discards_input() const noexcept {
  return was_established_ && writer_->is_closing() && !writer_->awaits_peer();
}

void Connection::process() {
  if (std::exchange(processing_, true)) return;
  try {
    advance();
  } catch (...) {
    // It may come from a shutdown that is half done, which only the pipeline can finish.
    if (state_ == State::over) throw;
    fail_to_read(Error::from_current_exception());
  }
  processing_ = false;
}

void Connection::advance() {
  if (state_ == State::awaiting_hello) read_hello();
  if (state_ == State::handshaking && !ctx_->is_closing()) shake_hands();
  if (state_ == State::established) read_records();
}

void Connection::read_hello() {
  const Bytes& input = engine_.input();
  if (input.empty()) return;
  if (allow_plaintext_ && input.view()[0] != handshake_record) return leave_for_plaintext();
  const Result<bool> whole = hello_.read(input);
  if (!whole) return fail_to_read(whole.error());
  if (!*whole) return;
  Result<std::string> name = std::exchange(hello_, ClientHelloReader()).server_name();
  if (!name) return fail_to_read(name.error());

  const std::optional<ServerContext> context = std::exchange(choose_, {})(*name);
  if (state_ != State::awaiting_hello || ctx_->is_closing()) return;
  if (!context) {
    ctx_->write(Bytes::from_static(unknown_name_alert));
    return fail_to_read({Errc::handshake_failed,
                         name->empty() ? "the client named no server, and no context is for that"
                                       : "no context is for the server name " + quote(*name)});
  }
  engine_.accept(*context, std::move(*name));
  state_ = State::handshaking;
}

void Connection::leave_for_plaintext() {
  Bytes input = std::exchange(engine_.input(), {});
  state_ = State::over;
  writer_->pass_on_in_the_clear();
  if (ctx_->is_removed()) return;
  in_the_clear_ = true;
  ctx_->pipeline().remove(*ctx_);
  writer_->pass_on_flush_and_endings();
  ctx_->fire_user_event_triggered(PlaintextDetected{});
  if (!ctx_->is_closing()) ctx_->fire_channel_read(std::move(input));
}

void Connection::shake_hands() {
  const Result<bool> complete = engine_.shake_hands();
  if (!complete) return fail_to_read(complete.error());
  writer_->send_protocol_output();
  if (!*complete || state_ != State::handshaking || ctx_->is_closing()) return;
  state_ = State::established;
  was_established_ = true;
  timer_.cancel();
  writer_->open();
  ctx_->fire_user_event_triggered(engine_.summary());
  awaits_read_ = !read_wanted_ && !ctx_->channel().auto_read();
  writer_->pump();
}

void Connection::read_records() {
  const auto may_read = [this] {
    return state_ == State::established && !input_ended_ && !awaits_read_ &&
           !ctx_->is_reading_paused() && !ctx_->has_failed() && !discards_input();
  };
  while (may_read() && engine_.has_input() && !ctx_->is_closing()) {
    if (writer_->awaits_peer()) writer_->pump_soon();
    Bytes data;
    const Result<Engine::Reading> outcome = engine_.read(data);
    if (!outcome) return fail_to_read(outcome.error());
    if (engine_.output_size() > 0) writer_->send_protocol_output();
    if (*outcome == Engine::Reading::close_notify) return end_input({});
    if (*outcome == Engine::Reading::starved || discards_input()) break;
    read_wanted_ = false;
    ctx_->fire_channel_read(std::move(data));
  }
  if (!transport_end_ || !may_read()) return;
  if (!*transport_end_) return end_input(Result<void>(*transport_end_));
  end_input(failure({Errc::truncated_stream, "TLS: the peer left without close_notify"}));
}

void Connection::end_input(const Result<void>& outcome) {
  input_ended_ = true;
  engine_.input() = {};
  if (state_ == State::established) writer_->on_input_ended();
  ctx_->fire_channel_input_ended(outcome);
}

void Connection::on_input_ended(const Result<void>& outcome) {
  if (state_ == State::established) {
    transport_end_ = outcome;
    return process();
  }
  if (!is_in_handshake()) return end_input(outcome);
  if (!outcome) return fail_to_read(outcome.error());
  // For a server that is routine, as with a health check.
  fail_to_read({engine_.is_client() ? Errc::handshake_failed : Errc::truncated_stream,
                "the peer closed the connection"});
}

void Connection::on_read_complete() {
  // Not while it is being read, as when the close_notify in it ends the burst.
  if (!processing_) engine_.input().compact();
  const bool needs_input = is_in_handshake() || read_wanted_ || writer_->awaits_peer() ||
                           (state_ == State::established && writer_->is_closing());
  if (needs_input && !input_ended_ && !ctx_->channel().auto_read()) ctx_->read();
  ctx_->fire_channel_read_complete();
}

void Connection::on_resumed() {
  // Later handlers hold older input, and would pile up more if they did not get rid of it first.
  ctx_->fire_channel_reading_resumed();
  const bool held_back = state_ == State::established && (engine_.has_input() || transport_end_);
  if (!held_back || processing_ || awaits_read_ || ctx_->is_reading_paused()) return;
  process();
  if (!input_ended_) on_read_complete();
}

void Connection::on_read_request() {
  read_wanted_ = !ctx_->channel().auto_read();
  // From a timer, so that the handler that asks gets no data from inside its own call.
  if (awaits_read_) return timer_.arm({});
  ctx_->read();
}

/// Answers the first `read` with what came along with the handshake.
void Connection::catch_up() {
  awaits_read_ = false;
  process();
  if (input_ended_ || ctx_->is_closing()) return;
  on_read_complete();
  if (ctx_->channel().auto_read()) ctx_->read();
}

void Connection::fail_to_read(const Error& error) {
  if (state_ == State::over) return;
  const Error explained = error.with_context(was_established_ ? "TLS" : "TLS handshake");
  // The alert. The failure to report is this one, also if the peer has gone.
  if (engine_.output_size() > 0 && writer_->can_send()) {
    ctx_->write(engine_.take_output(), [](const Result<void>&) {});
  }
  shut_down(explained, /*ends_input=*/!input_ended_);
}

void Connection::fail(const Error& error) {
  if (state_ != State::over) shut_down(error, /*ends_input=*/false);
}

void Connection::shut_down(const Error& error, bool ends_input) {
  state_ = State::over;
  timer_.cancel();
  engine_.input() = {};
  (void)engine_.take_output();
  ctx_->break_output();
  std::vector<Completion> lost = writer_->stop(error);
  // Before a completion can close the channel, so that this is the reason if no handler takes it.
  ends_input ? end_input(failure(error)) : ctx_->fire_exception_caught(error);
  for (Completion& done : lost) done.finish(failure(error));
  writer_->pass_on_endings();
  if (!ctx_->is_closing()) ctx_->close();
}

void Connection::on_closed() {
  state_ = State::over;
  timer_.cancel();
  engine_.input() = {};
  Error reason = ctx_->channel().close_reason().value_or(Errc::closed_channel);
  std::vector<Completion> lost = writer_->stop(reason);
  if (reason == Errc::aborted) reason = Errc::closed_channel;
  // The last completion speaks for the writes before it.
  bool observed = true;
  for (Completion& done : lost) observed = done.finish(failure(reason));
  if (!observed && !ctx_->has_failed()) ctx_->complete({}, failure(reason));
  writer_->pass_on_endings();
}

void Connection::on_removed() {
  if (!writer_ || in_the_clear_) return;
  const bool in_use = !ctx_->is_closing();
  // First, since a handler may answer the error with a write.
  if (in_use) ctx_->abort();
  on_closed();
  if (!in_use) return;
  ctx_->fire_exception_caught(
      {Errc::illegal_state, "the TLS handler was removed from a channel that was in use"});
}

}  // namespace seine::tls::detail
