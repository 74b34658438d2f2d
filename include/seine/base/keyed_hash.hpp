#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace seine {

/// A hash for tables whose keys a peer chooses. With `std::hash`, it could send keys that all
/// collide, and make each look-up linear.
///
///     std::unordered_map<std::string, int, KeyedHash, std::equal_to<>> visits;
///
/// It is SipHash-1-3 under a secret key, which copies share. Hashing cannot fail. A plain value.
/// Any thread.
class KeyedHash {
 public:
  /// Lets a table of `std::string` be searched for a `std::string_view`.
  using is_transparent = void;

  /// Draws a key from the system's entropy, or in a simulation from its seed.
  KeyedHash();

  /// With this key, for hashes that several processes agree on.
  explicit KeyedHash(const std::array<std::uint64_t, 2>& key) noexcept : key_(key) {}

  /// Never throws. It is not `noexcept`, since libstdc++'s tables would then compute a hash again
  /// in place of storing it.
  std::size_t operator()(std::string_view bytes) const;

 private:
  std::array<std::uint64_t, 2> key_;
};

}  // namespace seine
