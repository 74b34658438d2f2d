// fuzzer                                the names of the targets
// fuzzer TARGET FILE...                 runs it on those inputs
// fuzzer TARGET CORPUS_FOLDER [FLAG...] adds its samples to the folder, and searches from there

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "fuzz/harness/samples.hpp"
#include "fuzz/harness/target.hpp"

namespace {

using namespace seine::fuzz;

const Target* chosen = nullptr;

void add_samples(const std::filesystem::path& corpus) {
  int number = 0;
  for (const Sample& sample : samples_of(chosen->name)) {
    std::ofstream(corpus / ("sample-" + std::to_string(++number)), std::ios::binary)
        << sample.bytes;
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer looks for these names

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::string_view name = *count > 1 ? (*arguments)[1] : "";
  const auto found = std::ranges::find(targets(), name, &Target::name);
  if (found == targets().end()) {
    if (*count > 1) std::cerr << "unknown target '" << name << "'; choose one of:\n";
    for (const Target& target : targets()) std::cout << target.name << '\n';
    std::exit(*count > 1 ? 2 : 0);
  }
  chosen = &*found;
  // The rest is libFuzzer's.
  (*arguments)[1] = (*arguments)[0];
  ++*arguments;
  --*count;
  if (*count > 1 && std::filesystem::is_directory((*arguments)[1])) add_samples((*arguments)[1]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  run(*chosen, {reinterpret_cast<const char*>(data), size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)
