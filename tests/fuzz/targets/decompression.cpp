// The decompressor and its handler, in every format. The libraries give the search no hints, so the
// payload may also be text, which is compressed here and then damaged.

#include <seine/compress/handlers.hpp>

#include "fuzz/harness/connection.hpp"
#include "fuzz/harness/target.hpp"

namespace seine::fuzz {
namespace {

using namespace compress;

/// With a flush after each read that pauses.
std::string pack(Format format, const Reads& reads) {
  Compressor compressor({.format = format, .level = 2, .window_bits = 10, .max_piece = 64});
  std::string stream;
  const auto add = [&](std::string_view text, Flush flush) {
    Bytes rest = tracked_copy(text);
    for (Bytes piece; !(piece = compressor.compress(rest, flush)).empty();) stream += piece.view();
  };
  for (const Read& read : reads) add(read.bytes, read.pauses ? Flush::sync : Flush::none);
  add({}, Flush::finish);
  return stream;
}

struct Expanded {
  std::string output;
  /// What `stop_at_end` has left alone.
  std::string rest;
  Result<> verdict;
};

Expanded expand(const DecompressOptions& options, std::string_view stream) {
  Decompressor decompressor(options);
  Bytes input = tracked_copy(stream);
  Expanded expanded;
  Result<Bytes> piece;
  while ((piece = decompressor.decompress(input)) && !piece->empty()) {
    require(piece->size() <= options.max_piece, "max_piece holds");
    expanded.output += piece->view();
    require(expanded.output.size() <= options.max_output, "max_output holds");
    require(expanded.output.size() <= options.check_ratio_above ||
                (expanded.output.size() - 1) / options.max_ratio < stream.size() - input.size(),
            "max_ratio holds");
  }
  expanded.verdict = decompressor.check_end();
  if (piece) {
    require(input.empty() || options.stop_at_end, "all input is used");
    expanded.rest = input.view();
  } else {
    require(!expanded.verdict && !decompressor.decompress(input), "a failure repeats");
  }
  return expanded;
}

void compare_with_handler(const DecompressOptions& options, const Expanded& at_once,
                          const Reads& reads) {
  const Outcome outcome =
      outcome_of([&](Pipeline& p) { p.add_last<DecompressHandler>(options); }, reads);
  outcome.require_nothing_after_an_error();
  const std::string output = outcome.find<Joined>() ? outcome.find<Joined>()->bytes : "";
  const auto* error = outcome.find<Error>();
  require(at_once.verdict.has_value() == !error, "chunks do not change the verdict");
  if (!error) return require_equal(at_once.output + at_once.rest, output, "nor the output");

  require(output.size() <= options.max_output, "max_output holds");
  if (options.format != Format::brotli && options.format != Format::zstd) {
    require(*error == at_once.verdict.error(), "chunks do not change the error");
    return require_equal(at_once.output, output, "nor the output before it");
  }
  // These two give up the output that they hold when they meet damage.
  require(output.starts_with(at_once.output) || at_once.output.starts_with(output),
          "the output before an error agrees as far as it goes");
}

}  // namespace

bool decompression(Input& input) {
  DecompressOptions options{
      .format = input.pick<Format>(
          {Format::gzip, Format::deflate, Format::raw_deflate, Format::zstd, Format::brotli})};
  const bool is_text = input.flag();
  options.max_output = input.pick({2000, 0, 20});
  options.max_piece = input.pick({4096, 1, 7});
  options.stop_at_end = input.flag();
  options.allow_truncation = input.flag();
  // A window of megabytes would only slow the search.
  if (options.format == Format::zstd || options.format == Format::brotli) {
    options.max_window_bits = 16;
  }

  const std::string_view payload = input.payload();
  std::string stream = is_text ? pack(options.format, input.cut(payload)) : std::string(payload);
  const std::size_t damage = input.choose(256);
  if (is_text && damage > 0) stream[input.choose(stream.size())] ^= static_cast<char>(damage);

  const Expanded expanded = expand(options, stream);
  if (is_text && damage == 0) {
    require_equal(expanded.output, payload.substr(0, *options.max_output), "the text comes back");
    require(expanded.verdict.has_value() == (payload.size() <= options.max_output),
            "a sound stream fails just past max_output");
  }
  compare_with_handler(options, expanded, input.cut(stream));

  // The ratio is that of the input so far, so its verdict does depend on the reads.
  options.max_ratio = 2;
  options.check_ratio_above = 16;
  require(expanded.output.starts_with(expand(options, stream).output), "a ratio only cuts short");
  return expanded.verdict.has_value();
}

}  // namespace seine::fuzz
