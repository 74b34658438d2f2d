#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <seine/http/compression.hpp>
#include <seine/http/decompression.hpp>
#include <seine/testing/embedded_channel.hpp>

#include "support/probe.hpp"
#include "support/temporary_folder.hpp"

namespace seine::http {
namespace {

using compress::Format;
using test::bytes_of;
using test::error_of;
using test::mebibyte;
using ::testing::HasSubstr;

constexpr std::array<std::pair<const char*, Format>, 4> codings{{{"gzip", Format::gzip},
                                                                 {"deflate", Format::deflate},
                                                                 {"br", Format::brotli},
                                                                 {"zstd", Format::zstd}}};

std::string prose() {
  std::string text;
  for (int i = 0; i < 300; ++i) text += "line " + std::to_string(i) + '\n';
  return text;
}

Bytes packed(std::string_view text, Format format = Format::gzip) {
  compress::Compressor compressor({.format = format, .max_piece = mebibyte});
  Bytes input = bytes_of(text);
  return compressor.compress(input, compress::Flush::finish);
}

std::string unpacked(Bytes input, Format format = Format::gzip, bool is_whole = true) {
  compress::Decompressor decompressor({.format = format, .allow_truncation = !is_whole});
  std::string text;
  for (Bytes piece; !(piece = decompressor.decompress(input).value()).empty();) {
    text += piece.view();
  }
  EXPECT_EQ(decompressor.is_finished(), is_whole);
  return text;
}

ResponseHead text_head(int status = 200, const Headers& more = {}) {
  return {.status = status, .headers = Headers(more).add("Content-Type", "text/plain")};
}

class Compressing : public ::testing::Test {
 protected:
  void ask(const char* accepted = "gzip", const char* method = "GET") {
    RequestHead head{.method = method};
    if (accepted) head.headers.add("Accept-Encoding", accepted);
    channel.write_inbound(head);
    EXPECT_EQ(channel.read_inbound<RequestHead>(), head);
  }

  Response send(Response response) {
    channel.write_outbound(std::move(response));
    return channel.read_outbound<Response>().value();
  }

  Headers begin(ResponseHead head = text_head()) {
    channel.write_outbound(std::move(head));
    return channel.read_outbound<ResponseHead>().value().headers;
  }

  Bytes body_to_end() {
    Buffer body;
    for (Message piece; !(piece = channel.read_outbound().value()).is<End>();) {
      body.write(piece.get<Bytes>());
    }
    return body.freeze();
  }

  FileRegion file_of(std::string_view contents) {
    return FileRegion::open(folder.write("file", contents)).value();
  }

  const std::string text = prose();
  test::TemporaryFolder folder;
  test::Journal journal{{}};
  EmbeddedChannel channel{[](Pipeline& p) { p.add_last<ResponseCompressor>(); }};
};

TEST_F(Compressing, FollowsTheClientsWeights) {
  for (const auto& [accepted, chosen] : std::vector<std::pair<const char*, std::string>>{
           {nullptr, ""},
           {"", ""},
           {"compress, identity;q=0", ""},
           {"gzip, deflate, br, zstd", "zstd"},
           {"GZIP ; Q=0.9, br;q=0.89", "gzip"},
           {"x-gzip", "gzip"},
           {"gzip;q=0", ""},
           {"gzip;q=abc, br;q=2", ""},
           {"gzip;q=0.001", "gzip"},
           {"*", "zstd"},
           {"*, zstd;q=0.000", "br"},
           {"*;q=0, deflate;q=1.0", "deflate"},
           {"gzip;q=0.5, identity", ""},
           {"identity, gzip", "gzip"},
       }) {
    ask(accepted);
    const Headers headers = send({.head = text_head(), .body = bytes_of(text)}).head.headers;
    EXPECT_EQ(headers.get("content-encoding").value_or(""), chosen) << accepted;
    EXPECT_EQ(headers.get("vary"), "Accept-Encoding");
  }
}

TEST_F(Compressing, GivesEveryCodingWholeAndInPieces) {
  for (const auto& [name, format] : codings) {
    ask(name);
    EXPECT_EQ(unpacked(send({.head = text_head(), .body = bytes_of(text)}).body, format), text);
    ask(name);
    EXPECT_EQ(begin().get("content-encoding"), name);
    channel.write_outbound(bytes_of(text));
    channel.write_outbound(Bytes());
    channel.write_outbound(bytes_of("more"));
    channel.write_outbound(End{});
    EXPECT_EQ(unpacked(body_to_end(), format), text + "more");
  }
}

TEST_F(Compressing, LeavesNoFieldWrong) {
  ask();
  EXPECT_EQ(begin(text_head(200, {{"ETag", "\"1\""},
                                  {"Content-Length", "5000"},
                                  {"Accept-Ranges", "bytes"},
                                  {"Vary", "Origin, accept-encoding"}})),
            (Headers{{"Vary", "Origin, accept-encoding"},
                     {"Content-Type", "text/plain"},
                     {"Content-Encoding", "gzip"},
                     {"ETag", "W/\"1\""}}));
}

TEST_F(Compressing, ConfirmsTheTagThatItHasWeakened) {
  const auto confirm = [&](const char* held) {
    channel.write_inbound(
        RequestHead{.headers = {{"Accept-Encoding", "gzip"}, {"If-None-Match", held}}});
    return send({.head = {.status = 304, .headers = {{"ETag", "\"1\""}}}}).head.headers;
  };
  EXPECT_EQ(confirm("\"0\", W/\"1\""), (Headers{{"ETag", "W/\"1\""}, {"Vary", "Accept-Encoding"}}));
  EXPECT_EQ(confirm("\"1\""), (Headers{{"ETag", "\"1\""}}));
}

TEST_F(Compressing, LeavesAloneWhatItMustOrShould) {
  for (const ResponseHead& head : {
           text_head(101),
           text_head(204),
           text_head(206),
           text_head(304),
           text_head(200, {{"Content-Length", "1023"}}),
           text_head(200, {{"Content-Encoding", "br"}}),
           text_head(200, {{"Content-Digest", "sha-256=:AA==:"}}),
           text_head(200, {{"Digest", "sha-256=AA=="}}),
           text_head(200, {{"Cache-Control", "public, No-Transform"}}),
           ResponseHead{.headers = {{"Content-Type", "image/png"}}},
           ResponseHead{},
       }) {
    ask();
    EXPECT_EQ(begin(head), head.headers);
    channel.write_outbound(bytes_of("as it is"));
    channel.write_outbound(file_of("x"));
    EXPECT_EQ(channel.read_outbound<Bytes>(), "as it is");
    EXPECT_TRUE(channel.read_outbound<FileRegion>());
  }
  ask("gzip", "CONNECT");
  EXPECT_EQ(begin(), text_head().headers);
  ask();
  const Bytes noise = bytes_of(test::pattern(2000));
  EXPECT_EQ(send({.head = text_head(), .body = noise}).body, noise);
}

TEST_F(Compressing, KnowsCompressibleTypes) {
  EXPECT_TRUE(is_compressible("Text/HTML;charset=utf-8"));
  EXPECT_TRUE(is_compressible("application/json ; x=y"));
  EXPECT_TRUE(is_compressible("image/svg+xml"));
  EXPECT_FALSE(is_compressible("application/zip; name=a+json"));
}

TEST_F(Compressing, OutlastsAnInterimResponse) {
  ask();
  EXPECT_EQ(begin(text_head(103)), text_head().headers);
  EXPECT_EQ(begin().get("content-encoding"), "gzip");
}

TEST_F(Compressing, AnswersHeadWithTheFieldsOfGet) {
  ask("gzip", "HEAD");
  channel.write_outbound(Response{.head = text_head(200, {{"Content-Length", "5000"}})});
  const Headers headers = channel.read_outbound<ResponseHead>().value().headers;
  EXPECT_EQ(headers.get("content-encoding"), "gzip");
  EXPECT_FALSE(headers.contains("content-length"));
  EXPECT_EQ(body_to_end(), "");
  ask("gzip", "HEAD");
  EXPECT_EQ(begin(), headers);
  channel.write_outbound(End{});
  EXPECT_EQ(body_to_end(), "");
}

TEST_F(Compressing, HoldsNoEventBack) {
  for (const auto& [name, format] : codings) {
    ask(name);
    begin({.headers = {{"Content-Type", "text/event-stream"}}});
    channel.pipeline().write(bytes_of("data: 1\n\n"));
    channel.run_pending_tasks();
    EXPECT_EQ(unpacked(channel.read_outbound_bytes(), format, /*is_whole=*/false), "data: 1\n\n");
    channel.write_outbound(End{});
    body_to_end();
  }
}

TEST_F(Compressing, StopsAProducerAndCompletesOnceSent) {
  ask();
  begin();
  channel.block_outbound(true);
  std::size_t count = 0;
  for (; channel.pipeline().is_writable(); ++count) channel.pipeline().write(bytes_of(text));
  EXPECT_LT(count * text.size(), 70'000U);
  channel.write_outbound(bytes_of("x"), journal.completion("piece"));
  channel.write_outbound(End{}, journal.completion("end"));
  EXPECT_EQ(journal.take(), "");
  channel.block_outbound(false);
  EXPECT_EQ(journal.take(), "piece ok, end ok");
  EXPECT_EQ(unpacked(body_to_end()).size(), count * text.size() + 1);
}

TEST_F(Compressing, ReadsAFileAtThePeersPaceAndInOrder) {
  const std::string contents = test::pattern(mebibyte);
  ask();
  begin();
  channel.block_outbound(true);
  channel.pipeline().write(bytes_of("<"));
  channel.write_outbound(file_of(contents));
  channel.write_outbound(bytes_of(">"));
  channel.write_outbound(End{}, journal.completion("end"));
  EXPECT_LT(channel.channel().pending_bytes(), 200'000U);
  channel.close();
  channel.block_outbound(false);
  EXPECT_TRUE(unpacked(body_to_end()) == "<" + contents + ">");
  EXPECT_EQ(journal.take(), "end ok");
}

TEST_F(Compressing, NeverEndsABodyWhoseFileHasShrunk) {
  const FileRegion file = file_of(text);
  std::filesystem::resize_file(folder.path("file"), 10);
  ask();
  begin();
  channel.pipeline().write(file);
  EXPECT_EQ(error_of([&] { channel.write_outbound(End{}); }), Errc::file_truncated);
  EXPECT_EQ(unpacked(channel.read_outbound_bytes(), Format::gzip, /*is_whole=*/false).size(), 10U);
  EXPECT_FALSE(channel.channel().is_open());
}

TEST_F(Compressing, ClosesIfRemovedInsideABody) {
  ask();
  begin();
  channel.pipeline().remove<ResponseCompressor>();
  channel.run_pending_tasks();
  EXPECT_FALSE(channel.channel().is_open());
}

TEST_F(Compressing, RefusesBadOptions) {
  for (const CompressionOptions& options : std::vector<CompressionOptions>{
           {.formats = {{.format = Format::raw_deflate}}},
           {.formats = {{.format = Format::gzip, .level = 10}}},
           {.formats = {{.format = Format::zstd, .window_bits = 24}}},
           {.type_filter = {}},
       }) {
    EXPECT_EQ(error_of([&] { const ResponseCompressor refused(options); }), Errc::invalid_option);
  }
  EXPECT_EQ(error_of([] { const RequestDecompressor refused({.max_ratio = 0}); }),
            Errc::invalid_option);
}

/// Takes all that a decompressor passes on.
struct Sink : InboundHandler<Bytes, End> {
  void channel_read(Context& ctx, Bytes data) override {
    body += data.view();
    if (pauses) pause = ctx.pause_reading();
  }
  void channel_read(Context& /*ctx*/, End /*end*/) override { ++ends; }
  void exception_caught(Context& /*ctx*/, const Error& error) override { errors.push_back(error); }

  std::string body;
  std::vector<Error> errors;
  int ends = 0;
  bool pauses = false;
  ReadPause pause;
};

template <class Decompressor>
struct Line {
  explicit Line(const DecompressionOptions& limits = {}, const ChannelOptions& options = {})
      : channel([&](Pipeline& p) { p.add_last<Decompressor>(limits); }, options),
        sink(channel.pipeline().template add_last<Sink>()) {}

  template <class Head>
  std::optional<Head> feed(const Head& head, const Bytes& body) {
    channel.write_inbound(head);
    channel.write_inbound(body);
    channel.write_inbound(End{});
    return channel.read_inbound<Head>();
  }

  EmbeddedChannel channel;
  Sink& sink;
};

using Client = Line<ResponseDecompressor>;
using Server = Line<RequestDecompressor>;

ResponseHead coded(const char* coding, int status = 200) {
  return {.status = status, .headers = {{"Content-Encoding", coding}, {"Content-Length", "9"}}};
}

RequestHead upload(const char* coding) {
  return {.method = "PUT", .headers = coded(coding).headers};
}

TEST(ResponseDecompressor, OffersItsCodingsUnlessTheRequestHasItsOwnOrARange) {
  Client client;
  const auto offer = [&](const RequestHead& head) {
    client.channel.write_outbound(Request{.head = head});
    const Request sent = client.channel.read_outbound<Request>().value();
    return std::string(sent.head.headers.get("accept-encoding").value_or("none"));
  };
  EXPECT_EQ(offer({}), "gzip, deflate, br, zstd");
  EXPECT_EQ(offer({.headers = {{"Accept-Encoding", "br"}}}), "br");
  EXPECT_EQ(offer({.headers = {{"Range", "bytes=1-"}}}), "none");
  EXPECT_EQ(offer({.method = "CONNECT"}), "none");
}

TEST(ResponseDecompressor, RestoresEveryCodingInPiecesAndWhole) {
  Client client;
  std::vector<std::pair<const char*, Format>> all(codings.begin(), codings.end());
  all.emplace_back("Deflate", Format::raw_deflate);
  all.emplace_back("identity, x-gzip", Format::gzip);
  for (const auto& [name, format] : all) {
    EXPECT_EQ(client.feed(coded(name), packed(prose(), format)), ResponseHead{});
    EXPECT_EQ(std::exchange(client.sink.body, {}), prose());
    client.channel.write_inbound(Response{.head = coded(name), .body = packed("whole", format)});
    EXPECT_EQ(client.channel.read_inbound<Response>(), Response{.body = bytes_of("whole")});
  }
  client.feed(coded("gzip"), {});
  EXPECT_EQ(client.sink.ends, 7);
  EXPECT_TRUE(client.sink.errors.empty());
}

TEST(ResponseDecompressor, PassesOnWhatItCannotOrMustNotRestore) {
  Client client;
  for (const auto& [method, head] : std::vector<std::pair<const char*, ResponseHead>>{
           {"HEAD", coded("gzip")},
           {"CONNECT", coded("gzip")},
           {"GET", coded("gzip", 101)},
           {"GET", coded("gzip", 204)},
           {"GET", coded("gzip", 206)},
           {"GET", coded("gzip", 304)},
           {"GET", coded("compress")},
           {"GET", coded("gzip, br")},
       }) {
    client.channel.write_outbound(RequestHead{.method = method});
    EXPECT_EQ(client.feed(head, bytes_of("raw")), head);
    EXPECT_EQ(std::exchange(client.sink.body, {}), "raw");
  }
  EXPECT_EQ(client.sink.ends, 8);
}

TEST(ResponseDecompressor, NeverEndsABodyThatIsBrokenOrTooLarge) {
  for (const auto& [name, format] : codings) {
    Client client({.max_output = 5000});
    const Bytes good = packed(prose(), format);
    client.feed(coded(name), good.slice(0, good.size() - 1));
    client.feed(coded(name), bytes_of(std::string(good.view()) + "junk"));
    client.sink.body.clear();
    client.feed(coded(name), packed(std::string(100'000, 'a'), format));
    EXPECT_EQ(client.sink.body.size(), 5000U);
    EXPECT_EQ(client.sink.errors, (std::vector<Error>{Errc::truncated_frame, Errc::malformed_input,
                                                      Errc::output_too_large}));
    EXPECT_EQ(client.sink.ends, 0);
    client.feed(coded(name), good);
    EXPECT_EQ(client.sink.ends, 1);
  }
}

TEST(ResponseDecompressor, StopsAtTheRatioByDefault) {
  Client client;
  client.feed(coded("zstd"), packed(std::string(17 * mebibyte, 'a'), Format::zstd));
  EXPECT_EQ(client.sink.body.size(), 16 * mebibyte);
  ASSERT_EQ(client.sink.errors.size(), 1U);
  EXPECT_THAT(client.sink.errors[0].message(), HasSubstr("max_ratio"));
}

TEST(ResponseDecompressor, GivesOnePieceBetweenPauses) {
  constexpr std::size_t piece = 65536;
  Client client;
  client.sink.pauses = true;
  client.feed(coded("gzip"), packed(std::string(3 * piece, 'a')));
  for (std::size_t pieces = 1; pieces <= 3; ++pieces) {
    EXPECT_EQ(client.sink.body.size(), pieces * piece);
    EXPECT_EQ(client.sink.ends, 0);
    client.sink.pause.reset();
    client.channel.run_pending_tasks();
  }
  EXPECT_EQ(client.sink.ends, 1);
}

TEST(ResponseDecompressor, ReadsOnUntilThereIsOutput) {
  Client client({}, {.auto_read = false});
  Bytes body = packed("text");
  client.channel.write_inbound(coded("gzip"));
  client.channel.write_inbound(body.take(5));
  client.channel.write_inbound(body);
  client.channel.write_inbound(End{});
  for (int reads = 0; reads < 2; ++reads) {
    client.channel.pipeline().read();
    client.channel.run_pending_tasks();
  }
  EXPECT_EQ(client.sink.body, "text");
  EXPECT_EQ(client.sink.ends, 0);
}

TEST(RequestDecompressor, RefusesAnUnknownCodingAndGoesOn) {
  Server server;
  for (const char* coding : {"compress", "gzip, gzip"}) {
    EXPECT_FALSE(server.feed(upload(coding), bytes_of("dropped")));
    const ResponseHead refusal = server.channel.read_outbound<Response>().value().head;
    EXPECT_EQ(refusal.status, 415);
    EXPECT_EQ(refusal.headers.get("accept-encoding"), "gzip, deflate, br, zstd");
  }
  EXPECT_EQ(server.feed(upload("gzip"), packed("kept")), RequestHead{.method = "PUT"});
  EXPECT_EQ(server.sink.body, "kept");
  EXPECT_EQ(server.sink.ends, 1);
}

TEST(RequestDecompressor, RefusesABodyThatIsBrokenOrTooLarge) {
  for (const auto& [body, status] :
       std::vector<std::pair<Bytes, int>>{{bytes_of("not gzip"), 400},
                                          {packed("cut").slice(0, 12), 400},
                                          {packed(prose()), 413}}) {
    Server server({.max_output = 100});
    server.channel.write_inbound(Request{.head = upload("gzip"), .body = body});
    EXPECT_EQ(server.channel.read_outbound<Response>().value().head.status, status);
    EXPECT_FALSE(server.channel.read_inbound());

    test::Journal journal({"error", "read"});
    server.channel.pipeline().remove<Sink>();
    test::add_probe(server.channel.pipeline(), journal, "app").keep("error");
    server.channel.write_inbound(upload("gzip"));
    server.channel.write_inbound(body);
    if (server.channel.channel().is_open()) server.channel.write_inbound(End{});
    EXPECT_EQ(server.channel.read_outbound<Response>().value().head.status, status);
    EXPECT_TRUE(journal.has("app error the body of the request"));
    EXPECT_FALSE(journal.has("read End"));
    EXPECT_FALSE(server.channel.channel().is_open());
  }
}

TEST(RequestDecompressor, WritesNoSecondResponse) {
  Server server;
  server.channel.write_inbound(upload("gzip"));
  server.channel.write_outbound(ResponseHead{});
  server.channel.write_inbound(bytes_of("not gzip"));
  EXPECT_TRUE(server.channel.read_outbound<ResponseHead>());
  EXPECT_FALSE(server.channel.read_outbound());
  EXPECT_FALSE(server.channel.channel().is_open());
}

TEST(ResponseDecompressor, SaysSoIfItIsRemovedInsideABody) {
  Client client;
  client.channel.write_inbound(coded("gzip"));
  client.channel.pipeline().remove(client.channel.pipeline().context<ResponseDecompressor>());
  EXPECT_EQ(client.sink.errors, std::vector<Error>{Errc::illegal_state});
}

}  // namespace
}  // namespace seine::http
