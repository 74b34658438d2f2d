#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "testing/simulation/agenda.hpp"

namespace seine::detail::simulation {

/// While it lives, OpenSSL's random bytes on this thread follow from a seed. The lengths of
/// signatures and tickets depend on them, and so would all that comes after a handshake.
class SeededOpenSsl {
 public:
  SeededOpenSsl(std::uint64_t seed, const Agenda& agenda);
  SeededOpenSsl(const SeededOpenSsl&) = delete;
  SeededOpenSsl& operator=(const SeededOpenSsl&) = delete;
  ~SeededOpenSsl();

  void fill(std::span<unsigned char> bytes);

 private:
  const std::uint64_t seed_;
  const Agenda& agenda_;
  TimePoint moment_;
  /// How many draws of each size there have been at that moment.
  std::map<std::size_t, std::uint64_t> draws_;
};

}  // namespace seine::detail::simulation
