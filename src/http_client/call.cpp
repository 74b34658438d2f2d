#include "call.hpp"

#include <algorithm>
#include <array>

#include "call_handler.hpp"
#include "seine/base/text.hpp"
#include "seine/http/rules.hpp"

namespace seine::http::detail {
namespace {

constexpr int max_attempts = 3;

bool is_idempotent(std::string_view method) {
  constexpr std::array methods{"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"};
  return std::ranges::find(methods, method) != methods.end();
}

/// A response may be kept for long, so it must not hold on to the block that it was read into.
Headers copy_of(const Headers& headers) {
  Headers copy;
  for (const auto [name, value] : headers) copy.add(name, value);
  return copy;
}

CallHandler* handler_of(const Channel& channel) { return channel.pipeline().find<CallHandler>(); }

}  // namespace

Call::Call(std::shared_ptr<ClientCore> client, ClientRequest request, const Url& url, PoolKey key,
           Promise<Response> promise)
    : client_(std::move(client)),
      request_(std::move(request)),
      target_(request_.target.empty() ? Text(url.target()) : request_.target),
      key_(std::move(key)),
      promise_(std::move(promise)) {
  Headers& headers = request_.headers;
  if (!headers.contains("host")) {
    Headers rest = std::exchange(headers, {{"Host", url.authority()}});
    for (const auto [name, value] : rest) headers.add(name, value);
  }
  const std::string& agent = client_->connector->options().user_agent;
  if (!agent.empty() && !headers.contains("user-agent")) headers.add("User-Agent", agent);
  if (headers.contains("content-length") || headers.contains("transfer-encoding")) return;
  if (const auto* file = std::get_if<FileRegion>(&request_.body)) {
    headers.add("Content-Length", std::to_string(file->length()));
  } else if (std::holds_alternative<ChunkedSource>(request_.body)) {
    headers.add("Transfer-Encoding", "chunked");
  }
}

/// One that has failed before it could listen to its future has yet to release the pipe's source.
Call::~Call() {
  if (pipe_) pipe_->close();
}

void Call::drop_pipe(const ClientRequest& request) noexcept {
  if (const auto* const pipe = std::get_if<BodyPipe>(&request.body))
    pipe->state()->close_if_unused();
}

Result<void> Call::join_pipe(const EventLoop& loop) {
  const auto* const pipe = std::get_if<BodyPipe>(&request_.body);
  if (!pipe) return {};
  Result<void> joined = pipe->state()->join(shared_from_this(), loop);
  if (joined) pipe_ = pipe->state();
  if (!joined) drop_pipe(request_);
  // Only the caller's handles count, so that it shows when they have gone.
  request_.body = Bytes();
  return joined;
}

void Call::start(const EventLoop& loop, TimePoint asked_at) try {
  if (promise_.is_done()) return;
  promise_.future().add_listener([self = shared_from_this()](const Result<Response>& /*outcome*/) {
    if (self->deadline_) self->deadline_->cancel();
    if (self->acquiring_) self->acquiring_->cancel();
    if (self->pipe_) self->pipe_->close();
    self->let_go(Fate::abort);
    if (const std::shared_ptr<Origin> origin = std::move(self->origin_)) origin->withdraw(*self);
  });
  const Duration timeout = request_.timeout.value_or(client_->connector->options().timeout);
  if (timeout > Duration::zero()) {
    const auto expire = [call = weak_from_this(), timeout] {
      const Error error = explained(std::make_error_code(std::errc::timed_out), [timeout] {
        return "no whole response in time: option timeout is " + describe(timeout);
      });
      if (const std::shared_ptr<Call> self = call.lock()) self->fail(error);
    };
    deadline_ = loop.schedule(timeout - (loop.now() - asked_at), expire);
  }
  if (const UseHttp2 use = client_->connector->options().use_http2;
      use == UseHttp2::always || (use == UseHttp2::if_offered && !key_.identity.empty())) {
    origin_ = Origin::of(loop, *client_, key_);
  }
  awaits_pipe_ = pipe_ && !frame_piped_body();
  if (!awaits_pipe_) return acquire();
  if (usually_has_body(request_.method) || request_.headers.contains("expect")) {
    send_head_soon(loop);
  }
} catch (const std::bad_alloc&) {
  fail(Error::from_current_exception());
}

/// Says whether the head can go. Many servers refuse even an empty chunked body, or take its last
/// chunk for the next request.
bool Call::frame_piped_body() {
  Headers& headers = request_.headers;
  if (headers.contains("content-length") || headers.contains("transfer-encoding")) return true;
  const std::optional<Headers>& trailers = pipe_->trailers();
  if (pipe_->has_waiting() || (trailers && !trailers->empty())) {
    headers.add("Transfer-Encoding", "chunked");
    return true;
  }
  if (trailers && usually_has_body(request_.method)) headers.add("Content-Length", "0");
  return trailers.has_value();
}

/// The end of an empty body comes in the same read as its head. One that is not empty may wait for
/// the server's answer, so this head waits no longer than that read.
void Call::send_head_soon(const EventLoop& loop) {
  Runnable send = [self = shared_from_this()] { self->begin_chunked_body(); };
  if (!loop.try_execute(send)) begin_chunked_body();
}

void Call::begin_chunked_body() try {
  if (promise_.is_done() || !std::exchange(awaits_pipe_, false)) return;
  request_.headers.add("Transfer-Encoding", "chunked");
  acquire();
} catch (const std::bad_alloc&) {
  fail(Error::from_current_exception());
}

void Call::on_pipe_input() try {
  if (promise_.is_done()) return;
  if (!awaits_pipe_) return write_piped();
  awaits_pipe_ = !frame_piped_body();
  if (!awaits_pipe_) acquire();
} catch (const std::bad_alloc&) {
  fail(Error::from_current_exception());
}

void Call::acquire() try {
  ++attempts_;
  is_sent_ = false;
  if (!origin_) return lease_connection();
  // One that has had to wait once goes first.
  std::shared_ptr(origin_)->serve(shared_from_this(), /*is_urgent=*/attempts_ > 1);
} catch (const std::bad_alloc&) {
  fail(Error::from_current_exception());
}

void Call::lease_connection() try {
  if (Lease lease = client_->pool.try_acquire(key_)) return use(std::move(lease));
  const Future<Lease> acquiring = client_->pool.acquire(key_);
  acquiring_ = acquiring;
  acquiring.add_listener([self = shared_from_this()](const Result<Lease>& /*lease*/) {
    self->use(std::exchange(self->acquiring_, std::nullopt)->result());
  });
} catch (const std::bad_alloc&) {
  fail(Error::from_current_exception());
}

void Call::use(Result<Lease> lease) try {
  if (!lease) return fail(lease.error());
  if (promise_.is_done()) return;
  if (const std::shared_ptr<Origin> origin = origin_; origin && origin->adopt(*lease)) {
    return origin->serve(shared_from_this(), /*is_urgent=*/true);
  }
  lease_ = std::move(*lease);
  is_reused_ = lease_.is_reused();
  CallHandler* const handler = handler_of(lease_.channel());
  if (!handler) return on_connection_error(*lease_.channel().close_reason());
  handler->attach(shared_from_this());
} catch (const std::bad_alloc&) {
  fail(Error::from_current_exception());
}

void Call::use_stream_of(http2::ClientHandler& connection) try {
  if (promise_.is_done()) return;
  is_reused_ = connection.stream_limit().has_value();
  const Result<Channel> stream = connection.open_stream([this](Pipeline& p) {
    if (!std::holds_alternative<Bytes>(request_.body)) p.add_last<HoldWriteFailures>();
    client_->connector->add_call_handlers(p, nullptr);
  });
  if (!stream) return on_connection_error(stream.error());
  stream_ = *stream;
  handler_of(*stream)->attach(shared_from_this());
} catch (const std::bad_alloc&) {
  fail(Error::from_current_exception());
}

Completion Call::outcome_of_write(Context& ctx, bool is_last) {
  return [self = shared_from_this(), &ctx, attempt = attempts_, is_last](const Result<void>& it) {
    if (attempt != self->attempts_) return;
    self->is_sent_ = it && is_last;
    // An exception has dropped it, and whoever catches that tells why.
    if (!it && it.error() == Errc::abandoned) return;
    // Otherwise the connection is about to tell why, or has a response that does.
    if (!it && !ctx.is_closing() && (!self->stream_ || is_refusal(it.error()))) {
      self->fail(it.error());
    }
  };
}

void Call::write_request(Context& ctx) {
  const auto outcome = [&](bool is_last) { return outcome_of_write(ctx, is_last); };
  RequestHead head{.method = request_.method, .target = target_, .headers = request_.headers};
  if (pipe_) {
    pipe_sink_ = &ctx;
    ctx.write(std::move(head), outcome(false));
    return write_piped();
  }
  if (const auto* bytes = std::get_if<Bytes>(&request_.body)) {
    return ctx.write(Request{.head = std::move(head), .body = *bytes}, outcome(true));
  }
  ctx.write(std::move(head), outcome(false));
  if (const auto* file = std::get_if<FileRegion>(&request_.body)) {
    ctx.write(*file, outcome(false));
  } else {
    has_spent_body_ = true;
    ctx.write(std::move(std::get<ChunkedSource>(request_.body)), outcome(false));
  }
  ctx.write(End{}, outcome(true));
}

/// Any write may end the call, or its use of this connection.
void Call::write_piped() {
  if (pipe_sink_ && pipe_->has_waiting()) {
    has_spent_body_ = true;
    Bytes piece = pipe_->take();
    Completion done = outcome_of_write(*pipe_sink_, /*is_last=*/false);
    done.tap([pipe = pipe_, size = piece.size()](const Result<void>&) { pipe->note_sent(size); });
    pipe_sink_->write(std::move(piece), std::move(done));
  }
  if (pipe_sink_ && pipe_->trailers()) {
    Context& ctx = *std::exchange(pipe_sink_, nullptr);
    ctx.write(End{*pipe_->trailers()}, outcome_of_write(ctx, /*is_last=*/true));
  }
}

void Call::on_interim(const ResponseHead& head) {
  if (!promise_.is_done() && request_.on_interim) request_.on_interim(head);
}

void Call::on_head(const ResponseHead& head) {
  if (promise_.is_done()) return;
  has_head_ = true;
  response_.head = {.status = head.status,
                    .headers = copy_of(head.headers),
                    .reason = head.reason.view(),
                    .version = head.version};
  if (request_.on_head) request_.on_head(response_.head);
}

void Call::on_piece(Bytes piece, Context& ctx) {
  if (promise_.is_done()) return;
  if (request_.on_body) return request_.on_body(std::move(piece), ctx.channel());
  Bytes& body = response_.body;
  const std::size_t limit = client_->connector->options().max_body_size;
  if (piece.size() > limit - body.size() ||
      (body.empty() && declared_length(response_.head.headers) > limit)) {
    return fail({Errc::frame_too_long,
                 "the body is too large: option max_body_size is " + std::to_string(limit)});
  }
  body.append(std::move(piece));
}

void Call::on_end(const End& end, bool is_reusable) {
  response_.body.compact();
  response_.trailers = copy_of(end.trailers);
  // First, so that a request that follows from this one can have the connection.
  let_go(!is_sent_ ? Fate::abort : is_reusable ? Fate::reuse : Fate::close);
  promise_.try_set(std::move(response_));
}

bool Call::may_retry(const Error& error) const {
  if (has_head_ || has_spent_body_ || attempts_ >= max_attempts) return false;
  const std::error_code refused = http2::ErrorCode::refused_stream;
  // Any other reset is the server's answer.
  if (error.code().category() == refused.category()) return error.code() == refused;
  const bool has_gone = error == Errc::end_of_stream || error == Errc::truncated_stream ||
                        error == std::errc::connection_reset || error == std::errc::broken_pipe;
  return has_gone && is_reused_ && is_idempotent(request_.method);
}

void Call::on_connection_error(const Error& error) {
  if (promise_.is_done() || !may_retry(error)) return fail(error);
  let_go(Fate::abort);
  acquire();
}

void Call::fail(const Error& error) { promise_.try_set(failure(named(error))); }

Error Call::named(const Error& error) const noexcept try {
  // Not the target, whose query may hold a secret.
  const std::string method(is_token(request_.method) ? request_.method.view() : "request to");
  return error.with_context(method + ' ' + key_.endpoint.to_string());
} catch (const std::bad_alloc&) {
  return error;
}

void Call::let_go(Fate fate) {
  pipe_sink_ = nullptr;
  if (const std::optional<Channel> stream = std::exchange(stream_, std::nullopt)) {
    if (CallHandler* const handler = handler_of(*stream)) handler->detach();
    // That resets it only if it has not ended.
    stream->pipeline().abort();
  }
  if (!lease_) return;
  Lease lease = std::move(lease_);
  if (CallHandler* const handler = handler_of(lease.channel())) handler->detach();
  if (fate == Fate::reuse) return lease.release();
  // A close would first send the rest of the request, and then read the rest of the response.
  if (fate == Fate::abort) lease.channel().pipeline().abort();
  lease.discard();
}

}  // namespace seine::http::detail
