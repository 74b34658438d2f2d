#include <string>

#include "channel/channel_core.hpp"

namespace seine::detail {

Result<void> validate(const ChannelOptions& options) {
  const auto invalid = [](const std::string& text) {
    return failure({Errc::invalid_option, "option " + text});
  };
  const auto is = [](const char* name, std::size_t value) {
    return name + (" (" + std::to_string(value) + ")");
  };
  if (options.max_read_size == 0) return invalid("max_read_size must be at least 1");
  if (options.low_water_mark > options.high_water_mark) {
    return invalid(is("low_water_mark", options.low_water_mark) + " must not be above " +
                   is("high_water_mark", options.high_water_mark));
  }
  if (options.max_pending_bytes < options.high_water_mark) {
    return invalid(is("max_pending_bytes", options.max_pending_bytes) + " must not be below " +
                   is("high_water_mark", options.high_water_mark));
  }
  if (options.max_received_descriptors > io::max_passed_descriptors) {
    return invalid("max_received_descriptors must be at most " +
                   std::to_string(io::max_passed_descriptors));
  }
  if (options.datagram.max_size == 0 || options.datagram.max_size > DatagramOptions::largest_size) {
    return invalid(is("datagram.max_size", options.datagram.max_size) + " must be from 1 to " +
                   std::to_string(DatagramOptions::largest_size));
  }
  if (options.datagram.multicast_hops < 0 || options.datagram.multicast_hops > 255) {
    return invalid("datagram.multicast_hops must be from 0 to 255");
  }
  if (options.socket.backlog.value_or(1) < 1) return invalid("socket.backlog must be at least 1");
  for (const auto& [name, timeout] :
       {std::pair("stall_timeout", options.stall_timeout),
        std::pair("connect_timeout", options.connect_timeout),
        std::pair("connect_attempt_delay", options.connect_attempt_delay),
        std::pair("close_timeout", options.close_timeout),
        std::pair("linger_timeout", options.linger_timeout)}) {
    if (timeout < Duration::zero()) return invalid(name + std::string(" must not be negative"));
  }
  return {};
}

}  // namespace seine::detail
