// How a server writes responses.

#include <array>
#include <string>

#include "fields.hpp"
#include "scan.hpp"
#include "seine/http/date.hpp"
#include "seine/http/rules.hpp"
#include "seine/http/server_codec.hpp"

namespace seine::http {
namespace {

using detail::BodyPlan;
using detail::Framing;

/// Dropped bytes never fill the channel, so nothing else would stop a producer that has no end.
constexpr std::size_t max_dropped = std::size_t{1} << 20;

bool is_interim(int status) noexcept { return status < 200 && status != 101; }

/// The status line and the fields.
Buffer begin_head(const ResponseHead& head, const Bytes* whole) {
  const std::string_view reason =
      head.reason.empty() ? reason_phrase(head.status) : head.reason.view();
  const auto digit = [&](int place) { return static_cast<char>('0' + (head.status / place % 10)); };
  const std::array status{digit(100), digit(10), digit(1), ' '};
  Buffer out = detail::head_buffer(reason.size(), head.headers, whole);
  out.write("HTTP/1.1 ").write(std::string_view(status.data(), status.size()));
  out.write(reason).write("\r\n").write(head.headers.to_wire());
  return out;
}

void remove_framing(Headers& headers) {
  headers.remove("content-length").remove("transfer-encoding");
}

}  // namespace

void ServerCodec::require_awaited(const Context& ctx, const ResponseHead& head) const {
  if (reply_ != Reply::awaited) {
    if (finished_ || ctx.is_closing()) Error(Errc::closed_channel).raise();
    Error(Errc::illegal_state, reply_ == Reply::in_body
                                   ? "a response was written before the End of the last one"
                                   : "a response was written, but no request waits for one")
        .raise();
  }
  if (head.status < 100 || head.status > 999) {
    Error(Errc::invalid_argument, std::to_string(head.status) + " is no HTTP status").raise();
  }
  if (!head.reason.empty() && detail::find_control(head.reason) < head.reason.size()) {
    Error(Errc::invalid_argument, "the reason phrase has a control character").raise();
  }
  if (head.status == 101 && !exchange_.may_upgrade) {
    Error(Errc::illegal_state, "a 101 was written, but the request has no Upgrade").raise();
  }
}

void ServerCodec::write_interim(Context& ctx, ResponseHead& head, Completion& done) {
  if (head.status == 100 && std::exchange(exchange_.continue_due, false)) note_activity(ctx);
  // HTTP/1.0 has none.
  if (exchange_.is_old) return ctx.write(Bytes(), std::move(done));
  remove_framing(head.headers);
  ctx.write(begin_head(head, nullptr).write("\r\n").freeze(), std::move(done));
}

void ServerCodec::send_continue(Context& ctx) {
  exchange_.continue_due = false;
  note_activity(ctx);
  ctx.write_and_flush(Bytes::from_static("HTTP/1.1 100 Continue\r\n\r\n"));
}

/// Settles the framing and the connection's fate. It throws only before it has changed anything.
Buffer ServerCodec::encode_head(ResponseHead& head, const Response* whole, BodyPlan& plan) {
  const bool switches = head.status == 101 || (exchange_.is_connect && head.status / 100 == 2);
  const bool has_no_length = switches || head.status == 204;
  const bool has_no_body = has_no_length || head.status == 304 || exchange_.is_head;
  const Bytes* const body = whole && !has_no_body ? &whole->body : nullptr;
  if (has_no_length) remove_framing(head.headers);
  plan = detail::declared_plan(head.headers, body);
  if (exchange_.is_old && plan.framing == Framing::chunked) {
    remove_framing(head.headers);
    plan = {};
  }

  const bool adds_framing =
      plan.framing == Framing::unstated && !has_no_length && head.status != 304;
  if (adds_framing) {
    if (whole && (whole->trailers.empty() || exchange_.is_old)) {
      // A handler that knows of HEAD leaves the body out, whatever its length would be.
      if (!exchange_.is_head || !whole->body.empty()) plan = {Framing::sized, whole->body.size()};
    } else if (!exchange_.is_head) {
      plan.framing = exchange_.is_old ? Framing::until_close : Framing::chunked;
    }
  }

  const std::uint32_t known = detail::HeadersAccess::known(head.headers);
  const bool says_close =
      (known & detail::connection) != 0 && head.headers.has_token("connection", "close");
  // A client that has had no 100 may or may not send the body, and one whose CONNECT is refused may
  // have sent the tunnel's first bytes. Neither can be told from a request.
  exchange_.abandons_request =
      !switches && (says_close || exchange_.continue_due || exchange_.is_connect);
  exchange_.closes |= exchange_.abandons_request || plan.framing == Framing::until_close;
  exchange_.switches = switches;
  exchange_.continue_due = false;
  const bool adds_connection = !switches && !says_close && (exchange_.closes || exchange_.is_old);
  if (adds_connection) head.headers.remove("connection");

  Buffer out = begin_head(head, body);
  if (options_.add_date && (known & detail::date) == 0) {
    out.write("Date: ").write(current_date()).write("\r\n");
  }
  if (adds_framing) detail::declare(out, plan);
  if (has_no_body) plan = {.framing = Framing::dropped};
  if (adds_connection) {
    out.write(exchange_.closes ? "Connection: close\r\n" : "Connection: keep-alive\r\n");
  }
  out.write("\r\n");
  return out;
}

void ServerCodec::write(Context& ctx, Response response, Completion&& done) {
  require_awaited(ctx, response.head);
  if (is_interim(response.head.status)) return write_interim(ctx, response.head, done);
  if (!response.trailers.empty()) check_trailers(response.trailers);
  if (exchange_.continue_due && response.head.status == 101) send_continue(ctx);
  BodyPlan plan;
  Buffer head = encode_head(response.head, &response, plan);
  reply_ = Reply::sending;
  writer_.write_whole(ctx, std::move(head), plan, std::move(response.body), response.trailers,
                      done);
  end_response(ctx);
}

void ServerCodec::write(Context& ctx, ResponseHead head, Completion&& done) {
  require_awaited(ctx, head);
  if (is_interim(head.status)) return write_interim(ctx, head, done);
  // A success that begins this early is going to use the body.
  if (exchange_.continue_due && head.status < 300) send_continue(ctx);
  BodyPlan plan;
  Buffer encoded = encode_head(head, nullptr, plan);
  reply_ = Reply::in_body;
  dropped_ = 0;
  writer_.begin(ctx, std::move(encoded), plan, done);
  if (writer_.is_dropping()) note_activity(ctx);
}

void ServerCodec::require_body(const Context& ctx) const {
  if (finished_ || ctx.is_closing()) Error(Errc::closed_channel).raise();
  if (reply_ == Reply::in_body) return;
  Error(Errc::illegal_state, "a body or an End was written without a ResponseHead before it")
      .raise();
}

template <class Piece>
void ServerCodec::write_piece(Context& ctx, Piece piece, Completion& done) {
  if (exchange_.switches) return ctx.write(std::move(piece), std::move(done));
  require_body(ctx);
  if (const Result<void> written = writer_.write(ctx, std::move(piece), done); !written) {
    detail::fail_body(ctx, done, written.error());
  }
}

void ServerCodec::write(Context& ctx, Bytes piece, Completion&& done) {
  if (writer_.is_dropping() && !exchange_.switches) dropped_ += piece.size();
  write_piece(ctx, std::move(piece), done);
  if (dropped_ > max_dropped) finish(ctx);
}

void ServerCodec::write(Context& ctx, FileRegion piece, Completion&& done) {
  exchange_.sent_file = true;
  write_piece(ctx, std::move(piece), done);
}

void ServerCodec::write(Context& ctx, End end, Completion&& done) {
  require_body(ctx);
  if (const Result<void> ended = writer_.end(ctx, end.trailers, done); !ended) {
    return detail::fail_body(ctx, done, ended.error());
  }
  end_response(ctx);
}

void ServerCodec::end_response(Context& ctx) {
  const auto go_on = [this, &ctx] {
    reply_ = Reply::none;
    // Within a burst, its end reads the clock once for all its requests.
    if (!progressed_) note_activity(ctx);
    advance(ctx);
  };
  if (exchange_.switches || finished_ || (ctx.is_writable() && !exchange_.sent_file)) {
    return go_on();
  }
  // So a peer that does not read has one response in memory and one file open, and `close_timeout`
  // does not cut a long download short.
  reply_ = Reply::sending;
  ctx.write(Bytes(),
            [go_on, &ctx](const Result<void>& sent) { sent ? go_on() : detail::end_broken(ctx); });
}

}  // namespace seine::http
