// Keeps `./dev soak` in working order. The run itself is too long for the suite.

#include <gmock/gmock.h>

#include <filesystem>

#include "soak/program/trend.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

std::string soak_path() {
  return std::filesystem::canonical("/proc/self/exe").parent_path() / "soak/soak";
}

using Soak = BackendTest;
SEINE_ON_EVERY_BACKEND(Soak);

TEST_P(Soak, ServesEveryKindOfPeerAndGetsItsDescriptorsBack) {
  // One second is all warm-up, so the RSS is not judged.
  Program soak(soak_path(),
               {"--connections", "14", "--seconds", "1", "--tolerance", "1000000000", "--transport",
                std::string(to_string(GetParam()))},
               {.is_example = false});
  EXPECT_EQ(soak.wait(), 0) << soak.output() << soak.errors();
  EXPECT_THAT(soak.output(), ::testing::EndsWith("\npassed\n"));
}

TEST(SoakLimit, SaysHowManyDescriptorsItLacks) {
  Program soak("sh", {"-c", "ulimit -n 100 && exec \"$0\"", soak_path()}, {.is_example = false});
  soak.expect_failure("descriptors: raise `ulimit -Hn`");
}

TEST(SoakTrend, SeesASlowRiseThroughBursts) {
  std::vector<double> flat;
  std::vector<double> leaking;
  for (int i = 0; i <= 90; ++i) {
    flat.push_back(i % 10 == 0 ? 90'000 : 80'000);
    leaking.push_back(flat.back() + 10 * i);
  }
  EXPECT_DOUBLE_EQ(soak::rise_of(flat), 0);
  EXPECT_DOUBLE_EQ(soak::rise_of(leaking), 900);
}

}  // namespace
}  // namespace seine::test
