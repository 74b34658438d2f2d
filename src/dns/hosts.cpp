#include "dns/hosts.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/text.hpp"

namespace seine::dns::detail {
namespace {

/// Cuts the next word off `line`. Empty at its end.
std::string_view take_word(std::string_view& line) {
  line = seine::detail::trim(line);
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line.remove_prefix(word.size());
  return word;
}

std::string_view without_final_dot(std::string_view name) {
  return name.substr(0, name.size() - (name.ends_with('.') ? 1 : 0));
}

bool includes(Families families, const Address& address) {
  return families != (address.family() == Address::Family::ipv4 ? Families::ipv6 : Families::ipv4);
}

}  // namespace

Hosts::Hosts(const std::string& path, Families families) {
  for (const char* host : {"127.0.0.1", "::1"}) {
    const Address address = Address::parse(host, 0).value();
    if (includes(families, address)) loopback_.push_back(address);
  }
  if (path.empty()) return;

  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) add_line(line, families);
  const int cause = errno;
  // A small container may have no hosts file.
  if (file.eof() || path == ResolverOptions{}.hosts_file) return;
  Error(Errc::invalid_option, "option hosts_file: cannot read " + seine::quote(path) + ": " +
                                  Error(static_cast<std::errc>(cause)).message())
      .raise();
}

void Hosts::add_line(std::string_view line, Families families) {
  line = line.substr(0, line.find('#'));
  // The system's resolver also skips a line that it cannot read.
  const Result<Address> address = Address::parse(take_word(line), 0);
  if (!address || !includes(families, *address)) return;
  for (std::string_view name = take_word(line); !name.empty(); name = take_word(line)) {
    Addresses& known = by_name_[to_lower(without_final_dot(name))];
    if (std::ranges::find(known, *address) == known.end()) known.push_back(*address);
  }
}

const Addresses* Hosts::find(std::string_view name) const {
  name = without_final_dot(name);
  if (const auto entry = by_name_.find(name); entry != by_name_.end()) return &entry->second;
  // RFC 6761, section 6.3.
  return name == "localhost" || name.ends_with(".localhost") ? &loopback_ : nullptr;
}

}  // namespace seine::dns::detail
