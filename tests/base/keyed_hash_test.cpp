#include <gtest/gtest.h>

#include <string>
#include <unordered_map>

#include <seine/base/keyed_hash.hpp>

namespace seine::test {
namespace {

// From `openssl mac -macopt c-rounds:1 -macopt d-rounds:3 SIPHASH`, for the bytes 0, 1, 2 and so
// on.
TEST(KeyedHash, IsSipHash13) {
  const KeyedHash hash({0x0706050403020100, 0x0f0e0d0c0b0a0908});
  const std::vector<std::pair<std::size_t, std::uint64_t>> vectors{
      {0, 0xabac0158050fc4dc}, {1, 0xc9f49bf37d57ca93},  {7, 0xd3927d989bb11140},
      {8, 0x369095118d299a8e}, {15, 0xd320d86d2a519956}, {16, 0xcc4fdd1a7d908b66},
      {63, 0x9d199062b7bbb3a8}};
  for (const auto& [size, expected] : vectors) {
    std::string bytes;
    while (bytes.size() < size) bytes += static_cast<char>(bytes.size());
    EXPECT_EQ(hash(bytes), expected) << size;
  }
}

TEST(KeyedHash, HasAKeyOfItsOwnWhichCopiesShare) {
  const KeyedHash hash;
  EXPECT_NE(hash("key"), KeyedHash()("key"));
  EXPECT_EQ(hash("key"), KeyedHash(hash)("key"));
}

TEST(KeyedHash, FindsAStringByAView) {
  const std::unordered_map<std::string, int, KeyedHash, std::equal_to<>> table{{"one", 1}};
  EXPECT_TRUE(table.contains(std::string_view("one")));
  EXPECT_FALSE(table.contains(std::string_view("two")));
}

}  // namespace
}  // namespace seine::test
