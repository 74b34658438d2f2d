#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <seine/buffer/bytes.hpp>

namespace seine::fuzz {

/// What the peer sends at one time.
struct Read {
  std::string_view bytes;
  /// The application pauses after each message that this read brings.
  bool pauses = false;
};

using Reads = std::vector<Read>;

/// Any bytes, taken as `SETTINGS CHUNKS`, an LF, and the payload.
///
/// Each character of the settings is one choice, counted from `0`. Those of the chunks take turns:
/// `a` to `z` stand for reads of 1 to 26 bytes, `A` to `Z` for the same with pauses, and any other
/// for as many bytes as its code, plus one. Without any, the payload comes byte by byte.
class Input {
 public:
  explicit Input(std::string_view bytes);

  /// The next setting, below `count`. Past the last one, it is zero.
  std::size_t choose(std::size_t count);
  bool flag() { return choose(2) == 1; }

  template <class T = std::size_t>
  T pick(std::initializer_list<std::type_identity_t<T>> values) {
    return values.begin()[choose(values.size())];
  }

  [[nodiscard]] std::string_view payload() const noexcept { return payload_; }

  /// `bytes` in the input's chunks.
  [[nodiscard]] Reads cut(std::string_view bytes) const;

 private:
  std::string_view settings_;
  std::string_view chunks_;
  std::string_view payload_;
};

/// `bytes` in one read, or in none if there are none.
Reads whole(std::string_view bytes);

/// A copy in memory of just its size, so that ASan sees a look past its end. `run` checks that it
/// has been released.
Bytes tracked_copy(std::string_view bytes);
std::size_t tracked_copies() noexcept;

/// Takes from `text` what comes before the first `separator`, and drops that too.
std::string_view take_until(std::string_view& text, std::string_view separator);

/// Takes `start` off the front of `text`, if it is there.
bool take_prefix(std::string_view& text, std::string_view start);

/// Makes a new file in place of any old one, and gives `path`. ext4 would flush a truncated one.
std::string replace_file(std::string path, std::string_view contents);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string lower_case(std::string_view text);

}  // namespace seine::fuzz
