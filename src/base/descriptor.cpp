#include "seine/base/descriptor.hpp"

#include <unistd.h>

#include "base/simulator.hpp"

namespace seine {

Descriptor::~Descriptor() {
  using detail::Simulator;
  if (handle_ >= Simulator::first_descriptor && Simulator::current) {
    Simulator::current->close_descriptor(handle_);
    return;
  }
  // Never retried: after EINTR the number is already free, and may be someone else's.
  if (handle_ >= 0) ::close(handle_);
}

}  // namespace seine
