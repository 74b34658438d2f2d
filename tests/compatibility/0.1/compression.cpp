// Compressing and decompressing, with a channel and without.

#include <string>
#include <type_traits>

#include <seine/compress.hpp>
#include <seine/testing.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using compress::Flush;
using compress::Format;

static_assert(std::is_same_v<compress::CompressHandler::Options, compress::CompressOptions>);
static_assert(std::is_same_v<compress::DecompressHandler::Options, compress::DecompressOptions>);
static_assert(std::is_class_v<compress::CompressHandler::Emits>);
static_assert(std::is_class_v<compress::DecompressHandler::Emits>);

Bytes pack(compress::Compressor& compressor, Bytes input, Flush flush) {
  Bytes packed;
  for (Bytes piece; !(piece = compressor.compress(input, flush)).empty();) packed.append(piece);
  return packed;
}

Result<Bytes> unpack(compress::Decompressor& decompressor, Bytes input) {
  Bytes plain;
  for (;;) {
    const Result<Bytes> piece = decompressor.decompress(input);
    if (!piece) return failure(piece.error());
    if (piece->empty()) return plain;
    plain.append(*piece);
  }
}

void check_streams(Format format, const Bytes& text) {
  compress::Compressor compressor(
      {.format = format, .level = 3, .window_bits = 15, .max_piece = 256});
  compress::Decompressor decompressor({.format = format,
                                       .max_output = text.size(),
                                       .max_ratio = 1000,
                                       .check_ratio_above = 1 << 20,
                                       .max_window_bits = 15,
                                       .max_piece = 256,
                                       .stop_at_end = false,
                                       .allow_truncation = false});
  Bytes first = pack(compressor, text, Flush::none);
  first.append(pack(compressor, {}, Flush::sync));
  check(first.size() < text.size() && unpack(decompressor, first) == text);
  check(fails_with(Errc::truncated_frame, decompressor.check_end()));

  decompressor.reset_limits();
  check(unpack(decompressor, pack(compressor, text, Flush::finish)) == text);
  check(decompressor.is_finished() && decompressor.check_end());

  compressor.reset();
  decompressor.reset();
  Bytes more = text;
  more.append(text);
  const Bytes too_much = pack(compressor, more, Flush::finish);
  check(fails_with(Errc::output_too_large, unpack(decompressor, too_much)));
}

void check_handlers(const Bytes& text) {
  EmbeddedChannel test([](Pipeline& p) {
    p.add_last<compress::CompressHandler>();
    p.add_last<compress::DecompressHandler>();
  });
  test.write_outbound(text);
  test.write_inbound(test.read_outbound_bytes());
  Bytes read;
  while (const auto piece = test.read_inbound<Bytes>()) read.append(*piece);
  check(read == text);
}

void check_all() {
  const Bytes text = Bytes::copy_of(std::string(2000, 'x'));
  for (const Format format :
       {Format::gzip, Format::deflate, Format::raw_deflate, Format::zstd, Format::brotli}) {
    check_streams(format, text);
  }
  check(compress::to_string(Format::brotli) == "brotli");
  check_handlers(text);
}

}  // namespace

int main() { check_all(); }
