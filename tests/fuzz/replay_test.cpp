// Every target on its samples, and on seeded changes of them. A broken rule aborts.

#include <gtest/gtest.h>

#include <random>

#include "fuzz/harness/samples.hpp"
#include "fuzz/harness/target.hpp"

namespace seine::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

using namespace std::string_literals;

constexpr int changes_per_sample = 8;

class Fuzz : public ::testing::TestWithParam<Target> {
 protected:
  std::size_t below(std::size_t count) { return random_() % count; }

  std::string with_other_chunks(std::string_view sample) {
    constexpr std::string_view chunks = "aAbcDgMz!~";
    std::string_view plan = take_until(sample, "\n");
    std::string changed = std::string(take_until(plan, " ")) + ' ';
    for (std::size_t left = 1 + below(4); left > 0; --left) changed += chunks[below(chunks.size())];
    return changed.append("\n").append(sample);
  }

  std::string damaged(std::string sample) {
    const std::size_t at = below(sample.size());
    const std::size_t size = 1 + below(8);
    switch (below(4)) {
      case 0:
        return sample.replace(at, 1, 1, static_cast<char>(below(256)));
      case 1:
        return sample.erase(at, size);
      case 2:
        return sample.insert(at, sample.substr(below(sample.size()), size));
      default:
        return sample.erase(at);
    }
  }

 private:
  std::mt19937 random_{1};
};

TEST_P(Fuzz, GivesEachSampleItsVerdictInAnyChunks) {
  for (const Sample& sample : samples_of(GetParam().name)) {
    EXPECT_EQ(run(GetParam(), sample.bytes), sample.is_accepted) << sample.place;
    EXPECT_EQ(run(GetParam(), with_other_chunks(sample.bytes)), sample.is_accepted) << sample.place;
    for (int i = 0; i < changes_per_sample; ++i) {
      run(GetParam(), damaged(with_other_chunks(sample.bytes)));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Fuzz, ::testing::ValuesIn(targets().begin(), targets().end()),
                         [](const auto& test) { return std::string(test.param.name); });

TEST(FuzzSamples, ReadBackAsTheyAreShown) {
  std::string bytes = "12 aB\n#\n\n\\2(";
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(from_sample(to_sample(bytes)), bytes);
}

TEST(FuzzSamples, PutGroupsBehindTheirLengths) {
  EXPECT_EQ(from_sample("0\n\\2(a\\1(b\nc\\)\\)d"), "0\n\0\4a\2bcd"s);
}

TEST(FuzzInput, DictatesItsSettingsAndChunks) {
  Input input("21 bC\nabcdef");
  EXPECT_EQ(input.pick({10, 20, 30}), 30U);
  EXPECT_TRUE(input.flag());
  EXPECT_FALSE(input.flag());
  std::string reads;
  for (const auto& [bytes, pauses] : input.cut(input.payload())) {
    reads.append(bytes).append(pauses ? "!" : ",");
  }
  EXPECT_EQ(reads, "ab,cde!f,");
}

}  // namespace
}  // namespace seine::fuzz
