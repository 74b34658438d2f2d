#include "seine/http/client_codec.hpp"

#include <string>

#include "bad_message.hpp"
#include "fields.hpp"
#include "seine/channel/pipeline.hpp"
#include "seine/http/rules.hpp"
#include "write_head.hpp"

namespace seine::http {
namespace {

using detail::BodyPlan;
using detail::Framing;

}  // namespace

ClientCodec::ClientCodec(const ClientCodecOptions& options)
    : reader_(options.limits),
      max_pipelined_(options.max_pipelined),
      max_interim_(options.max_interim) {
  if (max_pipelined_ == 0) {
    Error(Errc::invalid_option, "option max_pipelined must be at least 1").raise();
  }
}

bool ClientCodec::is_reusable() const noexcept {
  return sent_.empty() && !writer_.is_in_body() && !closes_ && !has_excess_ && !switches_;
}

void ClientCodec::decode(Context& ctx, Bytes& input) try {
  if (finished_) return input.skip(input.size());
  if (reader_.is_in_body()) return decode_body(ctx, input);
  if (switches_) return ctx.pipeline().remove(ctx);
  decode_head(ctx, input);
} catch (const detail::BadMessage& bad) {
  input.skip(input.size());
  fail(ctx, bad.error);
}

void ClientCodec::decode_head(Context& ctx, Bytes& input) {
  // What came before a request was written is no answer to it.
  if (sent_.empty() || has_excess_) {
    reader_.skip_empty_lines(input);
    has_excess_ = !input.empty();
    if (!has_excess_ || input == "\r") return;
    detail::malformed("bytes came that no request asked for");
  }
  std::optional<ResponseHead> head = reader_.read_response(input);
  if (!head) return;
  Sent& request = sent_.front();
  const int status = head->status;
  if (status < 200 && status != 101) {
    if (++interim_count_ > max_interim_) {
      detail::too_large(400, "too many interim responses", "max_interim", max_interim_);
    }
    return ctx.fire_user_event_triggered(InterimResponse{std::move(*head)});
  }
  if (status == 101 && !request.may_upgrade) detail::malformed("a 101 came without an Upgrade");
  interim_count_ = 0;
  switches_ = status == 101 || (request.is_connect && status < 300);
  reader_.begin_response_body(!switches_ && !request.is_head && status != 204 && status != 304);
  request.closes = !switches_ && (request.closes || reader_.facts().closes());
  closes_ |= request.closes || reader_.ends_at_close();
  if (reader_.is_at_end()) decode_again();
  emit(ctx, std::move(*head));
}

void ClientCodec::decode_body(Context& ctx, Bytes& input) {
  if (Bytes piece = reader_.read_body(input); !piece.empty()) {
    if (reader_.is_at_end()) decode_again();
    return emit(ctx, std::move(piece));
  }
  if (!reader_.is_at_end()) return;
  const bool closes = sent_.front().closes;
  sent_.erase(sent_.begin());
  has_excess_ = sent_.empty() && !input.empty();
  if (switches_) decode_again();
  reader_.expect_head();
  emit(ctx, reader_.take_end());
  if (!closes) return;
  if (!sent_.empty()) {
    return fail(ctx, {Errc::end_of_stream, "the server closes with requests unanswered"});
  }
  finished_ = true;
  ctx.close();
}

void ClientCodec::decode_last(Context& ctx, Bytes& input) {
  closes_ = true;
  if (finished_ || ctx.was_closed_by_this_side()) return;
  if (reader_.ends_at_close() && ctx.has_peer_finished()) {
    sent_.erase(sent_.begin());
    reader_.expect_head();
    emit(ctx, reader_.take_end());
  }
  if (sent_.empty()) {
    // Then the channel does not close by itself, but only a tunnel has a use for it.
    if (!switches_ && ctx.channel().options().allow_half_closure) ctx.close();
    return;
  }
  if (reader_.is_in_body() || !input.empty()) {
    return fail(ctx, {Errc::truncated_frame, "the connection ended before the response did"});
  }
  fail(ctx, {Errc::end_of_stream, "the server closed the connection without a response"});
}

void ClientCodec::fail(Context& ctx, const Error& error) {
  finished_ = closes_ = true;
  ctx.fire_exception_caught(error.with_context("HTTP response"));
  ctx.close();
}

void ClientCodec::finish_output(Context& ctx) {
  if (writer_.is_in_body()) ctx.break_output();
}

void ClientCodec::require_room(const Context& ctx) const {
  if (closes_ || ctx.is_closing()) Error(Errc::closed_channel).raise();
  if (writer_.is_in_body()) {
    Error(Errc::illegal_state, "a request was written before the End of the last one").raise();
  }
  if (switches_ || (!sent_.empty() && (sent_.back().may_upgrade || sent_.back().is_connect))) {
    Error(Errc::illegal_state,
          "no request may follow an Upgrade or a CONNECT unless that is refused")
        .raise();
  }
  if (sent_.size() >= max_pipelined_) {
    Error(Errc::rejected, "too many requests wait for a response: option max_pipelined is " +
                              std::to_string(max_pipelined_))
        .raise();
  }
}

/// It throws only before it has changed anything.
void ClientCodec::send(Context& ctx, const RequestHead& head, Request* whole, Completion& done) {
  check_request(head);
  const Bytes* const body = whole ? &whole->body : nullptr;
  BodyPlan plan = detail::declared_plan(head.headers, body);
  BodyPlan added;
  if (plan.framing == Framing::unstated) {
    if (whole ? !whole->trailers.empty() : usually_has_body(head.method)) {
      added.framing = Framing::chunked;
    } else if (whole && (!body->empty() || usually_has_body(head.method))) {
      added = {.framing = Framing::sized, .length = body->size()};
    }
    plan = added.framing == Framing::unstated ? BodyPlan{.framing = Framing::sized} : added;
  }

  closes_ = head.headers.has_token("connection", "close");
  sent_.push_back({.is_head = head.method == "HEAD",
                   .is_connect = head.method == "CONNECT",
                   .may_upgrade = head.headers.contains("upgrade"),
                   .closes = closes_});
  const std::string_view fields = head.headers.to_wire();
  const auto put = [&](detail::Cursor& out) {
    out.put(head.method.view()).put(" ").put(head.target.view()).put(" HTTP/1.1\r\n");
    detail::declare(out.put(fields), added);
  };
  writer_.begin(ctx, head.method.size() + head.target.size() + fields.size(), put, plan, whole,
                done);
}

void ClientCodec::write(Context& ctx, Request request, Completion&& done) {
  require_room(ctx);
  check_trailers(request.trailers);
  send(ctx, request.head, &request, done);
}

void ClientCodec::write(Context& ctx, RequestHead head, Completion&& done) {
  require_room(ctx);
  send(ctx, head, nullptr, done);
}

void ClientCodec::require_body(const Context& ctx) const {
  if (ctx.is_closing()) Error(Errc::closed_channel).raise();
  if (writer_.is_in_body()) return;
  Error(Errc::illegal_state, "a body or an End was written without a RequestHead before it")
      .raise();
}

template <class Piece>
void ClientCodec::write_piece(Context& ctx, Piece piece, Completion& done) {
  if (switches_ && !writer_.is_in_body()) return ctx.write(std::move(piece), std::move(done));
  require_body(ctx);
  if (const Result<void> written = writer_.write(ctx, std::move(piece), done); !written) {
    detail::fail_body(ctx, done, written.error());
  }
}

void ClientCodec::write(Context& ctx, Bytes piece, Completion&& done) {
  write_piece(ctx, std::move(piece), done);
}

void ClientCodec::write(Context& ctx, FileRegion piece, Completion&& done) {
  write_piece(ctx, std::move(piece), done);
}

void ClientCodec::write(Context& ctx, End end, Completion&& done) {
  require_body(ctx);
  if (const Result<void> ended = writer_.end(ctx, end.trailers, done); !ended) {
    detail::fail_body(ctx, done, ended.error());
  }
}

}  // namespace seine::http
