#include "seine/bootstrap/resolver.hpp"

#include "base/simulator.hpp"
#include "io/system.hpp"

namespace seine {

Future<std::vector<Address>> resolve_with_system(const EventLoop& loop, const std::string& host,
                                                 std::uint16_t port) {
  if (auto* simulator = detail::Simulator::current) return simulator->resolve(loop, host, port);
  return loop.offload([host, port]() -> Result<std::vector<Address>> {
    if (host.contains('\0'))
      return failure({Errc::invalid_address, "the host name has a NUL in it"});
    return io::look_up(host, port);
  });
}

}  // namespace seine
