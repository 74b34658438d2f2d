#include <array>
#include <cstdlib>
#include <sstream>

#include "io/native/system_error.hpp"
#include "io/symbols.hpp"
#include "io/system.hpp"

namespace seine::io {

Result<Descriptor> inherit(NativeHandle /*descriptor*/) {
  return failure(Errc::unsupported_feature);
}

std::int64_t process_id() noexcept { return ::GetCurrentProcessId(); }

std::optional<std::uint32_t> user_id() noexcept { return std::nullopt; }

void unset_variable(const char* name) { ::_putenv_s(name, ""); }

std::string describe_function(const void* address) {
  HMODULE module = nullptr;
  std::array<char, MAX_PATH> path{};
  std::ostringstream text;
  text << "at ";
  if (::GetModuleHandleExA(
          GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
          static_cast<const char*>(address), &module) &&
      ::GetModuleFileNameA(module, path.data(), MAX_PATH) != 0) {
    text << path.data() << '+';
  }
  text << "0x" << std::hex
       << reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(module);
  return text.str();
}

}  // namespace seine::io
