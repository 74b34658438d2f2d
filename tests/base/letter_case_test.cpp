#include <gtest/gtest.h>

#include "seine/base/text.hpp"

namespace seine::test {
namespace {

TEST(LetterCase, ChangesOnlyTheCapitalsOfAscii) {
  EXPECT_EQ(to_lower("@AZ[`az{\xC4\xE4"), "@az[`az{\xC4\xE4");
}

TEST(LetterCase, IsAllThatEqualTextsMayDifferIn) {
  EXPECT_TRUE(equals_ignoring_case("Content-TYPE", "cONTENT-type"));
  EXPECT_FALSE(equals_ignoring_case("get", "gets"));
  EXPECT_FALSE(equals_ignoring_case("@[", "`{"));
  EXPECT_FALSE(equals_ignoring_case("\xC4", "\xE4"));
}

}  // namespace
}  // namespace seine::test
