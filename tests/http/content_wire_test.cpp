// The content handlers behind the real codecs.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include <seine/http/aggregator.hpp>
#include <seine/http/client_codec.hpp>
#include <seine/http/compression.hpp>
#include <seine/http/decompression.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/http/static_files.hpp>
#include <seine/testing/decoder_verifier.hpp>

#include "support/socket_test.hpp"
#include "support/temporary_folder.hpp"

namespace seine::http {
namespace {

TEST(ContentOnTheWire, DecompressesTheSameHoweverItArrives) {
  const std::string text(70'000, 'a');
  Bytes input = Bytes::copy_of(text);
  const std::string body(compress::Compressor().compress(input, compress::Flush::finish).view());
  const std::string rest =
      "\r\nContent-Encoding: gzip\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
      body;
  const auto server = [](Pipeline& p) {
    p.add_last<ServerCodec>();
    p.add_last<RequestDecompressor>();
  };
  const Result<Decoded> decoded = verify_decoder<RequestHead, End>(
      server, "PUT / HTTP/1.1\r\nHost: h" + rest, {.join_bytes = true});
  ASSERT_TRUE(decoded) << decoded.error().message();
  EXPECT_TRUE(decoded->joined() == text);
  EXPECT_TRUE(decoded->messages.back().is<End>());
}

struct Collect : InboundHandler<Response> {
  explicit Collect(std::vector<std::string>& all) : bodies(all) {}
  void channel_read(Context& /*ctx*/, Response response) override {
    bodies.emplace_back(response.body.view());
  }
  std::vector<std::string>& bodies;
};

using FilesOnTheWire = test::SocketTest;
SEINE_ON_EVERY_BACKEND(FilesOnTheWire);

TEST_P(FilesOnTheWire, ArriveInOrderCompressedOrNot) {
  const test::TemporaryFolder folder;
  const std::string contents = test::pattern(300'000);
  (void)folder.write("a.txt", contents);
  (void)folder.write("a.png", contents);
  const StaticFiles files(folder.path(""));
  const Channel listener = listen(server([files](Pipeline& p) {
    p.add_last<ServerCodec>();
    p.add_last<ResponseCompressor>();
    p.add_last<StaticFileHandler>(files);
  }));
  const Channel channel = await(client([this](Pipeline& p) {
                                  p.add_last<ClientCodec>();
                                  p.add_last<ResponseDecompressor>();
                                  p.add_last<ResponseAggregator>();
                                  p.add_last<Collect>(events);
                                }).connect(listener.local_address()));
  for (const char* target : {"/a.txt", "/missing", "/a.png", "/a.txt"}) {
    channel.write(Request{.head = {.target = target, .headers = {{"Host", "h"}}}});
  }
  until([&] { return events.size() == 4; });
  EXPECT_TRUE(events ==
              (std::vector<std::string>{contents, "404 Not Found\n", contents, contents}));
}

}  // namespace
}  // namespace seine::http
