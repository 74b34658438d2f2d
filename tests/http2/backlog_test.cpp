// A server whose frames wait, because its client does not read or has shut the window.

#include "http2/serving.hpp"

namespace seine::test::h2 {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// Makes the connection unwritable, with a response on stream 1 that is not over.
void jam(Server& server) {
  server.get(1);
  server.channel.block_outbound(true);
  server.write(http::ResponseHead{}, bytes_of(pattern(200 << 10)));
  ASSERT_FALSE(server.channel.channel().is_writable());
}

std::string unjam(Server& server) {
  server.channel.block_outbound(false);
  return server.sent();
}

TEST(Http2Backlog, ResetsThatCrossLeaveThePlaceFree) {
  Server server({.options = {.max_streams = 2}, .greeting = with_windows(1 << 20)});
  jam(server);
  server.get(3);
  server.last().channel.abort();
  server.sent();
  server.feed(rst_stream(3));
  server.get(5, "/next");
  EXPECT_EQ(server.last().text, "<GET /next><end>");
  EXPECT_THAT(unjam(server), Not(HasSubstr("GOAWAY")));
}

TEST(Http2Backlog, StreamPastTheLimitIsOnlyRefusedWhileAResetWaits) {
  Server server({.options = {.max_streams = 2}, .greeting = with_windows(1 << 20)});
  jam(server);
  server.post(3);
  server.last().channel.abort();
  server.sent();
  server.get(5);
  EXPECT_THAT(unjam(server), HasSubstr("RST 3 CANCEL, RST 5 REFUSED_STREAM"));
  EXPECT_TRUE(server.is_open());
}

TEST(Http2Backlog, LargeHeadsWaitWholeAndInOrder) {
  Server server({.greeting = with_windows(1 << 20)});
  jam(server);
  const auto value_for = [](std::uint32_t id) { return std::string(id * 5000, '\xe9'); };
  for (std::uint32_t id = 3; id < 10; id += 2) {
    server.get(id);
    server.write(http::Response{.head = {.headers = {{"x", value_for(id)}}}});
  }
  unjam(server);
  std::uint32_t next = 3;
  for (const Frame& frame : server.frames) {
    if (frame.type != Type::headers || frame.id == 1) continue;
    EXPECT_EQ(frame.id, next);
    EXPECT_TRUE(frame.field("x") == value_for(next));
    next += 2;
  }
  EXPECT_EQ(next, 11U);
}

TEST(Http2Backlog, StreamThatWaitsForTheWindowOutlastsManyThatAreReset) {
  Server server({.greeting = with_windows(1 << 20, 0)});
  server.get(1);
  server.write(response_of(pattern(65535) + "!"));
  server.on_end = say_hi;
  for (std::uint32_t id = 3; id < 400; id += 2) {
    server.get(id);
    server.feed(rst_stream(id));
  }
  server.get(401);
  EXPECT_EQ(server.feed(window_update(0, 100)), "DATA 1 ! end, DATA 401 hi end");
}

}  // namespace
}  // namespace seine::test::h2
