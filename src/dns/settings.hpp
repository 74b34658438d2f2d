#pragma once

#include <string>

#include "seine/dns/resolver.hpp"

namespace seine::dns::detail {

/// Options that are known to be valid, with their text in the form that c-ares reads.
struct Settings {
  /// Throws `Errc::invalid_option`.
  explicit Settings(const ResolverOptions& given);

  /// Its search domains are in lower case, without a dot at either end.
  ResolverOptions options;
  /// `HOST:PORT,HOST:PORT`. Empty for the system's.
  std::string servers;
  bool uses_system_domains;

  [[nodiscard]] bool searches() const noexcept {
    return uses_system_domains || !options.search_domains.empty();
  }
};

}  // namespace seine::dns::detail
