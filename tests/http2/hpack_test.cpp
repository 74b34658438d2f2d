// The blocks that the encoder makes, as nghttp2's decoder reads them.

#include "http2/field_encoder.hpp"
#include "http2/serving.hpp"
#include "support/dice.hpp"

namespace seine::test::h2 {
namespace {

using ::testing::StartsWith;

class Http2Encoder : public ::testing::Test {
 protected:
  std::string encoded(const Fields& fields) {
    std::vector<http::Field> views;
    for (const auto& [name, value] : fields) views.push_back({.name = name, .value = value});
    Buffer out;
    encoder.encode(views, out);
    return std::string(out.view());
  }

  Fields decoded(const std::string& block) {
    return peer.parse(frame(Type::headers, end_headers, 1, block)).at(0).fields;
  }

  http2::detail::FieldEncoder encoder;
  FramePeer peer;
};

TEST_F(Http2Encoder, CodesEveryByteAtEveryBitOfTheHuffmanCode) {
  for (int byte = 0; byte < 256; ++byte) {
    // Letters of five bits make the code worth using, and move the byte along.
    for (std::size_t before = 24; before < 32; ++before) {
      const Fields fields{{"etag", std::string(before, 'a') + static_cast<char>(byte) + 'a'}};
      const std::string block = encoded(fields);
      const bool is_coded = (block.at(2) & 0x80) != 0;
      ASSERT_TRUE(is_coded || byte < ' ' || byte > '~' || byte == '\\') << byte;
      ASSERT_EQ(decoded(block), fields) << byte;
    }
  }
}

TEST_F(Http2Encoder, KeepsItsTableInStepThroughEvictionsAndNewLimits) {
  const std::array names{":status", ":path",      ":method", "accept-encoding", "content-length",
                         "cookie",  "set-cookie", "vary",    "x-one",           "x-two"};
  const std::array values{"", "200", "404", "/", "GET", "gzip, deflate"};
  const std::array limits{0U, 40U, 100U, 1000U, 4096U, 1U << 20};
  for_each_case([&](Dice& dice) {
    for (int round = 0; round < 20; ++round) {
      while (dice.one_in(6)) encoder.set_table_limit(dice.among(limits));
      Fields fields(1 + dice.below(8));
      for (auto& [name, value] : fields) {
        name = dice.one_in(4) ? 'x' + dice.text("abc-", 3) : dice.among(names);
        value = dice.one_in(2) ? dice.among(values) : dice.text("ab\xff", dice.one_in(4) ? 900 : 3);
      }
      ASSERT_EQ(decoded(encoded(fields)), fields);
    }
  });
}

TEST_F(Http2Encoder, SendsARepeatedFieldAsOneByteWhateverTheCaseOfItsName) {
  for (const std::string name : {"server", "X-Mixed", "Content-Type"}) {
    const Fields fields{{name, "something"}};
    const Fields first = decoded(encoded(fields));
    EXPECT_TRUE(equals_ignoring_case(first.at(0).first, name));
    EXPECT_THAT(first.at(0).first, ::testing::MatchesRegex("[a-z-]+"));
    const std::string again = encoded(fields);
    EXPECT_EQ(again.size(), 1U);
    EXPECT_EQ(decoded(again), first);
  }
}

// RFC 7541, section 7.1.3
TEST_F(Http2Encoder, NeverIndexesWhatCouldBeGuessedByTheSizeOfABlock) {
  for (const std::string name : {"Authorization", "proxy-authorization", "cookie"}) {
    const std::string first = encoded({{name, "short secret"}});
    EXPECT_EQ(first.at(0) & 0xf0, 0x10) << name;
    EXPECT_EQ(encoded({{name, "short secret"}}), first);
  }
}

// RFC 7541, section 4.2
TEST_F(Http2Encoder, TellsTheLowestAndTheLastLimitSinceItsLastBlock) {
  encoder.set_table_limit(10);
  encoder.set_table_limit(20);
  EXPECT_EQ(encoded({{":status", "200"}}), "\x2a\x34\x88");
  EXPECT_EQ(encoded({{":status", "200"}}), "\x88");
}

TEST(Http2Table, FollowsTheLimitInThePeersSettings) {
  Server server({.greeting = preface + settings({{Setting::header_table_size, 0}})});
  server.on_end = say_hi;
  EXPECT_EQ(server.get(1), hi(1));
  EXPECT_THAT(server.frames.at(0).payload, StartsWith("\x20"));
}

}  // namespace
}  // namespace seine::test::h2
