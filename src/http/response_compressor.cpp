// A write from here can run any handler, which may bring the next request and its response. So each
// step settles the state before it writes.

#include <string>
#include <utility>

#include "ascii.hpp"
#include "codings.hpp"
#include "seine/channel/pipeline.hpp"
#include "seine/handler/chunked_write.hpp"
#include "seine/http/compression.hpp"
#include "seine/http/detail/wire.hpp"

namespace seine::http {
namespace {

using compress::Compressor;
using compress::Flush;
using detail::end_broken;

Bytes compress_all(Compressor& compressor, Bytes input, Flush flush) {
  Bytes output;
  for (Bytes piece; !(piece = compressor.compress(input, flush)).empty();) {
    output.append(std::move(piece));
  }
  return output;
}

std::optional<std::uint64_t> declared_size(const Headers& headers) noexcept {
  return detail::parse_saturating(headers.get("content-length").value_or(""));
}

bool may_transform(const ResponseHead& head) noexcept {
  const Headers& headers = head.headers;
  if (head.status < 200 || (head.status >= 204 && head.status <= 206) || head.status == 304) {
    return false;
  }
  // Each of these speaks of the bytes as they are.
  for (const std::string_view name : {"content-encoding", "content-range", "content-digest",
                                      "repr-digest", "digest", "content-md5"}) {
    if (headers.contains(name)) return false;
  }
  return !headers.has_token("cache-control", "no-transform");
}

void mark_compressed(Headers& headers, compress::Format format) {
  headers.remove("content-length").remove("accept-ranges");
  headers.add("Content-Encoding", detail::coding_name(format));
  if (const auto etag = headers.get("etag"); etag && !etag->starts_with("W/")) {
    headers.set("ETag", "W/" + std::string(*etag));
  }
}

void add_vary(Headers& headers) {
  if (headers.has_token("vary", "accept-encoding") || headers.has_token("vary", "*")) return;
  headers.add("Vary", "Accept-Encoding");
}

/// A cache renews its copy only by a 304 that has the copy's own tag.
void confirm_weak_tag(Headers& headers, std::string_view held) {
  const std::optional<std::string_view> etag = headers.get("etag");
  if (!etag) return;
  const std::string weak = "W/" + std::string(*etag);
  if (held.contains(weak)) add_vary(headers.set("ETag", weak));
}

/// A channel may outlive a write that fails, but the peer could not decompress what followed it.
template <class T>
void write_part(Context& ctx, T part, Completion done) {
  done.tap([&ctx](const Result<void>& outcome) {
    if (!outcome) end_broken(ctx);
  });
  ctx.write(std::move(part), std::move(done));
}

}  // namespace

ResponseCompressor::ResponseCompressor(CompressionOptions options) : options_(std::move(options)) {
  if (!options_.type_filter) Error(Errc::invalid_option, "option type_filter is empty").raise();
  for (const compress::CompressOptions& format : options_.formats) {
    const Compressor checks_its_options(format);
    if (detail::coding_name(format.format).empty()) {
      Error(Errc::invalid_option, "option formats has raw deflate, which HTTP lacks").raise();
    }
    if (format.format == compress::Format::zstd && format.window_bits > 23) {
      Error(Errc::invalid_option, "option window_bits must be at most 23 for zstd in HTTP").raise();
    }
  }
}

void ResponseCompressor::note_request(const RequestHead& head) {
  format_ = detail::choose_coding(head.headers, options_.formats);
  held_tags_ = head.headers.get("if-none-match").value_or("");
  is_head_ = head.method == "HEAD";
  is_connect_ = head.method == "CONNECT";
}

void ResponseCompressor::channel_read(Context& ctx, RequestHead head) {
  note_request(head);
  ctx.fire_channel_read(std::move(head));
}

void ResponseCompressor::channel_read(Context& ctx, Request request) {
  note_request(request.head);
  ctx.fire_channel_read(std::move(request));
}

/// Says whether to compress. Caches need `Vary` also on what another client would get compressed.
bool ResponseCompressor::negotiate(ResponseHead& head, std::optional<std::uint64_t> size) const {
  Headers& headers = head.headers;
  if (head.status == 304) confirm_weak_tag(headers, held_tags_);
  if ((size && (*size < options_.min_size || *size == 0)) || is_connect_ || !may_transform(head) ||
      !options_.type_filter(headers.get("content-type").value_or(""))) {
    return false;
  }
  add_vary(headers);
  return format_ != nullptr;
}

void ResponseCompressor::write(Context& ctx, Response response, Completion&& done) {
  const bool has_no_body = is_head_ && response.body.empty();
  const std::uint64_t size =
      has_no_body ? declared_size(response.head.headers).value_or(0) : response.body.size();
  if (!negotiate(response.head, size)) return ctx.write(std::move(response), std::move(done));
  if (has_no_body) {
    // Whole, it would be given a length of zero.
    mark_compressed(response.head.headers, format_->format);
    ctx.write(std::move(response.head), done.split());
    return ctx.write(End{}, std::move(done));
  }
  Compressor compressor(*format_);
  if (Bytes body = compress_all(compressor, response.body, Flush::finish); body.size() < size) {
    mark_compressed(response.head.headers, format_->format);
    response.body = std::move(body);
  }
  ctx.write(std::move(response), std::move(done));
}

void ResponseCompressor::write(Context& ctx, ResponseHead head, Completion&& done) {
  // A head inside a body is the codec's to refuse, and must not restart the stream.
  if (!compressor_ && negotiate(head, declared_size(head.headers))) {
    mark_compressed(head.headers, format_->format);
    if (!is_head_) {
      compressor_ = std::make_shared<Compressor>(*format_);
      return write_part(ctx, std::move(head), std::move(done));
    }
  }
  ctx.write(std::move(head), std::move(done));
}

void ResponseCompressor::write(Context& ctx, Bytes data, Completion&& done) {
  if (!compressor_) return ctx.write(std::move(data), std::move(done));
  if (ctx.is_closing()) return ctx.complete(std::move(done), failure(Errc::closed_channel));
  // What the compressor swallows counts as held, or a producer might never have to stop.
  if (const Result<void> room = ctx.set_held_bytes(unflushed_ + waiting_ + data.size()); !room) {
    return ctx.complete(std::move(done), room);
  }
  if (is_behind_file_) return write_later(ctx, std::move(data), Flush::sync, std::move(done));

  // A completion speaks of bytes that the peer can restore.
  const Flush flush = done ? Flush::sync : Flush::none;
  unflushed_ = done ? 0 : unflushed_ + data.size();
  Bytes output = compress_all(*compressor_, std::move(data), flush);
  count_held(ctx);
  if (done || !output.empty()) write_part(ctx, std::move(output), std::move(done));
}

void ResponseCompressor::write(Context& ctx, FileRegion region, Completion&& done) {
  if (!compressor_) return ctx.write(std::move(region), std::move(done));
  if (!has_chunked_writer_) {
    ctx.pipeline().add_before<ChunkedWriteHandler>(ctx,
                                                   ChunkedWriteOptions{.copy_file_regions = false});
    has_chunked_writer_ = true;
  }
  is_behind_file_ = true;
  // The first chunk flushes what went before.
  unflushed_ = 0;
  count_held(ctx);
  ChunkedSource source([compressor = compressor_,
                        rest = std::move(region)](std::size_t size) mutable -> Result<Chunk> {
    Result<Bytes> data = rest.read(size);
    if (!data) return failure(data.error());
    Bytes output = compress_all(*compressor, std::move(*data), Flush::sync);
    return rest.length() == 0 ? Chunk::last(std::move(output)) : Chunk(std::move(output));
  });
  write_part(ctx, std::move(source), std::move(done));
}

void ResponseCompressor::write(Context& ctx, End end, Completion&& done) {
  if (!compressor_) return ctx.write(std::move(end), std::move(done));
  if (std::exchange(is_behind_file_, false)) {
    write_later(ctx, {}, Flush::finish, done.split());
    compressor_.reset();
  } else {
    Bytes output = compress_all(*std::exchange(compressor_, {}), {}, Flush::finish);
    unflushed_ = 0;
    count_held(ctx);
    write_part(ctx, std::move(output), done.split());
  }
  ctx.write(std::move(end), std::move(done));
}

/// Has `data` compressed when its turn comes in the chunked writer.
void ResponseCompressor::write_later(Context& ctx, Bytes data, Flush flush, Completion done) {
  data.compact();
  waiting_ += data.size();
  done.tap([this, &ctx, size = data.size()](const Result<void>&) {
    waiting_ -= size;
    count_held(ctx);
  });
  ChunkedSource source([compressor = compressor_, data = std::move(data), flush](std::size_t) {
    return Result<Chunk>(Chunk::last(compress_all(*compressor, data, flush)));
  });
  write_part(ctx, std::move(source), std::move(done));
}

/// For a count that has not grown, which cannot fail.
void ResponseCompressor::count_held(Context& ctx) const {
  (void)ctx.set_held_bytes(unflushed_ + waiting_);
}

void ResponseCompressor::flush(Context& ctx) {
  while (std::exchange(unflushed_, 0) > 0) {
    Bytes output = compress_all(*compressor_, {}, Flush::sync);
    count_held(ctx);
    write_part(ctx, std::move(output), {});
  }
  ctx.flush();
}

void ResponseCompressor::handler_removed(Context& ctx) {
  // The rest of the body would go out plain.
  if (compressor_) end_broken(ctx);
}

}  // namespace seine::http
