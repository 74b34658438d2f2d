#include <netdb.h>

#include <algorithm>
#include <memory>

#include "io/posix/native_address.hpp"
#include "io/posix/system_error.hpp"
#include "io/system.hpp"

namespace seine::io {

Result<std::vector<Address>> look_up(const std::string& host, std::uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* found = nullptr;
  // The hosts file does not match a name with its trailing dot, and RFC 6761 reserves this one.
  const char* name = host == "localhost." ? "localhost" : host.c_str();
  const int status = ::getaddrinfo(name, std::to_string(port).c_str(), &hints, &found);
  if (status == EAI_SYSTEM) return failure(system_code());
  if (status == EAI_MEMORY) return failure(system_code(ENOMEM));
  // Neither says that the name does not exist.
  if (status == EAI_AGAIN || status == EAI_FAIL) {
    return failure(
        {Errc::resolve_failed, std::string("no name server answered: ") + ::gai_strerror(status)});
  }
  if (status != 0) {
    return failure({Errc::unknown_host, std::string("unknown host: ") + ::gai_strerror(status)});
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, &::freeaddrinfo);

  std::vector<Address> addresses;
  for (const addrinfo* entry = found; entry; entry = entry->ai_next) {
    const Address address = to_address(entry->ai_addr);
    if (std::ranges::find(addresses, address) == addresses.end()) addresses.push_back(address);
  }
  return addresses;
}

}  // namespace seine::io
