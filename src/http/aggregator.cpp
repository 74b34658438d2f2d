#include "seine/http/aggregator.hpp"

#include <string>
#include <type_traits>

#include "fields.hpp"

namespace seine::http {

template <class Head>
constexpr bool is_request = std::is_same_v<Head, RequestHead>;

template <class Head>
void Aggregator<Head>::channel_read(Context& ctx, Head head) {
  head_ = std::move(head);
  body_ = {};
  phase_ = Phase::joining;
  // A reply to HEAD declares a body that never comes, so a response is judged at its first piece.
  if (is_request<Head> && detail::declares_more_than(head_.headers, max_body_size_)) refuse(ctx);
}

template <class Head>
void Aggregator<Head>::channel_read(Context& ctx, Bytes piece) {
  if (phase_ == Phase::outside) return ctx.fire_channel_read(std::move(piece));
  if (phase_ == Phase::dropping) return;
  if (piece.size() > max_body_size_ - body_.size() ||
      (body_.empty() && detail::declares_more_than(head_.headers, max_body_size_))) {
    return refuse(ctx);
  }
  body_.append(std::move(piece));
}

template <class Head>
void Aggregator<Head>::channel_read(Context& ctx, End end) {
  const Phase phase = std::exchange(phase_, Phase::outside);
  if (phase == Phase::outside) return ctx.fire_channel_read(std::move(end));
  if (phase == Phase::dropping) return;
  ctx.fire_channel_read(Whole<Head>{
      .head = std::move(head_), .body = std::move(body_), .trailers = std::move(end.trailers)});
}

template <class Head>
void Aggregator<Head>::channel_read_complete(Context& ctx) {
  // Whoever asked for that read is waiting for a whole message.
  if (phase_ != Phase::outside && !ctx.channel().auto_read()) ctx.read();
  ctx.fire_channel_read_complete();
}

template <class Head>
void Aggregator<Head>::handler_removed(Context& ctx) {
  if (phase_ != Phase::joining || ctx.is_closing()) return;
  ctx.fire_channel_read(std::move(head_));
  if (!body_.empty()) ctx.fire_channel_read(std::move(body_));
}

template <class Head>
void Aggregator<Head>::refuse(Context& ctx) {
  phase_ = Phase::dropping;
  body_ = {};
  const Error error(
      Errc::frame_too_long,
      "the body is too large: the aggregator's max_body_size is " + std::to_string(max_body_size_));
  if constexpr (is_request<Head>) {
    Response refusal = status_response(413, error.message());
    refusal.head.headers.add("Connection", "close");
    ctx.write(std::move(refusal));
  }
  ctx.fire_exception_caught(
      error.with_context(is_request<Head> ? "HTTP request" : "HTTP response"));
}

template class Aggregator<RequestHead>;
template class Aggregator<ResponseHead>;

}  // namespace seine::http
