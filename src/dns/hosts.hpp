#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "dns/answer.hpp"
#include "seine/dns/resolver.hpp"

namespace seine::dns::detail {

/// The names that need no server: those of the hosts file, and `localhost`. Immutable.
///
/// c-ares 1.18 would read the file on the loop for every look-up, and only from its usual path.
class Hosts {
 public:
  /// Throws `Errc::invalid_option` if a file other than the default one cannot be read.
  Hosts(const std::string& path, Families families);

  /// Null if the servers must be asked. `name` is in lower case.
  [[nodiscard]] const Addresses* find(std::string_view name) const;

 private:
  void add_line(std::string_view line, Families families);

  std::map<std::string, Addresses, std::less<>> by_name_;
  Addresses loopback_;
};

}  // namespace seine::dns::detail
