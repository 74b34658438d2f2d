#include "compress/reference.hpp"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <brotli/encode.h>
#include <zlib.h>
#include <zstd.h>

#include <memory>
#include <random>
#include <stdexcept>

namespace seine::test {
namespace {

int zlib_bits(Format format) {
  if (format == Format::raw_deflate) return -15;
  return format == Format::gzip ? 31 : 15;
}

const std::uint8_t* data_of(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

/// Zlib has one-shot calls for only one of its three formats.
bool run_zlib(int (*function)(z_streamp, int), z_stream& stream, std::string_view input,
              std::uint8_t* output, std::size_t& size) {
  stream.next_in = data_of(input);
  stream.avail_in = static_cast<uInt>(input.size());
  stream.next_out = output;
  stream.avail_out = static_cast<uInt>(size);
  const int status = function(&stream, Z_FINISH);
  size = stream.total_out;
  return status == Z_STREAM_END && stream.avail_in == 0;
}

}  // namespace

std::string pack(Format format, std::string_view text) {
  std::size_t size = text.size() + text.size() / 8 + 128;
  std::string stream(size, '\0');
  auto* const output = reinterpret_cast<std::uint8_t*>(stream.data());
  bool ok = false;
  if (format == Format::zstd) {
    size = ZSTD_compress(output, size, text.data(), text.size(), 3);
    ok = !ZSTD_isError(size);
  } else if (format == Format::brotli) {
    ok = BrotliEncoderCompress(5, 22, BROTLI_MODE_GENERIC, text.size(), data_of(text), &size,
                               output);
  } else {
    z_stream state{};
    deflateInit2(&state, 6, Z_DEFLATED, zlib_bits(format), 8, Z_DEFAULT_STRATEGY);
    ok = run_zlib(deflate, state, text, output, size);
    deflateEnd(&state);
  }
  if (!ok) throw std::runtime_error("pack failed");
  stream.resize(size);
  return stream;
}

std::optional<std::string> unpack(Format format, std::string_view stream) {
  std::size_t size = 1 << 20;
  const auto output = std::make_unique_for_overwrite<std::uint8_t[]>(size);
  bool ok = false;
  if (format == Format::zstd) {
    size = ZSTD_decompress(output.get(), size, stream.data(), stream.size());
    ok = !ZSTD_isError(size) && !stream.empty();
  } else if (format == Format::brotli) {
    ok = BrotliDecoderDecompress(stream.size(), data_of(stream), &size, output.get()) ==
         BROTLI_DECODER_RESULT_SUCCESS;
  } else {
    z_stream state{};
    inflateInit2(&state, zlib_bits(format));
    ok = run_zlib(inflate, state, stream, output.get(), size);
    inflateEnd(&state);
  }
  if (!ok) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(output.get()), size);
}

std::string prose(std::size_t size, unsigned seed) {
  std::minstd_rand random(seed);
  std::string text;
  while (text.size() < size) text += "word" + std::to_string(random() % 1000) + ' ';
  text.resize(size);
  return text;
}

std::string squeeze(compress::Compressor& compressor, std::string_view text,
                    compress::Flush flush) {
  Bytes input = Bytes::copy_of(text);
  std::string stream;
  for (Bytes piece; !(piece = compressor.compress(input, flush)).empty();) stream += piece.view();
  if (!input.empty()) throw std::runtime_error("the compressor left input");
  return stream;
}

Expanded expand(compress::Decompressor& decompressor, std::string_view input) {
  Bytes rest = Bytes::copy_of(input);
  Expanded expanded;
  Result<Bytes> piece;
  while ((piece = decompressor.decompress(rest)) && !piece->empty()) expanded.text += piece->view();
  if (!piece) expanded.error = piece.error();
  return expanded;
}

Expanded expand_all(const compress::DecompressOptions& options, std::string_view input) {
  compress::Decompressor decompressor(options);
  Expanded expanded = expand(decompressor, input);
  if (const Result<void> ended = decompressor.check_end(); !ended) expanded.error = ended.error();
  return expanded;
}

}  // namespace seine::test
