#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace seine::fuzz {

struct Sample {
  /// The file and the line.
  std::string place;
  std::string bytes;
  bool is_accepted;
};

/// Those in `accepted.txt` and `refused.txt` of the target's folder. Throws if either has none.
///
/// Each paragraph is a sample, whose first line has the settings and the chunks. The other lines
/// are joined, and one that begins with `#` is a comment. `\r`, `\n`, `\\` and `\xNN` are escapes,
/// and `\1(...\)` to `\3(...\)` put their contents behind a big-endian length of that width.
std::vector<Sample> samples_of(std::string_view target);

/// `bytes` in that notation.
std::string to_sample(std::string_view bytes);

/// The bytes of one paragraph.
std::string from_sample(std::string_view paragraph);

}  // namespace seine::fuzz
