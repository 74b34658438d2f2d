#pragma once

#include <array>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include <seine/compress/compressor.hpp>
#include <seine/compress/decompressor.hpp>

namespace seine::compress {

// NOLINTNEXTLINE(readability-identifier-naming)
inline void PrintTo(Format format, std::ostream* out) { *out << to_string(format); }

}  // namespace seine::compress

namespace seine::test {

using compress::Format;

inline constexpr std::array formats{Format::gzip, Format::deflate, Format::raw_deflate,
                                    Format::zstd, Format::brotli};

#define SEINE_IN_EVERY_FORMAT(suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::ValuesIn(formats), [](const auto& test) { \
    return test.param == Format::raw_deflate ? std::string("raw_deflate")                \
                                             : std::string(to_string(test.param));       \
  })

/// `text` as its library compresses it in one call.
std::string pack(Format format, std::string_view text);

/// What the library restores in one call, if `stream` is finished and gives at most 1 MiB.
std::optional<std::string> unpack(Format format, std::string_view stream);

/// `size` bytes that compress to about a third.
std::string prose(std::size_t size, unsigned seed = 1);

/// All the pieces that `text` gives, joined.
std::string squeeze(compress::Compressor& compressor, std::string_view text, compress::Flush flush);

/// The output of a decompressor, and the failure that ended it.
struct Expanded {
  std::string text;
  std::optional<Error> error;
};

Expanded expand(compress::Decompressor& decompressor, std::string_view input);

/// The same with a new decompressor, whose input then ends.
Expanded expand_all(const compress::DecompressOptions& options, std::string_view input);

}  // namespace seine::test
