#include "io/symbols.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <sstream>

#include "base/text.hpp"

namespace seine::io {

std::string describe_function(const void* address) {
  Dl_info info{};
  const bool found = ::dladdr(address, &info) != 0;
  if (found && info.dli_saddr == address) return detail::demangle(info.dli_sname);
  std::ostringstream text;
  text << "at ";
  if (found) text << info.dli_fname << '+';
  text << "0x" << std::hex
       << reinterpret_cast<std::uintptr_t>(address) -
              reinterpret_cast<std::uintptr_t>(info.dli_fbase);
  return text.str();
}

}  // namespace seine::io
