#include <seine/http/aggregator.hpp>

#include "http/exchange.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

struct Aggregating : ::testing::Test {
  EmbeddedChannel channel{[](Pipeline& p) {
    p.add_last<http::ServerCodec>();
    p.add_last<http::RequestAggregator>(http::AggregatorOptions{.max_body_size = 4});
  }};

  std::string reply_to_refused(const std::string& input) {
    EXPECT_EQ(error_of([&] { channel.write_inbound(bytes_of(input)); }), Errc::frame_too_long);
    EXPECT_FALSE(channel.read_inbound());
    EXPECT_FALSE(channel.channel().is_open());
    return std::string(channel.read_outbound_bytes().view());
  }
};

TEST_F(Aggregating, GivesWholeRequestsEvenWithoutAutoRead) {
  channel.channel().set_auto_read(false);
  channel.write_inbound(bytes_of(chunked_post("1\r\na\r\n")));
  channel.write_inbound(bytes_of("3\r\nbcd\r\n0\r\nT: 1\r\n\r\n"));
  channel.channel().read();
  channel.run_pending_tasks();
  const http::Request request = channel.read_inbound<http::Request>().value();
  EXPECT_EQ(request.head.method, "POST");
  EXPECT_EQ(request.body, "abcd");
  EXPECT_EQ(request.trailers.get("t"), "1");
}

TEST_F(Aggregating, RefusesADeclaredExcessInPlaceOfThe100) {
  EXPECT_THAT(reply_to_refused(post("Expect: 100-continue\r\nContent-Length: 5\r\n")),
              StartsWith("HTTP/1.1 413 "));
}

TEST_F(Aggregating, RefusesChunksAsSoonAsTheyPassTheLimit) {
  EXPECT_THAT(reply_to_refused(chunked_post("3\r\nabc\r\n9\r\nde")), HasSubstr("size is 4"));
}

TEST(ResponseAggregator, JudgesADeclaredLengthOnlyIfABodyComes) {
  EmbeddedChannel channel([](Pipeline& p) {
    p.add_last<http::ClientCodec>();
    p.add_last<http::ResponseAggregator>(http::AggregatorOptions{.max_body_size = 4});
  });
  const std::string large = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n";
  for (const char* method : {"HEAD", "GET", "GET"}) {
    channel.write_outbound(http::Request{{.method = method, .headers = {{"Host", "h"}}}});
  }
  channel.write_inbound(bytes_of(large + ok("four") + large));
  EXPECT_EQ(channel.read_inbound<http::Response>()->body, "");
  EXPECT_EQ(channel.read_inbound<http::Response>()->body, "four");
  EXPECT_EQ(error_of([&] { channel.write_inbound(bytes_of("f")); }), Errc::frame_too_long);
}

TEST_F(Aggregating, HandsOverWhatItHasWhenItIsRemovedInsideABody) {
  channel.write_inbound(bytes_of(post("Content-Length: 4\r\n", "ab")));
  channel.pipeline().remove(channel.pipeline().context<http::RequestAggregator>());
  channel.write_inbound(bytes_of("cd"));
  EXPECT_EQ(channel.read_inbound<http::RequestHead>()->method, "POST");
  EXPECT_EQ(channel.read_inbound<Bytes>(), "ab");
  EXPECT_EQ(channel.read_inbound<Bytes>(), "cd");
  EXPECT_TRUE(channel.read_inbound<http::End>());
}

}  // namespace
}  // namespace seine::test
