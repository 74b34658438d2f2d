#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "compress/reference.hpp"
#include "support/peer.hpp"

namespace seine::test {
namespace {

using namespace compress;
using namespace std::string_literals;
using ::testing::EndsWith;
using ::testing::HasSubstr;

void expect_error(const Expanded& expanded, Errc code, const std::string& text) {
  ASSERT_TRUE(expanded.error) << text;
  EXPECT_EQ(*expanded.error, code) << expanded.error->message();
  EXPECT_THAT(expanded.error->message(), HasSubstr(text));
}

void expect_text(const Expanded& expanded, const std::string& text) {
  EXPECT_EQ(expanded.error, std::nullopt);
  EXPECT_TRUE(expanded.text == text) << expanded.text.size() << " bytes, of " << text.size();
}

std::string squeeze_all(const CompressOptions& options, std::string_view text) {
  Compressor compressor(options);
  // Apart, or zstd would fit its window to the input.
  const std::string start = squeeze(compressor, text, Flush::none);
  return start + squeeze(compressor, "", Flush::finish);
}

struct Streams : ::testing::TestWithParam<Format> {
  const Format format = GetParam();
  const std::string name{to_string(format)};
};
SEINE_IN_EVERY_FORMAT(Streams);

TEST_P(Streams, AgreeWithTheLibraryInBothDirections) {
  for (const std::string& text : {""s, "a"s, prose(200'000), pattern(150'000)}) {
    EXPECT_TRUE(unpack(format, squeeze_all({.format = format}, text)) == text) << text.size();
    expect_text(expand_all({.format = format}, pack(format, text)), text);
  }
}

TEST_P(Streams, GivePiecesOfAtMostMaxPiece) {
  const std::string text = pattern(5000);
  Bytes input = Bytes::copy_of(text);
  Compressor compressor({.format = format, .max_piece = 64});
  Buffer stream;
  for (Bytes piece; !(piece = compressor.compress(input, Flush::finish)).empty();) {
    ASSERT_LE(piece.size(), 64U);
    stream.write(piece);
  }
  input = stream.freeze();
  Decompressor decompressor({.format = format, .max_piece = 7});
  std::string restored;
  for (Bytes piece; !(piece = decompressor.decompress(input).value()).empty();) {
    ASSERT_LE(piece.size(), 7U);
    restored += piece.view();
  }
  EXPECT_TRUE(restored == text);
  EXPECT_TRUE(decompressor.is_finished());
}

TEST_P(Streams, RestoreAllAtEachFlushWhateverTheCutsAndOptions) {
  EXPECT_TRUE(rc::check([&] {
    const int level = *rc::gen::inRange(0, 5);
    const int bits = format == Format::brotli && level < 2 ? 18 : *rc::gen::inRange(10, 16);
    Compressor compressor({.format = format,
                           .level = level,
                           .window_bits = bits,
                           .max_piece = *rc::gen::inRange<std::size_t>(64, 300)});
    Decompressor decompressor({.format = format,
                               .max_window_bits = bits,
                               .max_piece = *rc::gen::inRange<std::size_t>(1, 3000)});
    const auto cut = *rc::gen::inRange<std::size_t>(1, 200);
    std::string text;
    std::string stream;
    std::string restored;
    for (int left = *rc::gen::inRange(0, 8); left >= 0; --left) {
      const auto size = *rc::gen::inRange<std::size_t>(0, 2000);
      const std::string part =
          *rc::gen::element(prose(size), pattern(size), std::string(size, '\0'), ""s);
      const Flush flush = left == 0 ? Flush::finish : *rc::gen::element(Flush::none, Flush::sync);
      const std::string output = squeeze(compressor, part, flush);
      text += part;
      stream += output;
      for (std::size_t offset = 0; offset < output.size(); offset += cut) {
        restored += expand(decompressor, output.substr(offset, cut)).text;
      }
      if (flush != Flush::none) RC_ASSERT(restored == text);
    }
    RC_ASSERT(decompressor.is_finished());
    RC_ASSERT(unpack(format, stream) == text);
  }));
}

TEST_P(Streams, AcceptDamagedInputOnlyIfTheLibraryDoes) {
  const std::string intact = squeeze_all({.format = format}, prose(600));
  EXPECT_TRUE(rc::check([&] {
    std::string stream = intact;
    const auto place = rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, stream.size()));
    stream[*place] ^= *rc::gen::nonZero<char>();
    const Expanded expanded = expand_all({.format = format, .max_output = 1 << 20}, stream);
    if (!expanded.error) RC_ASSERT(unpack(format, stream) == expanded.text);
  }));
}

TEST_P(Streams, HigherLevelGivesLess) {
  const std::string text = prose(20'000);
  EXPECT_LT(squeeze_all({.format = format, .level = 9, .window_bits = 15}, text).size(),
            squeeze_all({.format = format, .level = format == Format::zstd ? -7 : 0}, text).size());
}

TEST_P(Streams, SyncFlushWithoutNewInputGivesNothing) {
  Compressor compressor({.format = format});
  EXPECT_EQ(squeeze(compressor, "", Flush::sync), "");
  EXPECT_NE(squeeze(compressor, "a", Flush::sync), "");
  EXPECT_EQ(squeeze(compressor, "", Flush::sync), "");
}

TEST_P(Streams, ResetBeginsAnIndependentStream) {
  const std::string text = prose(3000);
  Compressor compressor({.format = format, .max_piece = 64});
  Decompressor decompressor({.format = format, .max_output = text.size()});
  Bytes abandoned = Bytes::copy_of(text);
  (void)compressor.compress(abandoned, Flush::sync);
  for (const std::string& before :
       {pack(format, text).substr(0, 99), std::string(9, '\xff'), ""s}) {
    (void)expand(decompressor, before);
    compressor.reset();
    decompressor.reset();
    expect_text(expand(decompressor, squeeze(compressor, text, Flush::finish)), text);
    EXPECT_TRUE(decompressor.is_finished());
    decompressor.reset();
  }
}

TEST_P(Streams, GoOnAfterAMove) {
  Compressor compressor({.format = format});
  Decompressor decompressor({.format = format});
  expect_text(expand(decompressor, squeeze(compressor, "one", Flush::sync)), "one");
  Compressor next_compressor;
  next_compressor = std::move(compressor);
  Decompressor next_decompressor(std::move(decompressor));
  expect_text(expand(next_decompressor, squeeze(next_compressor, "two", Flush::finish)), "two");
}

TEST_P(Streams, CompressorRefusesMisuse) {
  Compressor compressor({.format = format, .max_piece = 64});
  Bytes input = Bytes::copy_of(pattern(1000));
  (void)compressor.compress(input, Flush::finish);
  EXPECT_EQ(error_of([&] { (void)compressor.compress(input, Flush::sync); }), Errc::illegal_state);
  EXPECT_EQ(error_of([&] { squeeze(compressor, "x", Flush::finish); }), Errc::illegal_state);
  while (!compressor.compress(input, Flush::finish).empty()) continue;
  EXPECT_THAT(error_of([&] { squeeze(compressor, "x", Flush::none); }).message(),
              HasSubstr("finished"));
}

// Pitfall: decompression
TEST_P(Streams, GiveExactlyMaxOutputAndThenFailForGood) {
  const std::string text = prose(100'000);
  const std::string stream = pack(format, text);
  expect_text(expand_all({.format = format, .max_output = text.size()}, stream), text);
  for (const std::size_t limit : {0U, 65'536U, 99'999U}) {
    Decompressor decompressor({.format = format, .max_output = limit});
    const Expanded expanded = expand(decompressor, stream);
    EXPECT_TRUE(expanded.text == text.substr(0, limit));
    expect_error(expanded, Errc::output_too_large, "max_output is " + std::to_string(limit));
    expect_error(expand(decompressor, ""), Errc::output_too_large, "max_output");
    EXPECT_FALSE(decompressor.is_finished());
  }
}

// Pitfall: decompression
TEST_P(Streams, RatioStopsABombButNotOrdinaryData) {
  DecompressOptions options{.format = format, .max_ratio = 10, .check_ratio_above = 70'000};
  expect_text(expand_all(options, pack(format, prose(200'000))), prose(200'000));
  const std::string zeros(1 << 20, '\0');
  const Expanded expanded = expand_all(options, pack(format, zeros));
  EXPECT_EQ(expanded.text.size(), 70'000U);
  expect_error(expanded, Errc::output_too_large, "max_ratio is 10, and check_ratio_above is 70000");
  options.max_ratio = UINT64_MAX;
  expect_text(expand_all(options, pack(format, zeros)), zeros);
}

TEST_P(Streams, RefuseAWindowOverTheLimit) {
  const std::string text = pattern(3000) + pattern(3000);
  const bool announces_window = format != Format::gzip && format != Format::raw_deflate;
  const int most = format == Format::brotli ? 24 : 15;
  for (int bits = 12; bits <= most; ++bits) {
    const std::string stream = squeeze_all({.format = format, .window_bits = bits}, text);
    expect_text(expand_all({.format = format, .max_window_bits = bits}, stream), text);
    const int limit = announces_window ? bits - 1 : 11;
    expect_error(expand_all({.format = format, .max_window_bits = limit, .max_piece = 64}, stream),
                 announces_window ? Errc::output_too_large : Errc::malformed_input,
                 "option max_window_bits is " + std::to_string(limit));
  }
}

TEST_P(Streams, ReportTruncationAtEveryLength) {
  const std::string stream = pack(format, prose(100));
  expect_text(expand_all({.format = format}, ""), "");
  for (std::size_t size = 1; size < stream.size(); ++size) {
    const std::string start = stream.substr(0, size);
    expect_error(expand_all({.format = format}, start), Errc::truncated_frame, "truncated " + name);
    EXPECT_EQ(expand_all({.format = format, .allow_truncation = true}, start).error, std::nullopt);
  }
}

TEST_P(Streams, ReportTrailingGarbageAfterAllTheData) {
  for (const std::string& garbage : {"\n"s, "B"s, "\0\0\0\0"s, "\x1f\x8c more"s}) {
    const Expanded expanded = expand_all({.format = format}, pack(format, "data") + garbage);
    EXPECT_EQ(expanded.text, "data");
    expect_error(expanded, Errc::malformed_input, "trailing garbage after the end of the " + name);
  }
}

TEST_P(Streams, StopAtEndLeavesWhatFollows) {
  for (const std::string& text : {""s, prose(3000)}) {
    Decompressor decompressor({.format = format, .max_piece = 1000, .stop_at_end = true});
    Bytes input = Bytes::copy_of(pack(format, text) + pack(format, "next"));
    while (!decompressor.decompress(input).value().empty()) continue;
    EXPECT_TRUE(decompressor.is_finished());
    EXPECT_EQ(input, pack(format, "next"));
  }
}

TEST_P(Streams, NameTheFormatThatTheInputLooksLike) {
  const std::vector<std::pair<std::string, std::string>> others{
      {"gzip", pack(Format::gzip, prose(300))},
      {"deflate", pack(Format::deflate, prose(300))},
      {"zstd", pack(Format::zstd, prose(300))},
      {"xz", "\xfd\x37zXZ\0\0\4"s},
      {"bzip2", "BZh91AY&SY"},
      {"lz4", "\x04\x22\x4d\x18\x64\x40"},
      {"zip", "PK\3\4\x14\0"s}};
  for (const auto& [other, stream] : others) {
    if (other == name) continue;
    expect_error(expand_all({.format = format}, stream), Errc::malformed_input,
                 "not a " + name + " stream: it looks like " + other);
  }
}

TEST(Decompressor, NamesTheCauseOfBadInput) {
  const auto damaged = [](Format format, std::size_t from_end) {
    std::string stream = squeeze_all({.format = format}, "data");
    stream[stream.size() - from_end] ^= 1;
    return stream;
  };
  const std::vector<std::tuple<Format, std::string, std::string>> cases{
      {Format::gzip, damaged(Format::gzip, 8), "corrupt gzip stream: the checksum does not match"},
      {Format::gzip, damaged(Format::gzip, 1), "corrupt gzip stream: incorrect length"},
      {Format::deflate, damaged(Format::deflate, 1), "the checksum does not match"},
      {Format::zstd, damaged(Format::zstd, 1), "the checksum does not match"},
      {Format::gzip, "GET /", "not a gzip stream: it lacks the magic number"},
      {Format::gzip, "P", "not a gzip stream: it lacks the magic number"},
      // The magic number of zstd 0.7, which the library would read without a limit on the window.
      {Format::zstd, "\x27\xb5\x2f\xfd\0\0"s, "not a zstd stream"},
      {Format::deflate, pack(Format::raw_deflate, "data"), "is it raw deflate?"},
      {Format::deflate, "\x78\xbb\0\0\0\1"s, "needs a preset dictionary"},
      {Format::zstd, "\x28\xb5\x2f\xfd\x01\x00\x07\x01\0\0"s, "needs a preset dictionary"},
      {Format::raw_deflate, "\x07", "corrupt raw deflate stream: invalid block type"},
      {Format::zstd, "\x28\xb5\x2f\xfd\0\0\x07\0\0"s, "corrupt zstd stream: "},
      {Format::brotli, "\x86", "corrupt brotli stream: "}};
  for (const auto& [format, stream, message] : cases) {
    expect_error(expand_all({.format = format}, stream), Errc::malformed_input, message);
  }
}

TEST(Decompressor, JoinsMembersAndFramesUnderOneLimit) {
  const std::string skippable = "\x5a\x2a\x4d\x18\2\0\0\0hi"s;
  for (const Format format : {Format::gzip, Format::zstd}) {
    const std::string between = format == Format::zstd ? skippable : pack(format, "");
    const std::string stream = between + pack(format, "one") + between + pack(format, "two");
    expect_text(expand_all({.format = format}, stream), "onetwo");
    expect_error(expand_all({.format = format, .max_output = 5}, stream), Errc::output_too_large,
                 "max_output");
    expect_error(expand_all({.format = format}, stream + pack(format, "").front()),
                 Errc::truncated_frame, "truncated");
  }
}

// Pitfall: decompression
TEST(Decompressor, HasFiniteDefaults) {
  std::string bomb;
  const std::string frame = pack(Format::zstd, std::string(1 << 20, '\0'));
  for (int i = 0; i < 65; ++i) bomb += frame;
  const auto size_before_failure = [&](const DecompressOptions& options) {
    Decompressor decompressor(options);
    Bytes input = Bytes::copy_of(bomb);
    std::size_t size = 0;
    Result<Bytes> piece;
    while ((piece = decompressor.decompress(input)) && !piece->empty()) size += piece->size();
    return piece ? 0 : size;
  };
  EXPECT_EQ(size_before_failure({.format = Format::zstd}), 16U << 20);
  EXPECT_EQ(size_before_failure({.format = Format::zstd, .max_ratio = UINT64_MAX}), 64U << 20);

  // Headers alone, which demand 16 MiB and one of brotli's large windows.
  expect_error(expand_all({.format = Format::zstd}, "\x28\xb5\x2f\xfd\0\x70"s),
               Errc::output_too_large, "max_window_bits is 23");
  expect_error(expand_all({.format = Format::brotli}, "\x11"), Errc::output_too_large,
               "max_window_bits is 24");
}

TEST(Decompressor, JudgesTheWindowOfAZstdFrameThatArrivesWhole) {
  expect_error(
      expand_all({.format = Format::zstd, .max_window_bits = 10}, pack(Format::zstd, prose(5000))),
      Errc::output_too_large, "max_window_bits is 10");
}

TEST(Compressor, KeepsZstdWithinWhatADecompressorTakesByDefault) {
  Compressor compressor({.format = Format::zstd, .level = 20});
  expect_text(expand_all({.format = Format::zstd, .allow_truncation = true},
                         squeeze(compressor, "data", Flush::sync)),
              "data");
}

const std::string sync_marker = "\0\0\xff\xff"s;

// The bytes are the examples of RFC 7692, section 7.2.3.
TEST(PerMessageDeflate, SharesItsWindowUntilAResetAndCapsEachMessage) {
  const std::string first = "\xf2\x48\xcd\xc9\xc9\x07\0"s + sync_marker;
  const std::string second = "\xf2\0\x11\0\0"s + sync_marker;
  Compressor compressor({.format = Format::raw_deflate});
  EXPECT_EQ(squeeze(compressor, "Hello", Flush::sync), first);
  EXPECT_EQ(squeeze(compressor, "Hello", Flush::sync), second);
  compressor.reset();
  EXPECT_EQ(squeeze(compressor, "Hello", Flush::sync), first);

  Decompressor decompressor({.format = Format::raw_deflate, .max_output = 5, .stop_at_end = true});
  expect_text(expand(decompressor, first), "Hello");
  decompressor.reset_limits();
  expect_text(expand(decompressor, second), "Hello");
  expect_error(expand(decompressor, second), Errc::output_too_large, "max_output is 5");
  decompressor.reset();
  expect_text(expand(decompressor, "\xf3\x48\xcd\xc9\xc9\x07\0\0"s + sync_marker), "Hello");
  EXPECT_TRUE(decompressor.is_finished());
}

TEST(PerMessageDeflate, KeepsToAWindowOfEightBits) {
  const std::string text = pattern(300) + pattern(300) + prose(5000);
  Compressor compressor({.format = Format::raw_deflate, .window_bits = 8});
  const std::string stream = squeeze(compressor, text, Flush::sync);
  EXPECT_THAT(stream, EndsWith(sync_marker));
  Decompressor decompressor({.format = Format::raw_deflate, .max_window_bits = 8, .max_piece = 1});
  expect_text(expand(decompressor, stream), text);
}

TEST(CompressionOptions, AreRefusedByNameWhenOutOfRange) {
  const auto expect_refusal = [](const std::function<void()>& make, const std::string& message) {
    const Error error = error_of(make);
    EXPECT_EQ(error, Errc::invalid_option);
    EXPECT_THAT(error.message(), HasSubstr("option " + message));
  };
  const std::vector<std::pair<CompressOptions, std::string>> compressing{
      {{.level = 10}, "level is 10 but must be from 0 to 9 for gzip"},
      {{.format = Format::zstd, .level = 23}, "level"},
      {{.format = Format::brotli, .level = -1}, "level"},
      {{.format = Format::deflate, .window_bits = 8}, "window_bits"},
      {{.format = Format::zstd, .window_bits = 0}, "window_bits"},
      {{.format = Format::brotli, .level = 1, .window_bits = 17}, "window_bits"},
      {{.max_piece = 63}, "max_piece"},
      {{.format = Format{9}}, "format"}};
  for (const auto& row : compressing) expect_refusal([&] { Compressor{row.first}; }, row.second);
  const std::vector<std::pair<DecompressOptions, std::string>> decompressing{
      {{.max_ratio = 0}, "max_ratio"},
      {{.max_window_bits = 16}, "max_window_bits"},
      {{.format = Format::zstd, .max_window_bits = 31}, "max_window_bits"},
      {{.format = Format::brotli, .max_window_bits = 25}, "max_window_bits"},
      {{.max_piece = 0}, "max_piece"},
      {{.max_piece = SIZE_MAX}, "max_piece"},
      {{.format = Format{-1}}, "format"}};
  for (const auto& row : decompressing) {
    expect_refusal([&] { Decompressor{row.first}; }, row.second);
  }
}

}  // namespace
}  // namespace seine::test
