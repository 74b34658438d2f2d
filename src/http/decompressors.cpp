#include <string>
#include <type_traits>
#include <utility>

#include "codings.hpp"
#include "seine/base/text.hpp"
#include "seine/buffer/buffer.hpp"
#include "seine/http/decompression.hpp"

namespace seine::http {
namespace {

using compress::Format;

/// After this much output, the loop's other channels get a turn.
constexpr std::size_t output_per_turn = std::size_t{1} << 20;

/// The one coding in `Content-Encoding`. Several would multiply what a byte can expand to.
Result<std::optional<Format>> content_coding(const Headers& headers) {
  std::optional<Format> format;
  for (const std::string_view name : headers.get_list("content-encoding")) {
    if (equals_ignoring_case(name, "identity")) continue;
    if (format) return failure({Errc::unsupported_message, "the body has several content codings"});
    format = detail::format_named(name);
    if (!format) {
      return failure(
          {Errc::unsupported_message, "the content coding " + quote(name) + " is unknown"});
    }
  }
  return format;
}

/// Some peers send `deflate` bare. Its wrapper starts with a method of 8, which in a bare stream
/// would be a stored block with a stray bit in its padding.
bool has_zlib_wrapper(const Bytes& first) { return (first.peek<std::uint8_t>() & 0x0f) == 8; }

Result<Bytes> decompress_all(compress::Decompressor& decompressor, Bytes input) {
  Buffer output;
  Result<Bytes> piece;
  while ((piece = decompressor.decompress(input)) && !piece->empty()) output.write(*piece);
  if (const Result<void> ended = decompressor.check_end(); !ended) return failure(ended.error());
  return output.freeze();
}

}  // namespace

namespace detail {

template <class Head, class Other>
Decompressing<Head, Other>::Decompressing(const DecompressionOptions& options) : limits_(options) {
  const compress::Decompressor checks_its_options({.max_ratio = options.max_ratio});
}

template <class Head, class Other>
void Decompressing<Head, Other>::enter(State state) noexcept {
  state_ = state;
  output_due_ = false;
  decompressor_.reset();
  unread_ = {};
}

/// Says whether the message goes on.
template <class Head, class Other>
bool Decompressing<Head, Other>::begin(Context& ctx, Head& head) {
  const Result<std::optional<Format>> format = format_of(head);
  if (!format) {
    enter(State::dropping);
    burst_consumed_ = true;
    report(ctx, format.error(), /*has_begun=*/false);
    return false;
  }
  enter(*format ? State::decompressing : State::passing);
  if (*format) {
    format_ = **format;
    head.headers.remove("content-encoding").remove("content-length");
  }
  return true;
}

template <class Head, class Other>
void Decompressing<Head, Other>::start(const Bytes& first, bool is_whole) {
  compress::DecompressOptions options{
      .format = format_, .max_output = limits_.max_output, .max_ratio = limits_.max_ratio};
  if (format_ == Format::deflate && !has_zlib_wrapper(first)) options.format = Format::raw_deflate;
  // A download may be as long as it likes, just as one that is not compressed.
  if (std::is_same_v<Head, ResponseHead> && !is_whole && !limits_.max_output) {
    options.max_output = UINT64_MAX;
  }
  decompressor_ = std::make_unique<compress::Decompressor>(options);
}

template <class Head, class Other>
void Decompressing<Head, Other>::channel_read(Context& ctx, Head head) {
  if (!begin(ctx, head)) return;
  burst_emitted_ = true;
  ctx.fire_channel_read(std::move(head));
}

template <class Head, class Other>
void Decompressing<Head, Other>::channel_read(Context& ctx, Bytes data) {
  if (state_ == State::passing) {
    burst_emitted_ = true;
    return ctx.fire_channel_read(std::move(data));
  }
  burst_consumed_ = true;
  if (state_ == State::dropping || data.empty()) return;
  if (!decompressor_) start(data, /*is_whole=*/false);
  unread_.append(std::move(data));
  output_due_ = true;
  run(ctx);
}

template <class Head, class Other>
void Decompressing<Head, Other>::run(Context& ctx) {
  if (std::exchange(running_, true)) return;
  while (output_due_ && !ctx.is_reading_paused()) {
    if (emitted_ >= output_per_turn && !ctx.is_closing()) {
      emitted_ = 0;
      // It ends in a task, which resumes this.
      ctx.pause_reading().reset();
    } else {
      emit_next(ctx);
    }
  }
  running_ = false;
}

template <class Head, class Other>
void Decompressing<Head, Other>::emit_next(Context& ctx) {
  if (ctx.has_failed()) return enter(State::dropping);
  Result<Bytes> piece;
  try {
    piece = decompressor_->decompress(unread_);
  } catch (...) {
    piece = failure(Error::from_current_exception());
  }
  if (!piece) {
    enter(State::dropping);
    report(ctx, piece.error(), /*has_begun=*/true);
  } else if (piece->empty()) {
    output_due_ = false;
    // Lets go of the block that it was read into.
    unread_ = {};
  } else {
    emitted_ += piece->size();
    burst_emitted_ = true;
    ctx.fire_channel_read(std::move(*piece));
  }
}

template <class Head, class Other>
void Decompressing<Head, Other>::channel_read(Context& ctx, End end) {
  // A codec sends no `End` during a pause, so output is due only if the channel is closing. Waiting
  // would never end, since a codec may pause from here on until the message has been answered.
  while (output_due_) emit_next(ctx);
  const Result<void> ended = decompressor_ ? decompressor_->check_end() : Result<void>();
  const bool was_dropped = state_ == State::dropping;
  enter(State::passing);
  if (!ended) report(ctx, ended.error(), /*has_begun=*/true);
  if (!ended || was_dropped) {
    burst_consumed_ = true;
    return;
  }
  burst_emitted_ = true;
  ctx.fire_channel_read(std::move(end));
}

template <class Head, class Other>
void Decompressing<Head, Other>::channel_read(Context& ctx, Whole<Head> message) {
  if (!begin(ctx, message.head)) return enter(State::passing);
  Result<Bytes> body = std::move(message.body);
  if (state_ == State::decompressing && !body->empty()) {
    start(*body, /*is_whole=*/true);
    body = decompress_all(*decompressor_, std::move(*body));
  }
  enter(State::passing);
  if (!body) {
    burst_consumed_ = true;
    return report(ctx, body.error(), /*has_begun=*/false);
  }
  message.body = std::move(*body);
  burst_emitted_ = true;
  ctx.fire_channel_read(std::move(message));
}

template <class Head, class Other>
void Decompressing<Head, Other>::write(Context& ctx, Other head, Completion&& done) {
  prepare(head);
  ctx.write(std::move(head), std::move(done));
}

template <class Head, class Other>
void Decompressing<Head, Other>::write(Context& ctx, Whole<Other> message, Completion&& done) {
  prepare(message.head);
  ctx.write(std::move(message), std::move(done));
}

template <class Head, class Other>
void Decompressing<Head, Other>::channel_read_complete(Context& ctx) {
  // A burst that a pause has cut short is judged when the rest has been decompressed.
  if (!output_due_) {
    const bool starved = std::exchange(burst_consumed_, false) && !burst_emitted_;
    burst_emitted_ = false;
    // Whoever asked for that read is waiting for a message.
    if (starved && !ctx.channel().auto_read()) ctx.read();
  }
  emitted_ = 0;
  ctx.fire_channel_read_complete();
}

template <class Head, class Other>
void Decompressing<Head, Other>::channel_reading_resumed(Context& ctx) {
  // Later handlers hold older input, and would pile up more if they did not get rid of it first.
  ctx.fire_channel_reading_resumed();
  if (!output_due_ || running_ || ctx.is_reading_paused()) return;
  run(ctx);
  channel_read_complete(ctx);
}

template <class Head, class Other>
void Decompressing<Head, Other>::channel_inactive(Context& ctx) {
  if (state_ == State::decompressing) enter(State::dropping);
  ctx.fire_channel_inactive();
}

template <class Head, class Other>
void Decompressing<Head, Other>::handler_removed(Context& ctx) {
  if (state_ != State::decompressing) return;
  enter(State::dropping);
  if (ctx.is_closing()) return;
  ctx.fire_exception_caught({Errc::illegal_state, "a decompressor was removed inside a body"});
}

template class Decompressing<RequestHead, ResponseHead>;
template class Decompressing<ResponseHead, RequestHead>;

}  // namespace detail

void ResponseDecompressor::prepare(RequestHead& head) {
  is_head_ = head.method == "HEAD";
  is_connect_ = head.method == "CONNECT";
  // A range would be one of the compressed bytes, which mean nothing without those before them.
  if (!is_connect_ && !head.headers.contains("accept-encoding") &&
      !head.headers.contains("range")) {
    head.headers.add("Accept-Encoding", detail::known_codings);
  }
}

Result<std::optional<Format>> ResponseDecompressor::format_of(const ResponseHead& head) {
  const int status = head.status;
  const bool has_no_body = is_head_ || status < 200 || status == 204 || status == 304;
  if (has_no_body || status == 206 || (is_connect_ && status < 300)) return std::nullopt;
  return content_coding(head.headers).value_or(std::nullopt);
}

void ResponseDecompressor::report(Context& ctx, const Error& error, bool /*has_begun*/) {
  ctx.fire_exception_caught(error.with_context("the body of the response"));
}

void RequestDecompressor::prepare(ResponseHead& head) {
  is_answered_ |= head.status >= 200 || head.status == 101;
}

Result<std::optional<Format>> RequestDecompressor::format_of(const RequestHead& head) {
  is_answered_ = false;
  if (head.method == "CONNECT") return std::nullopt;
  return content_coding(head.headers);
}

void RequestDecompressor::report(Context& ctx, const Error& error, bool has_begun) {
  if (std::exchange(is_answered_, true)) {
    ctx.break_output();
  } else {
    const bool is_unknown = error == Errc::unsupported_message;
    const int status = is_unknown ? 415 : error == Errc::output_too_large ? 413 : 400;
    Response refusal = status_response(status, error.message());
    if (is_unknown) refusal.head.headers.add("Accept-Encoding", detail::known_codings);
    if (has_begun) refusal.head.headers.add("Connection", "close");
    ctx.write(std::move(refusal));
  }
  if (!has_begun) return;
  ctx.fire_exception_caught(error.with_context("the body of the request"));
  ctx.close();
}

}  // namespace seine::http
