// How a server writes responses.

#include <string>

#include "fields.hpp"
#include "scan.hpp"
#include "seine/http/date.hpp"
#include "seine/http/rules.hpp"
#include "seine/http/server_codec.hpp"
#include "write_head.hpp"

namespace seine::http {
namespace {

using detail::BodyPlan;
using detail::Framing;

/// Dropped bytes never fill the channel, so nothing else would stop a producer that has no end.
constexpr std::size_t max_dropped = std::size_t{1} << 20;

bool is_interim(int status) noexcept { return status < 200 && status != 101; }

/// The status line and the fields of a head.
class HeadStart {
 public:
  explicit HeadStart(const ResponseHead& head) noexcept
      : status_(head.status), reason_(head.reason), fields_(head.headers.to_wire()) {
    if (reason_.empty() && status_ != 200) reason_ = reason_phrase(status_);
  }

  [[nodiscard]] std::size_t size() const noexcept { return reason_.size() + fields_.size(); }

  [[gnu::always_inline]] void operator()(detail::Cursor& out) const noexcept {
    if (status_ == 200 && reason_.empty()) {
      out.put("HTTP/1.1 200 OK\r\n");
    } else {
      out.put("HTTP/1.1 ").put(static_cast<std::uint64_t>(status_));
      out.put(" ").put(reason_).put("\r\n");
    }
    out.put(fields_);
  }

 private:
  int status_;
  std::string_view reason_;
  std::string_view fields_;
};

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
  const HeadStart start(head);
  detail::write_head(ctx, start.size(), start, {}, std::move(done));
}

void ServerCodec::send_continue(Context& ctx) {
  exchange_.continue_due = false;
  note_activity(ctx);
  ctx.write_and_flush(Bytes::from_static("HTTP/1.1 100 Continue\r\n\r\n"));
}

/// Settles the framing and the connection's fate, and writes. It refuses a response only before it
/// has changed anything.
[[gnu::always_inline]] inline void ServerCodec::send(Context& ctx, ResponseHead& head,
                                                     Response* whole, Completion& done) {
  const bool switches = head.status == 101 || (exchange_.is_connect && head.status / 100 == 2);
  const bool has_no_length = switches || head.status == 204;
  const bool has_no_body = has_no_length || head.status == 304 || exchange_.is_head;
  const Bytes* const body = whole && !has_no_body ? &whole->body : nullptr;
  if (has_no_length) remove_framing(head.headers);
  const std::uint32_t known = detail::HeadersAccess::known(head.headers);
  BodyPlan plan;
  if (known != 0) plan = detail::declared_plan(head.headers, body);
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

  const bool says_close =
      (known & detail::connection) != 0 && head.headers.has_token("connection", "close");
  // A client that has had no 100 may or may not send the body, and one whose CONNECT is refused may
  // have sent the tunnel's first bytes. Neither can be told from a request.
  exchange_.abandons_request =
      !switches && (says_close || exchange_.continue_due || exchange_.is_connect);
  exchange_.ends_at_close = plan.framing == Framing::until_close;
  exchange_.closes |= exchange_.abandons_request || exchange_.ends_at_close;
  exchange_.switches = switches;
  exchange_.continue_due = false;
  const bool adds_connection = !switches && !says_close && (exchange_.closes || exchange_.is_old);
  if (adds_connection) head.headers.remove("connection");

  const HeadStart start(head);
  const bool adds_date = options_.add_date && (known & detail::date) == 0;
  const std::string_view date = adds_date ? current_date() : "";
  const auto put = [&](detail::Cursor& out) __attribute__((always_inline)) {
    // Only now that there is memory for the head. Otherwise a 500 can still take its place.
    reply_ = whole ? Reply::sending : Reply::in_body;
    start(out);
    if (adds_date) out.put("Date: ").put(date).put("\r\n");
    if (adds_framing) detail::declare(out, plan);
    if (adds_connection) {
      out.put(exchange_.closes ? "Connection: close\r\n" : "Connection: keep-alive\r\n");
    }
  };
  const BodyPlan sent{.framing = has_no_body ? Framing::dropped : plan.framing,
                      .length = plan.length};
  writer_.begin(ctx, start.size(), put, sent, whole, done);
}

void ServerCodec::write(Context& ctx, Response&& response, Completion&& done) {
  const bool is_usual =
      reply_ == Reply::awaited && response.head.status == 200 && response.head.reason.empty();
  if (!is_usual) require_awaited(ctx, response.head);
  if (is_interim(response.head.status)) return write_interim(ctx, response.head, done);
  if (!response.trailers.empty()) check_trailers(response.trailers);
  if (exchange_.continue_due && response.head.status == 101) send_continue(ctx);
  send(ctx, response.head, &response, done);
  end_response(ctx);
}

void ServerCodec::write(Context& ctx, ResponseHead head, Completion&& done) {
  require_awaited(ctx, head);
  if (is_interim(head.status)) return write_interim(ctx, head, done);
  // A success that begins this early is going to use the body.
  if (exchange_.continue_due && head.status < 300) send_continue(ctx);
  dropped_ = 0;
  send(ctx, head, nullptr, done);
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
    if (!reader_.is_at_end()) advance(ctx);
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
