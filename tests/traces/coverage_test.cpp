#include <gmock/gmock.h>

#include <set>

#include "traces/trace.hpp"

namespace seine::test {
namespace {

TEST(Traces, EachFileHasAScenario) {
  // GoogleTest lists every test here, whatever the filter.
  const auto& program = *::testing::UnitTest::GetInstance();
  std::set<std::string> replayed;
  for (int i = 0; i < program.total_test_suite_count(); ++i) {
    const ::testing::TestSuite& suite = *program.GetTestSuite(i);
    if (suite.name() != std::string_view("Replay")) continue;
    for (int j = 0; j < suite.total_test_count(); ++j) {
      replayed.insert(trace_file_of(suite.GetTestInfo(j)->name()).filename().string());
    }
  }
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(traces_folder())) {
    files.insert(entry.path().filename().string());
  }
  EXPECT_THAT(replayed, ::testing::ContainerEq(files));
}

}  // namespace
}  // namespace seine::test
