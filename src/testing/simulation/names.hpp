#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "testing/simulation/network.hpp"

namespace seine::detail::simulation {

/// A name server that all hosts reach in one round trip.
class Names {
 public:
  explicit Names(Network& network);

  /// `name` in lower case and without a last dot. Throws if it is no host name.
  static std::string canonical(std::string_view name);

  void set(std::string_view name, std::vector<Address> addresses);

  /// How long the next answer takes.
  Duration delay() noexcept;

  Result<std::vector<Address>> resolve(std::string_view asker, const std::string& name,
                                       std::uint16_t port);

 private:
  Result<std::vector<Address>> look_up(const std::string& name, std::uint16_t port);

  Network& network_;
  std::map<std::string, std::vector<Address>> addresses_;
};

}  // namespace seine::detail::simulation
